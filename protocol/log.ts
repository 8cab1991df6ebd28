/** The log of what was said in a mailbox, as it crosses the wire. */
import type { Run } from "./runs.ts";
import type { Attachment, MailboxName, Status } from "./wire.ts";

export const DEFAULT_LOG_ENTRIES = 20;
/** In one page. */
export const MAX_LOG_ENTRIES = 500;
/** How many of one request's progress notes are kept. Its sender still sees the latest. */
export const MAX_KEPT_NOTES = 1000;

export interface LogQuery {
  /** An address, or the id of a request or group, or the start of one. */
  about?: string;
  /** How many entries to give, at most. */
  last?: number;
  /** A page's `earlier`: gives the entries before that page. */
  before?: number;
  /** A page's `cursor`: gives what has happened since, and waits if nothing has. */
  after?: number;
}

export interface LogEntry {
  at: string;
  /** Of the request that this is, or belongs to. */
  id: string;
  trace_id: string;
  /** On a follow-up: the request that began its thread. */
  thread_id?: string;
  group?: string;
  /** `state` has no text: the request has moved on to `status`. Only `after` gives those. */
  kind: "ask" | "notify" | "ping" | "question" | "answer" | "progress" | "reply" | "run" | "state";
  from: string;
  to: string;
  /** The guests that its request is from or serves. */
  guests?: string[];
  /** Set by the client. It never crosses the wire. */
  mailbox?: MailboxName;
  /** Where a request stands, or what a reply says of it. */
  status?: Status;
  urgent?: true;
  late?: true;
  damaged?: true;
  body?: string;
  attachments?: Attachment[];
  run?: Run;
}

export interface LogPage {
  /** Oldest first. */
  entries: LogEntry[];
  cursor: number;
  /** Present if there may be entries before these. */
  earlier?: number;
  /** The address or the whole id that `about` means. Absent if the mailbox does not know it. */
  subject?: string;
}

/** Stands in for a text that `forget` or `--retain` has erased. */
export const ERASED_TEXT = "[tincan: this text has been erased.]";
