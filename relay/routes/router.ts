import { Hono } from "hono";
import { HELD_HEADER } from "../../protocol/wire.ts";
import type { Caller } from "../caller.ts";
import type { Engine } from "../engine.ts";
import { heldWork } from "../mailbox/sessions.ts";
import { addAdminRoutes } from "./admin_routes.ts";
import { addAttachmentRoutes } from "./attachment_routes.ts";
import type { CallEnv, Routes } from "./call.ts";
import { addConversationRoutes } from "./conversation_routes.ts";
import { addDashboardRoutes } from "./dashboard_routes.ts";
import { addDistRoutes } from "./dist_routes.ts";
import { errorResponse } from "./error_response.ts";
import { addHealthRoute, HEALTH_PATH } from "./health_route.ts";
import { addMailRoutes } from "./mail_routes.ts";
import { addTeamRoutes } from "./team_routes.ts";

export type Handler = (request: Request, caller: Caller) => Promise<Response>;

export function relayRoutes(): Routes {
  const routes = new Hono<CallEnv>();
  addMailRoutes(routes);
  addAttachmentRoutes(routes);
  addConversationRoutes(routes);
  addTeamRoutes(routes);
  addAdminRoutes(routes);
  addDistRoutes(routes);
  addDashboardRoutes(routes);
  addHealthRoute(routes);
  return routes;
}

export function createHandler(engine: Engine): Handler {
  const routes = relayRoutes();
  const methods = [...new Set(routes.routes.map(({ method }) => method))];
  routes.notFound((c) => {
    const isRoute = methods.some((method) => routes.router.match(method, c.req.path)[0].length > 0);
    // Go clients read this exact text as "the relay is too old for that".
    return isRoute ? wrongMethod() : c.text("404 page not found\n", 404);
  });
  routes.onError((error) => errorResponse(error, engine.log));

  return async (request, caller) => {
    // Hono would serve HEAD as GET, and a poll would then take mail that it never shows.
    if (request.method === "HEAD" && new URL(request.url).pathname !== HEALTH_PATH) {
      return wrongMethod();
    }
    const env: CallEnv["Bindings"] = { engine, caller };
    const response = await routes.fetch(request, env);
    // After a 5xx the store may be unreadable, and that answer must stand.
    const held = env.agent && response.status < 500 ? heldWork(engine.store, env.agent) : [];
    if (held.length > 0) response.headers.set(HELD_HEADER, JSON.stringify(held));
    return response;
  };
}

function wrongMethod(): Response {
  return new Response("Method Not Allowed\n", { status: 405 });
}
