import { once } from "node:events";
import * as http from "node:http";
import * as https from "node:https";
import { isIP, type Socket } from "node:net";
import { Readable } from "node:stream";
import * as tls from "node:tls";

/**
 * `fetch` from the node of a userspace tailscaled, whose tailnet this machine's own network cannot
 * see. The body must be a string. An address outside the tailnet is fetched in the ordinary way.
 */
export async function fetchThroughNode(
  socketPath: string,
  url: string,
  init: RequestInit,
): Promise<Response> {
  const { protocol, hostname, port } = new URL(url);
  const isSecure = protocol === "https:";
  const host = hostname.replace(/^\[|\]$/g, "");
  const signal = init.signal ?? undefined;
  const tunnel = await dial(socketPath, host, port || (isSecure ? "443" : "80"), signal);
  if (!tunnel) return await fetch(url, init);

  const request = (isSecure ? https : http).request(url, {
    method: init.method,
    headers: Object.fromEntries(new Headers(init.headers)),
    signal,
    createConnection: () =>
      isSecure
        ? tls.connect({ socket: tunnel, host, servername: isIP(host) ? undefined : host })
        : tunnel,
  });
  request.on("close", () => tunnel.destroy()).end(init.body);
  const [response] = await once(request, "response") as [http.IncomingMessage];
  const status = response.statusCode!;
  const body = [204, 205, 304].includes(status) ? null : Readable.toWeb(response) as ReadableStream;
  return new Response(body, { status, headers: response.headers as Record<string, string> });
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
