import { MAX_NOTE_BYTES, MAX_OPEN_ASKS } from "../../protocol/limits.ts";
import {
  type AgentRequest,
  isOpen,
  type RecentMail,
  type Reply,
  type Result,
  senderOf,
  targetOf,
} from "../../protocol/wire.ts";
import { escapeLine } from "../../host/cli/terminal.ts";
import { shellWord } from "../../host/programs.ts";
import { chosenAgent } from "../config.ts";
import type { Group } from "../operations/ask.ts";
import type { Mail } from "../operations/take_mail.ts";
import { type ConnectFlags, isInRoom } from "../profile.ts";
import {
  ago,
  attachmentText,
  count,
  countMail,
  excerpt,
  outsiderMark,
  outsiderWarning,
  quote,
} from "./phrases.ts";

/** How to tell this reader to take the next step: as a command line, or as a tool call. */
export interface Voice {
  /** The agent that is reading. */
  agent: string;
  reply(id: string): string;
  answer(id: string): string;
  get(id: string): string;
  /** Shows all that was said in a request's thread. */
  log(id: string): string;
  inbox: string;
  /** As much of a text as this reader can take. Without an id, it is an earlier one of a thread. */
  quote(body: string, requestId?: string): string;
  /** Where the reader finds an attachment. */
  attachment(id: string): string;
}

/** Commands that work when pasted, which means repeating whatever chose the reader's agent. */
export function cliVoice(agent: string, flags: ConnectFlags): Voice {
  const room = flags.room ? ` --room ${shellWord(flags.room)}` : "";
  const tincan = !isInRoom(flags) && chosenAgent(flags) ? `tincan --agent ${agent}` : "tincan";
  const socket = flags.socket ? ` --socket ${shellWord(flags.socket)}` : "";
  // Only at home may an agent be named that has joined nothing.
  const here = flags.here && chosenAgent(flags) ? " --here" : "";
  const command = (words: string): string =>
    `${tincan} ${words}${isInRoom(flags) ? ` --as ${agent}${room}` : socket + here}`;
  return {
    agent,
    reply: (id) => command(`reply ${id} "<answer>"`),
    answer: (id) => command(`answer ${id} "<answer>"`),
    get: (id) => command(`get ${id} --wait 20s`),
    log: (id) => command(`log ${id}`),
    inbox: command("inbox"),
    quote,
    attachment: (id) => `to save it: ${command(`attachment get ${id}`)}`,
  };
}

export function toolVoice({ agent }: { agent: string }): Voice {
  return {
    agent,
    reply: (id) => `reply(request_id="${id}")`,
    answer: (id) => `answer(request_id="${id}")`,
    get: (id) => `get_reply(request_id="${id}", wait_seconds=20)`,
    log: (id) => `log(about="${id}")`,
    inbox: "check_inbox",
    quote,
    attachment: (id) => `fetch it with get_attachment(id="${id}")`,
  };
}

/** Enough of a request for most readers to know which it was. */
const ASKED_LENGTH = 300;

function reminderOf({ id, body }: { id: string; body: string }, voice: Voice): string {
  const rest = body.length > ASKED_LENGTH ? ` (all of it: ${voice.log(id)})` : "";
  return excerpt(body, ASKED_LENGTH) + rest;
}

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
    ...mail.unreachable?.map((text) => `Note: ${escapeLine(text)}.`) ?? [],
  ].join("\n\n");
}

export function requestText(request: AgentRequest, voice: Voice, now: number): string {
  const { id, to, chain, kind, created_at } = request;
  const via = chain.length > 1 ? `, chain ${[...chain, to].join(" → ")}` : "";
  const noun = kind === "notify" ? "Notice" : "Request";
  const title = `${request.urgent ? "URGENT: " : ""}${noun} ${id} from ${senderOf(request)}`;
  const next = kind === "notify" ? "No reply is expected." : `Answer with: ${voice.reply(id)}`;
  const heading = `${title}, ${ago(created_at, now)}${whereIs(request)}${via}${
    repeatNote(request)
  }`;
  return [heading, requestContent(request, voice), next].join("\n");
}

const whereIs = ({ mailbox }: AgentRequest): string => mailbox ? ` (${mailbox})` : "";

function repeatNote({ redelivered }: AgentRequest): string {
  return redelivered ? " (you may have seen it before: check what is already done)" : "";
}

function requestContent(request: AgentRequest, voice: Voice): string {
  const { id, exchanges = [] } = request;
  const answers = exchanges.flatMap(({ question, answer }) =>
    answer
      ? [
        question.length > ASKED_LENGTH
          ? `You asked:\n${voice.quote(question, id)}\n${senderOf(request)} answered:`
          : `You asked ${excerpt(question, ASKED_LENGTH)}, and ${senderOf(request)} answered:`,
        voice.quote(answer, id),
      ]
      : []
  );
  return [
    ...outsiderWarning(request),
    ...threadSoFar(request, voice),
    content(request, id, voice),
    ...answers,
  ].join("\n");
}

function threadSoFar(request: AgentRequest, voice: Voice): string[] {
  const { id, thread_id, earlier = [], earlier_omitted, same_session } = request;
  if (!thread_id) return [];
  const follows = `It follows up on ${earlier.at(-1)?.id ?? thread_id} (whole thread: ${
    voice.log(id)
  }).`;
  if (same_session || earlier.length === 0) return [follows];
  const rounds = earlier.flatMap(({ from, status, body, reply, cut }, index) => [
    `${from} wrote (${status}${cut ? "; only part is shown" : ""}):`,
    voice.quote(body),
    ...reply === undefined ? [] : ["and was told:", voice.quote(reply)],
    ...index === 0 && earlier_omitted ? [`(${count(earlier_omitted, "round")} left out)`] : [],
  ]);
  return [`${follows} So far:`, ...rounds, "The new message:"];
}

/** Mail as it is put into a session, whose model pays for every word around the text. */
export function pushedText(requests: AgentRequest[], replies: Result[], voice: Voice): string {
  const requestTexts = requests.map((request) => {
    const verb = request.kind === "notify" ? "says" : `asks (id ${request.id})`;
    return [
      `${request.urgent ? "URGENT: " : ""}${senderOf(request)} ${verb}${repeatNote(request)}:`,
      requestContent(request, voice),
      ...request.kind === "ask" ? ["Answer with the reply tool."] : [],
    ].join("\n");
  });
  return [...replies.map((result) => replyText(result, voice)), ...requestTexts].join("\n\n");
}

/** What `inbox --again` shows. */
export function recentMailText(mail: RecentMail, voice: Voice, now: number): string {
  const { requests, replies = [], read_at } = mail;
  if (!read_at) return `${voice.agent} has read no mail, and has no open claim.`;
  const older = countMail(mail.replies_remaining ?? 0, mail.requests_remaining ?? 0);
  return [
    `${voice.agent} last read mail ${ago(read_at, now)}. This is not new: skip what you have done.`,
    ...replies.map((result) => replyText(result, voice)),
    ...requests.map((request) => requestText(request, voice, now)),
    ...older ? [`Left out, as older: ${older}.`] : [],
  ].join("\n\n");
}

function replyText(result: Result, voice: Voice): string {
  const { request, parent } = result;
  const lines = [
    `${verdict(result)} ${senderOf(request)}'s request ${request.id}, ` +
    `which asked ${reminderOf(request, voice)}`,
    repliesContent(result, voice),
  ];
  if (parent && isOpen(parent.status)) {
    lines.push(
      `That was for ${parent.from}'s request${outsiderMark(parent)} ${
        reminderOf(parent, voice)
      }, ` +
        `which is still open. Answer it with: ${voice.reply(parent.id)}`,
    );
  }
  return lines.join("\n");
}

function verdict({ request, reply }: Result): string {
  const { status } = reply!;
  const from = reply!.from === request.to ? targetOf(request) : reply!.from;
  if (status === "needs_input") return `${from} has a question about`;
  return `${from} ${status === "failed" ? "could not do" : status}`;
}

function repliesContent(
  { request, status, reply, other_replies = [] }: Result,
  voice: Voice,
): string {
  const after = status === "cancelled" ? "was cancelled" : "had lapsed, expired or ended";
  return [
    ...reply!.late ? [`This reply is late: it came after the request ${after}.`] : [],
    ...reply!.further ? ["This follows an earlier reply, and is the latest."] : [],
    replyContent(reply!, request.id, voice),
    ...other_replies.flatMap((other, index) => [
      reply!.further && (index === 0 || !other.late)
        ? `Earlier reply (${other.status}):`
        : `It was handed out more than once, and also has this ${other.late ? "late " : ""}reply ` +
          `(${other.status}):`,
      content(other, request.id, voice),
    ]),
  ].join("\n");
}

function replyContent(reply: Reply, id: string, voice: Voice): string {
  const next = reply.status === "needs_input"
    ? `\nIt waits until you answer: ${voice.answer(id)}`
    : "";
  return content(reply, id, voice) + next;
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
function resultText(result: Result, voice: Voice, now: number): string {
  const { request, status, reply } = result;
  const { id, kind } = request;
  const whose = `${senderOf(request)}'s ${
    kind === "notify" && !reply ? "notice" : "request"
  } ${id}`;
  const where = whereIs(request) + outsiderMark(request);
  if (reply) return `${verdict(result)} ${whose}${where}:\n${repliesContent(result, voice)}`;

  const subject = `${whose} to ${targetOf(request)}${where}`;
  if (status === "cancelled") return `${subject} was cancelled.`;
  if (status === "expired") return `${subject} expired unanswered. Ask again if it still matters.`;
  if (result.incoming) return `${subject} is ${status}.\n\n${requestText(request, voice, now)}`;

  const state = standingText(result);
  if (request.warning) return `${subject} is ${request.warning}.\nTo wait for it: ${voice.get(id)}`;
  if (kind === "notify") return `${subject} ${state}.`;
  return `${subject} ${state}. Do not ask again: the reply will come to your inbox.\n` +
    `To wait for it: ${voice.get(id)}`;
}

function standingText({ request, status, why, progress }: Result): string {
  if (request.mailbox === "home" && !why && status === "queued") return "is stored";
  if (!why) return `is ${status === "held" ? "held until the owner approves it" : status}`;
  const verb = status === "claimed" || status === "delivered" ? "was" : "is";
  if (!progress) return `${verb} ${escapeLine(why)}`;
  // The note is the target's own words, so it goes in quotes.
  return `${verb} ${escapeLine(why.split(": ")[0]!)}: ${excerpt(progress.note, MAX_NOTE_BYTES)}`;
}

export function outcomeText(shown: Result | Group, voice: Voice, now: number): string {
  return "results" in shown ? groupText(shown, voice, now) : resultText(shown, voice, now);
}

function groupText({ group, results }: Group, voice: Voice, now: number): string {
  const isNoticeAtHome = (one: Group["results"][number]): one is Result & { to: string } =>
    "request" in one && one.request.kind === "notify" && one.request.mailbox === "home";
  // Each is one line that names its target, and so needs no heading.
  if (results.every(isNoticeAtHome)) {
    return results.map((one) => resultText(one, voice, now)).join("\n");
  }
  const members = results.map((one) =>
    `== ${escapeLine(one.to)} ==\n` +
    ("error" in one ? `Failed: ${escapeLine(one.error)}` : resultText(one, voice, now))
  );
  const isAwaited = results.some((one) =>
    "request" in one && one.request.kind === "ask" && isOpen(one.status)
  );
  return [...members, ...isAwaited && group ? [`To wait for all: ${voice.get(group)}`] : []].join(
    "\n\n",
  );
}

export function openAsksText(asks: Result[], voice: Voice, now: number): string {
  const lines = asks.map((result) => {
    const { request } = result;
    const next = result.status === "needs_input" ? `. Read it: ${voice.get(request.id)}` : "";
    return `${request.id} to ${targetOf(request)}${whereIs(request)}, ${
      ago(request.created_at, now)
    }: ${excerpt(request.body, 80)} ${standingText(result)}${next}`;
  });
  const more = asks.length >= MAX_OPEN_ASKS ? ["Older ones are left out."] : [];
  return [`${voice.agent} has ${count(asks.length, "open ask")}.`, ...lines, ...more].join("\n");
}

export function resumedText({ id, to, status }: AgentRequest, voice: Voice): string {
  const where = status === "held" ? "is held for the owner's approval" : `is back with ${to}`;
  return `Answered, and request ${id} ${where}.\nTo wait for it: ${voice.get(id)}`;
}

export function repliedText({ from, status, request_id, late, further }: Reply): string {
  if (status === "needs_input") {
    return `${from} asked a question about request ${request_id}. With the answer, it returns to your inbox.`;
  }
  const lateness = late ? " It came late, and reaches the asker marked so." : "";
  return `${from} replied ${
    further ? "again " : ""
  }to request ${request_id} (${status}).${lateness}`;
}

export function cancelledText(agent: string, id: string): string {
  return `${agent} cancelled request ${id}.`;
}
