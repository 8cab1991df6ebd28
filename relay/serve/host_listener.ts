import { SECOND } from "../../protocol/duration.ts";
import { explain, TincanError } from "../../protocol/errors.ts";
import { retry, systemClock as clock } from "../../host/async.ts";
import type { Log } from "../../host/log.ts";
import { fetchThroughNode } from "../../host/tailscale/fetch_through_node.ts";
import type { LocalApi } from "../../host/tailscale/local_api.ts";
import type { Caller, Handler } from "../caller.ts";
import { runInBackground } from "../job.ts";
import { refuseBrowsers } from "./browser_guard.ts";
import { serveTcp, type TcpServer } from "./http_server.ts";
import type { Listener } from "./listener.ts";
import {
  type Admins,
  hostIn,
  lookUpCaller,
  originsOf,
  type TailnetHost,
  tailnetIdentity,
  urlsOf,
} from "./tailnet.ts";

/** An address seldom changes, and asking for it is most of what an idle relay does. */
const FOLLOW_EVERY_MS = 5 * SECOND;
/** At boot, tailscaled may not have opened its socket yet. Once it says Starting there is no limit. */
const ABSENT_TIME_LIMIT_MS = 5 * SECOND;
const START_CHECK_MS = 250;

const SETUP_HINT = "to serve a team, install Tailscale and run `tailscale up` " +
  "(--tailscale-socket names an unusual socket); " +
  "to serve this machine alone, run `tincan relay --local`";

interface HostOptions {
  /** Which of the host's tailnet addresses to start on. */
  address: string | undefined;
  aliases: string[];
  port: number;
  admins: Admins;
  log: Log;
}

/** Serves this machine's own tailnet address, and moves with it if that changes. */
export function hostListener(tailscale: LocalApi, options: HostOptions): Listener {
  const { admins, log } = options;
  let { port } = options;
  let host: TailnetHost | undefined;
  let server: TcpServer | undefined;
  let following: Promise<void> | undefined;
  const rule = { ...admins, suffix: () => host!.suffix };
  const identify = tailnetIdentity(tailscale, rule, clock);

  /** A userspace daemon forwards the tailnet's connections to the same port on loopback. */
  function listenOn(next: TailnetHost, handle: Handler): void {
    const hostname = next.isUserspace ? "127.0.0.1" : next.address;
    if (hostname !== server?.addr.hostname) {
      const previous = server;
      server = serveTcp({ hostname, port, log }, async (request, { remoteAddr: peer }, limits) => {
        refuseBrowsers(request, host!.hosts);
        // There every peer has one address, and only the connection tells them apart: never cache.
        const findCaller = (): Promise<Caller> =>
          next.isUserspace
            ? lookUpCaller(tailscale, rule, peer.hostname, peer.port)
            : identify(peer.hostname);
        return await handle(request, await findCaller(), limits, findCaller);
      });
      port = server.addr.port;
      previous?.shutdown();
    }
    const hasMoved = host && urlsOf(host, port).join() !== urlsOf(next, port).join();
    host = next;
    if (hasMoved) log("moved", { urls: urlsOf(host, port) });
  }

  return {
    tailscale,
    urls: () => urlsOf(host, port),
    origins: () => originsOf(host, port),
    fetch: (url, init) =>
      host?.isUserspace && tailscale.socket
        ? fetchThroughNode(tailscale.socket, url, init)
        : fetch(url, init),
    async open(handle, stopping) {
      await startWhenReady(tailscale, options, stopping, (found) => listenOn(found, handle));
      following = runInBackground({ clock, log, stopping }, {
        name: "address",
        everyMs: FOLLOW_EVERY_MS,
        async run() {
          const found = hostIn(await tailscale.status(), options);
          if (found) listenOn(found, handle);
        },
      });
    },
    async close() {
      await following;
      await server?.shutdown();
    },
  };
}

/** A problem that may pass while the machine boots. */
class TailscaleNotReady extends TincanError {
  constructor(problem: string) {
    super(problem, { hint: SETUP_HINT });
  }
}

function startWhenReady(
  tailscale: LocalApi,
  { address, aliases, log }: HostOptions,
  signal: AbortSignal,
  start: (host: TailnetHost) => void,
): Promise<void> {
  // Not the clock's time, which is often corrected during boot.
  let giveUpAt = performance.now() + ABSENT_TIME_LIMIT_MS;
  let lastProblem: string | undefined;

  async function attempt(): Promise<void> {
    const status = await tailscale.status().catch((error) => {
      throw new TailscaleNotReady(`cannot reach Tailscale (${explain(error)})`);
    });
    if (["NoState", "Starting"].includes(status.BackendState)) {
      giveUpAt = performance.now() + ABSENT_TIME_LIMIT_MS;
    }
    const host = hostIn(status, { address, aliases });
    if (!host) {
      throw new TailscaleNotReady(
        `Tailscale is not connected (its state is ${status.BackendState})`,
      );
    }
    if (address && host.address !== address) {
      throw new TincanError(`--listen ${address} is not a tailnet address of this machine`, {
        hint: `use ${host.addresses.join(" or ")}, or leave --listen out`,
      });
    }
    start(host);
  }

  function shouldRetry(error: unknown): boolean {
    if (performance.now() > giveUpAt) return false;
    if (error instanceof TailscaleNotReady) {
      if (error.message !== lastProblem) log("waiting_for_tailscale", { problem: error.message });
      lastProblem = error.message;
      return true;
    }
    // The daemon says Running a moment before its interface has the address.
    return error instanceof Error && error.cause instanceof Deno.errors.AddrNotAvailable;
  }

  return retry(attempt, { clock, signal, shouldRetry, maxPauseMs: START_CHECK_MS });
}
