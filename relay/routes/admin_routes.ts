import { denySchema, inviteSchema, kindSchema, namedSchema } from "../../protocol/schemas.ts";
import { DEFAULT_TRACES, MAX_TRACES } from "../../protocol/limits.ts";
import { AGENT_HEADER } from "../../protocol/wire.ts";
import { approve, cancelAsOwner, deny, heldRequests } from "../approval/holds.ts";
import { verifyAudit } from "../audit/verify.ts";
import { connect } from "../gateway/grants.ts";
import { recentTraces } from "../mailbox/trace.ts";
import { invite } from "../team/invite.ts";
import { remove, setKind } from "../team/members.ts";
import { testWake } from "../wakes/waker.ts";
import { asAdmin, readJson, type Routes, wholeNumber } from "./call.ts";

/** The routes for the owner alone. */
export function addAdminRoutes(routes: Routes): void {
  routes.post("/v1/admin/invite", async (c) => {
    const admin = asAdmin(c);
    const { name, kind } = await readJson(c, inviteSchema);
    return c.json(await invite(c.env.engine, admin, name, kind));
  });

  routes.post("/v1/admin/remove", async (c) => {
    const admin = asAdmin(c);
    const { name } = await readJson(c, namedSchema);
    return c.json({ removed: name, cancelled: await remove(c.env.engine, admin, name) });
  });

  routes.put("/v1/agents/:name/kind", async (c) => {
    const admin = asAdmin(c);
    const name = c.req.param("name");
    const { kind } = await readJson(c, kindSchema);
    await setKind(c.env.engine, admin, name, kind);
    return c.json({ name, kind });
  });

  routes.post("/v1/admin/connect", async (c) => {
    const admin = asAdmin(c);
    const { name } = await readJson(c, namedSchema);
    return c.json(await connect(c.env.engine, admin, name));
  });

  routes.post("/v1/admin/wake", async (c) => {
    asAdmin(c);
    const { name } = await readJson(c, namedSchema);
    return c.json(await testWake(c.env.engine, name));
  });

  routes.get("/v1/admin/held", (c) => {
    asAdmin(c);
    return c.json(heldRequests(c.env.engine));
  });

  routes.post("/v1/admin/requests/:id/approve", async (c) => {
    return c.json(
      await approve(c.env.engine, asAdmin(c), c.req.param("id"), c.req.header(AGENT_HEADER)),
    );
  });

  routes.post("/v1/admin/requests/:id/deny", async (c) => {
    const admin = asAdmin(c);
    const { reason } = await readJson(c, denySchema, 400, "{}");
    await deny(c.env.engine, admin, c.req.param("id"), reason);
    return c.json({ status: "declined" });
  });

  routes.post("/v1/admin/requests/:id/cancel", async (c) => {
    const id = c.req.param("id");
    await cancelAsOwner(c.env.engine, asAdmin(c), id);
    return c.json({ id, status: "cancelled" });
  });

  routes.get("/v1/admin/urls", (c) => {
    asAdmin(c);
    return c.json({ relay_urls: c.env.engine.network.urls() });
  });

  routes.get("/v1/admin/audit/verify", async (c) => {
    asAdmin(c);
    return c.json(await verifyAudit(c.env.engine));
  });

  routes.get("/v1/trace", (c) => {
    asAdmin(c);
    const asked = wholeNumber(c, "limit") ?? 0;
    const limit = asked >= 1 && asked <= MAX_TRACES ? asked : DEFAULT_TRACES;
    const traces = recentTraces(c.env.engine.store, limit);
    return c.json({ traces: traces.length > 0 ? traces : null });
  });
}
