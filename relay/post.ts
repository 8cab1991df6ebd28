/** Posting JSON to an address that the owner has set, for a wake or an alert. */
import { readAtMost, toText } from "../protocol/bytes.ts";
import { HOUR, SECOND } from "../protocol/duration.ts";
import { networkCause } from "../protocol/errors.ts";
import { KIB } from "../protocol/limits.ts";
import type { WakeReport } from "../protocol/wire.ts";
import { type Clock, idleTimeout } from "../host/async.ts";
import { jsonIn } from "../client/http/failures.ts";

/** OpenClaw may take 15 s to admit a run. */
const TIMEOUT_MS = 25 * SECOND;
const MAX_ANSWER_BYTES = 16 * KIB;
export const SHOWN_ANSWER_LENGTH = 300;

export interface Posted extends WakeReport {
  /** Whether the same request may work later. */
  isRetryable: boolean;
  retryAfterMs?: number;
}

export type Fetch = (url: string, init: RequestInit) => Promise<Response>;

interface Post {
  /** The same for a retry, so that the receiver can drop a repeat. */
  id: string;
  url: string;
  headers?: Record<string, string>;
  body: string;
  /** What to blank out if the receiver's answer repeats it. */
  secrets: (string | undefined)[];
}

/** What the owner should do about each kind of answer. */
type Hints = Record<"unauthorized" | "refused" | "redirected" | "ignored", string>;

/** Makes one try. A failure is a result, not an exception. */
export async function post(
  { id, url, headers, body, secrets }: Post,
  hints: Hints,
  { clock, signal, fetch = globalThis.fetch }: { clock: Clock; signal: AbortSignal; fetch?: Fetch },
): Promise<Posted> {
  using timeout = idleTimeout(clock, TIMEOUT_MS, signal);
  try {
    const response = await fetch(url, {
      method: "POST",
      // Hermes recognises a repeat by the first; OpenClaw and AgentMail by the second.
      headers: {
        "X-Request-ID": id,
        "Idempotency-Key": id,
        "Content-Type": "application/json",
        ...headers,
      },
      body,
      // Following a redirect would hand the secret to whoever the receiver names.
      redirect: "manual",
      signal: timeout.signal,
    });
    const bytes = response.body && await readAtMost(response.body, MAX_ANSWER_BYTES);
    await response.body?.cancel();
    const answer = bytes ? toText(bytes) : "";
    return {
      ...resultOf(response.status, answer, hints),
      answer: withoutSecrets(answer, secrets).slice(0, SHOWN_ANSWER_LENGTH),
      retryAfterMs: retryAfter(response.headers, clock.now()),
    };
  } catch (error) {
    const hint = `check that the receiver runs and the relay can reach it (${networkCause(error)})`;
    return { ok: false, isRetryable: true, result: "no answer", hint };
  }
}

function resultOf(status: number, answer: string, hints: Hints): Posted {
  const result = `HTTP ${status}`;
  const failed = (hint: string, isRetryable = false): Posted => ({
    ok: false,
    isRetryable,
    result,
    hint,
  });
  if (status >= 500 || [408, 409, 429].includes(status)) {
    return failed("the receiver is busy or down", true);
  }
  if (status === 401 || status === 403) return failed(hints.unauthorized);
  if (status >= 400) return failed(hints.refused);
  if (status >= 300) return failed(hints.redirected);

  const said = jsonIn<{ status?: unknown; ok?: unknown }>(answer);
  if (said?.status !== "ignored" && said?.ok !== false) {
    return { ok: true, isRetryable: false, result };
  }
  return { ...failed(hints.ignored), result: `${result} but ignored` };
}

/** Seconds or a date in Retry-After, or AgentMail's Unix time. Never more than an hour. */
function retryAfter(headers: Headers, now: number): number | undefined {
  const after = headers.get("Retry-After") ?? "";
  const reset = Number(headers.get("X-RateLimit-Reset") ?? NaN) * SECOND;
  const at = /^\d+$/.test(after) ? now + Number(after) * SECOND : Date.parse(after) || reset;
  return at > now ? Math.min(at - now, HOUR) : undefined;
}

/** Receivers like to echo what they were sent. */
function withoutSecrets(answer: string, secrets: Post["secrets"]): string {
  for (const secret of secrets) {
    if (secret) answer = answer.replaceAll(secret, "…");
  }
  return answer;
}

/** The parts of a URL that may be secret. */
export function secretsIn(url: string): string[] {
  const { password, pathname, searchParams } = new URL(url);
  return [password, pathname.slice(1), ...searchParams.values()];
}
