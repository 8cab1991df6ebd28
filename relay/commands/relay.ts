import { DEFAULT_POLICY, type Policy } from "../../protocol/limits.ts";
import { TincanError } from "../../protocol/tincan_error.ts";
import { defineCommand, type Flags, type Options } from "../../host/cli/command.ts";
import { commaList, durationFlag, integerFlag } from "../../host/cli/flag_values.ts";
import { inertText } from "../../host/cli/inert.ts";
import { systemClock } from "../../host/clock.ts";
import { stderrLog } from "../../host/log.ts";
import { defaultStateDir, expandPath } from "../../host/paths.ts";
import { shellWord } from "../../host/shell.ts";
import { stopSignal } from "../../host/stop_signal.ts";
import { findLocalApi } from "../../host/tailscale/find_local_api.ts";
import { LocalApi } from "../../host/tailscale/local_api.ts";
import type { TailnetListener } from "../serve/listeners.ts";
import { serveRelay } from "../serve/serve_relay.ts";
import { findTailnetHost } from "../serve/tailnet_host.ts";
import { bareName, tailnetIdentity } from "../serve/tailnet_identity.ts";

const DEFAULT_PORT = 8787;

const TAILNET_OPTIONS = {
  listen: { value: "IP", help: "which of this machine's tailnet addresses (default: its IPv4)" },
  port: { value: "N", help: `the port there (default ${DEFAULT_PORT})` },
  admin: { value: "NAMES", repeats: true, help: "untagged machines that may run admin commands" },
  "admin-login": { value: "LOGINS", repeats: true, help: "and whose machines they must be" },
  "tailscale-socket": { value: "PATH", help: "where tailscaled answers, if not the usual place" },
} as const satisfies Options;

const OPTIONS = {
  local: { help: "serve this account's agents on a Unix socket, with no Tailscale" },
  "state-dir": { value: "DIR", help: "where the queue is kept (default ~/.config/tincan-relay)" },
  dist: { value: "DIR", help: "executables to offer (default: dist in the state folder)" },
  ...TAILNET_OPTIONS,
  "rate-limit": { value: "N", help: "new requests per sender per minute (default 30; 0: none)" },
  "delivery-lease": { value: "D", help: "time to claim a delivered request (default 2m)" },
  "claim-lease": { value: "D", help: "time to answer a claimed request (default 30m)" },
  "request-ttl": { value: "D", help: "how long a request waits for an answer (default 24h)" },
  "reply-grace": { value: "D", help: "time to read a reply before a wake is sent (default 60s)" },
} as const satisfies Options;

type RelayFlags = Flags<typeof OPTIONS>;

export default defineCommand({
  usage: "",
  description:
    "Runs the relay that queues the team's requests and replies, until it is stopped.\n" +
    "It listens on this machine's tailnet address and asks Tailscale who each caller is.",
  options: OPTIONS,
  examples: ["tincan relay --admin my-laptop", "tincan relay --local"],
  async run({ flags }) {
    const dir = flags["state-dir"] ? expandPath(flags["state-dir"]) : defaultStateDir();
    checkRelayFlags(flags);
    const log = stderrLog(flags);
    if (flags["admin-login"].length > 0 && flags.admin.length === 0) {
      log("warning", { problem: "--admin-login admits nobody unless --admin lists machines" });
    }
    const socket = flags["tailscale-socket"];
    using tailscale = new LocalApi(socket ? () => Promise.resolve([{ socket }]) : findLocalApi);

    await serveRelay(dir, {
      tailnet: flags.local ? undefined : await tailnetOf(flags, tailscale),
      policy: policyOf(flags),
      dist: flags.dist && expandPath(flags.dist),
      log,
      signal: stopSignal(),
      onReady({ urls, adminSocket }) {
        if (flags.json) return;
        const where = flags["state-dir"] ? ` --socket ${shellWord(adminSocket)}` : "";
        const next = `Add an agent with: tincan invite <name>${where}`;
        console.log("%s", inertText(`The relay is ready at ${urls.at(-1)}\n${next}`));
      },
    });
  },
});

/** Throws if the flags could never start a relay. It touches nothing. */
export function checkRelayFlags(given: Record<string, unknown>): void {
  const flags = given as RelayFlags;
  policyOf(flags);
  listenAt(flags);
  if (flags.local) refuseTailnetFlags(flags);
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
    replyGraceMs: durationFlag(flags, "reply-grace") ?? DEFAULT_POLICY.replyGraceMs,
  };
}

function refuseTailnetFlags(flags: RelayFlags): void {
  const names = Object.keys(TAILNET_OPTIONS) as (keyof typeof TAILNET_OPTIONS)[];
  const given = names.find((name) => flags[name]?.length);
  if (!given) return;
  throw new TincanError(`--${given} is for a tailnet, and --local serves none`, {
    hint: "leave one of them out",
  });
}

function listenAt(flags: RelayFlags): { address: string | undefined; port: number } {
  const withPort = flags.listen?.match(/^(?:([\d.]+)|\[(.+)\])(?::(\d+))?$/);
  const address = withPort ? withPort[1] ?? withPort[2] : flags.listen;
  const port = integerFlag({ port: withPort?.[3] ?? flags.port }, "port", { max: 65535 });
  return { address: address?.toLowerCase(), port: port ?? DEFAULT_PORT };
}

async function tailnetOf(flags: RelayFlags, tailscale: LocalApi): Promise<TailnetListener> {
  const { address, port } = listenAt(flags);
  const host = await findTailnetHost(tailscale, address);
  const admins = {
    machines: commaList(flags.admin).map(bareName),
    logins: commaList(flags["admin-login"]).map((login) => login.toLowerCase()),
    suffix: host.suffix,
  };
  const identify = tailnetIdentity(tailscale, admins, systemClock);
  return { host, port, identify };
}
