import { readAtMost, toText } from "../../protocol/bytes.ts";
import type { RelayAddress } from "../../protocol/client.ts";
import { SECOND } from "../../protocol/duration.ts";
import { addressProof, helloProof, isAddressSignature } from "../../protocol/hello_proof.ts";
import { KIB } from "../../protocol/limits.ts";
import type { Hello } from "../../protocol/wire.ts";
import { env } from "../../host/paths.ts";
import { systemRandom } from "../../host/random.ts";
import { LocalApi } from "../../host/tailscale/local_api.ts";
import { socketPathOf } from "../address.ts";
import type { Config } from "../config.ts";
import { dial } from "./dial.ts";
import { jsonIn } from "./failures.ts";
import { refuseOnWindows } from "../../host/unix_only.ts";

const PROBE_MS = 4 * SECOND;

/**
 * The address at which the team's relay proves itself, which may be the old one, or undefined.
 * It tries the addresses that the relay advertised, and the same port on every online peer.
 */
export async function findRelay(
  from: RelayAddress,
  config: Config,
  connect = dial,
): Promise<string | undefined> {
  const found = new AbortController();
  const probe = async (relay: string): Promise<string> => {
    if (await provesItself({ ...from, relay }, config, found.signal, connect)) return relay;
    throw new Error("not our relay");
  };
  const advertised = new Set([from.relay, ...config.relay_urls ?? []]);
  const onPeers = async (): Promise<string> =>
    await Promise.any(
      (await peerUrls(from.relay)).filter((url) => !advertised.has(url)).map(probe),
    );

  // Nearly every probe fails, and one that does only means "not here".
  const [outcome] = await Promise.allSettled([
    Promise.any([...[...advertised].map(probe), onPeers()]),
  ]);
  found.abort();
  return outcome.status === "fulfilled" ? outcome.value : undefined;
}

async function peerUrls(like: string): Promise<string[]> {
  refuseOnWindows("asking Tailscale for its machines");
  const tailscale = LocalApi.at(env("TINCAN_TAILSCALE_SOCKET"));
  const { Self, Peer } = await tailscale.status({ peers: true });
  const { protocol, port } = new URL(like);
  return [Self, ...Object.values(Peer ?? {}).filter(({ Online }) => Online)]
    .flatMap((peer) => peer?.TailscaleIPs?.find((address) => !address.includes(":")) ?? [])
    .map((address) => `${protocol}//${address}${port && `:${port}`}`);
}

/** Whether the relay that `config` was saved from is at `address`. Rejects if nothing answers. */
export async function provesItself(
  address: RelayAddress,
  { relay_key, relay_public_key, relay_proof }: Config,
  stop?: AbortSignal,
  connect = dial,
): Promise<boolean> {
  const nonce = systemRandom(16).toHex();
  const at = socketPathOf(address.relay) ? address.relay : new URL(address.relay).origin;
  const signal = AbortSignal.any([AbortSignal.timeout(PROBE_MS), ...stop ? [stop] : []]);
  const { body } = await connect(address)(`/v1/hello?${new URLSearchParams({ nonce, at })}`, {
    signal,
  });
  const hello = jsonIn<Hello>(toText(await readAtMost(body!, 4 * KIB) ?? new Uint8Array()));
  // Which proof to expect was learnt from the relay itself, or a peer could claim a weaker one.
  if (relay_public_key) return isAddressSignature(hello?.signature, relay_public_key, nonce, at);
  if (!relay_key) return false;
  return relay_proof === "key"
    ? hello?.proof === helloProof(relay_key, nonce)
    : hello?.address_proof === addressProof(relay_key, nonce, at);
}
