import assert from "node:assert/strict";
import { MINUTE } from "../../protocol/duration.ts";
import { startTeam } from "../support/team.ts";

/** bo's listener serves `billing`, and ada has asked it something. */
async function asked() {
  const team = await startTeam();
  const as = (identity) => team.bo.session(undefined, identity).client;
  await as({}).runs.report({ workspaces: ["billing"], failing: [] });
  const { id } = await team.ada.ask("bo/billing");
  return { ...team, id, bo: as, run: as({ session: `run-${id}`, workspace: "billing" }) };
}

const now = { until: 0 };

Deno.test("a run's claim lasts while it is kept, and lapses minutes after its machine goes silent", async () => {
  await using team = await asked();
  await team.run.runs.claim(team.id);
  for (let minutes = 0; minutes < 40; minutes += 2) {
    await team.clock.jump(2 * MINUTE);
    assert.deepEqual((await team.run.runs.keep(now)).claims, [team.id]);
  }
  await team.clock.jump(4 * MINUTE);
  assert.equal(await team.ada.statusOf(team.id), "queued");
  assert.match((await team.ada.poll()).requests[0].body, /its run has not been heard from/);

  await team.run.runs.claim(team.id);
  assert.equal((await team.run.reply(team.id, { body: "done" })).late, undefined);
});

Deno.test("a run and an open session never share a request, or each other's thread", async () => {
  await using team = await asked();
  const session = team.bo({ session: "open", workspace: "billing" });
  await session.poll({ ...now, taker: "the-session" });
  await assert.rejects(team.run.runs.claim(team.id), /not in a state/);
  await session.release("the-session");

  await team.run.runs.claim(team.id);
  await team.run.reply(team.id, { body: "done" });
  const next = await team.ada.ask("bo/billing", "and then", { continues: team.id });
  assert.equal(await session.poll({ ...now, taker: "the-session" }), undefined);
  const { requests } = await team.bo({}).runs.waiters(0, now);
  assert.deepEqual(requests.map(({ id, for_run }) => [id, for_run]), [[next.id, true]]);
});

Deno.test("a run is given only its asker's notices and the replies to its own asks", async () => {
  await using team = await asked();
  await team.run.runs.claim(team.id);
  const others = await team.bo({}).send({ to: "cy", body: "not the run's", idempotency_key: "a" });
  const own = await team.run.send({ to: "cy", body: "the run's", idempotency_key: "b" });
  for (const { id } of [others, own]) await team.cy.reply(id);
  for (const to of ["bo", "bo/billing"]) await team.ada.ask(to, "more work");
  await team.cy.ask("bo/billing", "from another", { kind: "notify" });
  await team.ada.ask("bo/billing", "from the asker", { kind: "notify" });

  const { requests, replies } = await team.run.poll({ ...now, taker: "the-runs" });
  assert.deepEqual(requests.map(({ body }) => body), ["from the asker"]);
  assert.deepEqual(replies.map(({ request }) => request.id), [own.id]);
});

Deno.test("a listener's workspace can be asked for as long as its machine is off", async () => {
  await using team = await asked();
  await team.clock.jump(3 * 24 * 60 * MINUTE);
  await team.restart();
  assert.equal((await team.ada.send("bo/billing")).status, 201);
  await team.bo({}).runs.report({ workspaces: [], failing: [] });
  assert.equal((await team.ada.send("bo/billing")).status, 404);
});

Deno.test("a forced cancel stops a run that goes on after its reply, and only its target records one", async () => {
  await using team = await asked();
  const run = {
    id: "0123abcd",
    app: "acp",
    machine: "m",
    dir: "/d",
    started_at: "2026-01-01T00:00:00Z",
  };
  const sender = team.ada.session().client;
  await team.run.runs.claim(team.id);
  await team.run.reply(team.id, { body: "on it" });
  await sender.runs.record(run, [team.id]);
  await assert.rejects(sender.cancel(team.id, { force: true }), /not in a state/);

  await team.run.runs.record(run, [team.id]);
  await sender.cancel(team.id, { force: true });
  assert.equal((await team.run.runs.keep(now)).stopped_by, "ada");
  assert.equal(await team.ada.statusOf(team.id), "answered");
});
