import type { RelayAddress, Transport, Writing } from "../../protocol/client.ts";
import { SECOND } from "../../protocol/duration.ts";
import { hasCode, TincanError } from "../../protocol/errors.ts";
import { MAX_POLL_SECONDS } from "../../protocol/limits.ts";
import { type AnswerLine, MULTIPLEX_PATH } from "../../protocol/multiplex.ts";
import { AGENT_NAME } from "../../protocol/names.ts";
import {
  AGENT_HEADER,
  AGENT_ID_HEADER,
  type Capabilities,
  CLAIMS_HEADER,
  type ErrorBody,
  FEATURES_HEADER,
  JSON_LINES_TYPE,
  type OpenClaim,
  RENAMED_HEADER,
  type SecondAnswer,
  SESSION_HEADER,
  VERSION_HEADER,
  WORKSPACE_HEADER,
} from "../../protocol/wire.ts";
import { type Clock, idleTimeout, retry } from "../../host/async.ts";
import { VERSION } from "../../host/build.ts";
import {
  isRetryable,
  jsonIn,
  networkFailure,
  NO_ANSWER,
  refusalIn,
  relayRefusal,
} from "./failures.ts";
import type { Call } from "./multiplexed_connection.ts";
import type { Multiplexer } from "./multiplexer.ts";
import { type AwaitSecond, type Limit, splitAnswers } from "./two_answers.ts";

/** Long enough for a service manager to restart a relay. For calls that carry someone's work. */
export const WRITE_TIME_LIMIT_MS = 15 * SECOND;
/** A failed read loses nothing, so a relay that is down is reported soon. */
const READ_TIME_LIMIT_MS = 3 * SECOND;
/** Silence for this long, beyond any long poll, means that the connection is dead. */
const IDLE_MS = 10 * SECOND;

export interface ConnectionOptions {
  address: RelayAddress;
  transport: Transport;
  /** Without one, each call is an HTTP call of its own. */
  multiplexer?: Multiplexer;
  clock: Clock;
  agent?: string;
  agentId?: number;
  /** Told when the relay says that the agent has a new name. */
  onRenamed?(name: string): void;
  /** Tells this session of the agent from its others. */
  session?: string;
  workspace?: string;
  /** Awaited before each try of a call. */
  beforeTry?(): Promise<void>;
  /** Looks for a relay that has stopped answering, and says how to reach it if it has moved. */
  relocate?(
    from: RelayAddress,
  ): Promise<Pick<ConnectionOptions, "address" | "transport" | "multiplexer"> | undefined>;
  /** Overrides how long each call keeps trying. */
  timeLimitMs?: number;
  /** Told once per call, when the call has been failing for a noticeable time. */
  onRetry?(error: TincanError): void;
}

export interface CallOptions<T = never> extends Writing {
  /** A long poll for the relay to make after this write. If it does, `onBegun` is called. */
  followedBy?: Pick<CallOptions, "query" | "longPoll" | "signal"> & {
    onBegun(second: Promise<SecondAnswer<unknown> | undefined>): void;
  };
  json?: unknown;
  headers?: Record<string, string>;
  /** A body that streams, made anew for each try. It must call `alive` as it goes. */
  upload?(alive: () => void): ReadableStream<Uint8Array>;
  /** Reads a successful answer that is not JSON. It must call `alive` as it goes. */
  download?(response: Response, alive: () => void): Promise<T>;
  query?: Record<string, string | number | undefined>;
  /** Asks the relay, in that query parameter, to keep the call open up to this time. */
  longPoll?: { parameter: "hold" | "wait"; until: number };
  /** How long to keep trying. By default a few seconds, or to the end of the long poll. */
  timeLimitMs?: number;
  idleMs?: number;
  /** Asked after a lost answer: would the call do no harm if it had taken effect? Default yes. */
  mayRepeat?(): boolean | Promise<boolean>;
  /** What to do if the call fails and nobody can know whether it took effect. */
  ifUnsure?: string;
  signal?: AbortSignal;
}

/** Makes calls to a relay, and repeats them through a short outage when that is safe. */
export class Connection {
  /** The asks that the agent had claimed and not answered, as of the latest answer. */
  openClaims: OpenClaim[] = [];

  constructor(readonly options: ConnectionOptions) {}

  /** Gives undefined for 204. */
  async call<T>(method: string, path: string, options: CallOptions<T> = {}): Promise<T> {
    const { clock, onRetry, beforeTry } = this.options;
    const { mayRepeat, ifUnsure, longPoll, signal, onFailure } = options;
    let mayHaveWorked = false;
    let hasWarned = false;

    const shouldRetry = async (error: unknown, failingForMs: number): Promise<boolean> => {
      if (!isRetryable(error)) return false;
      onFailure?.();
      // A proxy may have held back the first answer until the second came.
      options = { ...options, followedBy: undefined };
      mayHaveWorked ||= hasCode(error, NO_ANSWER);
      const hasMoved = !error.details.status && await this.#follow();
      const timeLimitMs = this.options.timeLimitMs ?? options.timeLimitMs;
      const hasTime = timeLimitMs === undefined
        ? failingForMs < READ_TIME_LIMIT_MS || clock.now() < (longPoll?.until ?? 0)
        : failingForMs < timeLimitMs;
      if (!(hasTime || hasMoved) || (mayHaveWorked && mayRepeat && !await mayRepeat())) {
        if (!mayHaveWorked || !ifUnsure) return false;
        throw new TincanError(error.message, { code: NO_ANSWER, hint: ifUnsure });
      }
      if (failingForMs >= SECOND && !hasWarned && !hasMoved) {
        hasWarned = true;
        onRetry?.(error);
      }
      return true;
    };
    const attempt = async (): Promise<T> => {
      await beforeTry?.();
      return await this.#attempt<T>(method, path, options);
    };
    return await retry(attempt, { clock, signal, shouldRetry, maxPauseMs: SECOND });
  }

  async #follow(): Promise<boolean> {
    const moved = await this.options.relocate?.(this.options.address);
    Object.assign(this.options, moved);
    return moved !== undefined;
  }

  async #attempt<T>(method: string, path: string, options: CallOptions<T>): Promise<T> {
    const { address, multiplexer, clock } = this.options;
    const { followedBy, signal, idleMs = IDLE_MS } = options;
    signal?.throwIfAborted();
    const { longPoll } = followedBy ?? options;
    const secondsLeft = Math.ceil(((longPoll?.until ?? 0) - clock.now()) / SECOND);
    const seconds = Math.max(0, Math.min(secondsLeft, MAX_POLL_SECONDS));
    const holdMs = seconds * SECOND + idleMs;
    const call = {
      method,
      path,
      query: {
        ...options.query,
        ...followedBy?.query,
        ...(longPoll && { [longPoll.parameter]: seconds }),
      },
      headers: { ...this.#headers(), ...options.headers },
      body: options.json,
    };
    const limit = { timeLimitMs: followedBy ? idleMs : holdMs, signal };
    try {
      const multiplexed = multiplexer?.call(call, limit, (calls) => this.#multiplex(calls));
      const [answer, second] = multiplexed
        ? this.#fromLine<T>(await multiplexed)
        : await this.#overHttp(call, limit, options);
      if (second) followedBy?.onBegun(second({ timeLimitMs: holdMs, signal: followedBy.signal }));
      return answer;
    } catch (error) {
      signal?.throwIfAborted();
      throw error instanceof TincanError ? error : networkFailure(address, error);
    }
  }

  #fromLine<T>([line, second]: [AnswerLine, AwaitSecond?]): [T, AwaitSecond?] {
    const { status, answer, held, renamed, retry_after } = line;
    this.#hear(held, renamed);
    if (status >= 300) throw relayRefusal(status, answer as ErrorBody, retry_after);
    return [answer as T, second];
  }

  async #overHttp<T>(
    { method, path, query, headers, body }: Call,
    { timeLimitMs, signal }: Limit,
    { upload, download }: CallOptions<T>,
  ): Promise<[T, AwaitSecond?]> {
    const { address, transport, clock } = this.options;
    using watch = idleTimeout(clock, timeLimitMs, signal);
    const response = await transport(path + queryString(query), {
      method,
      headers: { ...(method !== "GET" && { "Content-Type": "application/json" }), ...headers },
      body: upload?.(watch.alive) ?? JSON.stringify(body),
      signal: watch.signal,
    });
    const held = jsonIn<OpenClaim[]>(response.headers.get(CLAIMS_HEADER) ?? "[]");
    this.#hear(held, response.headers.get(RENAMED_HEADER));
    if (response.ok && download) return [await download(response, watch.alive)];
    const [text, second] = response.headers.get("Content-Type") === JSON_LINES_TYPE
      ? await splitAnswers(response, clock)
      : [await response.text()];
    return [answerIn<T>(address, response, text), second];
  }

  /** Takes in what comes with every answer. */
  #hear(held: OpenClaim[] | undefined, newName: string | null | undefined): void {
    this.openClaims = held ?? [];
    if (!newName || !AGENT_NAME.test(newName)) return;
    this.options.agent = newName;
    this.options.onRenamed?.(newName);
  }

  async #multiplex(calls: ReadableStream<Uint8Array>): Promise<Response | undefined> {
    const { address, transport, clock, agent, agentId } = this.options;
    const once = new Connection({ address, transport, clock, agent, agentId, timeLimitMs: 0 });
    if (!(await once.call<Capabilities>("GET", "/v1/capabilities")).multiplex) return undefined;
    return await once.call<Response>("POST", MULTIPLEX_PATH, {
      upload: () => calls,
      download: (response) => Promise.resolve(response),
    });
  }

  #headers(): Record<string, string> {
    const { agent, agentId, session, workspace } = this.options;
    return {
      [VERSION_HEADER]: VERSION,
      [FEATURES_HEADER]: "ping,large",
      ...(agent && { [AGENT_HEADER]: agent }),
      ...(agent && agentId && { [AGENT_ID_HEADER]: String(agentId) }),
      ...(session && { [SESSION_HEADER]: session }),
      ...(workspace && { [WORKSPACE_HEADER]: workspace }),
    };
  }
}

function answerIn<T>(address: RelayAddress, response: Response, text: string): T {
  if (response.status === 204) return undefined as T;
  const value = response.ok ? jsonIn<T>(text) : undefined;
  if (value === undefined) throw refusalIn(address, response, text);
  return value;
}

function queryString(values: Call["query"] = {}): string {
  const query = new URLSearchParams();
  for (const [name, value] of Object.entries(values)) {
    if (value !== undefined) query.set(name, String(value));
  }
  return query.size > 0 ? `?${query}` : "";
}
