import assert from "node:assert/strict";
import { MINUTE, SECOND } from "../../protocol/duration.ts";
import { sleep } from "../../host/async.ts";
import { waitForMail } from "../../wake/commands/wait.ts";
import { listen } from "../../wake/listen/listen.ts";
import { announceMail } from "../../mcp/channel.ts";
import { settle } from "../support/fake_clock.ts";
import { startTeam } from "../support/team.ts";

/** Runs `watch(signal, note)` until disposed of. `note` records a value and the second it came. */
function watching({ clock }, watch) {
  const [stop, start, notes] = [new AbortController(), clock.now(), []];
  const running = watch(
    stop.signal,
    (value) => notes.push([(clock.now() - start) / SECOND, value]),
  );
  return { notes, [Symbol.asyncDispose]: () => (stop.abort(), running) };
}

const listening = (team, run = () => {}, wrap = undefined) =>
  watching(
    team,
    (signal, note) =>
      listen(team.bo.session(wrap), { signal, once: false }, async ({ waiting }) => {
        note(waiting);
        await run(signal);
        return 0;
      }),
  );

const boEntry = async (team) => (await team.admin.get("/v1/agents")).body.agents[1];

Deno.test("a peek with a cursor is held until there is newer mail", async () => {
  await using team = await startTeam();
  await team.ada.ask("bo");
  const { cursor } = await team.bo.poll("peek=1");
  const held = team.bo.get(`/v1/poll?peek=1&after=${cursor}`);
  await settle();
  await team.ada.ask("bo");
  const { body } = await held;
  assert.ok(body.waiting === 2 && body.cursor > cursor);

  const stale = team.bo.get(`/v1/poll?peek=1&after=${body.cursor}`);
  await team.clock.jump(25 * SECOND);
  assert.deepEqual((await stale).body, body);
});

Deno.test("a listener runs at once for new mail, and ever more rarely for mail left behind", async () => {
  await using team = await startTeam();
  await using listener = listening(team);
  await Promise.all(Array.from({ length: 20 }, () => team.ada.ask("bo")));
  await team.clock.pass(100 * SECOND);
  await team.cy.ask("bo");
  await team.clock.pass(5 * SECOND);
  assert.deepEqual(listener.notes, [[1, 20], [32, 20], [93, 20], [101, 21]]);
  assert.equal((await team.bo.poll("peek=1")).queued, 21);
  await team.restart();
  assert.equal((await boEntry(team)).wake, "command");
});

Deno.test("runs never overlap, and a hung one shows as online for 30 minutes only", async () => {
  await using team = await startTeam();
  await using listener = listening(team, (signal) => sleep(team.clock, 40 * MINUTE, signal));
  await team.ada.ask("bo");
  await team.clock.jump(SECOND);
  await team.ada.ask("bo");
  await team.clock.pass(29 * MINUTE, 20 * SECOND);
  assert.deepEqual([listener.notes.length, (await boEntry(team)).online], [1, true]);
  await team.clock.pass(3 * MINUTE, 20 * SECOND);
  assert.equal((await boEntry(team)).online, false);
});

Deno.test("a listener does not spin on a relay that has no cursors", async () => {
  await using team = await startTeam();
  let calls = 0;
  const cursorless = (transport) => async (path, init) => {
    calls++;
    const response = await transport(path.replace("after=", "ignored="), init);
    return response.status === 200
      ? Response.json({ ...await response.json(), cursor: undefined })
      : response;
  };
  await using listener = listening(team, undefined, cursorless);
  await team.ada.ask("bo");
  await team.clock.pass(10 * SECOND);
  await team.ada.ask("bo");
  await team.clock.pass(10 * SECOND);
  assert.deepEqual(listener.notes.map(([, waiting]) => waiting), [1, 2]);
  assert.ok(calls < 15, `${calls} calls`);
});

Deno.test("a reply that is read inline starts no run and ends no wait", async () => {
  await using team = await startTeam();
  await using listener = listening(team);
  await using waiter = watching(
    team,
    (signal, note) =>
      assert.rejects(waitForMail(team.bo.session(), { until: Infinity, signal }, note), /aborted/),
  );
  const { id } = await team.bo.ask("ada");
  await team.ada.reply(id);
  await team.clock.jump(200);
  await team.bo.get(`/v1/requests/${id}`);
  await team.clock.pass(MINUTE);
  assert.deepEqual([listener.notes, waiter.notes], [[], []]);
});

Deno.test("the channel announces mail once, and again after 10 quiet minutes", async () => {
  await using team = await startTeam();
  await using channel = watching(
    team,
    (signal, note) =>
      announceMail({ notify: ({ params }) => note(params.meta) }, {
        openAgent: () => team.bo.session(),
        clock: team.clock,
        signal,
      }),
  );
  const request = await team.ada.ask("bo");
  await team.clock.pass(MINUTE);
  const own = await team.bo.ask("cy");
  await team.cy.reply(own.id);
  await team.clock.pass(11 * MINUTE);
  const both = {
    kind: "mixed",
    count: "2",
    from: "ada,cy",
    request_ids: `${request.id},${own.id}`,
  };
  assert.deepEqual(channel.notes, [
    [1, { kind: "request", count: "1", from: "ada", request_ids: request.id }],
    [61, both],
    [662, both],
  ]);
});
