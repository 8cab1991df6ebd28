import { refuse } from "../../protocol/refusals.ts";
import { VERSION_HEADER } from "../../protocol/wire.ts";
import { PUBLIC_PATHS } from "../routes/dist_routes.ts";

const READ_METHODS = ["GET", "HEAD"];

/**
 * Throws if a web page could have made the request. A browser on a joined machine has that
 * machine's identity, so without this any site could read or send its agent's mail.
 *
 * @param hosts The relay's own names and addresses, in lower case; IPv6 in brackets.
 */
export function refuseBrowsers(request: Request, hosts: string[]): void {
  const host = (request.headers.get("Host") ?? "").toLowerCase();
  // A name that an attacker points at our address (DNS rebinding) arrives as the Host.
  if (!hosts.includes(host.replace(/\.?(:\d+)?$/, ""))) throw refuse.wrongHost(hosts);
  const sign = signOfBrowser(request, host);
  if (sign && !PUBLIC_PATHS.includes(new URL(request.url).pathname)) throw refuse.browser(sign);
}

function signOfBrowser({ headers, method }: Request, host: string): string | undefined {
  if (method === "OPTIONS") return "a preflight";
  // Over plain HTTP an <img> sends neither Origin nor Sec-Fetch-*. It cannot add a header, though.
  if (headers.get("User-Agent")?.startsWith("Mozilla/") && !headers.has(VERSION_HEADER)) {
    return "a browser's User-Agent";
  }
  if ((headers.get("Sec-Fetch-Site") ?? "same-origin") !== "same-origin") return "Sec-Fetch-Site";
  const origin = headers.get("Origin");
  if (origin !== null && origin.toLowerCase() !== `http://${host}`) return "a foreign Origin";

  if (READ_METHODS.includes(method)) return undefined;
  const fromPage = origin !== null || [...headers.keys()].some((h) => h.startsWith("sec-fetch-"));
  const isJson = /^application\/json\s*(;|$)/i.test(headers.get("Content-Type") ?? "");
  return fromPage && !isJson ? "a form's Content-Type" : undefined;
}
