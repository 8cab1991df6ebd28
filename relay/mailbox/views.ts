/** Stored rows as the wire shows them. */
import { RELAY_NAME } from "../../protocol/names.ts";
import {
  type AgentRequest,
  type Attachment,
  type Exchange,
  type Progress,
  type Reply,
  REPLY_STATUSES,
  type Result,
  wireTime,
} from "../../protocol/wire.ts";
import { answerTo, type Message, REQUEST_TEXT } from "../store/message_table.ts";
import type { RequestRow } from "../store/request_table.ts";
import type { Store } from "../store/store.ts";

export function itemsIn(list: string): string[] {
  return list.split(",").filter(Boolean);
}

export function requestView(store: Store, row: RequestRow): AgentRequest {
  const message = store.messages.get(row.seq, REQUEST_TEXT)!;
  const exchanges = exchangesOf(store, row);
  return {
    id: row.id,
    from: row.sender,
    to: row.target,
    parent_id: row.parent_id ?? undefined,
    trace_id: row.trace_id,
    hop: row.hop,
    chain: itemsIn(row.chain),
    involved: row.involved ? itemsIn(row.involved) : undefined,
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
  };
}

/** The final reply, or the question that is waiting for an answer. */
export function replyView(store: Store, row: RequestRow): Reply | undefined {
  const status = [...REPLY_STATUSES, "needs_input" as const].find((status) =>
    status === row.status
  );
  if (!status) return undefined;
  const generation = row.questions + Number(status !== "needs_input");
  const message = store.messages.get(row.seq, generation)!;
  return {
    request_id: row.id,
    // Only a denial can answer a request that its target never saw.
    from: row.withheld ? RELAY_NAME : row.target,
    status,
    body: message.body,
    attachments: attachmentViews(store, message),
    extras: message.extras,
    generation,
    created_at: wireTime(message.created_at),
  };
}

export function resultView(store: Store, row: RequestRow): Result {
  const request = requestView(store, row);
  return {
    request,
    status: row.status,
    reply: replyView(store, row),
    exchanges: request.exchanges,
    progress: row.progress ? JSON.parse(row.progress) : undefined,
  };
}

/** The latest thing that the relay has told the sender, unless a reply has made it moot. */
export function relayNoteOn(store: Store, row: RequestRow): Progress | undefined {
  if (REPLY_STATUSES.some((status) => status === row.status)) return undefined;
  const notice = store.requests.noticesAbout(row.id)
    .findLast(({ target_id, status }) => target_id === row.sender_id && status !== "cancelled");
  if (!notice) return undefined;
  return { note: requestView(store, notice).body, at: wireTime(notice.created_at), by: RELAY_NAME };
}

function exchangesOf(store: Store, { seq, questions }: RequestRow): Exchange[] | undefined {
  if (questions === 0) return undefined;
  return Array.from({ length: questions }, (_, index) => {
    const { body, created_at } = store.messages.get(seq, index + 1)!;
    return {
      question: body,
      answer: store.messages.get(seq, answerTo(index + 1))?.body,
      at: wireTime(created_at),
    };
  });
}

function attachmentViews(store: Store, message: Message): Attachment[] | undefined {
  if (message.attachments === "") return undefined;
  return itemsIn(message.attachments).map((id) => {
    const { name, mime, size, deleted } = store.attachments.withId(id)!;
    return { id, name: name || undefined, mime, size, deleted: deleted ? true : undefined };
  });
}
