import { join } from "node:path";
import { SECOND } from "../../protocol/duration.ts";
import type { Policy } from "../../protocol/limits.ts";
import { sleep, systemClock } from "../../host/clock.ts";
import type { Log } from "../../host/log.ts";
import { ADMIN_SOCKET, AGENT_SOCKET } from "../../host/paths.ts";
import { whenAborted } from "../../host/stop_signal.ts";
import { VERSION } from "../../host/build.ts";
import { LOCAL_CALLER } from "../caller.ts";
import { openRelay } from "../open_relay.ts";
import { serveSocket, serveTailnet, type TailnetListener } from "./listeners.ts";
import { occupyStateDir } from "./state_dir.ts";

/** How long a stalled caller may delay a shutdown. */
const DRAIN_MS = 3 * SECOND;

export interface ServeOptions {
  /** Without it, agents are served on a Unix socket. */
  tailnet?: TailnetListener;
  policy: Policy;
  dist?: string;
  log: Log;
  signal: AbortSignal;
  onReady(addresses: { urls: string[]; adminSocket: string }): void;
}

/** Runs a relay on its sockets until `signal` aborts, then lets the calls in progress finish. */
export async function serveRelay(dir: string, options: ServeOptions): Promise<void> {
  const { tailnet, policy, dist, log, signal } = options;
  using _lock = occupyStateDir(dir);
  let urls: string[] = [];
  await using relay = await openRelay(dir, { log, policy, dist, urls: () => urls });

  const servers: Deno.HttpServer[] = [];
  try {
    if (tailnet) {
      const server = serveTailnet(tailnet, relay.handle, log);
      servers.push(server);
      urls = tailnet.host.advertised.map((host) => `http://${host}:${server.addr.port}`);
    } else {
      servers.push(serveSocket(join(dir, AGENT_SOCKET), LOCAL_CALLER, relay.handle));
      urls = [`unix://${join(dir, AGENT_SOCKET)}`];
    }
    const adminSocket = join(dir, ADMIN_SOCKET);
    servers.push(serveSocket(adminSocket, { via: "admin-socket" }, relay.handle));
    log("listening", { urls, admin_socket: adminSocket, version: VERSION });
    options.onReady({ urls, adminSocket });
    await whenAborted(signal);
    log("stopping");
  } finally {
    relay.beginStopping();
    const drained = Promise.all(servers.map((server) => server.shutdown()));
    await Promise.race([drained, sleep(systemClock, DRAIN_MS)]);
  }
}
