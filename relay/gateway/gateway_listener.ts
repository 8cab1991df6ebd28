import { SECOND } from "../../protocol/duration.ts";
import { explain, TincanError } from "../../protocol/errors.ts";
import { refuse } from "../../protocol/refusals.ts";
import { systemClock as clock } from "../../host/async.ts";
import type { Log } from "../../host/log.ts";
import { sha256 } from "../../host/sha256.ts";
import {
  changeServeConfig,
  type LocalApi,
  type ServeConfig,
  type TailscaleStatus,
} from "../../host/tailscale/local_api.ts";
import { runInBackground } from "../job.ts";
import type { Relay } from "../open_relay.ts";
import { errorResponse } from "../routes/error_response.ts";
import { serveTcp, withoutPrefix } from "../serve/http_server.ts";
import { bareName } from "../serve/tailnet.ts";
import { createGateway } from "./gateway.ts";

const FUNNEL_CHECK_MS = 15 * SECOND;

/** Behind the owner's own HTTPS proxy, or published through a node's Funnel. */
export type GatewayPlace = { hostname: string; port: number; url: string } | { funnel: LocalApi };

export interface GatewayListener {
  /** Its public origin. Rejects, with the fix, if it cannot be reached there. */
  url(): Promise<string>;
  close(): Promise<unknown>;
}

/** Serves the gateway on a listener of its own. Trouble with Funnel never stops the relay. */
export function openGateway(
  relay: Relay,
  place: GatewayPlace,
  { log, stopping }: { log: Log; stopping: AbortSignal },
): GatewayListener {
  let origin = "url" in place ? place.url : "";
  const gateway = createGateway({
    origin: () => origin,
    key: relay.keys.gateway,
    grants: relay.grants,
    onError: (error) => errorResponse(error, log),
  });
  // Funnel outlives a killed relay. This prefix keeps it from exposing the next user of our port.
  const mark = "url" in place ? "" : `/tincan-${sha256(relay.keys.gateway).slice(0, 12)}`;
  const listen = "url" in place ? place : { hostname: "127.0.0.1", port: 0 };
  const server = serveTcp({ ...listen, log }, (forwarded, { completed }, limits) => {
    const request = mark ? withoutPrefix(forwarded, mark) : forwarded;
    if (!request) return new Response("Not Found\n", { status: 404 });
    if (new URL(request.url).pathname.startsWith("/a2a/")) {
      return relay.a2a(request, origin, limits);
    }
    const delivered = completed.then(() => !forwarded.signal.aborted, () => false);
    return gateway(request, delivered, limits);
  });
  if ("url" in place) {
    log("gateway", { url: `${origin}/mcp`, listening: `${place.hostname}:${server.addr.port}` });
    return { url: () => Promise.resolve(origin), close: () => server.shutdown() };
  }

  const publish = async (): Promise<void> => {
    const target = `http://127.0.0.1:${server.addr.port}${mark}`;
    const published = await openFunnel(place.funnel, target, mark);
    if (published !== origin) log("gateway", { url: `${published}/mcp` });
    origin = published;
  };
  const publishing = runInBackground({ clock, log, stopping }, {
    name: "funnel",
    everyMs: FUNNEL_CHECK_MS,
    run: publish,
  });
  return {
    async url() {
      await publish().catch((error) => {
        throw refuse.gatewayNotReady(explain(error));
      });
      return origin;
    },
    async close() {
      await publishing;
      await closeFunnel(place.funnel, mark).finally(() => server.shutdown());
    },
  };
}

const PORT = 443;
const PORTS_CAPABILITY = "https://tailscale.com/cap/funnel-ports?ports=";

/**
 * Publishes `target` on the internet, and gives its origin. Repeating it changes nothing.
 * `target` ends with `mark`, which identifies our entries, even those that a killed run left.
 */
async function openFunnel(
  tailscale: LocalApi,
  target: string,
  mark: string,
): Promise<string> {
  const status = await tailscale.status();
  checkPrerequisites(status);
  const name = bareName(status.Self!.DNSName!);
  const place = `${name}:${PORT}`;
  await changeServeConfig(tailscale, (config) => {
    const isPublished = config.Web?.[place]?.Handlers?.["/"]?.Proxy === target;
    if (isPublished && config.AllowFunnel?.[place] && isOnlyOurs(config, place, mark)) return;
    removeOurs(config, mark);
    // Funnel is switched on for a whole port, so sharing one would publish the other service too.
    if ([config, ...Object.values(config.Foreground ?? {})].some(({ TCP }) => TCP?.[PORT])) {
      const hint = "move that service to another port, or start the relay with --own-node";
      const problem = `port ${PORT} of ${name} is already served (see \`tailscale serve status\`)`;
      throw new TincanError(problem, { hint });
    }
    config.TCP = { ...config.TCP, [PORT]: { HTTPS: true } };
    config.Web = { ...config.Web, [place]: { Handlers: { "/": { Proxy: target } } } };
    config.AllowFunnel = { ...config.AllowFunnel, [place]: true };
  });
  return `https://${name}`;
}

function closeFunnel(tailscale: LocalApi, mark: string): Promise<void> {
  return changeServeConfig(tailscale, (config) => removeOurs(config, mark));
}

function isOnlyOurs({ Web }: ServeConfig, place: string, mark: string): boolean {
  return Object.values(Web?.[place]?.Handlers ?? {}).every(({ Proxy }) => Proxy?.endsWith(mark));
}

function removeOurs(config: ServeConfig, mark: string): void {
  for (const [place, { Handlers = {} }] of Object.entries(config.Web ?? {})) {
    if (!Handlers["/"]?.Proxy?.endsWith(mark)) continue;
    delete Handlers["/"];
    delete config.AllowFunnel?.[place];
    if (Object.keys(Handlers).length > 0) continue;
    delete config.Web![place];
    delete config.TCP?.[PORT];
  }
}

/** The daemon would accept a config that can never work, so what its CLI checks is checked here. */
function checkPrerequisites({ BackendState, Self }: TailscaleStatus): void {
  const lacks = (what: string, hint: string): TincanError =>
    new TincanError(`Funnel is not ready: ${what}`, { hint });
  const capabilities = Object.keys(Self?.CapMap ?? {});
  if (BackendState !== "Running") throw lacks(`Tailscale is ${BackendState}`, "run `tailscale up`");
  if (!Self?.DNSName || !capabilities.includes("https")) {
    throw lacks(
      "the tailnet has no HTTPS certificates",
      "turn on MagicDNS and HTTPS on the DNS page of Tailscale's admin console",
    );
  }
  const ports = capabilities.find((key) => key.startsWith(PORTS_CAPABILITY));
  const allowsPort = ports?.slice(PORTS_CAPABILITY.length).split(",").some((range) => {
    const [first, last = first] = range.split("-").map(Number);
    return first! <= PORT && PORT <= last!;
  });
  if (!capabilities.includes("funnel") || !allowsPort) {
    const address = Self.TailscaleIPs?.[0] ?? "autogroup:member";
    throw lacks(
      `this node may not use Funnel on port ${PORT}`,
      `add to the tailnet's policy: "nodeAttrs": [{"target": ["${address}"], "attr": ["funnel"]}]`,
    );
  }
}
