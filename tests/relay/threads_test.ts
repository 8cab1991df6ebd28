/** Follow-ups, further replies, open asks and lifetimes. */
import assert from "node:assert/strict";
import { DAY, HOUR, MINUTE } from "../../protocol/duration.ts";
import { EARLIER_ROUNDS, MAX_FURTHER_REPLIES } from "../../protocol/limits.ts";
import { INBOX_RUN_SESSION } from "../../protocol/runs.ts";
import { NOW, openHome, openTeam, refusedAs, testEverywhere } from "../support/mailboxes.ts";
import { assertRefused, startTeam } from "../support/team.ts";

const follow = (who, { id }, body = "more", more = {}) =>
  who.ask("", body, { continues: id, ...more });
const takeOne = async (who) => (await who.take()).requests[0];
const gist = ({ earlier }) => earlier.map(({ body, reply }) => [body, reply]);
const further = (body, more) => ({ body, further: true, ...more });

async function answered(asker, to, taker, body = "fix it") {
  const request = await asker.ask(to, body);
  await taker.take();
  await taker.reply(request.id, { body: "fixed" });
  return request;
}

function writeGates(dir, gate) {
  Deno.writeTextFileSync(`${dir}/approval.json`, JSON.stringify({ gate }), { mode: 0o600 });
}

testEverywhere("either party follows up, and nobody else", async ({ at }) => {
  const [claude, codex, pi] = [await at("claude"), await at("codex"), await at("pi")];
  const first = await answered(claude, "codex", codex);
  const second = await follow(claude, { id: first.id.slice(0, 6) }, "push it");
  assert.deepEqual([second.to, second.thread_id, second.earlier], ["codex", first.id, undefined]);
  for (const view of [takeOne(codex), codex.claim(second.id)]) {
    assert.deepEqual(gist(await view), [["fix it", "fixed"]]);
  }
  assert.deepEqual(gist((await codex.get(second.id, NOW)).request), [["fix it", "fixed"]]);

  await refusedAs("loop", () => codex.ask("claude"));
  const back = await follow(codex, second, "which remote?");
  assert.deepEqual([back.to, back.thread_id, back.hop], ["claude", first.id, 1]);
  assert.equal((await takeOne(claude)).earlier.length, 2);

  await refusedAs("no_such_request", () => follow(pi, first));
  await refusedAs("other_party", () => claude.ask("pi", "x", { continues: first.id }));
  await refusedAs("other_party", () => claude.ask("claude", "x", { continues: first.id }));
  for (const { id } of [first, back]) {
    const { entries } = await claude.log({ about: id });
    assert.deepEqual(entries.map(({ body }) => body), [
      "fix it",
      "fixed",
      "push it",
      "which remote?",
    ]);
  }
});

testEverywhere(
  "a thread has no limit on rounds, and what comes with one is bounded",
  async ({ at }) => {
    const parties = [await at("claude"), await at("codex")];
    const first = await parties[0].ask("codex", "x".repeat(5000));
    let taken = await takeOne(parties[1]);
    for (let round = 1; round <= 20; round++) {
      await follow(parties[round % 2], taken, `round ${round}`);
      taken = await takeOne(parties[(round + 1) % 2]);
    }
    const { earlier, earlier_omitted, hop } = taken;
    assert.deepEqual([earlier.length, earlier_omitted, hop], [
      EARLIER_ROUNDS + 1,
      19 - EARLIER_ROUNDS,
      1,
    ]);
    assert.deepEqual([earlier[0].id, earlier[0].body.length, earlier[0].cut], [
      first.id,
      1000,
      true,
    ]);
    assert.equal(earlier.at(-1).body, "round 19");
  },
);

Deno.test("a follow-up serves the ask that its sender is working on", async () => {
  await using team = await openTeam();
  const [claude, codex, pi] = [
    await team.at("claude"),
    await team.at("codex"),
    await team.at("pi"),
  ];
  const first = await answered(claude, "codex", codex);
  const job = await pi.ask("claude");
  await claude.take();
  const { parent_id, chain } = await follow(claude, first);
  assert.deepEqual([parent_id, chain], [job.id, ["pi", "claude"]]);
  await claude.reply(job.id, { body: "done" });
  assert.deepEqual((await follow(claude, first)).involved, ["pi"]);
});

Deno.test("on a team a follow-up goes to the workspace that had the thread, while it is there", async () => {
  await using team = await openTeam();
  const claude = await team.at("claude");
  const [billing, web] = [await team.at("codex/billing", "s1"), await team.at("codex/web", "s2")];
  const first = await answered(claude, "codex", billing);
  await refusedAs("other_party", () => claude.ask("codex/web", "x", { continues: first.id }));
  await claude.ask("codex", "push it", { continues: first.id });
  assert.deepEqual(await web.takeBodies(), []);
  const second = await takeOne(billing);
  assert.equal(second.same_session, true);
  await billing.reply(second.id, { body: "pushed" });

  await billing.endSession();
  await follow(claude, first);
  const third = await takeOne(web);
  assert.deepEqual([third.same_session, third.earlier.length], [undefined, 2]);
});

Deno.test("of two sessions in one place, the one that had the thread gets its follow-up", async () => {
  await using team = await openTeam();
  const claude = await team.at("claude");
  const [one, two] = [await team.at("codex", "s1"), await team.at("codex", "s2")];
  const first = await answered(claude, "codex", one);
  await follow(claude, first);
  assert.deepEqual([await two.takeBodies(), await one.takeBodies()], [[], ["more"]]);
  await follow(claude, first, "later");
  await team.clock.jump(11 * MINUTE);
  assert.deepEqual(await two.takeBodies(), ["later"]);
});

Deno.test("a listener's next run is shown the thread, in whichever folder it starts", async () => {
  await using team = await openTeam();
  const claude = await team.at("claude");
  const first = await answered(claude, "codex", await team.at("codex/scratch", INBOX_RUN_SESSION));
  await follow(claude, first);
  const taken = await takeOne(await team.at("codex", INBOX_RUN_SESSION));
  assert.deepEqual([taken.same_session, gist(taken)], [undefined, [["fix it", "fixed"]]]);
});

Deno.test("at home a follow-up goes to the same session, or else to the next in its folder", async () => {
  using home = await openHome();
  const asker = home.join("claude", "web");
  const [one, two] = [home.join("claude", "billing"), home.join("claude", "billing")];
  const first = await answered(asker, "claude/billing:2", two);
  await follow(asker, first);
  assert.deepEqual(await one.takeBodies(), []);
  const second = await takeOne(two);
  assert.equal(second.same_session, true);
  assert.equal((await follow(two, second)).to_workspace, "web");

  two.close();
  await follow(asker, first);
  assert.equal((await takeOne(one)).same_session, undefined);
});

Deno.test("a gate holds a follow-up, and a round that was not approved is never shown", async () => {
  await using team = await startTeam();
  const { ada, bo, admin } = team;
  const first = await ada.ask("bo", "harmless");
  writeGates(team.dir, { bo: { from: "*" } });
  const denied = await ada.ask(undefined, "zebra", { continues: first.id });
  assert.equal(denied.status, "held");
  await admin.post(`/v1/admin/requests/${denied.id}/deny`, {});
  assertRefused(await bo.send("", "x", { continues: denied.id }), 404, "no_such_request");
  const third = await ada.ask("", "again", { continues: denied.id });
  assert.equal((await bo.get(`/v1/requests/${third.id}`)).status, 404);
  await admin.post(`/v1/admin/requests/${third.id}/approve`);
  assert.deepEqual(gist(await bo.claim(third.id)), [["harmless", undefined]]);
  assert.doesNotMatch((await bo.get(`/v1/log?about=${first.id}`)).text, /zebra/);
});

Deno.test("a newcomer with a removed agent's name gets nothing of its threads", async () => {
  await using team = await startTeam();
  const { id } = await team.ada.ask("bo");
  await team.admin.post("/v1/admin/remove", { name: "bo" });
  await team.join("bo", "another-box");
  assertRefused(await team.ada.send("", "x", { continues: id }), 404, "party_left");
});

testEverywhere("a reply that was only 'on it' is followed by the result", async ({ at }) => {
  const [claude, codex] = [await at("claude"), await at("codex")];
  const { id } = await answered(claude, "codex", codex);
  await claude.ack([{ id }]);
  await refusedAs("wrong_state", () => codex.reply(id, { body: "no flag" }));
  await codex.reply(id, further("fixed"));
  assert.deepEqual(await claude.replyBodies(), []);

  const sent = await codex.reply(id, further("result"));
  assert.deepEqual([sent.further, sent.late], [true, undefined]);
  assert.deepEqual(await claude.replyBodies(), ["result"]);
  await codex.reply(id, further("it broke after all", { status: "failed" }));
  const { status, reply, other_replies } = await claude.get(id, NOW);
  assert.deepEqual([status, reply.body, other_replies.length], ["failed", "it broke after all", 2]);
});

Deno.test("only the taker adds to its answer, and only so often", async () => {
  await using team = await openTeam();
  const [taker, other] = [await team.at("codex", "s1"), await team.at("codex", "s2")];
  const { id } = await answered(await team.at("claude"), "codex", taker);
  await refusedAs("wrong_state", () => other.reply(id, further("mine")));
  const shell = await team.at("codex");
  for (let n = 0; n < MAX_FURTHER_REPLIES; n++) {
    await (n ? shell : taker).reply(id, further(`${n}`));
  }
  await refusedAs("too_many_replies", () => taker.reply(id, further("one more")));
});

testEverywhere(
  "an agent lists its own open asks, and each can have its own lifetime",
  async (box) => {
    const [claude, codex] = [await box.at("claude"), await box.at("codex")];
    await answered(claude, "codex", codex);
    await claude.ask("codex", "notice", { kind: "notify" });
    const short = await claude.ask("codex", "short", { ttl_ms: MINUTE });
    await claude.ask("codex", "long", { ttl_ms: 3 * DAY });
    const open = async () => (await claude.openAsks()).map(({ request }) => request.body);
    assert.deepEqual(await open(), ["short", "long"]);
    assert.match((await claude.openAsks())[0].why, /^(queued|stored); /);
    assert.deepEqual(await codex.openAsks(), []);

    await box.clock.jump(2 * MINUTE);
    await box.clock.pass(2000);
    assert.equal((await claude.get(short.id, NOW)).status, "expired");
    await box.clock.jump(2 * DAY);
    await box.clock.pass(2000);
    assert.deepEqual(await open(), ["long"]);
    for (const ttl_ms of [0, 31 * DAY]) {
      await refusedAs("bad_ttl", () => claude.ask("codex", "x", { ttl_ms }));
    }
  },
);

Deno.test("neither a hold nor an approval lengthens a lifetime that the sender set", async () => {
  await using team = await startTeam();
  const { ada, admin, clock } = team;
  writeGates(team.dir, { bo: { from: "*" } });
  const ask = () => ada.ask("bo", "x", { ttl_ms: HOUR });
  const [held, approved] = [await ask(), await ask()];
  await admin.post(`/v1/admin/requests/${approved.id}/approve`);
  await clock.jump(HOUR);
  await clock.pass(2000);
  assert.deepEqual([await ada.statusOf(held.id), await ada.statusOf(approved.id)], [
    "expired",
    "expired",
  ]);
});

Deno.test("a relay that lacks threads or lifetimes is sent neither", async () => {
  await using team = await startTeam();
  const { id } = await team.ada.ask("bo");
  const { client } = team.ada.session((relay) => (path, init) =>
    path.includes("capabilities") ? Promise.resolve(Response.json({})) : relay(path, init)
  );
  for (const more of [{ continues: id }, { ttl_ms: HOUR }]) {
    await assert.rejects(
      client.send({ to: "bo", body: "x", idempotency_key: "k", ...more }),
      /too old/,
    );
  }
  assert.equal((await team.bo.poll()).requests.length, 1);
});
