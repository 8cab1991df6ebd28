/** A poll that also claims must weaken no guarantee. */
import assert from "node:assert/strict";
import { MINUTE, SECOND } from "../../protocol/duration.ts";
import { FRESH_POLL_MS } from "../../protocol/limits.ts";
import { startTeam } from "../support/team.ts";

Deno.test("a poll claims the asks that it takes, and no notify", async () => {
  await using team = await startTeam();
  const [{ id }, notify] = [
    await team.ada.ask("bo"),
    await team.ada.ask("bo", "fyi", { kind: "notify" }),
  ];
  const statuses = async () =>
    (await team.bo.poll("claim=1&taker=one-poll")).requests.map(({ status }) => status);
  assert.deepEqual(await statuses(), ["claimed", undefined]);
  assert.deepEqual(await statuses(), ["claimed", undefined], "a lost answer can be had again");
  assert.equal(await team.ada.statusOf(id), "claimed");
  assert.equal(await team.ada.statusOf(notify.id), "delivered");

  await team.bo.post("/v1/poll/release", { taker: "one-poll" });
  assert.equal(await team.ada.statusOf(id), "queued");
});

Deno.test("a poll that has waited may be a dead connection, so it only leases", async () => {
  await using team = await startTeam();
  const polling = team.bo.get("/v1/poll?claim=1");
  await team.clock.jump(FRESH_POLL_MS);
  const { id } = await team.ada.ask("bo");
  assert.equal((await polling).body.requests[0].status, undefined);
  assert.equal(await team.ada.statusOf(id), "delivered");
  await team.clock.pass(2 * MINUTE + 10 * SECOND, 10 * SECOND);
  assert.equal(await team.ada.statusOf(id), "queued");
});

Deno.test("a claim that a poll made lasts as long as any other", async () => {
  await using team = await startTeam();
  const { id } = await team.ada.ask("bo");
  await team.bo.poll("claim=1");
  await team.clock.pass(29 * MINUTE, MINUTE);
  assert.equal(await team.ada.statusOf(id), "claimed");
  await team.clock.pass(2 * MINUTE, MINUTE);
  assert.equal(await team.ada.statusOf(id), "queued");
});
