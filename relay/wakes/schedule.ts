/** When to wake an agent: a pure function of what is stored, so a restart forgets nothing. */
import { MINUTE, SECOND } from "../../protocol/duration.ts";
import { ONLINE_WINDOW_MS } from "../../protocol/limits.ts";
import type { Posted } from "../post.ts";

/** A request that comes this soon after a wake starts a burst, which that wake serves too. */
const BURST_START_MS = 2 * SECOND;
/** A request that comes later than this gets a wake of its own, in case the first was lost. */
const BURST_LONGEST_MS = 10 * SECOND;
/** An agent that is polling gets this long to take a request by itself. */
const POLLING_RECHECK_MS = 30 * SECOND;
const FOLLOW_UPS_MS = [5 * MINUTE, 20 * MINUTE, 60 * MINUTE];
/** The early ones fall inside the five minutes for which OpenClaw remembers a wake's id. */
const RETRIES_MS = [2 * SECOND, 10 * SECOND, 30 * SECOND, 2 * MINUTE, 5 * MINUTE];

/** One kind of waiting mail. */
export interface Waiting {
  count: number;
  urgentNew: number;
  /** When the first and the last mail came since the previous wake. Null if none has. */
  firstNewAt: number | null;
  lastNewAt: number | null;
}

export interface PastWake {
  /** 0 for a wake about new mail, then 1, 2, … for each follow-up. */
  follow_up: number;
  created_at: number;
  tried_at: number;
  ok: 0 | 1;
  /** Whether the agent has polled since. A receiver's "ok" proves nothing. */
  polled: 0 | 1;
}

interface Situation {
  now: number;
  requests: Waiting;
  replies: Waiting;
  last: PastWake | undefined;
  lastPoll: number | undefined;
  replyGraceMs: number;
  settingsChangedAt: number;
}

/** The `follow_up` number of the wake that is due now, or undefined if none is. */
export function dueWake(situation: Situation): number | undefined {
  const { now, requests, replies, last, lastPoll = -Infinity } = situation;
  // A time in the future means that the clock was set back, and must not stall anything.
  const since = (time: number): number => time > now ? Infinity : now - time;
  if (requests.count + replies.count === 0) return undefined;

  if (requests.urgentNew > 0) return 0;
  const firstNewAt = last && isBurstAfter(last, requests) ? null : requests.firstNewAt;
  if (firstNewAt !== null) {
    const isPolling = firstNewAt - lastPoll <= ONLINE_WINDOW_MS;
    if (!isPolling || since(firstNewAt) >= POLLING_RECHECK_MS) return 0;
  }
  if (replies.firstNewAt !== null && since(replies.firstNewAt) >= situation.replyGraceMs) return 0;
  if (!last || firstNewAt !== null || replies.firstNewAt !== null) return undefined;

  // The owner may just have fixed what made it fail.
  if (!last.ok && situation.settingsChangedAt > last.tried_at) return last.follow_up;
  const keepTrying = requests.count > 0 && !last.polled;
  const pause = FOLLOW_UPS_MS[last.follow_up] ?? (keepTrying ? FOLLOW_UPS_MS.at(-1)! : undefined);
  return pause !== undefined && since(last.tried_at) >= pause ? last.follow_up + 1 : undefined;
}

/** Whether the new requests came on the heels of a wake, and so will be there when the agent looks. */
function isBurstAfter(
  { created_at, polled }: PastWake,
  { firstNewAt, lastNewAt }: Waiting,
): boolean {
  if (polled || firstNewAt === null || firstNewAt < created_at) return false;
  return firstNewAt - created_at < BURST_START_MS && lastNewAt! - created_at < BURST_LONGEST_MS;
}

/** How long until the same wake is tried again, or undefined if it is over. */
export function retryDelay(
  { isRetryable, retryAfterMs }: Posted,
  tries: number,
): number | undefined {
  const usual = RETRIES_MS[tries - 1];
  if (!isRetryable) return undefined;
  return retryAfterMs ? Math.max(retryAfterMs, usual ?? RETRIES_MS.at(-1)!) : usual;
}
