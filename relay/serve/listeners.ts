import { toBytes } from "../../protocol/bytes.ts";
import { explain, TincanError } from "../../protocol/tincan_error.ts";
import { removeIfPresent } from "../../host/files.ts";
import type { Log } from "../../host/log.ts";
import type { Caller } from "../caller.ts";
import { errorResponse } from "../routes/error_response.ts";
import type { Handler } from "../routes/router.ts";
import { refuseBrowsers } from "./browser_guard.ts";
import type { TailnetHost } from "./tailnet_host.ts";

/** The size of `sun_path`, less its NUL. */
const MAX_SOCKET_PATH_BYTES = Deno.build.os === "darwin" ? 103 : 107;

const quietly = (): void => {};

/** Serves a socket that only this account can open. The state folder's lock must be held. */
export function serveSocket(path: string, caller: Caller, handle: Handler): Deno.HttpServer {
  if (toBytes(path).length > MAX_SOCKET_PATH_BYTES) {
    throw new TincanError(`${path} is too long for a socket (${MAX_SOCKET_PATH_BYTES} bytes)`, {
      hint: "choose a shorter --state-dir",
    });
  }
  removeIfPresent(path);
  const server = Deno.serve({ path, onListen: quietly }, (request) => handle(request, caller));
  Deno.chmodSync(path, 0o600);
  return server;
}

export interface TailnetListener {
  host: TailnetHost;
  port: number;
  identify(address: string): Promise<Caller>;
}

/** Serves the host's tailnet address, taking each caller's identity from its TCP connection. */
export function serveTailnet(
  { host, port, identify }: TailnetListener,
  handle: Handler,
  log: Log,
): Deno.HttpServer<Deno.NetAddr> {
  try {
    return Deno.serve({
      hostname: host.address,
      port,
      onListen: quietly,
      onError: (error) => errorResponse(error, log),
    }, async (request, { remoteAddr }) => {
      refuseBrowsers(request, host.hosts);
      return await handle(request, await identify(remoteAddr.hostname));
    });
  } catch (cause) {
    const hint = cause instanceof Deno.errors.AddrNotAvailable
      ? "no network interface has that address, as when tailscaled runs in userspace mode"
      : "choose another --port";
    const message = `cannot listen on ${host.address} port ${port}: ${explain(cause)}`;
    throw new TincanError(message, { hint, cause });
  }
}
