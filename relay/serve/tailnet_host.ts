import { explain, TincanError } from "../../protocol/tincan_error.ts";
import type { LocalApi } from "../../host/tailscale/local_api.ts";
import { bareName } from "./tailnet_identity.ts";

/** This machine's place on its tailnet. */
export interface TailnetHost {
  /** The address to listen on. */
  address: string;
  /** Every name and address by which a caller may know this machine, as in a URL. */
  hosts: string[];
  /** Those of `hosts` to tell agents about, MagicDNS name first. */
  advertised: string[];
  suffix: string;
}

const BOTH_WAYS = "to serve a team, install Tailscale and run `tailscale up` " +
  "(--tailscale-socket names an unusual socket); " +
  "to serve this machine alone, run `tincan relay --local`";

/** Asks Tailscale where the relay may listen. `wanted` must be one of this machine's addresses. */
export async function findTailnetHost(
  tailscale: LocalApi,
  wanted: string | undefined,
): Promise<TailnetHost> {
  const status = await tailscale.status().catch((cause) => {
    throw new TincanError(`cannot reach Tailscale (${explain(cause)})`, { hint: BOTH_WAYS, cause });
  });
  const addresses = status.TailscaleIPs ?? [];
  if (status.BackendState !== "Running" || !addresses[0]) {
    throw new TincanError(`Tailscale is not connected (its state is ${status.BackendState})`, {
      hint: BOTH_WAYS,
    });
  }
  const address = wanted ?? addresses.find((address) => !address.includes(":")) ?? addresses[0];
  if (!addresses.includes(address)) {
    throw new TincanError(`--listen ${address} is not a tailnet address of this machine`, {
      hint: `use ${addresses.join(" or ")}, or leave --listen out`,
    });
  }

  const name = bareName(status.Self?.DNSName ?? "");
  const [shortName = "", ...domain] = name.split(".");
  return {
    address,
    hosts: [name, shortName, ...addresses.map(urlHost)].filter(Boolean),
    advertised: [name, urlHost(address)].filter(Boolean),
    suffix: bareName(status.CurrentTailnet?.MagicDNSSuffix ?? domain.join(".")),
  };
}

function urlHost(address: string): string {
  return address.includes(":") ? `[${address}]` : address;
}
