/** What Tailscale says of the relay's own node, and of each caller. */
import { SECOND } from "../../protocol/duration.ts";
import { TincanError } from "../../protocol/errors.ts";
import { refuse } from "../../protocol/refusals.ts";
import type { Clock } from "../../host/async.ts";
import type { LocalApi, TailscaleStatus, Whois } from "../../host/tailscale/local_api.ts";
import type { Caller } from "../caller.ts";
import type { Network } from "../network.ts";

/** A node's place on its tailnet. */
export interface TailnetHost {
  /** The address to serve. */
  address: string;
  addresses: string[];
  /** Its MagicDNS name; empty if it has none. */
  name: string;
  /** Every name and address by which a caller may know it, as in a URL. */
  hosts: string[];
  suffix: string;
  isUserspace: boolean;
}

/** Undefined unless the node is connected. Its address is the one given if it has that, else its IPv4. */
export function hostIn(
  status: TailscaleStatus,
  { address: wanted, aliases }: { address?: string; aliases: string[] },
): TailnetHost | undefined {
  const addresses = status.TailscaleIPs ?? [];
  if (status.BackendState !== "Running" || !addresses[0]) return undefined;
  const name = bareName(status.Self?.DNSName ?? "");
  const [shortName = "", ...domain] = name.split(".");
  return {
    address: addresses.find((a) => a === wanted) ?? addresses.find((a) => !a.includes(":")) ??
      addresses[0],
    addresses,
    name,
    hosts: [name, shortName, ...addresses.map(urlHost), ...aliases].filter(Boolean),
    suffix: bareName(status.CurrentTailnet?.MagicDNSSuffix ?? domain.join(".")),
    isUserspace: status.TUN === false,
  };
}

/** The two that agents are told: by name, then by address. */
export function urlsOf(host: TailnetHost | undefined, port: number): string[] {
  return host
    ? [host.name, urlHost(host.address)].filter(Boolean).map((h) => originOf(h, port))
    : [];
}

export function originsOf(host: TailnetHost | undefined, port: number): string[] {
  return host?.hosts.map((name) => originOf(name, port)) ?? [];
}

const originOf = (host: string, port: number): string => new URL(`http://${host}:${port}`).origin;

function urlHost(address: string): string {
  return address.includes(":") ? `[${address}]` : address;
}

/** Spares tailscaled a call per request, while a removed or retagged node is noticed in moments. */
const CACHE_MS = 3 * SECOND;

export interface Admins {
  /** Machine names, as the first label of their MagicDNS name. */
  machines: string[];
  /** If there are any, an admin machine must also belong to one of these logins. */
  logins: string[];
}

interface AdminRule extends Admins {
  /** Our own tailnet's MagicDNS suffix. A machine shared in from another is never an admin. */
  suffix(): string;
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
      entry = { at: now, caller: lookUpCaller(tailscale, admins, address) };
      cache.set(address, entry);
    }
    const caller = await entry.caller;
    if (caller.via === "unknown") cache.delete(address);
    return caller;
  };
}

/** Asks Tailscale afresh. `port` is for a connection that a userspace daemon has forwarded. */
export async function lookUpCaller(
  tailscale: LocalApi,
  admins: AdminRule,
  address: string,
  port?: number,
): Promise<Caller> {
  try {
    // A daemon that is starting knows nobody. Saying 403 then would end every `wait` for good.
    const whois = await tailscale.whois(address, port) ??
      await confirmRunning(tailscale).then(() => tailscale.whois(address, port));
    if (!whois) return { via: "unknown", refusal: refuse.stranger(address) };
    return callerOf(whois, admins);
  } catch (error) {
    return { via: "unknown", refusal: refuse.tailscaleDown(error) };
  }
}

async function confirmRunning(tailscale: LocalApi): Promise<void> {
  const { BackendState } = await tailscale.status();
  if (BackendState !== "Running") throw new TincanError(`Tailscale is ${BackendState}`);
}

function callerOf({ Node, UserProfile }: Whois, admins: AdminRule): Caller {
  if (!Node.StableID) throw new TincanError("whois named no node");
  const fullName = bareName(Node.Name);
  const name = fullName.split(".")[0]!;
  const isPersonal = !Node.Tags?.length && fullName === `${name}.${admins.suffix()}`;
  const login = isPersonal ? UserProfile?.LoginName?.toLowerCase() ?? "" : "";
  const admin = isPersonal &&
    (admins.machines.includes(name) || admins.machines.includes(fullName)) &&
    (admins.logins.length === 0 || admins.logins.includes(login));
  const createdAt = Date.parse(Node.Created ?? "") || undefined;
  const hostname = Node.Hostinfo?.Hostname?.toLowerCase() || undefined;
  const machine = { id: Node.StableID, name, hostname, login, createdAt };
  return { via: "machine", machine, admin };
}

/** The relay's node and its peers, without those whose keys never expire. */
export function nodeKeysIn({ Self, Peer }: TailscaleStatus): Network["nodeKeys"] {
  return [Self, ...Object.values(Peer ?? {})].flatMap((node) => {
    const expiresAt = Date.parse(node?.KeyExpiry ?? "");
    // Go's zero time, in the year 1, also means never.
    if (!node?.ID || !(expiresAt > 0)) return [];
    const name = node.DNSName?.split(".")[0] || node.ID;
    return { id: node.ID, name, isRelay: node === Self, expiresAt };
  });
}
