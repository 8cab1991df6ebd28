import {
  createMcpHandler,
  isLegacyRequest,
  WebStandardStreamableHTTPServerTransport,
} from "@modelcontextprotocol/server";
import { type Context, Hono, type MiddlewareHandler, type Next } from "hono";
import { readAtMost, toText } from "../../protocol/bytes.ts";
import { SECOND } from "../../protocol/duration.ts";
import { explain } from "../../protocol/errors.ts";
import { MAX_HTTP_BODY_BYTES } from "../../protocol/limits.ts";
import { sleep, systemClock } from "../../host/async.ts";
import type { AgentContext } from "../../client/context.ts";
import { jsonIn } from "../../client/http/failures.ts";
import type { Receipt } from "../../mcp/receipts.ts";
import { createServer } from "../../mcp/server.ts";
import type { ToolServer } from "../../mcp/tool_server.ts";
import type { CallLimits } from "../caller.ts";
import { addOAuthRoutes, type GatewayOptions, isLoopback } from "./oauth_routes.ts";

type GatewayHandler = (
  request: Request,
  delivered: Promise<boolean>,
  limits?: CallLimits,
) => Promise<Response>;

interface McpEnv {
  Bindings: { delivered: Promise<boolean>; limits?: CallLimits };
  Variables: { context: AgentContext; body: string };
}

const SECURITY_HEADERS = {
  "Cache-Control": "no-store",
  "Referrer-Policy": "no-referrer",
  "X-Content-Type-Options": "nosniff",
  "X-Frame-Options": "DENY",
};

/** What the internet may reach: OAuth and /mcp. No route of the relay is here. */
export function gatewayRoutes(options: GatewayOptions): Hono {
  const mcp = new Hono<McpEnv>();
  mcp.use("/", loggedInOnly(options), refuseOtherSites(options), postOnly, readMessage);
  mcp.post("/", (c) => serveTools(c.req.raw, c.get("body"), c.get("context"), c.env.delivered));
  const routes = new Hono();
  addOAuthRoutes(routes, options);
  return routes.route("/mcp", mcp);
}

export function createGateway(
  options: GatewayOptions & { onError(error: unknown): Response },
): GatewayHandler {
  const routes = gatewayRoutes(options);
  routes.onError(options.onError);
  return async (request, delivered, limits) => {
    const response = await routes.fetch(request, { delivered, limits });
    for (const [name, value] of Object.entries(SECURITY_HEADERS)) response.headers.set(name, value);
    return response;
  };
}

/** Not Hono's `bearerAuth`: it answers a malformed token with 400, and apps log in only on a 401. */
function loggedInOnly({ origin, grants }: GatewayOptions): MiddlewareHandler<McpEnv> {
  return async (c, next) => {
    const token = c.req.header("Authorization")?.match(/^Bearer +(\S+)$/i)?.[1];
    const context = token && grants.agentFor(token);
    if (!context) {
      const metadata = `resource_metadata="${origin()}/.well-known/oauth-protected-resource/mcp"`;
      const headers = {
        "WWW-Authenticate": `Bearer ${metadata}${token ? ', error="invalid_token"' : ""}`,
      };
      return rpcError(401, -32000, "log in with a code from `tincan connect`", headers);
    }
    c.env.limits?.recognise(context.agent!);
    c.set("context", context);
    await next();
  };
}

function refuseOtherSites({ origin }: GatewayOptions): MiddlewareHandler {
  return async (c, next) => {
    const page = c.req.header("Origin");
    const pageUrl = page === undefined ? undefined : URL.parse(page);
    if (page !== undefined && page !== origin() && !(pageUrl && isLoopback(pageUrl))) {
      return rpcError(403, -32000, "a page of another site may not call this");
    }
    await next();
  };
}

async function postOnly(c: Context, next: Next): Promise<Response | void> {
  if (c.req.method !== "POST") return rpcError(405, -32000, "use POST", { Allow: "POST" });
  await next();
}

/** Not Hono's `bodyLimit`, which would read a body of unstated length out of its turn. */
async function readMessage(c: Context<McpEnv>, next: Next): Promise<Response | void> {
  const read = (): Promise<Uint8Array | undefined> =>
    readAtMost(c.req.raw.body ?? ReadableStream.from([]), MAX_HTTP_BODY_BYTES);
  let bytes: Uint8Array | undefined;
  try {
    bytes = await (c.env.limits?.readInTurn(read) ?? read());
  } catch (error) {
    return rpcError(400, -32700, `the message was cut off: ${explain(error)}`);
  }
  if (!bytes) return rpcError(413, -32600, `the message is over ${MAX_HTTP_BODY_BYTES} bytes`);
  c.set("body", toText(bytes));
  await next();
}

/** By agent and request id: a cancellation arrives in an HTTP request of its own. */
const openCalls = new Map<string, AbortController>();

/** By agent: aborted by its next tool call, which shows that it has read the earlier results. */
const nextCalls = new Map<string, AbortController>();
/** How long to wait after a result for a cancellation that was already on its way. */
const CANCELLATION_WAIT_MS = SECOND;

interface Message {
  id?: unknown;
  method?: string;
  params?: { requestId?: unknown };
}

/**
 * Answers one MCP message over streamable HTTP, keeping no state between messages.
 * `delivered` says whether the HTTP answer went out whole; mail is marked read only if it did.
 */
export async function serveTools(
  request: Request,
  body: string,
  context: AgentContext,
  delivered: Promise<boolean>,
): Promise<Response> {
  const message = jsonIn<Message>(body);
  if (!message) return rpcError(400, -32700, "the message is not JSON");
  // A batch that cancels one of its own calls would never be answered. MCP has dropped batches.
  if (Array.isArray(message)) return rpcError(400, -32600, "send one message, not a batch");

  const keyOf = (id: unknown): string => JSON.stringify([context.agent, id]);
  if (message.method === "notifications/cancelled") {
    openCalls.get(keyOf(message.params?.requestId))?.abort();
  }
  const cancel = new AbortController();
  const signal = AbortSignal.any([cancel.signal, request.signal]);
  if (message.method === "tools/call") {
    nextCalls.get(context.agent)?.abort();
    nextCalls.delete(context.agent);
  }
  let receipt: Promise<Receipt> | undefined;
  const exchange = {
    signal,
    receipt() {
      receipt = receiptOf(context, delivered, cancel.signal);
      return receipt;
    },
  };
  const { mcp } = createServer({ withAgent: (work) => work(context), exchange: () => exchange });
  const key = keyOf(message.id);
  openCalls.set(key, cancel);
  try {
    return await answer(mcp, request, message);
  } finally {
    // The call can be cancelled until its receipt is settled.
    Promise.resolve(receipt).then(() => {
      if (openCalls.get(key) === cancel) openCalls.delete(key);
    });
  }
}

async function answer(mcp: ToolServer, request: Request, parsedBody: Message): Promise<Response> {
  if (!await isLegacyRequest(request, parsedBody)) {
    return await createMcpHandler(() => mcp.newServer()).fetch(request, { parsedBody });
  }
  // That handler would answer the earlier revisions with an event stream, not plain JSON.
  const transport = new WebStandardStreamableHTTPServerTransport({ enableJsonResponse: true });
  await mcp.newServer().connect(transport);
  return await transport.handleRequest(request, { parsedBody });
}

async function receiptOf(
  { agent }: AgentContext,
  delivered: Promise<boolean>,
  cancelled: AbortSignal,
): Promise<Receipt> {
  if (cancelled.aborted) return "unread";
  const nextCall = nextCalls.getOrInsertComputed(agent, () => new AbortController()).signal;
  if (!await delivered) return "unread";
  await sleep(systemClock, CANCELLATION_WAIT_MS, AbortSignal.any([cancelled, nextCall]));
  return cancelled.aborted ? "unknown" : "read";
}

function rpcError(
  status: number,
  code: number,
  message: string,
  headers?: HeadersInit,
): Response {
  return Response.json({ jsonrpc: "2.0", id: null, error: { code, message } }, { status, headers });
}
