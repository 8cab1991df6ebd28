import type { RelayAddress, Transport } from "../../protocol/client.ts";
import { KIB } from "../../protocol/limits.ts";
import { closeIdle, plainFetch, type PlainRequest } from "../../host/plain_http.ts";
import { proxiedClient } from "../../host/proxied_client.ts";
import { socketPathOf } from "../address.ts";
import { proxyVariableFor } from "./env_proxy.ts";

/** An address rather than a name, or `fetch` would ask DNS about it. */
const SOCKET_ORIGIN = "http://127.0.0.1";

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
  const origin = socket ? SOCKET_ORIGIN : relay;
  return (path, init) => fetch(origin + path, { ...init, client, redirect: "manual" });
}

/** Enough for a command. A process that goes on has the time to load `fetch`, and gains its pool. */
let plainCallsLeft = 8;
/** A server may refuse a long body before it has read it, which only `fetch` copes with. */
const LONGEST_PLAIN_BODY = 16 * KIB;

/** The same, for a `Connection`. A process's first few calls do without `fetch`, where they can. */
export function dialLightly(address: RelayAddress): Transport {
  const { relay, proxy } = address;
  const socket = socketPathOf(relay);
  const isDirect = (): boolean =>
    Boolean(socket) || (/^http:\/\/[^@]+$/.test(relay) && !proxy && !proxyVariableFor(relay));
  let viaFetch: Transport | undefined;
  return async (path, init) => {
    if (plainCallsLeft === 0 || !isPlain(init) || !isDirect()) {
      closeIdle();
      return await (viaFetch ??= dial(address))(path, init);
    }
    plainCallsLeft--;
    const url = new URL((socket ? SOCKET_ORIGIN : relay) + path);
    // It has all of a Response that a Connection reads.
    return await plainFetch(url, init, socket) as Response;
  };
}

function isPlain(init: RequestInit): init is PlainRequest {
  const { body = "", headers = {} } = init;
  return typeof body === "string" && body.length <= LONGEST_PLAIN_BODY &&
    Object.values(headers).every((value) => /^[ -~]*$/.test(value));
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
