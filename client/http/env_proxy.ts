/** Which proxy `fetch` takes from the environment. It does not say, even when that proxy is dead. */
import { env } from "../../host/paths.ts";

/** The variable whose proxy carries calls to `url`, if any does. */
export function proxyVariableFor(url: string): string | undefined {
  const { protocol, hostname } = new URL(url);
  const own = `${protocol.slice(0, -1)}_proxy`;
  const variable = ["ALL_PROXY", "all_proxy", own.toUpperCase(), own].find(env);
  const exceptions = (Deno.env.get("NO_PROXY") ?? env("no_proxy"))?.split(",") ?? [];
  const host = hostname.replace(/^\[|\]$/g, "");
  return variable && !exceptions.some((one) => covers(one.trim(), host)) ? variable : undefined;
}

/** An exception is an address or a range of them; or, for names, `*` or a domain. */
function covers(exception: string, host: string): boolean {
  const { BlockList, isIP } = process.getBuiltinModule("node:net");
  if (!isIP(host)) {
    return exception === "*" || `.${host}`.endsWith(exception.toLowerCase().replace(/^\.?/, "."));
  }
  const [family, allBits] = isIP(host) === 4 ? ["ipv4", 32] as const : ["ipv6", 128] as const;
  const [, address = "", bits = allBits] = exception.match(/^([^/]+)(?:\/(\d+))?$/) ?? [];
  if (isIP(address) !== isIP(host) || Number(bits) > allBits) return false;
  const range = new BlockList();
  range.addSubnet(address, Number(bits), family);
  return range.check(host, family);
}
