/** The relay's options, and what they mean together. */
import { TincanError } from "../../protocol/errors.ts";
import { DEFAULT_POLICY, type Policy } from "../../protocol/limits.ts";
import { commaList, durationFlag, integerFlag } from "../../host/cli/arguments.ts";
import type { Flags, Options } from "../../host/cli/command.ts";
import { defaultStateDir, expandPath } from "../../host/paths.ts";
import { bareName } from "../serve/tailnet.ts";

const HOST_PORT = 8787;
const OWN_NODE_PORT = 80;
const MAX_PORT = 65535;

const HOST_OPTIONS = {
  listen: { value: "IP", help: "which of this machine's tailnet addresses (default: its IPv4)" },
  "tailscale-socket": { value: "PATH", help: "where tailscaled answers, if not the usual place" },
} as const satisfies Options;

const OWN_NODE_OPTIONS = {
  hostname: { value: "NAME", help: "that node's name (default tincan-relay)" },
  "login-server": { value: "URL", help: "its coordination server, if not Tailscale's" },
  "accept-exposure": { help: "open it even though peers can then reach this machine's loopback" },
} as const satisfies Options;

const TAILNET_OPTIONS = {
  ...HOST_OPTIONS,
  port: {
    value: "N",
    help: `the port (default ${HOST_PORT}, or ${OWN_NODE_PORT} on its own node)`,
  },
  alias: { value: "NAMES", repeats: true, help: "DNS names of your own by which agents call it" },
  admin: { value: "NAMES", repeats: true, help: "untagged machines that may run admin commands" },
  "admin-login": { value: "LOGINS", repeats: true, help: "and whose machines they must be" },
  "no-auto-rebind": { help: "make a rebuilt machine get a new invite" },
  "own-node": { help: "join the tailnet as a node of its own (TS_AUTHKEY, or a login link)" },
  ...OWN_NODE_OPTIONS,
  "chatgpt-gateway": { help: "publish the connector gateway through Tailscale Funnel" },
} as const satisfies Options;

export const RELAY_OPTIONS = {
  local: { help: "serve this account's agents on a Unix socket, with no Tailscale" },
  "state-dir": { value: "DIR", help: "where the queue is kept (default ~/.config/tincan-relay)" },
  dist: { value: "DIR", help: "executables to offer (default: dist in the state folder)" },
  ...TAILNET_OPTIONS,
  "gateway-listen": { value: "IP:PORT", help: "or serve the gateway here, behind your own HTTPS" },
  "gateway-url": { value: "URL", help: "and the public address of that" },
  "rate-limit": { value: "N", help: "new requests per sender per minute (default 30; 0: none)" },
  "delivery-lease": { value: "D", help: "time to claim a delivered request (default 2m)" },
  "claim-lease": { value: "D", help: "time to answer a claimed request (default 30m)" },
  "request-ttl": { value: "D", help: "how long a request waits for an answer (default 24h)" },
  retain: {
    value: "D",
    help: "erase finished requests' texts and files at this age (default never)",
  },
  "reply-grace": { value: "D", help: "time to read a reply before a wake is sent (default 60s)" },
} as const satisfies Options;

export const UNUSED_KEY =
  "TS_AUTHKEY is ignored without --own-node; add that for a node of the relay's own";

export type RelayFlags = Flags<typeof RELAY_OPTIONS>;

export interface RelaySettings {
  policy: Policy;
  address: string | undefined;
  aliases: string[];
  port: number;
  ownGateway: { hostname: string; port: number; url: string } | undefined;
}

export function stateDirOf(flags: { "state-dir": string | undefined }): string {
  return flags["state-dir"] ? expandPath(flags["state-dir"]) : defaultStateDir();
}

/** Throws if the flags could never start a relay. It touches nothing. */
export function relaySettings(flags: RelayFlags): RelaySettings {
  if (flags.local) refuseAny(flags, TAILNET_OPTIONS, "is for a tailnet, and --local serves none");
  if (flags["own-node"]) {
    refuseAny(flags, HOST_OPTIONS, "is for this machine's node, not --own-node");
  } else refuseAny(flags, OWN_NODE_OPTIONS, "is only for --own-node");

  const { address, port: listenPort } = splitAddress(flags.listen ?? "");
  const range = { min: flags["own-node"] ? 1 : 0, max: MAX_PORT };
  const port = integerFlag({ port: listenPort ?? flags.port }, "port", range);
  return {
    policy: policyOf(flags),
    address,
    aliases: commaList(flags.alias).map(aliasOf),
    port: port ?? (flags["own-node"] ? OWN_NODE_PORT : HOST_PORT),
    ownGateway: ownGatewayOf(flags),
  };
}

/** The host name in what was typed, which may be a whole URL. */
function aliasOf(typed: string): string {
  const name = URL.parse(typed.includes("://") ? typed : `http://${typed}`)?.hostname ?? "";
  if (/^[\w-]+(\.[\w-]+)*\.?$/.test(name)) return bareName(name);
  throw new TincanError(`--alias "${typed}" is not a host name`, {
    hint: "give each name in full, such as relay.example.com",
  });
}

function refuseAny(flags: RelayFlags, options: Options, why: string): void {
  const given = Object.keys(options).find((name) => [flags[name as keyof RelayFlags]].flat()[0]);
  if (given) throw new TincanError(`--${given} ${why}`, { hint: "see `tincan relay --help`" });
}

function policyOf(flags: RelayFlags): Policy {
  const timer = (name: "delivery-lease" | "claim-lease" | "request-ttl"): number | undefined =>
    durationFlag(flags, name, { min: 1 });
  return {
    ...DEFAULT_POLICY,
    rateLimit: integerFlag(flags, "rate-limit", { max: 1_000_000 }) ?? DEFAULT_POLICY.rateLimit,
    deliveryLeaseMs: timer("delivery-lease") ?? DEFAULT_POLICY.deliveryLeaseMs,
    claimLeaseMs: timer("claim-lease") ?? DEFAULT_POLICY.claimLeaseMs,
    requestTtlMs: timer("request-ttl") ?? DEFAULT_POLICY.requestTtlMs,
    retainMs: durationFlag(flags, "retain", { min: 1 }),
    replyGraceMs: durationFlag(flags, "reply-grace") ?? DEFAULT_POLICY.replyGraceMs,
  };
}

/** `IP`, `IP:PORT`, `[IPv6]:PORT` or `:PORT`. */
function splitAddress(typed: string): { address: string | undefined; port: string | undefined } {
  const match = typed.match(/^(?:([\w.-]*)|\[(.+)\])(?::(\d+))?$/);
  // A bare IPv6 address.
  if (!match) return { address: typed.toLowerCase(), port: undefined };
  const [, plain, bracketed, port] = match;
  return { address: (plain || bracketed)?.toLowerCase(), port };
}

function ownGatewayOf(flags: RelayFlags): RelaySettings["ownGateway"] {
  const listen = flags["gateway-listen"];
  const typedUrl = flags["gateway-url"];
  if (!listen && !typedUrl) return undefined;
  const { address = "127.0.0.1", port } = splitAddress(listen ?? "");
  const url = URL.parse(typedUrl ?? "");
  if (!port || !url) {
    throw new TincanError("the gateway needs both --gateway-listen IP:PORT and --gateway-url URL", {
      hint: "for example: --gateway-listen 127.0.0.1:8790 --gateway-url https://tincan.example.com",
    });
  }
  const isSafe = url.protocol === "https:" ||
    /^http:\/\/(localhost|127\.0\.0\.1|\[::1\])(:|$)/.test(url.origin);
  if (!isSafe || !/^\/(mcp\/?)?$/.test(url.pathname)) {
    throw new TincanError("--gateway-url must be https://<host>, with no path", {
      hint: "tokens travel to it, so plain http is allowed only on loopback",
    });
  }
  const checked = integerFlag({ "gateway-listen": port }, "gateway-listen", { max: MAX_PORT })!;
  return { hostname: address, port: checked, url: url.origin };
}
