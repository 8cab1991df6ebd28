import type { RelayAddress } from "../../protocol/client.ts";
import { networkCause, TincanError } from "../../protocol/errors.ts";
import { UNKNOWN_ID } from "../../protocol/refusals.ts";
import type { ErrorBody } from "../../protocol/wire.ts";
import { env } from "../../host/paths.ts";
import { socketPathOf, withoutPassword } from "../address.ts";
import { proxyVariableFor } from "./env_proxy.ts";

/** The call never reached the relay. */
export const UNREACHABLE = "unreachable";
/** The call may have taken effect, but no answer came back. */
export const NO_ANSWER = "no_answer";
/** Something answered that is not a relay: a proxy, or another service. */
export const NOT_RELAY = "not_relay";
/** The relay does not have the route. */
export const TOO_OLD = "relay_too_old";

export function describeAddress({ relay, proxy }: RelayAddress): string {
  if (socketPathOf(relay)) return relay;
  if (proxy) return `${relay} through ${withoutPassword(proxy)}`;
  const variable = proxyVariableFor(relay);
  return variable ? `${relay} through ${variable}=${withoutPassword(env(variable)!)}` : relay;
}

/** What to do when no connection can be made, if the first one is to a proxy. */
export function deadProxyHint({ relay, proxy }: RelayAddress): string | undefined {
  if (socketPathOf(relay)) return undefined;
  if (proxy) return "check that the proxy is up, or name another with --proxy or TINCAN_PROXY";
  const variable = proxyVariableFor(relay);
  return variable &&
    `check that the proxy is up, or unset ${variable}, or add ${
      new URL(relay).hostname
    } to NO_PROXY`;
}

/** Whether a transport's error means that no connection was made, so that nothing was sent. */
export function isConnectFailure(error: unknown): boolean {
  return error instanceof Error &&
    (String(error.cause).includes("(Connect)") || /^(connect|getaddrinfo) /.test(error.message));
}

/** Names a failure of the transport itself. */
export function networkFailure(address: RelayAddress, error: unknown): TincanError {
  const neverConnected = isConnectFailure(error);
  const what = neverConnected ? "cannot reach" : "got no answer from";
  const hint = (neverConnected && deadProxyHint(address)) || reconnectHint(address);
  return new TincanError(
    `${what} the relay at ${describeAddress(address)} (${networkCause(error)})`,
    { code: neverConnected ? UNREACHABLE : NO_ANSWER, hint },
  );
}

function reconnectHint({ relay, proxy }: RelayAddress): string {
  if (socketPathOf(relay)) return "start it with `tincan relay --local`, or pass --relay URL";
  const variable = proxyVariableFor(relay);
  const way = proxy
    ? "the proxy is up"
    : variable
    ? `the proxy in ${variable} reaches the tailnet`
    : "Tailscale is up here";
  return `check that it is running, and that ${way}`;
}

export function relayRefusal(
  status: number,
  { error, code, hint }: ErrorBody,
  retryAfterSeconds: number | undefined,
): TincanError {
  if (UNKNOWN_ID.test(code ?? "")) hint = `${hint}. If it is a room's, add --as NAME`;
  return new TincanError(error, { status, code, hint, retryAfterSeconds });
}

/** Names an answer that is not the expected one. */
export function refusalIn(address: RelayAddress, response: Response, text: string): TincanError {
  const { status, headers } = response;
  const body = jsonIn<ErrorBody>(text);
  if (typeof body?.error === "string") {
    return relayRefusal(status, body, Number(headers.get("Retry-After")) || undefined);
  }
  if (status === 404 && text.startsWith("404 page not found")) {
    return new TincanError("the relay is too old for this", { code: TOO_OLD, hint: "upgrade it" });
  }
  const place = describeAddress(address);
  if (status >= 500) {
    const message = `got no answer from the relay at ${place} (a proxy said HTTP ${status})`;
    return new TincanError(message, { code: NO_ANSWER, hint: reconnectHint(address) });
  }
  // tinyproxy says 401 to a wrong password.
  const hint = status === 407 || (status === 401 && address.proxy)
    ? "the proxy wants another user name or password; give them in --proxy or TINCAN_PROXY"
    : "check the address, and that any proxy in use (--proxy, HTTP_PROXY) reaches the tailnet";
  const message = `what answered at ${place} is not a tincan relay (HTTP ${status})`;
  return new TincanError(message, { code: NOT_RELAY, hint });
}

/** The JSON object in `text`, or undefined if it holds anything else, as a proxy's page does. */
export function jsonIn<T>(text: string): T | undefined {
  try {
    const value = JSON.parse(text);
    return typeof value === "object" ? value ?? undefined : undefined;
  } catch {
    return undefined;
  }
}

/** Whether the same call may well work in a moment. */
export function isRetryable(error: unknown): error is TincanError {
  if (!(error instanceof TincanError)) return false;
  const { code, status } = error.details;
  return code === UNREACHABLE || code === NO_ANSWER || status === 503;
}

/** Whether waiting could cure it. Only the relay's own refusal, or a local fault, is final. */
export function isOutage(error: unknown): error is TincanError {
  if (!(error instanceof TincanError)) return false;
  const { code, status = 0 } = error.details;
  return isRetryable(error) || code === NOT_RELAY || status === 429 || status >= 500;
}
