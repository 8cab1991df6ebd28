import assert from "node:assert/strict";
import * as fc from "fast-check";
import { MINUTE } from "../../protocol/duration.ts";
import { startTeam } from "../support/team.ts";

const [DELIVERY, CLAIM, TTL] = [2 * MINUTE, 5 * MINUTE, 12 * MINUTE];
const policy = { rateLimit: 0, deliveryLeaseMs: DELIVERY, claimLeaseMs: CLAIM, requestTtlMs: TTL };
const HOLD = 6 * MINUTE;
const OPEN = ["queued", "delivered", "claimed"];

/** A request that was never approved does not exist for its target. */
const refusal = ({ withheld }) => withheld ? 404 : 409;

/** Each step acts on the relay and on the model, a plain list of what ada has sent to bo. */
const STEPS = {
  async send({ ada, clock }, model, { n, flag }) {
    const key = `key-${n}`;
    const kind = flag ? "ask" : "notify";
    const earlier = model.find((request) => request.key === key);
    const { status, body } = await ada.send("bo", key, { kind, idempotency_key: key });
    assert.equal(status, !earlier ? 201 : earlier.kind === kind ? 200 : 409);
    if (earlier) return assert.equal(body.id, earlier.id);
    const state = model.isGated
      ? { status: "held", withheld: true, expires: clock.now() + HOLD }
      : { status: "queued", expires: clock.now() + TTL };
    model.push({ id: body.id, key, kind, questions: 0, handouts: 0, replies: [], ...state });
  },

  async poll({ bo, clock }, model, { taker }) {
    const again = model.filter((r) => r.taker === taker && r.leaseEnd !== undefined);
    const expected = again.length > 0 ? again : model.filter((r) => r.status === "queued");
    const { requests = [] } = await bo.poll(`taker=${taker}`) ?? {};
    assert.deepEqual(requests.map(({ id }) => id), expected.map(({ id }) => id));
    for (const request of expected) {
      if (request.status === "queued") request.handouts++;
      const leaseEnd = Math.min(clock.now() + DELIVERY, request.expires);
      Object.assign(request, { status: "delivered", taker, leaseEnd });
    }
  },

  async claim({ bo, clock }, _, { request, taker, flag: bare }) {
    const allowed = OPEN.includes(request.status) && clock.now() < request.expires &&
      (bare || request.taker === taker);
    const query = bare ? "" : `?taker=${taker}`;
    const { status } = await bo.post(`/v1/requests/${request.id}/claim${query}`);
    assert.equal(status, allowed ? 200 : refusal(request));
    if (!allowed) return;
    if (request.status === "queued") request.handouts++;
    if (bare && request.status !== "claimed") request.taker = undefined;
    request.status = "claimed";
    request.leaseEnd = request.kind === "ask" ? clock.now() + CLAIM : undefined;
  },

  async release({ bo }, model, { taker }) {
    await bo.post("/v1/poll/release", { taker });
    for (const request of model.filter((r) => r.taker === taker && r.leaseEnd !== undefined)) {
      Object.assign(request, { status: "queued", leaseEnd: undefined });
    }
  },

  async reply({ bo }, _, { request, flag }) {
    const status = flag ? "answered" : "declined";
    const answer = await bo.post(`/v1/requests/${request.id}/reply`, { body: "x", status });
    const isOpen = OPEN.includes(request.status);
    const isRepeat = request.replies.includes(status);
    const isLate = !request.withheld && (request.status === "expired" ||
      request.replies.length < request.handouts - request.questions);
    assert.equal(answer.status, isOpen || isRepeat || isLate ? 200 : refusal(request));
    if (isRepeat || answer.status !== 200) return;
    if (!isOpen) assert.equal(answer.body.late, true);
    const hasReply = request.replies.length > 0 || request.status === "failed";
    const stands = request.status === "cancelled" || (hasReply && status !== "answered");
    request.replies.push(status);
    Object.assign(request, {
      status: stands ? request.status : status,
      leaseEnd: undefined,
      unseen: true,
    });
  },

  async progress({ bo, clock }, _, { request }) {
    const allowed = request.status === "claimed" && request.kind === "ask";
    if (request.status === "claimed" && !allowed) return;
    const { status } = await bo.post(`/v1/requests/${request.id}/progress`, { note: "on it" });
    assert.equal(status, allowed ? 200 : refusal(request));
    if (allowed) request.leaseEnd = clock.now() + CLAIM;
  },

  async question({ bo }, _, { request }) {
    const allowed = request.status === "claimed" && request.kind === "ask" && request.questions < 3;
    const { status } = await bo.post(`/v1/requests/${request.id}/reply`, {
      body: "which?",
      status: "needs_input",
    });
    assert.equal(status, allowed || request.status === "needs_input" ? 200 : refusal(request));
    if (!allowed) return;
    request.questions++;
    Object.assign(request, { status: "needs_input", leaseEnd: undefined, unseen: true });
  },

  async answer({ ada, clock }, model, { request }) {
    const allowed = request.status === "needs_input";
    const { status } = await ada.post(`/v1/requests/${request.id}/answer`, { body: "that one" });
    assert.equal(status, allowed ? 200 : 409);
    if (!allowed) return;
    Object.assign(request, { status: "queued", unseen: false });
    if (model.isGated) {
      Object.assign(request, { status: "held", withheld: true, expires: clock.now() + HOLD });
    }
  },

  gate({ dir }, model, { n }) {
    model.isGated = n < 3;
    const rules = { gate: model.isGated ? { bo: { from: "*" } } : {}, hold_ttl: "6m" };
    Deno.writeTextFileSync(`${dir}/approval.json`, JSON.stringify(rules), { mode: 0o600 });
  },

  async decide({ admin, clock }, _, { request, flag }) {
    const { status } = await admin.post(
      `/v1/admin/requests/${request.id}/${flag ? "approve" : "deny"}`,
    );
    assert.equal(status, request.status === "held" ? 200 : 409);
    if (request.status !== "held") return;
    Object.assign(
      request,
      flag
        ? { status: "queued", withheld: false, expires: clock.now() + TTL }
        : { status: "declined", unseen: true },
    );
  },

  async cancel({ ada }, _, { request }) {
    const allowed = ["held", "queued", "delivered", "needs_input"].includes(request.status);
    assert.equal((await ada.post(`/v1/requests/${request.id}/cancel`)).status, allowed ? 200 : 409);
    if (allowed) {
      Object.assign(request, { status: "cancelled", leaseEnd: undefined, unseen: false });
    }
  },

  async read({ ada }, _, { request, flag }) {
    if (flag) await ada.get(`/v1/requests/${request.id}`);
    else await ada.post("/v1/replies/ack", { ids: [request.id] });
    request.unseen = false;
  },

  async wait({ clock }, model, { n }) {
    await clock.jump((n + 1) * MINUTE);
    for (const request of model) {
      const lapsed = request.status === "claimed" && request.leaseEnd <= clock.now();
      if (
        lapsed && request.expires > clock.now() &&
        (request.lapses = (request.lapses ?? 0) + 1) === 3
      ) {
        Object.assign(request, { status: "failed", leaseEnd: undefined, unseen: true });
      }
      if (request.leaseEnd <= clock.now()) {
        Object.assign(request, { status: "queued", leaseEnd: undefined });
      }
      if (
        ["queued", "held", "needs_input"].includes(request.status) && request.expires <= clock.now()
      ) {
        Object.assign(request, { status: "expired", unseen: false });
      }
    }
  },

  restart: (team) => team.restart(),
};

const anyStep = fc.record({
  name: fc.constantFrom(
    ...Object.keys(STEPS),
    "send",
    "send",
    "poll",
    "claim",
    "claim",
    "question",
  ),
  n: fc.nat(7),
  flag: fc.boolean(),
  taker: fc.constantFrom("process-one", "process-two"),
});

Deno.test("any run of calls, waits and restarts agrees with a simple model", async () => {
  const reached = new Set();
  const property = fc.asyncProperty(
    fc.array(anyStep, { maxLength: 60, size: "max" }),
    async (steps) => {
      await using team = await startTeam(["ada", "bo"], { policy });
      const model = [];
      await STEPS.send(team, model, { n: 0, flag: true });
      for (const step of steps) {
        await STEPS[step.name](team, model, { ...step, request: model[step.n % model.length] });

        for (const { id, status } of model) assert.equal(await team.ada.statusOf(id), status);
        const { replies = [] } = await team.ada.poll("replies=keep") ?? {};
        assert.deepEqual(
          new Set(replies.map(({ request }) => request.id)),
          new Set(model.filter(({ unseen }) => unseen).map(({ id }) => id)),
        );
        for (const { status } of model) reached.add(status);
      }
      assert.equal((await team.admin.get("/v1/admin/audit/verify")).body.ok, true);
    },
  );
  await fc.assert(property, { seed: 20260101, numRuns: 80 });
  assert.deepEqual(
    reached,
    new Set([...OPEN, "held", "needs_input", "answered", "declined", "cancelled", "expired"]),
  );
});
