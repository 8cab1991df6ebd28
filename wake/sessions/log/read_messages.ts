import type { Party } from "../envelope.ts";
import { type Integrity, verify } from "./chain.ts";
import { readLogLines } from "./log_file.ts";

/** A message with what became of it. A damaged log can leave out any field. */
export interface LoggedMessage {
  id?: string;
  at?: string;
  from?: Party;
  to?: Party;
  text?: string;
  in_reply_to?: string;
  answers?: boolean;
  answered?: true;
  delivered?: boolean;
  held?: true;
  /** No outcome was recorded: the sender is still at it, or died. */
  indeterminate?: true;
  notice?: string;
  /** Set, with `reason`, for a send that a limit refused. */
  kind?: "dropped";
  reason?: string;
}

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
  const byId = new Map<unknown, LoggedMessage>();
  for (const { prev: _prev, hash: _hash, ...line } of lines) {
    const message = byId.get(line.id);
    if (line.kind === undefined) byId.set(line.id, { ...line, indeterminate: true });
    if (line.kind === "dropped") byId.set(line.id, { ...line, delivered: false });
    if (message && line.kind === "notice") Object.assign(message, { notice: line.detail });
    if (message && line.kind === "outcome") {
      const { delivered, held, detail: notice } = line;
      Object.assign(message, { delivered, held, notice, indeterminate: undefined });
    }
  }

  const thread = new Set([query.thread?.trim().toLowerCase()]);
  for (const { id, in_reply_to, answers, delivered } of byId.values()) {
    if (!in_reply_to) continue;
    if (thread.has(in_reply_to)) thread.add(id);
    const question = byId.get(in_reply_to);
    if (question && answers && delivered) question.answered = true;
  }
  const peer = query.peer?.trim().toLowerCase();
  const isPeer = (party?: Party): boolean =>
    [party?.name, party?.id].some((form) =>
      typeof form === "string" && form.toLowerCase() === peer
    );
  const records = [...byId.values()]
    .filter(({ id, from, to }) =>
      (!peer || isPeer(from) || isPeer(to)) && (!query.thread || thread.has(id))
    );
  return { records: records.slice(-(query.last ?? Infinity)), integrity };
}
