/** What the target of a request can do with it. */
import { checkBodySize, checkShortText } from "../../protocol/checks.ts";
import { DAY } from "../../protocol/duration.ts";
import {
  MAX_FURTHER_REPLIES,
  MAX_NOTE_BYTES,
  MAX_QUESTION_BYTES,
  MAX_QUESTIONS,
  MAX_REPLIES,
  URGENT_LEASE_MS,
} from "../../protocol/limits.ts";
import { OWNER_NAME, RELAY_NAME } from "../../protocol/names.ts";
import { refuse } from "../../protocol/refusals.ts";
import {
  type AgentRequest,
  isWithTarget,
  type Progress,
  type Reply,
  type ReplyDraft,
  wireTime,
} from "../../protocol/wire.ts";
import { areSameFiles, attachmentIds, carry, startRetention } from "../attachments/lifetime.ts";
import { mailTopic, outcomeTopic } from "../bell.ts";
import { type Mailbox, record, ring } from "../engine.ts";
import type { Agent } from "../store/agent_table.ts";
import { type Claimant, NO_WORKSPACE, type RequestRow } from "../store/request_row.ts";
import { writeAs } from "../team/identify.ts";
import { isClaimOf } from "./chain.ts";
import { noteSession } from "./sessions.ts";
import { ownRequestId, withFullUploadIds } from "./short_ids.ts";
import { takenView } from "./threads.ts";
import { answer, giveUp, withdrawNotices } from "./transitions.ts";
import { itemsIn, repliesTo, replyView, targetAddress } from "./views.ts";

export function claimLeaseOf({ policy }: Mailbox, { urgent, target }: RequestRow): number {
  // A person who has read an ask has not gone away with it.
  if (target === OWNER_NAME) return Math.max(policy.claimLeaseMs, DAY);
  return urgent && policy.lapsesAllowed > 0
    ? Math.min(URGENT_LEASE_MS, policy.claimLeaseMs)
    : policy.claimLeaseMs;
}

/** Starts or restarts the claim lease. With a taker, only if no other poll has had it since. */
export function claim(
  mailbox: Mailbox,
  agent: Agent,
  id: string,
  claimant: Claimant,
): Promise<AgentRequest> {
  return writeAs(mailbox, agent, () => {
    const request = addressedTo(mailbox, agent, id);
    checkWorkspaceMayTake(agent, request);
    checkNotLost(agent, request);
    startClaim(mailbox, agent, request, claimant);
    const taker_workspace = request.status === "claimed"
      ? request.taker_workspace
      : agent.workspace;
    return takenView(mailbox.store, agent, {
      ...request,
      taker_workspace: taker_workspace ?? null,
    });
  });
}

/** Inside a write: `claim`, for a request that is known to be the agent's. */
export function startClaim(
  mailbox: Mailbox,
  agent: Agent,
  request: RequestRow,
  claimant: Claimant,
): void {
  const { store, clock, runningTime } = mailbox;
  const now = runningTime.now();
  if (!isWithTarget(request.status)) throw refuse.wrongState(request.status);
  if (request.expires_at <= now) throw refuse.tooOldToClaim();
  const leaseEnd = now + claimLeaseOf(mailbox, request);
  const { session, workspace } = agent;
  if (
    !store.requests.claim(request.seq, { ...claimant, session, workspace }, clock.now(), leaseEnd)
  ) {
    throw refuse.taken();
  }
  afterClaim(mailbox, agent, request);
}

/** Inside the write that has marked the request claimed. */
export function afterClaim(mailbox: Mailbox, agent: Agent, request: RequestRow): void {
  const { store, clock, runningTime } = mailbox;
  noteSession(mailbox, agent);
  if (request.kind === "notify") {
    // A notify never ends, so its files would otherwise be kept for ever.
    startRetention(mailbox, request.id);
    store.reads.add(agent, request.id, clock.now());
  }
  // Withdraws an unread notice that nobody has taken it. If it is given back, that is sent again.
  if (request.lapses === 0 && withdrawNotices(mailbox, request)) {
    store.requests.setOverdueAt(request.seq, runningTime.now());
  }
  record(mailbox, "claimed", { actor: agent.name, request });
}

/** Replaces the note that the sender sees, keeps it for the log, and renews the lease. It wakes nobody. */
export function progress(
  mailbox: Mailbox,
  agent: Agent,
  id: string,
  note: string,
  step = false,
): Promise<void> {
  const { store, clock, runningTime } = mailbox;
  checkShortText(note, MAX_NOTE_BYTES, 413);
  return writeAs(mailbox, agent, () => {
    const fullId = ownRequestId(mailbox, agent, id);
    if (store.requests.withId(fullId)?.target_id !== agent.id) throw refuse.notClaimed();
    const request = addressedTo(mailbox, agent, fullId);
    checkLiveClaim(mailbox, agent, request);
    const noted: Progress = { note, at: wireTime(clock.now()), by: agent.name };
    if (step && request.guests) noted.step = true;
    store.requests.setProgress(
      request.seq,
      JSON.stringify(noted),
      runningTime.now() + claimLeaseOf(mailbox, request),
    );
    const digest = store.messages.putNote(request.seq, note, clock.now());
    record(mailbox, "progress", { actor: agent.name, request, digest });
  });
}

/** Gives up a claimed ask, so that its sender stops waiting. Repeating it changes nothing. */
export function abandon(mailbox: Mailbox, agent: Agent, id: string, reason: string): Promise<void> {
  checkShortText(reason, MAX_NOTE_BYTES, 400);
  return writeAs(mailbox, agent, () => {
    const request = addressedTo(mailbox, agent, id);
    checkWorkspaceMayTake(agent, request);
    if (request.abandoned) return;
    if (!isWithTarget(request.status)) throw refuse.wrongState(request.status);
    if (request.kind !== "ask" || request.status !== "claimed") throw refuse.notClaimed();
    if (!isClaimOf(agent, request) && (agent.session || agent.workspace)) throw refuse.taken();
    record(mailbox, "abandoned", { actor: agent.name, request });
    giveUp(mailbox, request, reason);
  });
}

/**
 * Ends the request with a reply, or pauses it with a question. Repeating either changes nothing.
 * Finished work is never turned away: a reply that comes too late is kept, and marked.
 */
export function reply(
  mailbox: Mailbox,
  agent: Agent,
  id: string,
  draft: ReplyDraft,
): Promise<Reply> {
  const { store } = mailbox;
  const { body, status = "answered", extras } = draft;
  const files = attachmentIds(withFullUploadIds(mailbox, agent, draft));
  if (status !== "needs_input") checkBodySize(body);
  else if (files.length > 0) throw refuse.malformed("a question cannot carry attachments");
  else checkShortText(body, MAX_QUESTION_BYTES, 400);

  return writeAs(mailbox, agent, () => {
    const found = store.requests.withId(ownRequestId(mailbox, agent, id));
    const request = found && isHeldWithReplyOwed(agent, found) ? found : ifTargetIs(agent, found);
    const earlier = repliesTo(store, request);
    const same = earlier.find((reply) =>
      reply.status === status && reply.body === body &&
      areSameFiles(store, agent, files, attachmentIds(reply))
    );
    if (same) return same;

    if (status === "needs_input") return askBack(mailbox, agent, request, body);

    const hasEnded = !isWithTarget(request.status);
    const mayBeLate = hasEnded && acceptsLateReply(mailbox, request, earlier);
    const isFurther = draft.further && mayAddTo(agent, request, earlier, mayBeLate);
    if (hasEnded && !mayBeLate && !isFurther) throw refuse.wrongState(request.status);
    if (isFurther && earlier.filter(({ further }) => further).length >= MAX_FURTHER_REPLIES) {
      throw refuse.tooManyReplies(request.id);
    }
    const isLate = !isFurther && (hasEnded || hasLapsedFor(agent, request));
    noteSession(mailbox, agent);
    carry(store, agent, files, request.id);
    const message = { body, attachments: files.join(), extras, late: isLate };
    return answer(mailbox, request, status, message, agent.name);
  });
}

/**
 * A request that is hidden again because the answer to a question is held for approval, while
 * another worker, whose claim lapsed, may still reply. The reply shows that worker nothing new.
 */
function isHeldWithReplyOwed({ id }: Agent, request: RequestRow): boolean {
  const { withheld, target_id, deliveries, questions } = request;
  return withheld === 1 && target_id === id && deliveries > questions;
}

/** Whether the caller's claim ran out. A caller with no session may be the one whose claim did. */
function hasLapsedFor(agent: Agent, request: RequestRow): boolean {
  if (request.lapses === 0) return false;
  return request.status !== "claimed" || !agent.session || hasLostClaim(agent, request);
}

/** Whether the caller is the taker that has answered it: that session, or a shell of its agent. */
function mayAddTo(
  agent: Agent,
  request: RequestRow,
  replies: Reply[],
  mayBeLate: boolean,
): boolean {
  if (request.status !== "answered" || request.kind !== "ask") return false;
  const holder_session = agent.session ? request.holder_session : null;
  if (!isClaimOf(agent, { ...request, status: "claimed", holder_session })) return false;
  // If it was handed out twice, this may be the other taker's first reply.
  return !mayBeLate || (holder_session !== null && !replies[0]!.late);
}

/** Each time that a request is handed out may bring one reply, whatever has become of it since. */
function acceptsLateReply({ policy }: Mailbox, request: RequestRow, replies: Reply[]): boolean {
  const { kind, status, deliveries, questions, lapses, abandoned } = request;
  if (kind === "ping") return false;
  // Its target may have read it with a get, which does not count as a delivery.
  if (status === "expired") return true;
  const wasDenied = replies[0]?.from === RELAY_NAME;
  const relaysOwnReplies = wasDenied || abandoned || lapses > policy.lapsesAllowed ? 1 : 0;
  const questionsWaiting = status === "needs_input" ? 1 : 0;
  const repliesSoFar = replies.filter(({ further }) => !further).length - relaysOwnReplies -
    questionsWaiting;
  return repliesSoFar < Math.min(deliveries - questions, MAX_REPLIES);
}

function askBack(mailbox: Mailbox, agent: Agent, request: RequestRow, body: string): Reply {
  const { store, clock } = mailbox;
  if (!isWithTarget(request.status)) throw refuse.wrongState(request.status);
  if (request.kind !== "ask") throw refuse.notClaimed();
  checkLiveClaim(mailbox, agent, request);
  if (request.questions >= MAX_QUESTIONS) throw refuse.tooManyQuestions();
  const question = { body, attachments: "", created_at: clock.now() };
  const digest = store.messages.put(request.seq, request.questions + 1, question);
  store.requests.pauseForInput(
    request.seq,
    record(mailbox, "needs_input", { actor: request.target, request, digest }),
  );
  // Only the session that asked knows what the answer means.
  if (mailbox.home) store.requests.bindToTaker(request.seq);
  withdrawNotices(mailbox, request);
  ring(mailbox, outcomeTopic(request.id));
  ring(mailbox, mailTopic(request.sender_id));
  return replyView(store, request, question, "needs_input", request.questions + 1);
}

function checkLiveClaim({ runningTime }: Mailbox, agent: Agent, request: RequestRow): void {
  checkNotLost(agent, request);
  const { status, due_at } = request;
  if (status !== "claimed" || (due_at ?? Infinity) <= runningTime.now()) throw refuse.notClaimed();
}

/** Whether this session's claim lapsed, and it has not taken the request again. */
function hasLostClaim({ session }: Agent, request: RequestRow): boolean {
  return session !== undefined && session !== request.holder_session &&
    itemsIn(request.lapsed_sessions).includes(session);
}

function checkNotLost(agent: Agent, request: RequestRow): void {
  const isTaken = request.status === "delivered" || request.status === "claimed";
  if (isTaken && hasLostClaim(agent, request)) throw refuse.taken();
}

function checkWorkspaceMayTake({ workspace = NO_WORKSPACE }: Agent, request: RequestRow): void {
  if ((request.target_workspace ?? workspace) === workspace) return;
  throw refuse.otherWorkspace(targetAddress(request));
}

export function addressedTo(mailbox: Mailbox, agent: Agent, id: string): RequestRow {
  return ifTargetIs(agent, mailbox.store.requests.withId(ownRequestId(mailbox, agent, id)));
}

function ifTargetIs(agent: Agent, request: RequestRow | undefined): RequestRow {
  if (!request || (request.withheld && request.sender_id !== agent.id)) {
    throw refuse.noSuchRequest();
  }
  if (request.target_id !== agent.id) {
    throw refuse.notAllowed(
      `you are ${agent.name}, and only a request's target can take or answer it`,
    );
  }
  return request;
}
