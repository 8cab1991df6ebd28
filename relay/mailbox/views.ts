/** Stored rows as the wire shows them. */
import { EXCERPT_CHARACTERS } from "../../protocol/limits.ts";
import { joinAddress, RELAY_NAME } from "../../protocol/names.ts";
import {
  type AgentRequest,
  type Attachment,
  type Exchange,
  isReplyStatus,
  type Progress,
  type Reply,
  type ReplyStatus,
  type Result,
  wireTime,
} from "../../protocol/wire.ts";
import { answerTo, type Message, REQUEST_TEXT } from "../store/message_table.ts";
import type { RequestRow } from "../store/request_row.ts";
import type { Store } from "../store/store.ts";

const HELD_BY_FAULT = "held, because the relay's approval.json has a fault. " +
  "Tell the owner to run `tincan doctor`. Do not send it again: it moves on once that is corrected";

export function itemsIn(list: string): string[] {
  return list.split(",").filter(Boolean);
}

export function guestsOf({ guests }: Pick<RequestRow, "guests">): string[] | undefined {
  return guests ? itemsIn(guests) : undefined;
}

export function startOf(text: string, characters: number): string {
  return Iterator.from(text).take(characters).toArray().join("");
}

/** The workspace that it was sent to, or else the one that has taken it. */
function targetWorkspace(row: RequestRow): string | undefined {
  return row.target_workspace || row.taker_workspace || undefined;
}

export function targetAddress(row: RequestRow): string {
  return joinAddress(row.target, targetWorkspace(row));
}

export function requestView(
  store: Store,
  row: RequestRow,
  message = store.messages.get(row.seq, REQUEST_TEXT),
): AgentRequest {
  const exchanges = exchangesOf(store, row);
  return {
    id: row.id,
    from: row.sender,
    to: row.target,
    from_workspace: row.sender_workspace ?? undefined,
    to_workspace: targetWorkspace(row),
    parent_id: row.parent_id ?? undefined,
    thread_id: row.thread_id ?? undefined,
    for_run: row.for_run ? true : undefined,
    trace_id: row.trace_id,
    hop: row.hop,
    chain: itemsIn(row.chain),
    involved: row.involved ? itemsIn(row.involved) : undefined,
    guests: guestsOf(row),
    kind: row.kind,
    urgent: row.urgent ? true : undefined,
    group: row.group_id ?? undefined,
    body: message.body,
    attachments: attachmentViews(store, message),
    extras: message.extras,
    exchanges,
    resumed: exchanges?.[0]?.answer === undefined ? undefined : true,
    created_at: wireTime(row.created_at),
    status: row.status === "held" ? "held" : undefined,
    damaged: message.damaged,
    warning: row.status === "held" && row.undecided ? HELD_BY_FAULT : undefined,
  };
}

export function replyView(
  store: Store,
  row: RequestRow,
  message: Message,
  status: Reply["status"],
  generation: number,
): Reply {
  return {
    request_id: row.id,
    // A request that was never approved gets only the owner's denial, or an earlier worker's reply.
    from: row.withheld && !message.late ? RELAY_NAME : row.target,
    status,
    body: message.body,
    attachments: attachmentViews(store, message),
    extras: message.extras,
    generation,
    created_at: wireTime(message.created_at),
    late: message.late || undefined,
    damaged: message.damaged,
  };
}

/** The replies in the order that they came, or the question that is waiting for an answer. */
export function repliesTo(store: Store, row: RequestRow): Reply[] {
  const { seq, status, questions, later_replies } = row;
  if (status === "needs_input") {
    return [replyView(store, row, store.messages.get(seq, questions), status, questions)];
  }

  const hasReply = isReplyStatus(status) ||
    (status === "cancelled" && store.messages.find(seq, questions + 1));
  if (!hasReply) return [];
  return Array.from({ length: 1 + later_replies }, (_, index) => {
    const message = store.messages.get(seq, questions + 1 + index);
    const ownStatus = message.status ?? status as ReplyStatus;
    // Any other reply to a request that has ended is late.
    const further = index > 0 && message.late === false ? true : undefined;
    return { ...replyView(store, row, message, ownStatus, questions + 1 + later_replies), further };
  });
}

export function resultView(store: Store, row: RequestRow): Result {
  const request = requestView(store, row);
  const replies = repliesTo(store, row);
  // The target's own reply outranks the one that said that it had given up.
  const candidates = row.abandoned && replies.length > 1 ? replies.slice(1) : replies;
  const fitting = candidates.filter(({ status }) => status === row.status);
  const reply = fitting.findLast(({ further }) => further) ?? fitting[0] ?? candidates[0];
  return {
    request,
    status: reply?.damaged && isReplyStatus(row.status) ? "failed" : row.status,
    reply,
    other_replies: replies.length > 1 ? replies.filter((other) => other !== reply) : undefined,
    exchanges: request.exchanges,
    progress: row.progress ? JSON.parse(row.progress) : undefined,
  };
}

/** The request that the sender of this one was working on. */
export function parentView(store: Store, child: RequestRow): Result["parent"] {
  const parent = child.parent_id && store.requests.withId(child.parent_id);
  if (!parent) return undefined;
  const { id, from, guests, body } = requestView(store, parent);
  return { id, from, guests, body: startOf(body, EXCERPT_CHARACTERS), status: parent.status };
}

/** Whether it awaits approval, was denied, or was cancelled while its target did not have it. */
export function isKeptFromTarget({ withheld, status, taken_at }: RequestRow): boolean {
  return withheld === 1 || (status === "cancelled" && taken_at === null);
}

/** A request that is kept from its target, as anyone but its sender or the owner sees it. */
export function redactedView(store: Store, row: RequestRow): Result {
  const body = row.withheld ? "waiting for the owner's approval" : "cancelled before delivery";
  const hidden = { body, attachments: undefined, extras: undefined, exchanges: undefined };
  return { request: { ...requestView(store, row), ...hidden }, status: row.status };
}

/** The latest thing that the relay has told the sender, unless a reply has come since. */
export function relayNoteOn(store: Store, row: RequestRow): Progress | undefined {
  if (isReplyStatus(row.status)) return undefined;
  const notice = store.requests.noticesAbout(row.id)
    .findLast(({ target_id, status }) => target_id === row.sender_id && status !== "cancelled");
  if (!notice) return undefined;
  return { note: requestView(store, notice).body, at: wireTime(notice.created_at), by: RELAY_NAME };
}

function exchangesOf(store: Store, { seq, questions }: RequestRow): Exchange[] | undefined {
  if (questions === 0) return undefined;
  return Array.from({ length: questions }, (_, index) => {
    const { body, created_at } = store.messages.get(seq, index + 1);
    return {
      question: body,
      answer: store.messages.find(seq, answerTo(index + 1))?.body,
      at: wireTime(created_at),
    };
  });
}

export function attachmentViews(store: Store, message: Message): Attachment[] | undefined {
  if (message.attachments === "") return undefined;
  return itemsIn(message.attachments).map((id) => {
    const { name, mime, size, deleted } = store.attachments.withId(id)!;
    return { id, name: name || undefined, mime, size, deleted: deleted ? true : undefined };
  });
}
