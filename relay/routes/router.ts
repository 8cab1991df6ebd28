import { Hono, type Next } from "hono";
import { methodNotAllowed } from "hono/method-not-allowed";
import { AGENT_HEADER, CLAIMS_HEADER, RENAMED_HEADER } from "../../protocol/wire.ts";
import type { Handler } from "../caller.ts";
import type { Engine } from "../engine.ts";
import { addUpkeepRoutes } from "./upkeep_routes.ts";
import { addAdminRoutes } from "./admin_routes.ts";
import { addAttachmentRoutes } from "./attachment_routes.ts";
import { type CallEnv, type HttpCall, isAccessRule, newsForCaller, type Routes } from "./call.ts";
import { addConversationRoutes } from "./conversation_routes.ts";
import { addDashboardRoutes } from "./dashboard_routes.ts";
import { addDistRoutes } from "./dist_routes.ts";
import { errorResponse } from "./error_response.ts";
import { addHealthRoute, HEALTH_PATH } from "./health_route.ts";
import { addMailRoutes } from "./mail_routes.ts";
import { addMultiplexRoute } from "./multiplex_route.ts";
import { addRunRoutes } from "./run_routes.ts";
import { addTeamRoutes } from "./team_routes.ts";

export function relayRoutes(): Routes {
  const routes = new Hono<CallEnv>();
  routes.use(refuseHead);
  addMailRoutes(routes);
  addMultiplexRoute(routes);
  addAttachmentRoutes(routes);
  addConversationRoutes(routes);
  addRunRoutes(routes);
  addTeamRoutes(routes);
  addAdminRoutes(routes);
  addUpkeepRoutes(routes);
  addDistRoutes(routes);
  addDashboardRoutes(routes);
  addHealthRoute(routes);
  // Last, so that it runs only for a call that no route has answered.
  routes.use(methodNotAllowed({ app: routes, onMethodNotAllowed: wrongMethod }));
  requireAccessRules(routes);
  return routes;
}

export function createHandler(engine: Engine): Handler {
  const routes = relayRoutes();
  // Go clients read this exact text as "the relay is too old for that".
  routes.notFound((c) => c.text("404 page not found\n", 404));
  routes.onError((error) => errorResponse(error, engine.log));

  return async (request, caller, limits, identifyAgain) => {
    const env: CallEnv["Bindings"] = { engine, caller, limits, identifyAgain };
    const response = await routes.fetch(request, env);
    const calledAs = request.headers.get(AGENT_HEADER);
    const { held, renamed } = newsForCaller(env, calledAs, response.status);
    if (held) response.headers.set(CLAIMS_HEADER, JSON.stringify(held));
    if (renamed) response.headers.set(RENAMED_HEADER, renamed);
    return response;
  };
}

/** Throws if a route does not start by saying who may call it. */
export function requireAccessRules({ routes }: Routes): void {
  const endpoints = routes.filter(({ method }) => method !== "ALL");
  for (const [name, [first]] of Map.groupBy(endpoints, ({ method, path }) => `${method} ${path}`)) {
    if (!isAccessRule(first!.handler)) throw new Error(`${name} must start with an access rule`);
  }
}

/** Hono would serve HEAD as GET, and a poll would then take mail that it never shows. */
function refuseHead({ req }: HttpCall, next: Next): Promise<Response | void> {
  return req.method === "HEAD" && req.path !== HEALTH_PATH
    ? Promise.resolve(wrongMethod())
    : next();
}

function wrongMethod(): Response {
  return new Response("Method Not Allowed\n", { status: 405 });
}
