import { Buffer } from "node:buffer";
import { lookup } from "node:dns/promises";
import type { ClientRequest, IncomingMessage } from "node:http";
import { get, type RequestOptions } from "node:https";
import ipaddr from "ipaddr.js";
import { formatSize, toText } from "../../protocol/bytes.ts";
import { formatDuration, SECOND } from "../../protocol/duration.ts";
import { TincanError } from "../../protocol/errors.ts";
import { KIB } from "../../protocol/limits.ts";
import { VERSION } from "../../host/build.ts";
import type { Clock } from "../../host/async.ts";

const MAX_BYTES = 16 * KIB;
const TIME_LIMIT_MS = 5 * SECOND;

/** Passed in, so that tests reach only servers of their own. */
export interface Internet {
  lookup(hostname: string): Promise<{ address: string; family: number }[]>;
  get(url: URL, options: RequestOptions): ClientRequest;
}

export const systemInternet: Internet = {
  lookup: (hostname) => lookup(hostname, { all: true }),
  get,
};

export interface Fetched {
  text: string;
  cacheControl: string;
}

/** Gets a small text from an HTTPS URL that a stranger chose. It follows no redirect. */
export async function fetchPublic(url: URL, internet: Internet, clock: Clock): Promise<Fetched> {
  const ended = new AbortController();
  const late = Promise.withResolvers<never>();
  const cancel = clock.after(TIME_LIMIT_MS, () => {
    late.reject(new TincanError(`it did not arrive within ${formatDuration(TIME_LIMIT_MS)}`));
  });
  try {
    return await Promise.race([download(url, internet, ended.signal), late.promise]);
  } finally {
    cancel();
    ended.abort();
  }
}

async function download(url: URL, internet: Internet, signal: AbortSignal): Promise<Fetched> {
  // One answer for a private name and an unknown one, so that nobody can map the private network.
  const addresses = await internet.lookup(url.hostname.replace(/^\[|\]$/g, "")).catch(() => []);
  const [first] = addresses;
  if (!first || !addresses.every(({ address }) => isPublic(address))) {
    throw new TincanError(`${url.hostname} is not found at a public address`);
  }
  signal.throwIfAborted();
  const response = await new Promise<IncomingMessage>((resolve, reject) => {
    internet.get(url, {
      // Not `fetch`: it would look the name up again, and might be given another address.
      lookup: (_, { all }, found) =>
        all ? found(null, addresses) : found(null, first.address, first.family),
      agent: false,
      headers: { Accept: "application/json", "User-Agent": `tincan/${VERSION}` },
      signal,
    }).on("response", resolve).on("error", reject);
  });
  if (response.statusCode !== 200) throw new TincanError(`the answer was ${response.statusCode}`);
  let bytes = Buffer.alloc(0);
  for await (const chunk of response) {
    bytes = Buffer.concat([bytes, chunk]);
    if (bytes.length > MAX_BYTES) throw new TincanError(`it is over ${formatSize(MAX_BYTES)}`);
  }
  return { text: toText(bytes), cacheControl: response.headers["cache-control"] ?? "" };
}

function isPublic(address: string): boolean {
  const ip = ipaddr.process(address);
  // The library calls unassigned IPv6 space "unicast" too.
  return ip.range() === "unicast" && (ip.kind() === "ipv4" || ip.match(ipaddr.parse("2000::"), 3));
}
