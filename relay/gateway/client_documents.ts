/** Client ID metadata documents: an app's client id is the HTTPS URL of a description of itself. */
import * as z from "zod";
import { HOUR, MINUTE, SECOND } from "../../protocol/duration.ts";
import { TincanError } from "../../protocol/errors.ts";
import { type Clock, systemClock } from "../../host/async.ts";
import { jsonIn } from "../../client/http/failures.ts";
import { RateLimiter } from "../throttle.ts";
import { fetchPublic, type Internet, systemInternet } from "./fetch_public.ts";

const FETCHES_PER_MINUTE = 20;
const MOST_KEPT = 100;
/** At least long enough for the login page to be shown and sent with one fetch. */
const KEPT_MS = { least: 5 * MINUTE, most: HOUR };

const description = z.object({
  client_id: z.string(),
  redirect_uris: z.array(z.string()),
  token_endpoint_auth_method: z.string().nullish(),
  // ChatGPT prefers a signed assertion, and says here that it can do without.
  token_endpoint_auth_methods_supported: z.array(z.string()).nullish(),
});

/** It must be written as a URL parser writes it, which leaves no room for `..` or a disguised host. */
export function isDocumentUrl(clientId: string): boolean {
  const url = URL.parse(clientId);
  return url?.protocol === "https:" && url.pathname !== "/" &&
    clientId === url.origin + url.pathname + url.search;
}

export class ClientDocuments {
  // One count for everyone: callers from the internet cannot be told apart.
  readonly #fetches = new RateLimiter(FETCHES_PER_MINUTE);
  readonly #kept = new Map<string, { redirectUris: string[]; until: number }>();

  constructor(
    private readonly clock: Clock = systemClock,
    private readonly internet: Internet = systemInternet,
  ) {}

  /** Takes an id that passed `isDocumentUrl`. Rejects with what is wrong with its document. */
  async redirectUrisOf(clientId: string): Promise<string[]> {
    const now = this.clock.now();
    const kept = this.#kept.get(clientId);
    if (kept && now < kept.until) return kept.redirectUris;
    if (this.#fetches.secondsToWait("all", now) > 0) {
      throw new TincanError("too many were asked for in the last minute");
    }
    this.#fetches.count("all", now);
    const { text, cacheControl } = await fetchPublic(new URL(clientId), this.internet, this.clock);
    const redirectUris = redirectUrisIn(text, clientId);

    const askedMs = Number(cacheControl.match(/\bmax-age=(\d+)/i)?.[1] ?? 0) * SECOND;
    const until = now + Math.min(Math.max(askedMs, KEPT_MS.least), KEPT_MS.most);
    this.#kept.delete(clientId);
    this.#kept.set(clientId, { redirectUris, until });
    if (this.#kept.size > MOST_KEPT) this.#kept.delete(this.#kept.keys().next().value!);
    return redirectUris;
  }
}

function redirectUrisIn(text: string, clientId: string): string[] {
  const { data: client } = description.safeParse(jsonIn(text.trim()));
  if (!client) throw new TincanError("it is not JSON with a client_id and redirect_uris");
  if (client.client_id !== clientId) throw new TincanError("its client_id is not its own URL");
  const methods = [
    client.token_endpoint_auth_method ?? "none",
    ...client.token_endpoint_auth_methods_supported ?? [],
  ];
  if (!methods.includes("none")) {
    throw new TincanError('it does not offer the token_endpoint_auth_method "none"');
  }
  return client.redirect_uris;
}
