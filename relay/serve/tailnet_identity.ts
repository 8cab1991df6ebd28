import { SECOND } from "../../protocol/duration.ts";
import { refuse } from "../../protocol/refusals.ts";
import { TincanError } from "../../protocol/tincan_error.ts";
import type { Clock } from "../../host/clock.ts";
import type { LocalApi, Whois } from "../../host/tailscale/local_api.ts";
import type { Caller } from "../caller.ts";

/** Spares tailscaled a call per request, while a removed or retagged node is noticed in moments. */
const CACHE_MS = 3 * SECOND;

export interface AdminRule {
  /** Machine names, as the first label of their MagicDNS name. */
  machines: string[];
  /** If there are any, an admin machine must also belong to one of these logins. */
  logins: string[];
  /** Our own tailnet's MagicDNS suffix. A machine shared in from another is never an admin. */
  suffix: string;
}

/** A DNS name as it is compared: lower case, with no final dot. */
export function bareName(name: string): string {
  return name.toLowerCase().replace(/\.$/, "");
}

/** Gives a function that says who is behind a tailnet address. It never rejects. */
export function tailnetIdentity(
  tailscale: LocalApi,
  admins: AdminRule,
  clock: Clock,
): (address: string) => Promise<Caller> {
  const cache = new Map<string, { at: number; caller: Promise<Caller> }>();
  return async (address) => {
    const now = clock.now();
    let entry = cache.get(address);
    if (!entry || Math.abs(now - entry.at) >= CACHE_MS) {
      entry = { at: now, caller: lookUp(tailscale, admins, address) };
      cache.set(address, entry);
    }
    const caller = await entry.caller;
    if (caller.via === "unknown") cache.delete(address);
    return caller;
  };
}

async function lookUp(tailscale: LocalApi, admins: AdminRule, address: string): Promise<Caller> {
  try {
    // A daemon that is starting knows nobody. Saying 403 then would end every `wait` for good.
    const whois = await tailscale.whois(address) ?? await whoisOnceRunning(tailscale, address);
    if (!whois) return { via: "unknown", refusal: refuse.stranger(address) };
    return callerOf(whois, admins);
  } catch (error) {
    return { via: "unknown", refusal: refuse.tailscaleDown(error) };
  }
}

async function whoisOnceRunning(tailscale: LocalApi, address: string): Promise<Whois | undefined> {
  const { BackendState } = await tailscale.status();
  if (BackendState !== "Running") throw new TincanError(`Tailscale is ${BackendState}`);
  return await tailscale.whois(address);
}

function callerOf({ Node, UserProfile }: Whois, admins: AdminRule): Caller {
  if (!Node.StableID) throw new TincanError("whois named no node");
  const fullName = bareName(Node.Name);
  const name = fullName.split(".")[0]!;
  const tagged = Boolean(Node.Tags?.length);
  const login = tagged ? "" : UserProfile?.LoginName?.toLowerCase() ?? "";
  const admin = !tagged && fullName === `${name}.${admins.suffix}` &&
    (admins.machines.includes(name) || admins.machines.includes(fullName)) &&
    (admins.logins.length === 0 || admins.logins.includes(login));
  return { via: "machine", machine: { id: Node.StableID, name, login }, admin };
}
