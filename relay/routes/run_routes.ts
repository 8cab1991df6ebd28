import * as schemas from "../../protocol/schemas.ts";
import {
  claimForRun,
  giveBack,
  keepRun,
  recordRun,
  reportListener,
  waiters,
} from "../mailbox/runs.ts";
import { agentOnly, jsonBody, type Routes, wholeNumber } from "./call.ts";
import { longPollOf } from "./mail_routes.ts";

/** The routes by which a listener owns its runs. */
export function addRunRoutes(routes: Routes): void {
  routes.get("/v1/runs/waiters", agentOnly, async (c) => {
    const waiting = longPollOf(c, "wait", 0);
    using _place = c.env.engine.longPolls.enter(c.get("agent").id, waiting);
    const after = wholeNumber(c, "after") ?? 0;
    return c.json(await waiters(c.env.engine, c.get("agent"), after, waiting));
  });

  routes.post("/v1/runs/claim/:id", agentOnly, async (c) => {
    return c.json(await claimForRun(c.env.engine, c.get("agent"), c.req.param("id")));
  });

  routes.post("/v1/runs/keep", agentOnly, async (c) => {
    const waiting = longPollOf(c, "wait", 0);
    using _place = c.env.engine.longPolls.enter(c.get("agent").id, waiting);
    return c.json(await keepRun(c.env.engine, c.get("agent"), waiting));
  });

  routes.post("/v1/runs/give-back", agentOnly, jsonBody(schemas.givingBackSchema), async (c) => {
    return c.json(await giveBack(c.env.engine, c.get("agent"), c.get("body")));
  });

  routes.post("/v1/runs/record", agentOnly, jsonBody(schemas.runRecordSchema), async (c) => {
    const { run, requests } = c.get("body");
    await recordRun(c.env.engine, c.get("agent"), run, requests);
    return c.body(null, 204);
  });

  routes.put("/v1/listener", agentOnly, jsonBody(schemas.listenerReportSchema), async (c) => {
    await reportListener(c.env.engine, c.get("agent"), c.get("body"));
    return c.body(null, 204);
  });
}
