import type { Dial } from "../protocol/transport.ts";
import { proxiedClient } from "../host/proxied_client.ts";
import { socketPathOf } from "./address.ts";

/** One per socket or proxy, so that a long-running process reuses its connections. */
const clients = new Map<string, Deno.HttpClient>();

/** Reaches a relay over HTTP. With no proxy of its own, TCP follows HTTP_PROXY and NO_PROXY. */
export const dial: Dial = ({ relay, proxy }) => {
  const socket = socketPathOf(relay);
  const via: Deno.Proxy | undefined = socket
    ? { transport: "unix", path: socket }
    : proxy
    ? { url: proxy }
    : undefined;
  const client = via && clients.getOrInsertComputed(socket ?? proxy!, () => proxiedClient(via));
  const origin = socket ? "http://tincan-admin" : relay;
  return (path, init) => fetch(origin + path, { ...init, client, redirect: "manual" });
};
