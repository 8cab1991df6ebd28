import { SECOND } from "../../protocol/duration.ts";
import type { Policy } from "../../protocol/limits.ts";
import { sleep, systemClock } from "../../host/async.ts";
import { VERSION } from "../../host/build.ts";
import { errorFields, type Log } from "../../host/log.ts";
import { join } from "../../host/pathname.ts";
import { ADMIN_SOCKET } from "../../host/paths.ts";
import { whenAborted } from "../../host/signals.ts";
import type { GatewayListener, GatewayPlace } from "../gateway/gateway_listener.ts";
import { runInBackground } from "../job.ts";
import type { Network } from "../network.ts";
import { openRelay } from "../open_relay.ts";
import { type Listener, socketListener } from "./listener.ts";
import { occupyUntilStarted } from "./state_dir.ts";
import { nodeKeysIn } from "./tailnet.ts";

/** How long a stalled caller may delay a shutdown. */
const DRAIN_MS = 3 * SECOND;
const READ_KEYS_EVERY_MS = 30 * SECOND;

interface ServeOptions {
  listener: Listener;
  gateway?: GatewayPlace;
  autoRebind: boolean;
  policy: Policy;
  dist?: string;
  log: Log;
  signal: AbortSignal;
  onReady(addresses: { urls: string[]; adminSocket: string }): void;
}

/** Runs a relay on its sockets until `signal` aborts, then lets the calls in progress finish. */
export async function serveRelay(dir: string, options: ServeOptions): Promise<void> {
  const { listener, policy, dist, log, signal } = options;
  const { tailscale, urls, origins, fetch } = listener;
  using stateDir = occupyUntilStarted(dir);
  const network: Network = { urls, origins, fetch };
  if (tailscale && options.autoRebind) {
    // A node that Tailscale no longer lists is gone, and so is not online.
    network.isNodeOnline = async (id) => (await tailscale.node(id))?.Online === true;
    network.hostnameOf = async (id) => (await tailscale.node(id))?.HostName?.toLowerCase();
  }
  await using relay = await openRelay(dir, { log, policy, dist, network });

  const adminSocket = join(dir, ADMIN_SOCKET);
  const admin = socketListener(adminSocket, { via: "admin-socket" }, log);
  const closing = new AbortController();
  const stopping = AbortSignal.any([signal, closing.signal]);
  let watchingKeys: Promise<void> | undefined;
  let gateway: GatewayListener | undefined;
  try {
    await listener.open(relay.handle, stopping);
    watchingKeys = tailscale && runInBackground({ clock: systemClock, log, stopping }, {
      name: "node keys",
      everyMs: READ_KEYS_EVERY_MS,
      async run() {
        network.nodeKeys = nodeKeysIn(await tailscale.status({ peers: true }));
      },
    });
    if (options.gateway) {
      const { openGateway } = await import("../gateway/gateway_listener.ts");
      gateway = openGateway(relay, options.gateway, { log, stopping });
      network.gatewayUrl = gateway.url;
    }
    await admin.open(relay.handle, stopping);
    stateDir.keep();
    log("listening", { urls: urls(), admin_socket: adminSocket, version: VERSION });
    options.onReady({ urls: urls(), adminSocket });
    await whenAborted(signal);
  } catch (error) {
    if (!signal.aborted) throw error;
  } finally {
    if (signal.aborted) log("stopping");
    closing.abort();
    relay.beginStopping();
    await watchingKeys;
    for (const listeners of [[gateway], [listener, admin]]) {
      const closed = listeners.map((one) =>
        one?.close().catch((error) => log("failed", errorFields(error)))
      );
      await Promise.race([Promise.all(closed), sleep(systemClock, DRAIN_MS)]);
    }
  }
}
