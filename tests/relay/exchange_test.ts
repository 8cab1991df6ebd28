import assert from "node:assert/strict";
import { HOUR, MINUTE, SECOND } from "../../protocol/duration.ts";
import { settle } from "../support/fake_clock.ts";
import { assertRefused, startTeam } from "../support/team.ts";

const ids = (requests) => requests.map(({ id }) => id);

Deno.test("an ask is delivered, claimed and answered, in the wire's exact shapes", async () => {
  await using team = await startTeam();
  const { ada, bo, clock } = team;
  await clock.jump(120);
  const sent = await ada.send(" bo ", "2+2?", { from: "cy", hop: 9, parent_id: "", kind: "" });
  const { id } = sent.body;
  const request = {
    id,
    from: "ada",
    to: "bo",
    trace_id: id,
    hop: 1,
    chain: ["ada"],
    kind: "ask",
    body: "2+2?",
    created_at: "2026-01-01T00:00:00.12Z",
  };
  assert.match(id, /^[0-9a-f]{20}$/);
  assert.deepEqual([sent.status, sent.body], [201, request]);
  assert.deepEqual(await bo.poll(), { requests: [request] });
  assert.equal(await ada.statusOf(id), "delivered");
  assert.deepEqual(await bo.claim(id), request);

  await clock.jump(9880);
  const created_at = "2026-01-01T00:00:10Z";
  const reply = {
    request_id: id,
    from: "bo",
    status: "answered",
    body: "4",
    generation: 1,
    created_at,
  };
  assert.deepEqual(await bo.reply(id, "4", { status: "" }), reply);
  const result = { request, status: "answered", reply };
  assert.deepEqual(await ada.poll("replies=take"), { requests: [], replies: [result] });
  assert.deepEqual((await ada.get(`/v1/requests/${id}`)).body, result);
});

Deno.test("a held poll and a waiting get end the moment their news is stored", async () => {
  await using team = await startTeam();
  const polling = team.bo.get("/v1/poll");
  await settle();
  const { id } = await team.ada.ask("bo");
  assert.deepEqual(ids((await polling).body.requests), [id]);

  const getting = team.ada.get(`/v1/requests/${id}?wait=20`);
  await team.bo.claim(id);
  await team.bo.reply(id);
  assert.equal((await getting).body.status, "answered");
});

Deno.test("a hold is capped at 25 seconds, and a bad one means the default", async () => {
  await using team = await startTeam();
  let ended = 0;
  const polls = ["999", "-1", "1.5", "soon"].map(async (hold) => {
    const { status } = await team.bo.get(`/v1/poll?hold=${hold}`);
    ended++;
    return status;
  });
  await team.clock.jump(25 * SECOND - 1);
  assert.equal(ended, 0);
  await team.clock.jump(1);
  assert.deepEqual(await Promise.all(polls), [204, 204, 204, 204]);
});

Deno.test("a peek describes the mail and changes nothing", async () => {
  await using team = await startTeam();
  const asked = await team.bo.ask("cy");
  await team.cy.reply(asked.id);
  const { id } = await team.ada.ask("bo");
  const pending = [{ id, from: "ada" }];
  const { cursor: _, ...plain } = await team.bo.poll("peek=1");
  assert.deepEqual(plain, { waiting: 1, queued: 1, pending });
  const withReplies = await team.bo.poll("peek=1&replies=keep");
  assert.deepEqual([withReplies.waiting, withReplies.replies[0].request.id], [2, asked.id]);
  assert.equal(await team.ada.statusOf(id), "queued");
  assertRefused(await team.bo.get("/v1/poll?replies=all"), 400, "malformed");
});

Deno.test("a reply stays unseen until its sender acks it or gets it without keep", async () => {
  await using team = await startTeam();
  const { ada, bo } = team;
  const [first, second] = [await ada.ask("bo"), await ada.ask("bo")];
  await bo.reply(second.id);
  await bo.reply(first.id);
  const unseen = async () =>
    ids((await ada.poll("replies=take"))?.replies.map((r) => r.request) ?? []);

  await ada.get(`/v1/requests/${first.id}?keep=1`);
  await ada.get(`/v1/trace/${first.id}`);
  await bo.get(`/v1/requests/${first.id}`);
  await bo.post("/v1/replies/ack", { ids: [first.id] });
  assert.deepEqual(await unseen(), [second.id, first.id]);
  assert.equal(await ada.poll(), undefined);

  await ada.get(`/v1/requests/${first.id}`);
  assert.deepEqual(await unseen(), [second.id]);
  assert.equal((await ada.post("/v1/replies/ack", { ids: [second.id, "nonsense"] })).status, 204);
  assert.deepEqual(await unseen(), []);
  assertRefused(await ada.post("/v1/replies/ack", { ids: Array(501).fill("x") }), 400, "malformed");
});

Deno.test("only the target handles a request, and only the sender cancels it", async () => {
  await using team = await startTeam();
  const { ada, bo, cy } = team;
  const path = `/v1/requests/${(await ada.ask("bo")).id}`;
  assertRefused(await ada.post(`${path}/claim`), 403, "not_allowed");
  assertRefused(await cy.post(`${path}/reply`, { body: "mine" }), 403, "not_allowed");
  assertRefused(await bo.post(`${path}/cancel`), 403, "not_allowed");
  assertRefused(await cy.get(path), 404, "no_such_request");
  assertRefused(await bo.post("/v1/requests/0000/claim"), 404, "no_such_request");
  assertRefused(await bo.post("/v1/requests/0000/reply", { status: "ok" }), 400, "malformed");
  assert.equal((await ada.post(`${path}/cancel`)).body.status, "cancelled");
  assertRefused(await ada.post(`${path}/cancel`), 409, "wrong_state");
  assertRefused(await bo.post(`${path}/reply`, { body: "late" }), 409, "wrong_state");
});

Deno.test("a lapsed lease requeues a request and ends a held poll", async () => {
  await using team = await startTeam();
  const { ada, bo, clock } = team;
  const { id } = await ada.ask("bo");
  await bo.poll();
  await clock.jump(2 * MINUTE - SECOND);
  const polling = bo.get("/v1/poll");
  await clock.jump(SECOND);
  assert.deepEqual(ids((await polling).body.requests), [id]);

  await bo.claim(id);
  await clock.jump(29 * MINUTE);
  await bo.claim(id);
  await clock.jump(29 * MINUTE);
  assert.equal(await ada.statusOf(id), "claimed");
  await clock.jump(MINUTE);
  assert.equal(await ada.statusOf(id), "queued");
});

Deno.test("a request expires after a day, but a live claim may still be answered", async () => {
  await using team = await startTeam();
  const { ada, bo, clock } = team;
  const [ignored, late, lapsed] = [await ada.ask("bo"), await ada.ask("bo"), await ada.ask("bo")];
  await clock.jump(24 * HOUR - MINUTE);
  await bo.claim(late.id);
  await bo.claim(lapsed.id);
  await clock.jump(2 * MINUTE);
  assert.equal(await ada.statusOf(ignored.id), "expired");
  assertRefused(await bo.post(`/v1/requests/${late.id}/claim`), 409, "too_old");
  await bo.reply(late.id);
  await clock.jump(30 * MINUTE);
  assert.equal(await ada.statusOf(lapsed.id), "expired");
});

Deno.test("a claimed notify never comes again, and may still be answered", async () => {
  await using team = await startTeam();
  const { id } = await team.ada.ask("bo", "fyi", { kind: "notify" });
  await team.bo.claim(id);
  await team.clock.jump(48 * HOUR);
  assert.equal(await team.ada.statusOf(id), "claimed");
  await team.bo.reply(id, "thanks");
  assert.equal((await team.ada.poll("replies=keep")).replies[0].reply.body, "thanks");
});

Deno.test("a poll whose caller has left takes nothing", async () => {
  await using team = await startTeam();
  const leaving = new AbortController();
  const parked = team.bo.get("/v1/poll", { signal: leaving.signal });
  await settle();
  leaving.abort();
  const { id } = await team.ada.ask("bo");
  assert.equal((await parked).status, 204);

  const hasty = new AbortController();
  const racing = team.bo.get("/v1/poll", { signal: hasty.signal });
  hasty.abort();
  assert.equal((await racing).status, 204);
  assert.equal(await team.ada.statusOf(id), "queued");
});

Deno.test("a poll that outlived its lease cannot claim what another poll has taken", async () => {
  await using team = await startTeam();
  const { id } = await team.ada.ask("bo");
  await team.bo.poll("taker=slow-process");
  await team.clock.jump(2 * MINUTE);
  await team.bo.poll("taker=next-process");
  assertRefused(await team.bo.post(`/v1/requests/${id}/claim?taker=slow-process`), 409, "taken");
  const released = await team.bo.post("/v1/poll/release", { taker: "slow-process" });
  assert.deepEqual(released.body, { released: 0 });
  assert.equal((await team.bo.post(`/v1/requests/${id}/claim?taker=next-process`)).status, 200);
});

Deno.test("HEAD takes no mail, and unknown routes answer as Go clients expect", async () => {
  await using team = await startTeam();
  const { id } = await team.ada.ask("bo");
  assert.equal((await team.bo.call("HEAD", "/v1/poll")).status, 405);
  assert.equal((await team.bo.get("/v1/send")).status, 405);
  assert.equal((await team.bo.get("/v1/nothing")).text, "404 page not found\n");
  assert.equal(await team.ada.statusOf(id), "queued");
});

Deno.test("stopping releases every held call", async () => {
  await using team = await startTeam();
  const { id } = await team.ada.ask("cy");
  const held = [team.bo.get("/v1/poll"), team.ada.get(`/v1/requests/${id}?wait=25`)];
  await settle();
  team.beginStopping();
  assert.deepEqual((await Promise.all(held)).map(({ status }) => status), [204, 200]);
});
