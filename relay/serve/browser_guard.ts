import { TincanError } from "../../protocol/errors.ts";
import { refuse } from "../../protocol/refusals.ts";
import { VERSION_HEADER } from "../../protocol/wire.ts";
import { isDashboardPath, PAGE_HEADER } from "../dashboard/paths.ts";
import { PUBLIC_PATHS } from "../routes/dist_routes.ts";
import { HEALTH_PATH } from "../routes/health_route.ts";

const READ_METHODS = ["GET", "HEAD"];

/**
 * Throws if a web page could have made the request. A browser on a joined machine has that
 * machine's identity, so without this any site could read or send its agent's mail. The
 * dashboard's own paths admit a browser, but not on another site's behalf.
 *
 * @param hosts The relay's own names and addresses, in lower case; IPv6 in brackets.
 */
export function refuseBrowsers(request: Request, hosts: string[]): void {
  const host = (request.headers.get("Host") ?? "").toLowerCase();
  // A name that an attacker points at our address (DNS rebinding) arrives as the Host.
  if (!hosts.includes(host.replace(/\.?(:\d+)?$/, ""))) throw refuse.wrongHost(hosts);
  const ofBrowser = signOfBrowser(request);
  const ofOtherSite = signOfOtherSite(request, host);
  if (!ofBrowser && !ofOtherSite) return;
  const { pathname } = new URL(request.url);
  if (pathname === HEALTH_PATH || PUBLIC_PATHS.includes(pathname)) return;
  const sign = (isDashboardPath(pathname) ? undefined : ofBrowser) ?? ofOtherSite;
  if (sign) throw refuse.browser(sign);
}

/** That refusal as a page, for a person who has opened the relay's or the dashboard's address. */
export async function refusalPage(error: unknown, request: Request): Promise<Response | undefined> {
  if (!(error instanceof TincanError) || error.details.status !== 403) return undefined;
  if (!request.headers.get("Accept")?.startsWith("text/html")) return undefined;
  const path = URL.parse(request.url)?.pathname ?? "";
  if (path !== "/" && !isDashboardPath(path)) return undefined;
  return await (await import("../dashboard/frame.ts")).errorPage(error, request);
}

function signOfBrowser({ headers }: Request): string | undefined {
  // Over plain HTTP an <img> sends neither Origin nor Sec-Fetch-*. It cannot add a header, though.
  if (headers.get("User-Agent")?.startsWith("Mozilla/") && !headers.has(VERSION_HEADER)) {
    return "a browser's User-Agent";
  }
  // An address that was typed, or a bookmark.
  return headers.get("Sec-Fetch-Site") === "none" ? "Sec-Fetch-Site" : undefined;
}

function signOfOtherSite({ headers, method }: Request, host: string): string | undefined {
  if (method === "OPTIONS") return "a preflight";
  const site = headers.get("Sec-Fetch-Site") ?? "none";
  if (site !== "same-origin" && site !== "none") return "Sec-Fetch-Site";
  const origin = headers.get("Origin");
  if (origin !== null && origin.toLowerCase() !== `http://${host}`) return "a foreign Origin";

  // A form cannot add a header, as the dashboard's script does when it sends files.
  if (READ_METHODS.includes(method) || headers.has(PAGE_HEADER)) return undefined;
  if (/^application\/json\s*(;|$)/i.test(headers.get("Content-Type") ?? "")) return undefined;
  const fromPage = origin !== null || [...headers.keys()].some((h) => h.startsWith("sec-fetch-"));
  return fromPage ? "a form's Content-Type" : undefined;
}
