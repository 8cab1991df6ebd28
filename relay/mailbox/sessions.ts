/** Several sessions of one agent: which of them is alive, and what each has claimed. */
import { MINUTE } from "../../protocol/duration.ts";
import { hasCode } from "../../protocol/errors.ts";
import { SESSION_SILENCE_MS } from "../../protocol/limits.ts";
import { type OpenClaim, type Progress, wireTime } from "../../protocol/wire.ts";
import { errorFields } from "../../host/log.ts";
import { mailTopic } from "../bell.ts";
import { type Mailbox, ring } from "../engine.ts";
import type { Agent } from "../store/agent_table.ts";
import type { Store } from "../store/store.ts";
import { writeAs } from "../team/identify.ts";
import { guestsOf } from "./views.ts";

const MAX_CLAIMS_LISTED = 10;
const KEEP_ALIVE = "keep alive";

/** Inside a write: from now on `keepAlive` follows the caller's session. Home knows by itself. */
export function noteSession({ store, runningTime, home }: Mailbox, { id, session }: Agent): void {
  if (!session || home || isFresh(store.sessions.seenAt(id, session), runningTime.now())) return;
  store.sessions.touch(id, session, runningTime.now());
}

function isFresh(seenAt: number | undefined, now: number): boolean {
  return seenAt !== undefined && Math.abs(now - seenAt) < MINUTE;
}

export function isSessionAlive(
  { store, runningTime }: Mailbox,
  agentId: number,
  session: string,
): boolean {
  const seenAt = store.sessions.seenAt(agentId, session) ?? -Infinity;
  return Math.abs(runningTime.now() - seenAt) <= SESSION_SILENCE_MS;
}

/** Notes that a session which has asked or taken something is still there. It writes once a minute at most. */
export async function keepAlive(
  { store, clock, runningTime, log, loggedRejections }: Mailbox,
  { id, session }: Agent,
): Promise<void> {
  if (!session) return;
  const seenAt = store.sessions.seenAt(id, session);
  if (seenAt === undefined || isFresh(seenAt, runningTime.now())) return;
  try {
    await store.db.write(() => store.sessions.touch(id, session, runningTime.now()));
  } catch (error) {
    // The call itself may only read. At worst, the session's replies also go to its agent's others.
    if (!hasCode(error, "disk_full") && !hasCode(error, "store_unavailable")) throw error;
    if (loggedRejections.secondsToWait(KEEP_ALIVE, clock.now()) > 0) return;
    loggedRejections.count(KEEP_ALIVE, clock.now());
    log("failed", { job: KEEP_ALIVE, ...errorFields(error) });
  }
}

/** Hands a session's replies and claims to the agent's other sessions at once. */
export function endSession(mailbox: Mailbox, agent: Agent): Promise<void> {
  return writeAs(mailbox, agent, () => {
    if (!agent.session) return;
    mailbox.store.sessions.end(agent.id, agent.session);
    // At home they are settled instead, once the session has closed.
    if (!mailbox.home) mailbox.store.requests.shareClaims(agent.id, agent.session);
    ring(mailbox, mailTopic(agent.id));
  });
}

export function openClaims(store: Store, agent: Agent): OpenClaim[] {
  return store.requests.claimedAsks(agent, MAX_CLAIMS_LISTED)
    .map((
      { id, sender, sender_workspace, urgent, taken_at, has_open_child, progress, guests },
    ) => ({
      id,
      from: sender,
      from_workspace: sender_workspace ?? undefined,
      guests: guestsOf({ guests }),
      urgent: urgent ? true : undefined,
      claimed_at: wireTime(taken_at!),
      waiting: has_open_child ? true : undefined,
      progress_at: progress ? (JSON.parse(progress) as Progress).at : undefined,
    }));
}
