import { SECOND } from "../../protocol/duration.ts";
import { TincanError } from "../../protocol/errors.ts";
import { refuse } from "../../protocol/refusals.ts";
import { systemClock as clock } from "../../host/async.ts";
import { systemRandom } from "../../host/random.ts";
import { fetchThroughNode } from "../../host/tailscale/fetch_through_node.ts";
import { changeServeConfig, jsonOf, type LocalApi } from "../../host/tailscale/local_api.ts";
import { runInBackground } from "../job.ts";
import { refuseBrowsers } from "../serve/browser_guard.ts";
import { serveTcp, type TcpServer, withoutPrefix } from "../serve/http_server.ts";
import type { Listener } from "../serve/listener.ts";
import {
  type Admins,
  hostIn,
  originsOf,
  type TailnetHost,
  tailnetIdentity,
  urlsOf,
} from "../serve/tailnet.ts";
import { Daemon, type DaemonOptions } from "./daemon.ts";

/** Also the longest that a widened policy can go unnoticed. */
const CHECK_EVERY_MS = 2 * SECOND;

interface OwnNodeOptions extends DaemonOptions {
  aliases: string[];
  port: number;
  admins: Admins;
  acceptExposure: boolean;
  /** Tells the owner something that is too long for a line of the log. */
  advise(text: string): void;
}

/** Serves a tailnet node of the relay's own, shielded while it would expose this machine's loopback. */
export function ownNodeListener(dir: string, options: OwnNodeOptions): Listener {
  const { port, aliases, admins, acceptExposure, log, advise } = options;
  const daemon = new Daemon(dir, options);
  // Any local process can reach the backend. Only the daemon knows this path, so only its
  // X-Forwarded-For is trusted.
  const secret = `/${systemRandom(24).toHex()}`;
  const identify = tailnetIdentity(daemon.api, { ...admins, suffix: () => host!.suffix }, clock);
  let host: TailnetHost | undefined;
  let backend: TcpServer | undefined;
  let checking: Promise<void> | undefined;
  let isShielded: boolean | undefined;

  async function setShields(up: boolean): Promise<void> {
    if (up === isShielded) return;
    // Tailscale refuses to raise its shields over a Funnel.
    if (up) await daemon.clearServeConfig();
    const body = JSON.stringify({ ShieldsUp: up, ShieldsUpSet: true });
    jsonOf(await daemon.api.call("prefs", { method: "PATCH", body }));
    isShielded = up;
    log(up ? "shielded" : "unshielded");
  }

  function serve({ hosts, suffix }: TailnetHost): Promise<void> {
    const handlers = {
      Handlers: { "/": { Proxy: `http://127.0.0.1:${backend!.addr.port}${secret}` } },
    };
    // The daemon adds the suffix to any Host that lacks it, even an IP address, before it looks.
    const names = hosts.filter((name) => !name.includes(":"))
      .map((name) => name.endsWith(`.${suffix}`) ? name : `${name}.${suffix}`);
    return changeServeConfig(daemon.api, (config) => {
      config.TCP = { ...config.TCP, [port]: { HTTP: true } };
      config.Web ??= {};
      for (const name of names) config.Web[`${name}:${port}`] = handlers;
    });
  }

  async function check(signal: AbortSignal): Promise<void> {
    if (!daemon.isAlive) {
      isShielded = undefined;
      await daemon.start(signal);
    }
    try {
      const status = await daemon.api.status();
      if (host && /^Needs/.test(status.BackendState)) return await daemon.askForLogin(status);
      host = hostIn(status, { aliases }) ?? host;
      if (acceptExposure || !exposesLoopback(await filterRules(daemon.api), [port])) {
        await serve(host!);
        return await setShields(false);
      }
      if (!isShielded) advise(policyAdvice(host!.address, port));
    } catch (error) {
      if (!acceptExposure) await setShields(true);
      throw error;
    }
    await setShields(true);
  }

  return {
    tailscale: daemon.api,
    urls: () => urlsOf(host, port),
    origins: () => originsOf(host, port),
    fetch: (url, init) => fetchThroughNode(daemon.socket, url, init),
    async open(handle, stopping) {
      backend = serveTcp(
        { hostname: "127.0.0.1", port: 0, log },
        async (forwarded, { remoteAddr }, limits) => {
          const request = withoutPrefix(forwarded, secret);
          const peer = request?.headers.get("X-Forwarded-For");
          if (!request || !peer) throw refuse.stranger(remoteAddr.hostname);
          refuseBrowsers(request, host!.hosts);
          return await handle(request, await identify(peer), limits);
        },
      );
      await check(stopping);
      const job = { name: "own node", everyMs: CHECK_EVERY_MS, run: () => check(stopping) };
      checking = runInBackground({ clock, log, stopping }, job);
    },
    async close() {
      await checking;
      try {
        // Its preferences are saved, so this is also how it will next start.
        if (daemon.isAlive) await setShields(true);
      } finally {
        await daemon.stop();
        await backend?.shutdown();
      }
    },
  };
}

// A userspace tailscaled hands every port that the tailnet's policy allows, and that it does not
// serve itself, to the same port on this machine's loopback, where the caller looks local.

/** One rule of the packet filter that the tailnet's policy gives a node. */
interface FilterRule {
  /** Absent means TCP, UDP and ICMP. */
  IPProto?: number[] | null;
  DstPorts?: { Ports: { First: number; Last: number } }[] | null;
}

const TCP = 6;
const ICMP = [1, 58];

/** The rules in force now. Throws if the daemon will not say, as both routes are for debugging. */
async function filterRules(tailscale: LocalApi): Promise<FilterRule[]> {
  // On daemons that have the first route, the second misses changes since the last full update.
  const answer = await tailscale.call("debug?action=current-netmap", { method: "POST" });
  const rules = answer.text.startsWith("unknown action")
    ? jsonOf<FilterRule[] | null>(await tailscale.call("debug-packet-filter-rules"))
    : jsonOf<{ PacketFilterRules?: FilterRule[] | null }>(answer).PacketFilterRules;
  if (rules === undefined) throw new TincanError("this tailscaled does not show its packet filter");
  return rules ?? [];
}

/** Whether the rules let peers reach anything but these TCP ports. */
export function exposesLoopback(rules: FilterRule[], servedPorts: number[]): boolean {
  return rules.some(({ IPProto, DstPorts }) => {
    const protocols = IPProto?.length ? IPProto.filter((p) => !ICMP.includes(p)) : undefined;
    if (protocols?.length === 0) return false;
    const isTcpOnly = protocols?.every((protocol) => protocol === TCP);
    return DstPorts?.some(({ Ports: { First, Last } }) =>
      !isTcpOnly || First !== Last || !servedPorts.includes(First)
    );
  });
}

function policyAdvice(address: string, port: number): string {
  return `The relay's node is shielded, so agents cannot reach it yet: your tailnet's policy would
also let every peer reach this machine's loopback services through it. In the policy file, make
sure that no rule for all ports or all machines covers ${address}, and add to "grants":

  {"src": ["*"], "dst": ["${address}"], "ip": ["tcp:${port}"]}

The relay opens by itself within seconds of that. If nothing private listens on this machine's
loopback, you may start it with --accept-exposure instead.`;
}
