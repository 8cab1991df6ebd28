import { timingSafeEqual } from "node:crypto";
import { toBytes } from "../../protocol/bytes.ts";
import { explain, TincanError } from "../../protocol/tincan_error.ts";
import type { Log } from "../../host/log.ts";
import { errorResponse } from "../routes/error_response.ts";

export type TcpServer = Deno.HttpServer<Deno.NetAddr>;

export function serveTcp(
  { hostname, port, log }: { hostname: string; port: number; log: Log },
  handler: Deno.ServeHandler<Deno.NetAddr>,
): TcpServer {
  try {
    return Deno.serve({
      hostname,
      port,
      onListen() {},
      onError: (error) => errorResponse(error, log),
    }, handler);
  } catch (cause) {
    const hint = cause instanceof Deno.errors.AddrNotAvailable
      ? "no network interface has that address"
      : "choose another port";
    throw new TincanError(`cannot listen on ${hostname} port ${port}: ${explain(cause)}`, {
      hint,
      cause,
    });
  }
}

/**
 * The request as it was before tailscaled's proxy put `prefix` in front of its path, or undefined
 * if it lacks the prefix and so did not come that way.
 */
export function withoutPrefix(request: Request, prefix: string): Request | undefined {
  const { origin, pathname, search } = new URL(request.url);
  const given = toBytes(pathname.slice(0, prefix.length).padEnd(prefix.length));
  if (!timingSafeEqual(given, toBytes(prefix))) return undefined;
  const { method, headers, body, signal } = request;
  const path = pathname.slice(prefix.length).replace(/^\/*/, "/");
  return new Request(origin + path + search, { method, headers, body, signal });
}
