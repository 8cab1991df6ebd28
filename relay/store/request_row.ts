/** A row of `requests`, and the SQL that the tables which read it share. */
import type { RequestKind, Status } from "../../protocol/wire.ts";

/** A request without its text. migrations.ts explains the columns. Callers may share one object. */
export type RequestRow = Readonly<{
  seq: number;
  id: string;
  sender_id: number;
  target_id: number;
  sender: string;
  target: string;
  sender_workspace: string | null;
  target_workspace: string | null;
  taker_workspace: string | null;
  reply_workspace: string | null;
  kind: RequestKind;
  urgent: 0 | 1;
  group_id: string | null;
  about_id: string | null;
  parent_id: string | null;
  thread_id: string | null;
  for_run: 0 | 1;
  for_session: string | null;
  trace_id: string;
  hop: number;
  chain: string;
  chain_addresses: string | null;
  involved: string;
  guests: string;
  context_id: string | null;
  idempotency_key: string | null;
  fingerprint: string | null;
  asker_session: string | null;
  created_at: number;
  expires_at: number;
  deadline: number | null;
  status: Status;
  withheld: 0 | 1;
  undecided: string | null;
  due_at: number | null;
  overdue_at: number | null;
  deliveries: number;
  lapses: number;
  lapsed_sessions: string;
  taker: string | null;
  holder_session: string | null;
  taken_at: number | null;
  progress: string | null;
  questions: number;
  later_replies: number;
  abandoned: 0 | 1;
  arrival: number;
  unseen: number | null;
}>;

/** The columns that an insert leaves out. These must match the table's defaults. */
export const DEFAULTS = {
  deliveries: 0,
  lapses: 0,
  lapsed_sessions: "",
  taker: null,
  taker_workspace: null,
  holder_session: null,
  taken_at: null,
  progress: null,
  questions: 0,
  later_replies: 0,
  abandoned: 0,
  undecided: null,
  unseen: null,
} as const;

export type NewRequest = Omit<RequestRow, keyof typeof DEFAULTS>;

export interface Reader {
  id: number;
  /** With one, what belongs to the agent's other live sessions is left out. */
  session?: string;
  workspace?: string;
}

/** In `target_workspace` and `reply_workspace`: a caller that has none. */
export const NO_WORKSPACE = "";

export interface Claimant {
  /** The poll that must have been the last to take the request. */
  taker?: string;
  /** The taker to record for a claim that follows no poll. */
  as?: string;
  session?: string;
  workspace?: string;
}

/** Saying `due_at IS NOT NULL` is what lets SQLite use the partial indexes. */
export const OPEN = "FROM requests WHERE due_at IS NOT NULL";
/** Delivered or claimed. The plus keeps SQLite from choosing the index by status, and then reading every claim. */
export const TAKEN = `${OPEN} AND taken_at IS NOT NULL AND target_id = ?1
  AND +status IN ('delivered', 'claimed')`;
/** As `requests_open` is sorted: urgent first, the relay's notices last, then oldest first. */
export const IN_ORDER = "ORDER BY urgent DESC, about_id IS NOT NULL, taken_at, seq";

/**
 * Whether a request's replies are for the workspace in that parameter. When one workspace of an
 * agent asks another, they are never for the one that wrote them.
 */
export const repliesAreFor = (workspace: string): string =>
  `(coalesce(reply_workspace, ${workspace}) = ${workspace}
    AND (sender_id != target_id OR target_workspace != ${workspace}))`;
