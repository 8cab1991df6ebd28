import * as z from "zod";
import { type Integrity, type Line, verify } from "./chain.ts";
import { readLogLines } from "./log_file.ts";

// A damaged log can leave out any field, and one of the wrong type counts as left out.
const text = z.string().optional().catch(undefined);
const flag = z.boolean().optional().catch(undefined);
const party = z.looseObject({ name: text, id: text }).optional().catch(undefined);
const logLine = z.looseObject({
  id: text,
  at: text,
  /** None for a message; `dropped`, with `reason`, for a send that a limit refused. */
  kind: text,
  reason: text,
  from: party,
  to: party,
  text,
  in_reply_to: text,
  answers: flag,
  delivered: flag,
  held: flag,
  detail: text,
});

/** A message with what became of it. */
export type LoggedMessage = z.infer<typeof logLine> & {
  answered?: true;
  /** No outcome was recorded: the sender is still at it, or died. */
  indeterminate?: true;
  notice?: string;
};

export interface MessageQuery {
  peer?: string;
  /** A message's id: that message and every reply below it. */
  thread?: string;
  last?: number;
}

export interface Messages {
  records: LoggedMessage[];
  integrity?: Integrity;
}

/** The last messages that match, oldest first. */
export async function readMessages(dir: string, query: MessageQuery = {}): Promise<Messages> {
  const { lines, integrity } = verify(await readLogLines(dir));
  const byId = messagesIn(lines);
  const thread = query.thread
    ? threadOf(query.thread.trim().toLowerCase(), byId.values())
    : undefined;
  const peer = query.peer?.trim().toLowerCase();
  const records = [...byId.values()].filter(({ id, from, to }) => {
    const parties = [from?.name, from?.id, to?.name, to?.id].map((form) => form?.toLowerCase());
    return (!peer || parties.includes(peer)) && (!thread || thread.has(id));
  });
  return { records: records.slice(-(query.last ?? Infinity)), integrity };
}

/** Each message by its id, with the later lines about it folded in. */
function messagesIn(lines: Line[]): Map<string | undefined, LoggedMessage> {
  const byId = new Map<string | undefined, LoggedMessage>();
  for (const { prev: _prev, hash: _hash, ...fields } of lines) {
    const line = logLine.parse(fields);
    const { id, kind, delivered, held, detail: notice } = line;
    const message = byId.get(id);
    if (kind === undefined) byId.set(id, { ...line, notice, indeterminate: true });
    if (kind === "dropped") byId.set(id, { ...line, notice, delivered: false });
    if (message && kind === "notice") message.notice = notice;
    if (message && kind === "outcome") {
      Object.assign(message, { delivered, held, notice, indeterminate: undefined });
    }
  }
  for (const { in_reply_to, answers, delivered } of byId.values()) {
    const question = in_reply_to && byId.get(in_reply_to);
    if (question && answers && delivered) question.answered = true;
  }
  return byId;
}

/** The ids of a message and of every reply below it. A reply is logged after what it answers. */
function threadOf(first: string, messages: Iterable<LoggedMessage>): Set<string | undefined> {
  const ids = new Set<string | undefined>([first]);
  for (const { id, in_reply_to } of messages) if (in_reply_to && ids.has(in_reply_to)) ids.add(id);
  return ids;
}
