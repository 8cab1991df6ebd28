import assert from "node:assert/strict";
import {
  KIB,
  MAX_ATTACHMENT_BYTES,
  MAX_ATTACHMENTS,
  MAX_HTTP_BODY_BYTES,
  MAX_JOIN_BYTES,
  MIB,
} from "../../protocol/limits.ts";
import { refuse } from "../../protocol/refusals.ts";
import { PAGE_HEADER } from "../../relay/dashboard/paths.ts";
import { relayRoutes, requireAccessRules } from "../../relay/routes/router.ts";
import { endpointsOf } from "../support/endpoints.ts";
import { assertRefused, machine, startTeam } from "../support/team.ts";

const writes = endpointsOf(relayRoutes()).filter(({ method }) => method !== "GET");

/** Sends an endless body, and says how much of it the relay took. */
async function sendEndless(caller, { method, path }, chunkBytes = KIB) {
  let taken = 0;
  const pull = (stream) => {
    taken += chunkBytes;
    stream.enqueue(new Uint8Array(chunkBytes).fill(32));
  };
  const body = new ReadableStream({ pull }, { highWaterMark: 0 });
  const target = path.replace(/:action.*/, "deny").replace(/:\w+/g, "x");
  const answer = await caller.call(method, target, body, { headers: { [PAGE_HEADER]: "1" } });
  return { ...answer, taken };
}

Deno.test("a route that does not say who may call it cannot be served", () => {
  const routes = relayRoutes().get("/v1/new", (c) => c.text("secret"));
  assert.throws(() => requireAccessRules(routes), /GET \/v1\/new must start with an access rule/);
});

Deno.test("no body is read from a caller who is not allowed", async () => {
  await using team = await startTeam();
  const outsider = team.as({ via: "unknown", refusal: refuse.stranger("192.0.2.1") });
  for (const route of writes) {
    const callers = route.path === "/v1/join" ? [outsider] : [outsider, team.as(machine("other"))];
    for (const caller of callers) {
      const { status, taken } = await sendEndless(caller, route);
      assert.deepEqual({ status, taken }, { status: 403, taken: 0 }, route.path);
    }
  }
});

Deno.test("only a route that carries a message reads a large body", async () => {
  await using team = await startTeam();
  const owner = team.as(machine("ada-box", true), "ada");
  for (const route of writes.filter(({ path }) => path !== "/v1/attachments")) {
    // The dashboard's forms carry a message's files too.
    if (/^\/ui\/.*(send|continue)/.test(route.path)) {
      const most = MAX_HTTP_BODY_BYTES + MAX_ATTACHMENTS * MAX_ATTACHMENT_BYTES;
      const path = route.path.replace(/:action.*/, "reply");
      const { taken } = await sendEndless(owner, { ...route, path }, MIB);
      assert.equal(taken, most + MIB, route.path);
      continue;
    }
    const limit = /send|reply$|answer|deny/.test(route.path) ? MAX_HTTP_BODY_BYTES : 64 * KIB;
    assert.ok((await sendEndless(owner, route)).taken <= limit + KIB, route.path);
  }
  const join = await sendEndless(team.as(machine("other")), { method: "POST", path: "/v1/join" });
  assertRefused(join, 400, "http_body_too_large");
  assert.equal(join.taken, MAX_JOIN_BYTES + KIB);
});
