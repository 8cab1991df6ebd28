import { type AgentRequest, isOpen, type Reply, type Result } from "../../protocol/wire.ts";
import type { Mail } from "../operations/take_mail.ts";
import { ago, attachmentText, countMail, excerpt } from "./phrases.ts";
import type { Voice } from "./voice.ts";

/** Enough of a question for a fresh session to know what the answer is to. */
const ASKED_LENGTH = 300;

/** Replies first, since they unblock work that is already under way. */
export function mailText(mail: Mail, voice: Voice, now: number): string {
  const taken = mail.requests.filter(({ claimed }) => claimed);
  const summary = countMail(mail.replies.length, taken.length) || "no mail";
  const more = countMail(mail.replies_remaining ?? 0, mail.requests_remaining ?? 0);
  return [
    `${voice.agent} has ${summary}.`,
    ...mail.replies.map((result) => replyText(result, voice)),
    ...taken.map((request) => requestText(request, voice, now)),
    ...mail.requests.filter(({ claimed }) => !claimed)
      .map(({ id, claim_error }) => `Skipped request ${id}: ${claim_error}.`),
    ...more ? [`Still waiting: ${more}. Next: ${voice.inbox}`] : [],
  ].join("\n\n");
}

export function requestText(request: AgentRequest, voice: Voice, now: number): string {
  const { id, from, to, chain, kind, created_at } = request;
  const via = chain.length > 1 ? `, chain ${[...chain, to].join(" → ")}` : "";
  const again = request.redelivered ? " (you may have seen it before)" : "";
  const title = `${kind === "notify" ? "Notice" : "Request"} ${id} from ${from}`;
  const next = kind === "notify" ? "No reply is expected." : `Answer with: ${voice.reply(id)}`;
  return `${title}, ${ago(created_at, now)}${via}${again}\n${content(request, id, voice)}\n${next}`;
}

function replyText({ request, reply, parent }: Result, voice: Voice): string {
  const lines = [
    `${verdict(reply!)} ${request.from}'s request ${request.id}, ` +
    `which asked ${excerpt(request.body, ASKED_LENGTH)}`,
    content(reply!, request.id, voice),
  ];
  if (parent && isOpen(parent.status)) {
    lines.push(
      `That was for ${parent.from}'s request ${excerpt(parent.body, ASKED_LENGTH)}, ` +
        `which is still open. Answer it with: ${voice.reply(parent.id)}`,
    );
  }
  return lines.join("\n");
}

function verdict({ from, status }: Reply): string {
  return `${from} ${status === "failed" ? "could not do" : status}`;
}

function content(
  { body, attachments = [], extras }: AgentRequest | Reply,
  id: string,
  voice: Voice,
): string {
  const files = attachments.map((file) => {
    const where = file.deleted ? "deleted from the relay" : voice.attachment(file.id);
    return `Attachment ${attachmentText(file)}: ${where}`;
  });
  const artifacts = extras?.artifacts?.map((path) => `See the file ${excerpt(path, 500)}`) ?? [];
  const empty = extras?.stop ? "(You may stop listening.)" : "(no text)";
  return [body === "" ? empty : voice.quote(body, id), ...files, ...artifacts].join("\n");
}

/** How one request stands, for its sender or its target. */
export function resultText({ request, status, reply }: Result, voice: Voice, now: number): string {
  const { id, from, to, kind } = request;
  if (reply) return `${verdict(reply)} ${from}'s request ${id}:\n${content(reply, id, voice)}`;

  const subject = `${from}'s ${kind === "notify" ? "notice" : "request"} ${id} to ${to}`;
  if (status === "cancelled") return `${subject} was cancelled.`;
  if (status === "expired") return `${subject} expired unanswered. Ask again if it still matters.`;
  if (to === voice.agent) return `${subject} is ${status}.\n\n${requestText(request, voice, now)}`;

  const state = status === "claimed"
    ? `has been taken by ${to}`
    : `is queued; ${to} has not taken it yet`;
  if (request.warning) return `${subject} is ${request.warning}.\nTo wait for it: ${voice.get(id)}`;
  if (kind === "notify") return `${subject} ${state}.`;
  return `${subject} ${state}. Do not ask again: the reply will come to your inbox.\n` +
    `To wait for it: ${voice.get(id)}`;
}

export function repliedText({ from, status, request_id }: Reply): string {
  return `${from} replied to request ${request_id} (${status}).`;
}

export function cancelledText(agent: string, id: string): string {
  return `${agent} cancelled request ${id}.`;
}
