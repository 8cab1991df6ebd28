import { MAX_LINGER_MS } from "../../protocol/limits.ts";
import { normalizeName } from "../../protocol/names.ts";
import { explain, TincanError } from "../../protocol/tincan_error.ts";
import { type Draft, isOpen, isWithTarget, type Result } from "../../protocol/wire.ts";
import type { Waiting } from "../agent_client.ts";
import type { Session } from "../session.ts";
import { afterShowing, type Show } from "./show.ts";
import { waitUntil } from "./wait_until.ts";

export type Outcome = "answered" | "failed" | "pending";

export function outcomeOf({ status }: Result): Outcome {
  if (isOpen(status)) return "pending";
  return status === "answered" ? "answered" : "failed";
}

export interface AskOptions {
  waitMs: number;
  /** What to tell the asker if the send's answer is lost for good. */
  ifUnsure: string;
  signal?: AbortSignal;
}

/** Sends a request, waits a while for its reply unless it is a notify, and shows how it stands. */
export async function ask(
  session: Session,
  draft: Draft & { idempotency_key: string },
  options: AskOptions,
  show: Show<Result>,
): Promise<Result> {
  const result = await sendAndWait(session, draft, options);
  await showResult(session, result, show).catch((cause) => {
    if (!(cause instanceof TincanError)) throw cause;
    throw new TincanError(cause.message, {
      hint: `request ${result.request.id} was sent all the same`,
    });
  });
  return result;
}

/** Shows how a request stands, waiting a while for it to end. */
export async function checkOn(
  session: Session,
  id: string,
  waiting: Waiting,
  show: Show<Result>,
): Promise<Result> {
  const result = await awaitEnd(session, id, waiting);
  await showResult(session, result, show);
  return result;
}

export async function sendAndWait(
  session: Session,
  draft: Draft & { idempotency_key: string },
  { waitMs, ifUnsure, signal }: AskOptions,
): Promise<Result> {
  const { client, clock } = session;
  const lingerMs = (draft.kind ?? "ask") === "ask"
    ? Math.floor(Math.min(waitMs, MAX_LINGER_MS))
    : undefined;
  const { status = "queued", result, ...request } = await client.send(
    { ...draft, to: normalizeName(draft.to) },
    { ifUnsure, signal, lingerMs },
  );
  if (request.kind !== "ask" || request.warning) return { request, status };
  if (result && (waitMs === 0 || !isWithTarget(result.status))) return { request, ...result };
  try {
    return await awaitEnd(session, request.id, { until: clock.now() + waitMs, signal });
  } catch (error) {
    // The request is safe on the relay. Failing now would invite the asker to send it again.
    if (!(error instanceof TincanError)) throw error;
    session.warn(`sent, but could not wait for the reply: ${explain(error)}`);
    return { request, status: "queued" };
  }
}

/** Waits for as long as the next move is the target's. */
export function awaitEnd(
  { client, clock }: Session,
  id: string,
  waiting: Waiting,
): Promise<Result> {
  return waitUntil(
    clock,
    waiting,
    () => client.get(id, waiting),
    ({ status }) => !isWithTarget(status),
  );
}

async function showResult(session: Session, result: Result, show: Show<Result>): Promise<void> {
  await show(result);
  await markSeen(session, [result]);
}

export async function markSeen(session: Session, shown: Result[]): Promise<void> {
  const own = shown.filter(({ reply, request }) => reply && request.from === session.agent);
  if (own.length > 0) await afterShowing(session, [session.client.ack(own)]);
}
