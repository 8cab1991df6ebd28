/** Changes to requests that several rules share, and the notices about them. Call each inside a write. */
import { DAY, MINUTE } from "../../protocol/duration.ts";
import { joinAddress, RELAY_NAME } from "../../protocol/names.ts";
import { requestOfRun } from "../../protocol/runs.ts";
import { isWithTarget, type Reply, type ReplyStatus } from "../../protocol/wire.ts";
import type { Fields } from "../../host/log.ts";
import { startRetention } from "../attachments/lifetime.ts";
import { mailTopic, outcomeTopic } from "../bell.ts";
import { type Mailbox, nextRequest, record, ring } from "../engine.ts";
import { type Message, REQUEST_TEXT } from "../store/message_table.ts";
import type { NewRequest, RequestRow } from "../store/request_row.ts";
import { isFromGuest } from "../team/guests.ts";
import { itemsIn, replyView, targetAddress } from "./views.ts";

interface Cause {
  actor: string;
  detail?: Fields;
  digest?: string;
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

/** Stores a reply, which ends the request if it is open. It starts unseen, unless it is a pong. */
export function answer(
  mailbox: Mailbox,
  request: RequestRow,
  status: ReplyStatus,
  text: Omit<Message, "created_at">,
  actor: string,
): Reply {
  const { store: { messages, requests }, clock } = mailbox;
  const { seq, questions, later_replies } = request;
  const first = isWithTarget(request.status) ? undefined : messages.find(seq, questions + 1);
  if (first) {
    messages.pinStatus(seq, questions + 1, first.status ?? request.status as ReplyStatus);
    requests.countLaterReply(seq);
  }
  const generation = questions + 1 + (first ? later_replies + 1 : 0);
  const message = { ...text, status, created_at: clock.now() };
  const digest = messages.put(seq, generation, message);
  const detail = { status, late: message.late || undefined };
  const event = record(mailbox, "replied", { actor, request, detail, digest });

  // A cancelled request stays cancelled, and a late reply changes the status only to answered.
  const followsReply = first && !(request.abandoned && later_replies === 0);
  const keepsStatus = request.status === "cancelled" ||
    (followsReply && message.late && status !== "answered");
  requests.finish(
    seq,
    keepsStatus ? request.status : status,
    request.kind === "ping" ? null : event,
  );
  close(mailbox, request);
  ring(mailbox, mailTopic(request.sender_id));
  const further = first && !message.late ? true : undefined;
  return { ...replyView(mailbox.store, request, message, status, generation), further };
}

/** Fails a claimed ask in tincan's own words. Its target may still send a late reply. */
export function giveUp(mailbox: Mailbox, request: RequestRow, reason: string): void {
  const why = reason.trim().replace(/\.$/, "");
  const body = `tincan gave up on this request: ${why}. Some of the work may have been done.`;
  answer(mailbox, request, "failed", { body, attachments: "" }, RELAY_NAME);
  mailbox.store.requests.markAbandoned(request.seq);
}

function close(mailbox: Mailbox, request: RequestRow): void {
  startRetention(mailbox, request.id);
  withdrawNotices(mailbox, request);
  ring(mailbox, outcomeTopic(request.id));
}

/** Outlasts a long weekend of the asker's machine being off. */
const NOTICE_LIFETIME_MS = 7 * DAY;

/** What every notice has in common. */
const FROM_RELAY = {
  // No agent has this id.
  sender_id: 0,
  sender: RELAY_NAME,
  kind: "notify",
  status: "queued",
  hop: 1,
  chain: RELAY_NAME,
  chain_addresses: null,
  sender_workspace: null,
  reply_workspace: null,
  involved: "",
  guests: "",
  context_id: null,
  withheld: 0,
  parent_id: null,
  thread_id: null,
  deadline: null,
  for_run: 0,
  for_session: null,
  group_id: null,
  idempotency_key: null,
  fingerprint: null,
  asker_session: null,
  overdue_at: null,
} as const;

/** When the sender of an ask that is queued now will be told that nobody has taken it. */
export function overdueAt(
  { kind, urgent }: Pick<RequestRow, "kind" | "urgent">,
  now: number,
): number | null {
  return kind === "ask" ? now + (urgent ? 2 : 10) * MINUTE : null;
}

/** Tells a request's sender what has become of it. Nothing is sent for a notice or a ping. */
export function tellSender(mailbox: Mailbox, about: RequestRow, news: string): void {
  // A workspace's run is told by its listener, which follows the run's asks.
  if (about.about_id !== null || about.kind === "ping" || requestOfRun(about.asker_session)) return;
  // A guest has no inbox.
  if (isFromGuest(about)) return;
  const sender = { id: about.sender_id, name: about.sender, workspace: about.reply_workspace };
  const body = `About your request ${about.id} to ${targetAddress(about)}: ${news}`;
  notify(mailbox, sender, about, body);
}

export function notify(
  mailbox: Mailbox,
  to: { id: number; name: string; workspace?: string | null },
  about: RequestRow,
  body: string,
  { urgent = false } = {},
): void {
  const detail = { about: about.id };
  const { id, seq } = nextRequest(mailbox);
  const expiresAt = mailbox.runningTime.now() + NOTICE_LIFETIME_MS;
  const row = {
    ...FROM_RELAY,
    id,
    seq,
    trace_id: id,
    about_id: about.id,
    urgent: urgent ? 1 as const : 0 as const,
    target_id: to.id,
    target: to.name,
    target_workspace: to.workspace ?? null,
    expires_at: expiresAt,
    due_at: expiresAt,
  };
  addRequest(mailbox, row, { body, attachments: "" }, detail);
  ring(mailbox, mailTopic(to.id));
}

/** Cancels the unread notices about a request, which are out of date. False if there were none. */
export function withdrawNotices(mailbox: Mailbox, about: RequestRow): boolean {
  const { requests } = mailbox.store;
  const unread = requests.noticesAbout(about.id).filter(({ status }) => status === "queued");
  for (const notice of unread) {
    requests.finish(notice.seq, "cancelled", null);
    record(mailbox, "cancelled", {
      actor: RELAY_NAME,
      request: notice,
      detail: { reason: "overtaken" },
    });
  }
  return unread.length > 0;
}

/** Inside a write: stores a new request, its text, and the audit event that has its digest. */
export function addRequest(
  mailbox: Mailbox,
  request: Omit<NewRequest, "created_at" | "arrival">,
  message: Omit<Message, "created_at">,
  moreDetail?: Fields,
): RequestRow {
  const { store, clock } = mailbox;
  const created_at = clock.now();
  const digest = store.messages.put(request.seq, REQUEST_TEXT, { ...message, created_at });
  const { sender, target, target_workspace, hop, chain } = request;
  const detail = {
    to: joinAddress(target, target_workspace),
    hop,
    chain: itemsIn(chain),
    ...moreDetail,
  };
  const arrival = record(mailbox, "queued", { actor: sender, request, detail, digest });
  return store.requests.insert({ ...request, created_at, arrival });
}
