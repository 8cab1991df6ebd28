import { toBytes } from "../../protocol/bytes.ts";
import { TincanError } from "../../protocol/errors.ts";
import { removeIfPresent } from "../../host/files.ts";
import type { Log } from "../../host/log.ts";
import type { LocalApi } from "../../host/tailscale/local_api.ts";
import type { Caller, Handler } from "../caller.ts";
import type { Network } from "../network.ts";
import { type HttpServer, serveUnix } from "./http_server.ts";

/** One way of letting agents in: a Unix socket, the host's tailnet address, or a node of our own. */
export interface Listener extends Pick<Network, "urls" | "origins" | "fetch"> {
  /** The daemon of the node that it is served on, if any. */
  tailscale?: LocalApi;
  /** Resolves once it is listening. It keeps itself working until `signal` aborts. */
  open(handle: Handler, signal: AbortSignal): Promise<void>;
  /** Resolves when the calls in progress have finished. */
  close(): Promise<unknown>;
}

/** The size of `sun_path`, less its NUL. */
const MAX_SOCKET_PATH_BYTES = Deno.build.os === "darwin" ? 103 : 107;

export function checkSocketPath(path: string): void {
  if (toBytes(path).length <= MAX_SOCKET_PATH_BYTES) return;
  throw new TincanError(`${path} is too long for a socket (${MAX_SOCKET_PATH_BYTES} bytes)`, {
    hint: "choose a shorter --state-dir",
  });
}

/** A socket that only this account can open. Take the state folder's lock first. */
export function socketListener(path: string, caller: Caller, log: Log): Listener {
  let server: HttpServer | undefined;
  return {
    urls: () => [`unix://${path}`],
    async open(handle) {
      checkSocketPath(path);
      removeIfPresent(path);
      server = serveUnix(
        { path, log },
        (request, _info, limits) => handle(request, caller, limits, () => Promise.resolve(caller)),
      );
      await Deno.chmod(path, 0o600);
    },
    close: async () => await server?.shutdown(),
  };
}
