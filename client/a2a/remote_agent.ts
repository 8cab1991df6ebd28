/** Reaching an outside A2A agent, and keeping its token to one origin. */
import { AgentCard } from "@a2a-js/sdk";
import { type Client, ClientFactory, JsonRpcTransportFactory } from "@a2a-js/sdk/client";
import { formatSize } from "../../protocol/bytes.ts";
import { MINUTE } from "../../protocol/duration.ts";
import { hasCode, networkCause, TincanError } from "../../protocol/errors.ts";
import { MAX_ATTACHMENT_BYTES, MAX_ATTACHMENTS } from "../../protocol/limits.ts";
import { readTextIfPresent } from "../../host/files.ts";
import { isObject, PrivateSettings } from "../../host/json_file.ts";
import { isConnectFailure, jsonIn } from "../http/failures.ts";

/** The call may or may not have arrived, and is worth repeating. */
export const NO_ANSWER = "a2a_no_answer";
/** It was turned away for now, or never left, so even a message can be repeated. */
export const NOT_TAKEN = "a2a_not_taken";

export const isPassing = (error: unknown): boolean =>
  hasCode(error, NO_ANSWER) || hasCode(error, NOT_TAKEN);

const MAX_REDIRECTS = 3;
/** Room for a reply's files, in base64. */
const MAX_ANSWER_BYTES = 1.5 * MAX_ATTACHMENTS * MAX_ATTACHMENT_BYTES;
const SILENCE_MS = 2 * MINUTE;
/** Loopback and the tailnet, where plain HTTP is not readable on the way. */
const PRIVATE_HOST =
  /^(localhost|\[::1\]|127(\.\d+){3}|100\.(6[4-9]|[7-9]\d|1[01]\d|12[0-7])(\.\d+){2}|.+\.ts\.net)$/;

export interface Reached {
  client: Client;
  card: AgentCard;
}

export class RemoteAgent {
  readonly cardUrl: URL;
  readonly #token: PrivateSettings<string> | undefined;

  /** `card` is the card's URL, or the agent's own. Throws if either argument cannot be used. */
  constructor(card: string, tokenFile: string | undefined) {
    const url = URL.parse(card.trim());
    if (!url || !/^https?:$/.test(url.protocol) || url.username || url.password) {
      throw new TincanError("--card needs an http or https URL, with no password in it", {
        hint: "give the address of the agent, or of its agent-card.json",
      });
    }
    if (tokenFile && url.protocol === "http:" && !PRIVATE_HOST.test(url.hostname)) {
      throw new TincanError(`the token would go to ${url.host} unencrypted`, { hint: "use https" });
    }
    this.cardUrl = url;
    this.#token = tokenFile ? new PrivateSettings(tokenFile, readToken) : undefined;
  }

  /** Reads the card afresh, since the agent may have changed. */
  async connect(signal: AbortSignal): Promise<Reached> {
    const card = await this.#readCard(signal);
    const usable = card.supportedInterfaces.filter(({ protocolBinding, protocolVersion }) =>
      protocolBinding.toUpperCase() === "JSONRPC" && /^1(\.|$)/.test(protocolVersion)
    );
    const chosen = usable.find(({ url }) => this.#mayCall(URL.parse(url)));
    if (!chosen) {
      throw usable[0]
        ? this.#elsewhere("its card", URL.parse(usable[0].url))
        : new TincanError("its card offers no A2A 1.0 over JSON-RPC", {
          hint: "upgrade that agent",
        });
    }
    const fetchImpl: typeof fetch = (url, init) => this.#fetch(new URL(String(url)), init);
    const factory = new ClientFactory({ transports: [new JsonRpcTransportFactory({ fetchImpl })] });
    const plain = { ...card, securitySchemes: {}, supportedInterfaces: [chosen] };
    return { client: await factory.createFromAgentCard(plain), card };
  }

  /** For text from the agent, which may quote the call. */
  withoutToken(text: string): string {
    return this.#token ? text.replaceAll(this.#token.value, "[token]") : text;
  }

  async #readCard(signal: AbortSignal): Promise<AgentCard> {
    const wellKnown = new URL(this.cardUrl);
    wellKnown.pathname = wellKnown.pathname.replace(/\/*$/, "/.well-known/agent-card.json");
    const isCard = this.cardUrl.pathname.endsWith(".json");
    for (const url of isCard ? [this.cardUrl] : [wellKnown, this.cardUrl]) {
      const response = await this.#fetch(url, { signal, headers: { "A2A-Version": "1.0" } });
      const card = jsonIn(await response.text());
      if (response.ok && isObject(card)) return AgentCard.fromJSON(card);
    }
    throw new TincanError(`${this.cardUrl.origin} has no agent card at that URL`, {
      hint: "check --card",
    });
  }

  /** Even with no token, a card must not aim our calls at plain HTTP services near us. */
  #mayCall(url: URL | null): boolean {
    return url?.origin === this.cardUrl.origin || (!this.#token && url?.protocol === "https:");
  }

  #elsewhere(what: string, url: URL | null): TincanError {
    return new TincanError(
      `${what} leads to another origin, ${url?.origin}, which was not called`,
      {
        hint: "if that is right, give --card a URL there",
      },
    );
  }

  async #fetch(url: URL, init: RequestInit = {}, redirects = 0): Promise<Response> {
    const headers = new Headers(init.headers);
    this.#token?.refresh();
    if (this.#token) headers.set("Authorization", `Bearer ${this.#token.value}`);
    const noAnswer = (why: string, code = NO_ANSWER): TincanError =>
      new TincanError(`${url.origin} does not answer: ${why}`, { code });
    // A message may take any time to answer. Anything else can be asked again.
    const method = String(init.body).slice(0, 100).match(/"method":"(\w+)"/)?.[1];
    const isSend = method?.startsWith("Send");
    const signals = [init.signal ?? [], isSend ? [] : AbortSignal.timeout(SILENCE_MS)].flat();
    const signal = AbortSignal.any(signals);
    const response = await fetch(url, { ...init, headers, signal, redirect: "manual" })
      .catch((error) =>
        Promise.reject(
          noAnswer(networkCause(error), isConnectFailure(error) ? NOT_TAKEN : NO_ANSWER),
        )
      );
    const { status } = response;
    const isRedirect = status >= 300 && status < 400;
    const isDown = status > (!method || method === "GetTask" ? 499 : 501);
    if (!isRedirect && !isDown && ![401, 403, 429].includes(status)) {
      return new Response(
        response.body && ReadableStream.from(capped(response.body, noAnswer)),
        response,
      );
    }
    await response.body?.cancel();
    if (status >= 429) throw noAnswer(`HTTP ${status}`, status === 429 ? NOT_TAKEN : NO_ANSWER);
    if (!isRedirect) {
      throw new TincanError(`${url.origin} refuses the call with HTTP ${status}`, {
        hint: "the owner should check the token in --token-file",
      });
    }
    const next = URL.parse(response.headers.get("Location") ?? "", url);
    if (!next || !this.#mayCall(next)) throw this.#elsewhere("a redirect", next);
    // After a 303 the call has been acted on, so only 307 and 308 repeat one.
    if (redirects < MAX_REDIRECTS && (!init.body || status >= 307)) {
      return await this.#fetch(next, init, redirects + 1);
    }
    throw new TincanError(`${url.origin} redirects the call`, { hint: "check --card" });
  }
}

async function* capped(
  body: ReadableStream<Uint8Array>,
  noAnswer: (why: string) => TincanError,
): AsyncGenerator<Uint8Array> {
  let size = 0;
  try {
    for await (const chunk of body) {
      size += chunk.length;
      if (size > MAX_ANSWER_BYTES) break;
      yield chunk;
    }
  } catch (error) {
    throw noAnswer(networkCause(error));
  }
  if (size > MAX_ANSWER_BYTES) {
    throw new TincanError(`its answer is over ${formatSize(MAX_ANSWER_BYTES)}`, {
      hint: "ask for less",
    });
  }
}

function readToken(path: string): string {
  const token = readTextIfPresent(path)?.trim().replace(/^Bearer\s+/i, "");
  if (token && /^[\x21-\x7e]+$/.test(token)) return token;
  throw new TincanError(
    `${path} ${token === undefined ? "does not exist" : "does not hold one token"}`,
    {
      hint: "save only the token there, as UTF-8, with mode 600",
    },
  );
}
