import { DEFAULT_TRACES, MAX_HTTP_BODY_BYTES, MAX_TRACES } from "../../protocol/limits.ts";
import {
  guestSchema,
  inviteSchema,
  kindSchema,
  namedSchema,
  reasonSchema,
} from "../../protocol/schemas.ts";
import { AGENT_HEADER } from "../../protocol/wire.ts";
import { approve, deny, heldRequests } from "../approval/holds.ts";
import { verifyAudit } from "../audit.ts";
import { connectGuest } from "../gateway/a2a/connect.ts";
import { connect } from "../gateway/grants.ts";
import { cancelAsOwner } from "../mailbox/follow.ts";
import { recentTraces } from "../mailbox/trace.ts";
import { settingsFaults } from "../settings_faults.ts";
import { listGuests } from "../team/guests.ts";
import { invite, setKind } from "../team/join.ts";
import { remove } from "../team/members.ts";
import { testWake } from "../wakes/waker.ts";
import { adminOnly, jsonBody, type Routes, wholeNumber } from "./call.ts";

const REASON = { maxBytes: MAX_HTTP_BODY_BYTES, emptyMeans: "{}" };

/** The routes for the owner alone. */
export function addAdminRoutes(routes: Routes): void {
  routes.post("/v1/admin/invite", adminOnly, jsonBody(inviteSchema), async (c) => {
    const admin = c.get("admin");
    const { name, kind } = c.get("body");
    return c.json(await invite(c.env.engine, admin, name, kind));
  });

  routes.post("/v1/admin/remove", adminOnly, jsonBody(namedSchema), async (c) => {
    const admin = c.get("admin");
    const { name } = c.get("body");
    return c.json({ removed: name, cancelled: await remove(c.env.engine, admin, name) });
  });

  routes.put("/v1/agents/:name/kind", adminOnly, jsonBody(kindSchema), async (c) => {
    const admin = c.get("admin");
    const name = c.req.param("name");
    const { kind } = c.get("body");
    await setKind(c.env.engine, admin, name, kind);
    return c.json({ name, kind });
  });

  routes.post("/v1/admin/connect", adminOnly, jsonBody(namedSchema), async (c) => {
    const admin = c.get("admin");
    const { name } = c.get("body");
    return c.json(await connect(c.env.engine, admin, name));
  });

  routes.get("/v1/admin/guests", adminOnly, (c) => {
    return c.json({ guests: listGuests(c.env.engine) });
  });

  routes.post("/v1/admin/guests", adminOnly, jsonBody(guestSchema), async (c) => {
    return c.json(await connectGuest(c.env.engine, c.get("admin"), c.get("body")));
  });

  routes.post("/v1/admin/wake", adminOnly, jsonBody(namedSchema), async (c) => {
    const { name } = c.get("body");
    return c.json(await testWake(c.env.engine, name));
  });

  routes.get("/v1/admin/held", adminOnly, (c) => {
    return c.json(heldRequests(c.env.engine));
  });

  routes.post("/v1/admin/requests/:id/approve", adminOnly, async (c) => {
    return c.json(
      await approve(c.env.engine, c.get("admin"), c.req.param("id"), c.req.header(AGENT_HEADER)),
    );
  });

  routes.post(
    "/v1/admin/requests/:id/deny",
    adminOnly,
    jsonBody(reasonSchema, REASON),
    async (c) => {
      const admin = c.get("admin");
      const { reason } = c.get("body");
      await deny(c.env.engine, admin, c.req.param("id"), reason);
      return c.json({ status: "declined" });
    },
  );

  routes.post("/v1/admin/requests/:id/cancel", adminOnly, async (c) => {
    const id = await cancelAsOwner(c.env.engine, c.get("admin"), c.req.param("id"));
    return c.json({ id, status: "cancelled" });
  });

  routes.get("/v1/admin/settings-faults", adminOnly, (c) => {
    return c.json(settingsFaults(c.env.engine).map(({ problem, broken }) => ({ problem, broken })));
  });

  routes.get("/v1/admin/urls", adminOnly, (c) => {
    return c.json({ relay_urls: c.env.engine.network.urls() });
  });

  routes.get("/v1/admin/audit/verify", adminOnly, async (c) => {
    return c.json(await verifyAudit(c.env.engine));
  });

  routes.get("/v1/trace", adminOnly, (c) => {
    const asked = wholeNumber(c, "limit") ?? 0;
    const limit = asked >= 1 && asked <= MAX_TRACES ? asked : DEFAULT_TRACES;
    const traces = recentTraces(c.env.engine.store, limit);
    return c.json({ traces: traces.length > 0 ? traces : null });
  });
}
