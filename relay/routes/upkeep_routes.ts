import * as z from "zod";
import { OWNER_NAME } from "../../protocol/names.ts";
import { refuse } from "../../protocol/refusals.ts";
import { namedSchema } from "../../protocol/schemas.ts";
import { AGENT_HEADER } from "../../protocol/wire.ts";
import { alertStatus, setAlerts, testAlerts, turnAlertsOff } from "../alerts/manage.ts";
import { addGate, listGates, removeGate } from "../approval/edit_gates.ts";
import { removeWake, setWake } from "../wakes/edit_wakes.ts";
import { adminOnly, agentOnly, type Call, jsonBody, type Routes } from "./call.ts";
import { confirm } from "../team/identify.ts";
import { remove } from "../team/members.ts";
import { rename } from "../team/rename.ts";
import { diskUse } from "../../host/disk_use.ts";
import { forget } from "../forget.ts";

const names = z.array(z.string()).min(1, "name at least one agent").optional();
const gateBody = jsonBody(namedSchema.extend({
  from: names,
  unless: names,
  notify: z.string().optional(),
  hold_ttl: z.string().optional(),
}));
const renameBody = jsonBody(namedSchema.extend({ to: z.string() }));
const anyObject = z.record(z.string(), z.unknown());
const wakeBody = jsonBody(namedSchema.extend({ wake: anyObject }));

/** The routes that change the team's settings, and tidy up. */
export function addUpkeepRoutes(routes: Routes): void {
  routes.get("/v1/admin/gates", adminOnly, (c) => c.json(listGates(c.env.engine)));

  routes.post("/v1/admin/gates/add", adminOnly, gateBody, async (c) => {
    const change = c.get("body");
    if (change.unless) refuseAgents(c);
    return c.json({ name: change.name, gate: await addGate(c.env.engine, c.get("admin"), change) });
  });

  routes.post("/v1/admin/gates/remove", adminOnly, gateBody, async (c) => {
    refuseAgents(c);
    const gate = await removeGate(c.env.engine, c.get("admin"), c.get("body"));
    return c.json({ name: c.get("body").name, gate: gate ?? null });
  });

  routes.post("/v1/admin/wakes/set", adminOnly, wakeBody, async (c) => {
    const { name, wake } = c.get("body");
    await setWake(c.env.engine, c.get("admin"), name, wake);
    return c.json({ name, method: c.env.engine.wakeMethodOf!(name) });
  });

  routes.post("/v1/admin/wakes/remove", adminOnly, jsonBody(namedSchema), async (c) => {
    const { name } = c.get("body");
    await removeWake(c.env.engine, c.get("admin"), name);
    return c.json({ name });
  });

  routes.get("/v1/admin/alerts", adminOnly, (c) => c.json(alertStatus(c.env.engine)));

  routes.post("/v1/admin/alerts/set", adminOnly, jsonBody(anyObject), async (c) => {
    const { engine, caller } = c.env;
    refuseAgents(c, "change alerts");
    await setAlerts(engine, { admin: c.get("admin"), caller }, c.get("body"));
    return c.json(alertStatus(engine));
  });

  routes.post("/v1/admin/alerts/off", adminOnly, async (c) => {
    refuseAgents(c, "change alerts");
    await turnAlertsOff(c.env.engine, c.get("admin"));
    return c.json(alertStatus(c.env.engine));
  });

  routes.post("/v1/admin/alerts/test", adminOnly, async (c) => {
    return c.json(await testAlerts(c.env.engine));
  });

  routes.post("/v1/admin/rename", adminOnly, renameBody, async (c) => {
    const { name, to } = c.get("body");
    await rename(c.env.engine, c.get("admin"), name, to);
    return c.json({ name: to, was: name });
  });

  routes.post("/v1/admin/requests/:id/forget", adminOnly, async (c) => {
    return c.json(await forget(c.env.engine, c.get("admin"), c.req.param("id")));
  });

  routes.get("/v1/admin/disk", adminOnly, async (c) => {
    return c.json({ dir: c.env.engine.dir, bytes: await diskUse(c.env.engine.dir) });
  });

  routes.post("/v1/leave", agentOnly, async (c) => {
    const { name } = c.get("agent");
    confirm(c.env.engine, c.get("agent"));
    return c.json({ removed: name, cancelled: await remove(c.env.engine, name, name) });
  });
}

/** The rule for approving also covers opening a gate, and keeping holds from the owner. */
function refuseAgents({ req }: Call, action = "open a gate"): void {
  const agent = req.header(AGENT_HEADER);
  if (!agent || agent === OWNER_NAME) return;
  throw refuse.notAllowed(`this call is ${agent}'s, and only the owner can ${action}`);
}
