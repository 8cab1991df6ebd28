import type { ReplyStatus } from "../../protocol/wire.ts";
import type { Fields } from "../../host/log.ts";
import { startRetention } from "../attachments/carrying.ts";
import { mailTopic, outcomeTopic } from "../bell.ts";
import { type Mailbox, record, ring } from "../engine.ts";
import { type Message, REPLY_TEXT } from "../store/message_table.ts";
import type { RequestRow } from "../store/request_table.ts";

interface Cause {
  actor: string;
  detail?: Fields;
}

/** Inside a write: puts a request back in its target's queue, at its old place in line. */
export function requeue(mailbox: Mailbox, request: RequestRow, cause: Cause): void {
  mailbox.store.requests.requeue(request.seq, record(mailbox, "requeued", { ...cause, request }));
  ring(mailbox, mailTopic(request.target_id));
}

/** Inside a write: ends a request that will get no reply. */
export function end(
  mailbox: Mailbox,
  request: RequestRow,
  status: "cancelled" | "expired",
  cause: Cause,
): void {
  mailbox.store.requests.finish(request.seq, status, null);
  startRetention(mailbox, request.id);
  record(mailbox, status, { ...cause, request });
  ring(mailbox, outcomeTopic(request.id));
}

/** Inside a write: ends a request with a reply, which its sender has yet to see. */
export function answer(
  mailbox: Mailbox,
  request: RequestRow,
  status: ReplyStatus,
  message: Omit<Message, "created_at">,
  actor: string,
): void {
  const { store, clock } = mailbox;
  store.messages.put(request.seq, REPLY_TEXT, { ...message, created_at: clock.now() });
  store.requests.finish(
    request.seq,
    status,
    record(mailbox, "replied", { actor, request, detail: { status } }),
  );
  startRetention(mailbox, request.id);
  ring(mailbox, outcomeTopic(request.id));
  ring(mailbox, mailTopic(request.sender_id));
}
