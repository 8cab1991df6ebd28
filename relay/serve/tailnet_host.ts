import type { TailscaleStatus } from "../../host/tailscale/local_api.ts";
import { bareName } from "./tailnet_identity.ts";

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

/** Undefined unless the node is connected. Its address is `wanted` if it has that, else its IPv4. */
export function hostIn(status: TailscaleStatus, wanted?: string): TailnetHost | undefined {
  const addresses = status.TailscaleIPs ?? [];
  if (status.BackendState !== "Running" || !addresses[0]) return undefined;
  const name = bareName(status.Self?.DNSName ?? "");
  const [shortName = "", ...domain] = name.split(".");
  return {
    address: addresses.find((a) => a === wanted) ?? addresses.find((a) => !a.includes(":")) ??
      addresses[0],
    addresses,
    name,
    hosts: [name, shortName, ...addresses.map(urlHost)].filter(Boolean),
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
