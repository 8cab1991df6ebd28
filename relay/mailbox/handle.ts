/** What the target of a request can do with it. */
import { checkBodySize, checkShortText } from "../../protocol/body_size.ts";
import {
  MAX_NOTE_BYTES,
  MAX_QUESTION_BYTES,
  MAX_QUESTIONS,
  URGENT_LEASE_MS,
} from "../../protocol/limits.ts";
import { refuse } from "../../protocol/refusals.ts";
import {
  type AgentRequest,
  isWithTarget,
  type Progress,
  type Reply,
  type ReplyDraft,
  wireTime,
} from "../../protocol/wire.ts";
import { attachmentIds, carry, startRetention } from "../attachments/carrying.ts";
import { mailTopic, outcomeTopic } from "../bell.ts";
import { type Mailbox, record, ring } from "../engine.ts";
import type { Agent } from "../store/agent_table.ts";
import type { Claimant, RequestRow } from "../store/request_table.ts";
import { writeAs } from "../team/identify.ts";
import { withdrawNotices } from "./notices.ts";
import { answer } from "./transitions.ts";
import { itemsIn, replyView, requestView } from "./views.ts";

export function claimLeaseOf({ policy }: Mailbox, { urgent }: RequestRow): number {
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
    startClaim(mailbox, agent, request, claimant, mailbox.clock.now());
    return requestView(mailbox.store, request);
  });
}

/** Inside a write: `claim`, for a request that is known to be the agent's. */
export function startClaim(
  mailbox: Mailbox,
  { name, session }: Agent,
  request: RequestRow,
  claimant: Claimant,
  now: number,
): void {
  const leaseEnd = now + claimLeaseOf(mailbox, request);
  if (!mailbox.store.requests.claim(request.seq, { ...claimant, session }, now, leaseEnd)) {
    if (!isWithTarget(request.status)) throw refuse.wrongState(request.status);
    throw request.expires_at <= now ? refuse.tooOldToClaim() : refuse.taken();
  }
  // A notify never ends, so its files would otherwise be kept for ever.
  if (request.kind === "notify") startRetention(mailbox, request.id);
  // That it was untaken is no longer true. That a claim lapsed still is.
  if (request.lapses === 0) withdrawNotices(mailbox, request);
  record(mailbox, "claimed", { actor: name, request });
}

/** Replaces the note that the sender sees, and renews the lease. It wakes nobody. */
export function progress(mailbox: Mailbox, agent: Agent, id: string, note: string): Promise<void> {
  const { store, clock } = mailbox;
  checkShortText(note, MAX_NOTE_BYTES, 413);
  return writeAs(mailbox, agent, () => {
    if (store.requests.withId(id)?.target_id !== agent.id) throw refuse.notHolding();
    const request = addressedTo(mailbox, agent, id);
    checkLiveClaim(request, clock.now());
    const noted: Progress = { note, at: wireTime(clock.now()), by: agent.name };
    store.requests.setProgress(
      request.seq,
      JSON.stringify(noted),
      clock.now() + claimLeaseOf(mailbox, request),
    );
    record(mailbox, "progress", { actor: agent.name, request });
  });
}

/** Ends the request with a reply, or pauses it with a question. Repeating either changes nothing. */
export function reply(
  mailbox: Mailbox,
  agent: Agent,
  id: string,
  draft: ReplyDraft,
): Promise<Reply> {
  const { store } = mailbox;
  const { body, status = "answered", extras } = draft;
  const files = attachmentIds(draft);
  if (status !== "needs_input") checkBodySize(body);
  else if (files.length > 0) throw refuse.malformed("a question cannot carry attachments");
  else checkShortText(body, MAX_QUESTION_BYTES, 400);

  return writeAs(mailbox, agent, () => {
    const request = addressedTo(mailbox, agent, id);
    if (!isWithTarget(request.status)) {
      const earlier = replyView(store, request);
      const isSame = earlier?.status === status && earlier.body === body &&
        attachmentIds(earlier).join() === files.join();
      if (isSame) return earlier;
      throw refuse.wrongState(request.status);
    }
    carry(store, agent, files, request.id);
    if (status === "needs_input") askBack(mailbox, request, body);
    else answer(mailbox, request, status, { body, attachments: files.join(), extras }, agent.name);
    return replyView(store, store.requests.withId(id)!)!;
  });
}

function askBack(mailbox: Mailbox, request: RequestRow, body: string): void {
  const { store, clock } = mailbox;
  if (request.kind !== "ask") throw refuse.notHolding();
  checkLiveClaim(request, clock.now());
  if (request.questions >= MAX_QUESTIONS) throw refuse.tooManyQuestions();
  store.messages.put(request.seq, request.questions + 1, {
    body,
    attachments: "",
    created_at: clock.now(),
  });
  store.requests.pauseForInput(
    request.seq,
    record(mailbox, "needs_input", { actor: request.target, request }),
  );
  withdrawNotices(mailbox, request);
  ring(mailbox, outcomeTopic(request.id));
  ring(mailbox, mailTopic(request.sender_id));
}

function checkLiveClaim({ status, due_at }: RequestRow, now: number): void {
  if (status !== "claimed" || (due_at ?? Infinity) <= now) throw refuse.notHolding();
}

function addressedTo({ store }: Mailbox, agent: Agent, id: string): RequestRow {
  const request = store.requests.withId(id);
  if (!request || (request.withheld && request.sender_id !== agent.id)) {
    throw refuse.noSuchRequest();
  }
  if (request.target_id !== agent.id) {
    throw refuse.notAllowed(
      `you are ${agent.name}, and only a request's target can take or answer it`,
    );
  }
  const hasLostIt = agent.session && agent.session !== request.holder_session &&
    itemsIn(request.lapsed_sessions).includes(agent.session);
  if (hasLostIt && (request.status === "delivered" || request.status === "claimed")) {
    throw refuse.taken();
  }
  return request;
}
