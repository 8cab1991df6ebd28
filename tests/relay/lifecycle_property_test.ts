import assert from "node:assert/strict";
import * as fc from "fast-check";
import { MINUTE } from "../../protocol/duration.ts";
import { startTeam } from "../support/team.ts";

const [DELIVERY, CLAIM, TTL] = [2 * MINUTE, 5 * MINUTE, 12 * MINUTE];
const policy = { rateLimit: 0, deliveryLeaseMs: DELIVERY, claimLeaseMs: CLAIM, requestTtlMs: TTL };
const OPEN = ["queued", "delivered", "claimed"];

/** Each step acts on the relay and on the model, a plain list of what ada has sent to bo. */
const STEPS = {
  async send({ ada, clock }, model, { n, flag }) {
    const key = `key-${n}`;
    const kind = flag ? "ask" : "notify";
    const earlier = model.find((request) => request.key === key);
    const { status, body } = await ada.send("bo", key, { kind, idempotency_key: key });
    assert.equal(status, !earlier ? 201 : earlier.kind === kind ? 200 : 409);
    if (earlier) return assert.equal(body.id, earlier.id);
    model.push({ id: body.id, key, kind, status: "queued", expires: clock.now() + TTL });
  },

  async poll({ bo, clock }, model, { taker }) {
    const again = model.filter((r) => r.taker === taker && r.leaseEnd !== undefined);
    const expected = again.length > 0 ? again : model.filter((r) => r.status === "queued");
    const { requests = [] } = await bo.poll(`taker=${taker}`) ?? {};
    assert.deepEqual(requests.map(({ id }) => id), expected.map(({ id }) => id));
    for (const request of expected) {
      const leaseEnd = Math.min(clock.now() + DELIVERY, request.expires);
      Object.assign(request, { status: "delivered", taker, leaseEnd });
    }
  },

  async claim({ bo, clock }, _, { request, taker, flag: bare }) {
    const allowed = OPEN.includes(request.status) && clock.now() < request.expires &&
      (bare || request.taker === taker);
    const query = bare ? "" : `?taker=${taker}`;
    const { status } = await bo.post(`/v1/requests/${request.id}/claim${query}`);
    assert.equal(status, allowed ? 200 : 409);
    if (!allowed) return;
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
    assert.equal(answer.status, isOpen || request.status === status ? 200 : 409);
    if (isOpen) Object.assign(request, { status, leaseEnd: undefined, unseen: true });
  },

  async cancel({ ada }, _, { request }) {
    const allowed = ["queued", "delivered"].includes(request.status);
    assert.equal((await ada.post(`/v1/requests/${request.id}/cancel`)).status, allowed ? 200 : 409);
    if (allowed) Object.assign(request, { status: "cancelled", leaseEnd: undefined });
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
      if (request.status === "queued" && request.expires <= clock.now()) request.status = "expired";
    }
  },

  restart: (team) => team.restart(),
};

const anyStep = fc.record({
  name: fc.constantFrom(...Object.keys(STEPS), "send", "send", "poll", "claim"),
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
  assert.deepEqual(reached, new Set([...OPEN, "answered", "declined", "cancelled", "expired"]));
});
