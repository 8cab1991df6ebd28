import { Hono } from "hono";
import { isLoopback } from "./client_ids.ts";
import { addOAuthRoutes, type GatewayOptions } from "./oauth_routes.ts";
import { rpcError, serveTools } from "./serve_tools.ts";

export type GatewayHandler = (request: Request, delivered: Promise<boolean>) => Promise<Response>;

const ALWAYS = {
  "Cache-Control": "no-store",
  "Referrer-Policy": "no-referrer",
  "X-Content-Type-Options": "nosniff",
  "X-Frame-Options": "DENY",
};

/** What the internet may reach: OAuth and /mcp. No route of the relay is here. */
export function gatewayRoutes(options: GatewayOptions): Hono {
  const routes = new Hono();
  addOAuthRoutes(routes, options);
  routes.all(
    "/mcp",
    (c) => mcp(c.req.raw, options, (c.env as { delivered: Promise<boolean> }).delivered),
  );
  return routes;
}

export function createGateway(
  options: GatewayOptions & { onError(error: unknown): Response },
): GatewayHandler {
  const routes = gatewayRoutes(options);
  routes.onError(options.onError);
  return async (request, delivered) => {
    const response = await routes.fetch(request, { delivered });
    for (const [name, value] of Object.entries(ALWAYS)) response.headers.set(name, value);
    return response;
  };
}

function mcp(
  request: Request,
  { origin, grants }: GatewayOptions,
  delivered: Promise<boolean>,
): Response | Promise<Response> {
  const token = request.headers.get("Authorization")?.match(/^Bearer +(\S+)$/i)?.[1];
  const session = token && grants.sessionFor(token);
  if (!session) {
    const metadata = `resource_metadata="${origin()}/.well-known/oauth-protected-resource/mcp"`;
    const headers = {
      "WWW-Authenticate": `Bearer ${metadata}${token ? ', error="invalid_token"' : ""}`,
    };
    return rpcError(401, -32000, "log in with a code from `tincan connect`", headers);
  }
  const page = request.headers.get("Origin");
  const pageUrl = page === null ? undefined : URL.parse(page);
  if (page !== null && page !== origin() && !(pageUrl && isLoopback(pageUrl))) {
    return rpcError(403, -32000, "a page of another site may not call this");
  }
  if (request.method !== "POST") return rpcError(405, -32000, "use POST", { Allow: "POST" });
  return serveTools(request, session, delivered);
}
