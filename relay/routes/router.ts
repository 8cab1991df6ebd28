import { Hono } from "hono";
import type { Caller } from "../caller.ts";
import type { Engine } from "../engine.ts";
import { addAdminRoutes } from "./admin_routes.ts";
import { addAttachmentRoutes } from "./attachment_routes.ts";
import type { CallEnv } from "./call.ts";
import { addDashboardRoutes } from "./dashboard_routes.ts";
import { addDistRoutes } from "./dist_routes.ts";
import { errorResponse } from "./error_response.ts";
import { addHealthRoute, HEALTH_PATH } from "./health_route.ts";
import { addMailRoutes } from "./mail_routes.ts";
import { addTeamRoutes } from "./team_routes.ts";

export type Handler = (request: Request, caller: Caller) => Promise<Response>;

export function createHandler(engine: Engine): Handler {
  const routes = new Hono<CallEnv>();
  addMailRoutes(routes);
  addAttachmentRoutes(routes);
  addTeamRoutes(routes);
  addAdminRoutes(routes);
  addDistRoutes(routes);
  addDashboardRoutes(routes);
  addHealthRoute(routes);
  for (const path of new Set(routes.routes.map((route) => route.path))) {
    routes.all(path, wrongMethod);
  }
  // Go clients read this exact text as "the relay is too old for that".
  routes.notFound((c) => c.text("404 page not found\n", 404));
  routes.onError((error) => errorResponse(error, engine.log));

  // Hono would serve HEAD as GET, and a poll would then take mail that it never shows.
  return async (request, caller) =>
    request.method === "HEAD" && new URL(request.url).pathname !== HEALTH_PATH
      ? wrongMethod()
      : await routes.fetch(request, { engine, caller });
}

function wrongMethod(): Response {
  return new Response("Method Not Allowed\n", { status: 405 });
}
