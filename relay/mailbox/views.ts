/** Stored rows as the wire shows them. */
import {
  type AgentRequest,
  type Attachment,
  isOpen,
  type Reply,
  type ReplyStatus,
  type Result,
  wireTime,
} from "../../protocol/wire.ts";
import { type Message, REPLY_TEXT, REQUEST_TEXT } from "../store/message_table.ts";
import type { RequestRow } from "../store/request_table.ts";
import type { Store } from "../store/store.ts";

export function itemsIn(list: string): string[] {
  return list === "" ? [] : list.split(",");
}

export function requestView(store: Store, row: RequestRow): AgentRequest {
  const message = store.messages.get(row.seq, REQUEST_TEXT)!;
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
    body: message.body,
    attachments: attachmentViews(store, message),
    extras: message.extras,
    created_at: wireTime(row.created_at),
  };
}

export function replyView(store: Store, row: RequestRow): Reply | undefined {
  // In a room, another process may have replied since the row was read.
  const message = isOpen(row.status) ? undefined : store.messages.get(row.seq, REPLY_TEXT);
  return message && {
    request_id: row.id,
    from: row.target,
    status: row.status as ReplyStatus,
    body: message.body,
    attachments: attachmentViews(store, message),
    extras: message.extras,
    created_at: wireTime(message.created_at),
  };
}

export function resultView(store: Store, row: RequestRow): Result {
  return { request: requestView(store, row), status: row.status, reply: replyView(store, row) };
}

function attachmentViews(store: Store, message: Message): Attachment[] | undefined {
  if (message.attachments === "") return undefined;
  return itemsIn(message.attachments).map((id) => {
    const { name, mime, size, deleted } = store.attachments.withId(id)!;
    return { id, name: name || undefined, mime, size, deleted: deleted ? true : undefined };
  });
}
