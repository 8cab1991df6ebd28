import * as http from "node:http";
import { isIP, type Socket } from "node:net";
import * as tls from "node:tls";
import { fetchWithoutLookup } from "../fetch_without_lookup.ts";

/**
 * `fetch` from the node of a userspace tailscaled, whose tailnet this machine's own network cannot
 * see. An address outside the tailnet is fetched in the ordinary way.
 */
export async function fetchThroughNode(
  socketPath: string,
  url: string,
  init: RequestInit,
): Promise<Response> {
  const { protocol, username, password, hostname, port, pathname, search } = new URL(url);
  const isSecure = protocol === "https:";
  const host = hostname.replace(/^\[|\]$/g, "");
  const signal = init.signal ?? undefined;
  const tunnel = await dial(socketPath, host, port || (isSecure ? "443" : "80"), signal);
  if (!tunnel) return await fetch(url, init);

  const createConnection = (): Socket =>
    isSecure
      ? tls.connect({ socket: tunnel, host, servername: isIP(host) ? undefined : host })
      : tunnel;
  const auth = username ? decodeURIComponent(`${username}:${password}`) : undefined;
  const headers = { Host: new URL(url).host, Connection: "close" };
  return await fetchWithoutLookup(
    { createConnection, path: pathname + search, auth, headers },
    init,
  );
}

/** A raw connection made by the daemon, or undefined if the host is not on its tailnet. */
function dial(
  socketPath: string,
  host: string,
  port: string,
  signal?: AbortSignal,
): Promise<Socket | undefined> {
  const headers = {
    Host: "local-tailscaled.sock",
    Connection: "upgrade",
    Upgrade: "ts-dial",
    "Dial-Host": host,
    "Dial-Port": port,
  };
  return new Promise((resolve, reject) => {
    http.request({ socketPath, method: "POST", path: "/localapi/v0/dial", headers, signal })
      .on("upgrade", (_, socket) => resolve(socket))
      .on("response", (response) => {
        response.destroy();
        if (response.headers["dial-self"]) resolve(undefined);
        else reject(new Error(`tailscaled could not connect (HTTP ${response.statusCode})`));
      })
      .on("error", reject)
      .end();
  });
}
