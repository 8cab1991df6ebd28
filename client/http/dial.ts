import type { RelayAddress, Transport } from "../../protocol/client.ts";
import { proxiedClient } from "../../host/proxied_client.ts";
import { socketPathOf } from "../address.ts";

/** One per socket or proxy, so that a long-running process reuses its connections. */
const clients = new Map<string, Deno.HttpClient>();

/** Reaches a relay over HTTP. With no proxy of its own, TCP follows HTTP_PROXY and NO_PROXY. */
export function dial({ relay, proxy }: RelayAddress): Transport {
  const socket = socketPathOf(relay);
  if (!socket && proxy?.startsWith("http:") && /^http:\/\/[^/[]*[a-z]/.test(relay)) {
    return byNameThrough(new URL(proxy), relay);
  }
  const via: Deno.Proxy | undefined = socket
    ? { transport: "unix", path: socket }
    : proxy
    ? { url: proxy }
    : undefined;
  const client = via && clients.getOrInsertComputed(socket ?? proxy!, () => proxiedClient(via));
  // An address rather than a name, or `fetch` would ask DNS about it.
  const origin = socket ? "http://127.0.0.1" : relay;
  return (path, init) => fetch(origin + path, { ...init, client, redirect: "manual" });
}

/** In a proxy-only sandbox it is the proxy that knows the relay's name; its own DNS may just hang. */
function byNameThrough({ hostname, port, username, password }: URL, relay: string): Transport {
  const credentials = username &&
    new TextEncoder().encode(decodeURIComponent(`${username}:${password}`));
  const headers = {
    Host: new URL(relay).host,
    ...(credentials && { "Proxy-Authorization": `Basic ${credentials.toBase64()}` }),
  };
  const host = hostname.replace(/^\[|\]$/g, "");
  return async (path, init) => {
    const { fetchWithoutLookup } = await import("../../host/fetch_without_lookup.ts");
    return await fetchWithoutLookup({ host, port: port || 80, path: relay + path, headers }, init);
  };
}
