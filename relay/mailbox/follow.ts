/** What the sender of a request can do with it. */
import { checkShortText } from "../../protocol/checks.ts";
import { joinAddress, OWNER_NAME } from "../../protocol/names.ts";
import { EXCERPT_CHARACTERS, MAX_OPEN_ASKS, MAX_QUESTION_BYTES } from "../../protocol/limits.ts";
import { refuse } from "../../protocol/refusals.ts";
import { isRunSession } from "../../protocol/runs.ts";
import {
  type Ack,
  type AgentRequest,
  isOpen,
  isWithTarget,
  type Result,
} from "../../protocol/wire.ts";
import { dropReplyAlerts } from "../alerts/queue.ts";
import { anyRequest, holdIfGated } from "../approval/holds.ts";
import { mailTopic, outcomeTopic } from "../bell.ts";
import { type Mailbox, ring } from "../engine.ts";
import type { Agent } from "../store/agent_table.ts";
import { answerTo, type Message } from "../store/message_table.ts";
import type { RequestRow } from "../store/request_row.ts";
import type { Store } from "../store/store.ts";
import { isKeptFromRun } from "../team/guests.ts";
import { confirm, writeAs } from "../team/identify.ts";
import { describeStatus } from "../team/standing.ts";
import { everyoneBehind } from "./chain.ts";
import { type LongPoll, longPoll } from "./long_poll.ts";
import { fullGroupId, fullRequestId, isPartyTo, ownRequestId } from "./short_ids.ts";
import { end, notify, overdueAt, requeue, tellSender } from "./transitions.ts";
import { takenView, wasSentBy } from "./threads.ts";
import {
  isKeptFromTarget,
  redactedView,
  relayNoteOn,
  requestView,
  resultView,
  startOf,
} from "./views.ts";

/** Waits while the request is with its target, for either party. The sender's get marks the reply seen. */
export async function get(
  mailbox: Mailbox,
  agent: Agent,
  typedId: string,
  options: LongPoll & { keepUnseen: boolean },
): Promise<Result> {
  const { store } = mailbox;
  const id = ownRequestId(mailbox, agent, typedId);
  const look = (): RequestRow => {
    confirm(mailbox, agent);
    const request = store.requests.withId(id);
    if (request && isPartyTo(agent, request) && !isKeptFromRun(store, agent, request)) {
      return request;
    }
    throw refuse.noSuchRequest();
  };
  const request = await longPoll(mailbox, outcomeTopic(id), options, () => {
    const request = look();
    return isWithTarget(request.status) ? undefined : request;
  }) ?? look();

  const isSender = request.sender_id === agent.id;
  if (!isSender && isKeptFromTarget(request)) return redactedView(store, request);
  const result = { ...resultView(store, request), why: describeStatus(mailbox, request) };
  if (!wasSentBy(agent, request)) result.request = takenView(store, agent, request);
  if (!isSender) return result;
  const hasWaited = options.seconds > 0 && !options.signal?.aborted;
  if (agent.name === OWNER_NAME && hasWaited) await dropReplyAlerts(mailbox, id);
  if (request.unseen !== null && !options.keepUnseen && !options.signal?.aborted) {
    await ack(mailbox, agent, [{ id, generation: result.reply?.generation }]);
  }
  return { ...result, relay_note: relayNoteOn(store, request) };
}

/** The agent's asks that have yet to end, oldest first, with only the start of each text. */
export function openAsks(mailbox: Mailbox, agent: Agent): Result[] {
  const { store } = mailbox;
  return store.requests.openAsksOf(agent, MAX_OPEN_ASKS).reverse().map((row) => {
    const { request, status, progress } = resultView(store, row);
    return {
      request: {
        ...request,
        body: startOf(request.body, EXCERPT_CHARACTERS),
        exchanges: undefined,
      },
      status,
      progress,
      why: describeStatus(mailbox, row),
    };
  });
}

/** The agent's own requests in a group. */
export function groupMembers(
  mailbox: Mailbox,
  agent: Agent,
  group: string,
): { id: string; to: string }[] {
  const { requests } = mailbox.store;
  let members = requests.inGroup(agent.id, group);
  if (members.length === 0) {
    members = requests.inGroup(agent.id, fullGroupId(mailbox, agent, group));
  }
  if (members.length === 0) throw refuse.noSuchRequest();
  return members.map(({ id, target, target_workspace }) => ({
    id,
    to: joinAddress(target, target_workspace),
  }));
}

/** Marks replies seen. Those that are unknown, another agent's or superseded are ignored. */
export function ack(mailbox: Mailbox, agent: Agent, acks: Ack[]): Promise<void> {
  const { store, clock } = mailbox;
  return writeAs(mailbox, agent, () => {
    for (const ack of acks) {
      if (!store.requests.markSeen(agent, ack)) continue;
      store.reads.add(agent, ack.id, clock.now());
      if (isRunSession(agent.session)) store.runs.noteSeen(ack.id, agent.session);
    }
  });
}

/**
 * Withdraws a request, and gives its full id. Claimed work needs `force`, which also stops its run
 * or tells its session. The owner may cancel anyone's request.
 */
export function cancel(mailbox: Mailbox, agent: Agent, id: string, force = false): Promise<string> {
  const { store } = mailbox;
  return writeAs(mailbox, agent, () => {
    const ofAnyone = agent.name === OWNER_NAME &&
      store.requests.withId(fullRequestId(mailbox, id, () => true));
    return withdraw(mailbox, ofAnyone || sentBy(mailbox, agent, id), agent.name, force);
  });
}

/** `cancel` by force, for an admin, whom the audit log knows as `admin`. */
export function cancelAsOwner(mailbox: Mailbox, admin: string, id: string): Promise<string> {
  return mailbox.store.db.write(() =>
    withdraw(mailbox, anyRequest(mailbox, id), OWNER_NAME, true, admin)
  );
}

/** Inside a write: `cancel`. */
export function withdraw(
  mailbox: Mailbox,
  request: RequestRow,
  by: string,
  force: boolean,
  actor = by,
): string {
  const isBeingDone = request.status === "claimed" && request.kind === "ask";
  // A run can go on after it has said "on it".
  const outlivesReply = force && !isOpen(request.status) && hasLiveRun(mailbox.store, request);
  if (isBeingDone && !force) throw refuse.alreadyClaimed(request.id);
  if (!outlivesReply) {
    if (request.due_at === null) throw refuse.wrongState(request.status);
    end(mailbox, request, "cancelled", { actor, detail: force ? { force } : undefined });
    if (by === OWNER_NAME && request.sender !== by) {
      tellSender(mailbox, request, "the owner cancelled it.");
    }
  }
  if (isBeingDone || outlivesReply) stopWork(mailbox, request, by);
  return request.id;
}

export function hasLiveRun({ messages }: Store, { seq, holder_session }: RequestRow): boolean {
  const run = isRunSession(holder_session) ? messages.latestRun(seq) : undefined;
  return run !== undefined && !run.ended_at;
}

function stopWork(mailbox: Mailbox, request: RequestRow, by: string): void {
  const { seq, id, target_id, target, taker_workspace, holder_session } = request;
  if (isRunSession(holder_session)) {
    mailbox.store.runs.requestStop(seq, by);
    return ring(mailbox, mailTopic(target_id));
  }
  const taker = { id: target_id, name: target, workspace: taker_workspace };
  const body = `${by} has cancelled request ${id}. Stop working on it. No reply is needed.`;
  notify(mailbox, taker, request, body, { urgent: true });
}

/**
 * Answers the target's question, which queues the request again. Naming the question's
 * `generation` makes a repeat harmless, and keeps a late one from answering the next question.
 * So does a `key`, for a caller that does not know the generation.
 */
export function answerQuestion(
  mailbox: Mailbox,
  agent: Agent,
  id: string,
  { body, generation, key }: { body: string; generation?: number; key?: string },
): Promise<AgentRequest> {
  const { store, clock, runningTime } = mailbox;
  checkShortText(body, MAX_QUESTION_BYTES, 400);
  return writeAs(mailbox, agent, () => {
    const request = sentBy(mailbox, agent, id);
    const answerOf = (question: number): Message | undefined =>
      store.messages.find(request.seq, answerTo(question));
    const keys = Array.from(
      { length: request.questions },
      (_, n) => answerOf(n + 1)?.extras?.corr_id,
    );
    if ((generation && answerOf(generation)?.body === body) || (key && keys.includes(key))) {
      return requestView(store, request);
    }
    if (
      request.status !== "needs_input" || (generation ?? request.questions) !== request.questions
    ) {
      throw refuse.noQuestion(request.status);
    }
    const digest = store.messages.put(request.seq, answerTo(request.questions), {
      body,
      attachments: "",
      extras: key ? { corr_id: key } : undefined,
      created_at: clock.now(),
    });
    requeue(mailbox, request, { actor: agent.name, digest }, "resumed");
    // An answer is new text for the target, so an approval of the request does not cover it.
    const involved = everyoneBehind(store.requests.sampleOfTakenAsks(agent.id));
    if (!holdIfGated(mailbox, request, involved)) {
      store.requests.setOverdueAt(request.seq, overdueAt(request, runningTime.now()));
    }
    return requestView(store, store.requests.withId(request.id)!);
  });
}

function sentBy(mailbox: Mailbox, agent: Agent, id: string): RequestRow {
  const request = mailbox.store.requests.withId(ownRequestId(mailbox, agent, id));
  if (request?.sender_id === agent.id) return request;
  if (!request || request.withheld) throw refuse.noSuchRequest();
  throw refuse.notAllowed(`you are ${agent.name}, and only a request's sender can do that`);
}
