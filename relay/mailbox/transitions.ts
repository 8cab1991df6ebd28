/** Changes of status that several rules share. Each must be called inside a write. */
import type { ReplyStatus } from "../../protocol/wire.ts";
import type { Fields } from "../../host/log.ts";
import { startRetention } from "../attachments/carrying.ts";
import { mailTopic, outcomeTopic } from "../bell.ts";
import { type Mailbox, record, ring } from "../engine.ts";
import type { Message } from "../store/message_table.ts";
import type { RequestRow } from "../store/request_table.ts";
import { withdrawNotices } from "./notices.ts";

interface Cause {
  actor: string;
  detail?: Fields;
}

/** Puts a request back in its target's queue, at its old place in line. */
export function requeue(
  mailbox: Mailbox,
  request: RequestRow,
  cause: Cause,
  event = "requeued",
): void {
  mailbox.store.requests.requeue(request.seq, record(mailbox, event, { ...cause, request }));
  ring(mailbox, mailTopic(request.target_id));
}

/** Ends a request that will get no reply. */
export function end(
  mailbox: Mailbox,
  request: RequestRow,
  status: "cancelled" | "expired",
  cause: Cause,
): void {
  mailbox.store.requests.finish(request.seq, status, null);
  record(mailbox, status, { ...cause, request });
  close(mailbox, request);
}

/** Ends a request with a reply, which its sender has yet to see unless it is only a pong. */
export function answer(
  mailbox: Mailbox,
  request: RequestRow,
  status: ReplyStatus,
  message: Omit<Message, "created_at">,
  actor: string,
): void {
  const { store, clock } = mailbox;
  store.messages.put(request.seq, request.questions + 1, { ...message, created_at: clock.now() });
  const event = record(mailbox, "replied", { actor, request, detail: { status } });
  store.requests.finish(request.seq, status, request.kind === "ping" ? null : event);
  close(mailbox, request);
  ring(mailbox, mailTopic(request.sender_id));
}

function close(mailbox: Mailbox, request: RequestRow): void {
  startRetention(mailbox, request.id);
  withdrawNotices(mailbox, request);
  ring(mailbox, outcomeTopic(request.id));
}
