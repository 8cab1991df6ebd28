import type { Fetch } from "./post.ts";

/** What the relay's rules need to know of the network that it is served on. */
export interface Network {
  /** Where agents are told to reach the relay: its name first, its IP address last. */
  urls(): string[];
  /** Every origin by which it can be reached, if there are more than those. */
  origins?(): string[];
  /** Absent if agents are never rebound to a rebuilt machine. */
  isNodeOnline?(nodeId: string): Promise<boolean>;
  /** What a node calls itself, in lower case, if Tailscale still lists it. */
  hostnameOf?(nodeId: string): Promise<string | undefined>;
  /** The nodes whose Tailscale keys expire, as last seen. */
  nodeKeys?: { id: string; name: string; isRelay: boolean; expiresAt: number }[];
  /** Sends wakes and alerts, if they cannot go by this machine's own network. */
  fetch?: Fetch;
  /** The gateway's public address, if there is a gateway. Rejects, with the fix, if it cannot work. */
  gatewayUrl?(): Promise<string>;
}
