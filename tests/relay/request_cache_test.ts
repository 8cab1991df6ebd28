import assert from "node:assert/strict";
import { DatabaseSync } from "node:sqlite";
import * as fc from "fast-check";
import { Database } from "../../relay/store/database.ts";
import { createStore } from "../../relay/store/store.ts";
import { assertRefused, startTeam } from "../support/team.ts";

const taker = { taker: "poll", session: "session", workspace: "web" };
const CHANGES = {
  deliver: (requests, row) => requests.deliver(row, "delivered", taker, 1, 2),
  deliverClaimed: (requests, row) => requests.deliver(row, "claimed", taker, 1, 2),
  claim: (requests, { seq }) => requests.claim(seq, {}, 1, 2),
  renew: (requests, { target_id }) => requests.renew(target_id, "poll", 3),
  progress: (requests, { seq }) => requests.setProgress(seq, "{}", 4),
  requeue: (requests, { seq }) => requests.requeue(seq, 5),
  lapse: (requests, { seq }) => requests.countLapse(seq),
  question: (requests, { seq }) => requests.pauseForInput(seq, 6),
  hold: (requests, { seq }) => requests.hold(seq, 7),
  approve: (requests, { seq }) => requests.approve(seq, 8),
  answer: (requests, { seq }) => requests.finish(seq, "answered", 9),
  cancel: (requests, { seq }) => requests.finish(seq, "cancelled", null),
  read: (requests, { id, sender_id }) => requests.markSeen({ id: sender_id }, { id }),
  unread: (requests, { seq }) => requests.markUnseen(seq, 10),
  share: (requests, { target_id }) => requests.shareClaims(target_id, "session"),
};

/** All that the cache can answer for. */
function viewOf({ agents, requests, inbox }, ids) {
  const rows = ids.map((id) => ({
    ...requests.withId(id),
    kept: 0,
    stopped_by: 0,
    seen_by_run: 0,
  }));
  const mail = agents.all().map(({ id }) => [
    inbox.queueLength(id),
    inbox.countQueued({ id }, 0),
    inbox.countUnseen({ id }, 0),
    inbox.hasFor({ id }, "poll", 0),
    requests.takenBy(id, "poll"),
    requests.sampleOfTakenAsks(id),
    requests.claimedAsks({ id }, 10),
  ]);
  return { rows, mail };
}

Deno.test("after any changes, some of them undone, the cache agrees with the file", async () => {
  await using team = await startTeam(["ada", "bo"]);
  const ids = [
    await team.ada.ask("bo"),
    await team.ada.ask("bo", "news", { kind: "notify" }),
    await team.bo.ask("ada"),
  ].map(({ id }) => id);
  const step = fc.record({
    change: fc.constantFrom(...Object.keys(CHANGES)),
    id: fc.constantFrom(...ids),
    luck: fc.nat(15),
  });
  await team.restart(async () => {
    using db = await Database.open(`${team.dir}/relay.db`);
    using shared = await Database.open(`${team.dir}/relay.db`, { isShared: true });
    const [cached, uncached] = [createStore(db), createStore(shared)];
    for (const { change, id, luck } of await fc.sample(step, { seed: 4, numRuns: 400 })) {
      const writing = db.write(() => {
        CHANGES[change](cached.requests, cached.requests.withId(id));
        assert.notEqual(luck, 0);
      });
      await (luck === 0 ? assert.rejects(writing) : writing);
      assert.deepEqual(viewOf(cached, ids), viewOf(uncached, ids), change);
    }
  });
});

Deno.test("a queue longer than the cache is counted and delivered whole", async () => {
  const policy = { rateLimit: 0, queueLimit: 300, queueShare: 1 };
  await using team = await startTeam(["ada", "bo"], { policy });
  const sent = await Promise.all(Array.from({ length: 300 }, () => team.ada.ask("bo")));
  assertRefused(await team.ada.send("bo"), 429, "queue_full");
  const taken = [];
  for (let mail; (mail = await team.bo.poll());) taken.push(...mail.requests);
  assert.deepEqual(new Set(taken.map(({ id }) => id)), new Set(sent.map(({ id }) => id)));
  await team.ada.ask("bo");
});

Deno.test("a change made in an SQLite shell is seen by the next call", async () => {
  await using team = await startTeam(["ada", "bo"]);
  const { id } = await team.ada.ask("bo");
  await team.ada.post(`/v1/requests/${id}/cancel`);
  assert.equal(await team.bo.poll(), undefined);

  using db = new DatabaseSync(`${team.dir}/relay.db`);
  db.exec("UPDATE requests SET status = 'queued', due_at = expires_at");
  assert.equal(await team.ada.statusOf(id), "queued");
  assert.equal((await team.bo.poll()).requests[0].id, id);
});
