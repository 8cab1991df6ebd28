import assert from "node:assert/strict";
import { DatabaseSync } from "node:sqlite";
import { DAY, MINUTE } from "../../protocol/duration.ts";
import { MAX_UNINDEXED_EVENTS } from "../../relay/store/history_index.ts";
import { openRoom } from "../support/mailboxes.ts";
import { startTeam } from "../support/team.ts";

function unindexedEvents(path) {
  using db = new DatabaseSync(path);
  const sql = "SELECT (SELECT count(*) FROM audit) - count(*) AS n FROM indexed_events";
  return db.prepare(sql).get().n;
}

Deno.test("history reads the same before it is indexed, partly indexed, and after", async () => {
  await using team = await startTeam(["ada", "bo", "cy", "di"], { policy: { rateLimit: 0 } });
  const { ada, bo, cy, di, admin, clock } = team;
  const unindexed = () => unindexedEvents(`${team.dir}/relay.db`);
  const root = await ada.ask("bo", "first");
  await bo.claim(root.id);
  const history = async () => {
    const { steps, events } = (await ada.get(`/v1/trace/${root.id}`)).body;
    const { entries } = (await cy.get("/v1/log")).body;
    const { traces } = (await admin.get("/v1/trace?limit=1")).body;
    return [
      steps.map(({ request }) => request.body),
      events.map(({ event }) => event),
      entries.length,
      traces[0].request.body,
    ];
  };
  assert.deepEqual(await history(), [["first"], ["queued", "claimed"], 0, "first"]);

  for (let n = 0; n < MAX_UNINDEXED_EVENTS; n++) await di.ask("ada", `other ${n}`);
  await bo.ask("cy", "second");
  assert.ok(unindexed() > 0 && unindexed() < MAX_UNINDEXED_EVENTS);
  const expected = [["first", "second"], ["queued", "claimed", "queued"], 1, "other 255"];
  assert.deepEqual(await history(), expected);

  await clock.jump(MINUTE);
  await ada.get("/v1/search?q=second");
  assert.equal(unindexed(), 0);
  assert.deepEqual(await history(), expected);
});

Deno.test("a room finds the chains that come after it has erased all its indexed ones", async () => {
  using room = await openRoom();
  const [ada, bo] = [room.at("ada"), room.at("bo")];
  const exchange = async (text) => {
    const { id } = await ada.ask("bo", text);
    await bo.reply(id, { body: "done" });
    await ada.ack([{ id }]);
    return id;
  };
  for (const text of ["old", "new", "newer"]) {
    const id = await exchange(text);
    const { steps, events } = await ada.trace(id);
    assert.deepEqual([steps.map(({ request }) => request.body), events.length], [[text], 2]);
    await room.clock.jump(40 * DAY);
    await room.reopen();
    await assert.rejects(ada.trace(id), /no such/);
  }
  assert.equal(unindexedEvents(`${room.dir}/room.db`), 0);
});
