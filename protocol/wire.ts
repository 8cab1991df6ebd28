/** The JSON objects that cross the wire. docs/protocol.md explains them. */

import { joinAddress } from "./names.ts";
import type { Failing, Run } from "./runs.ts";

export const AGENT_HEADER = "X-Tincan-Agent";
export const AGENT_ID_HEADER = "X-Tincan-Agent-Id";
/** On an answer to a call that used a former name: the present one. */
export const RENAMED_HEADER = "X-Tincan-Renamed";
export const VERSION_HEADER = "X-Tincan-Version";
export const INVITE_HEADER = "X-Tincan-Invite";
export const SESSION_HEADER = "X-Tincan-Session";
export const WORKSPACE_HEADER = "X-Tincan-Workspace";
export const FEATURES_HEADER = "X-Tincan-Features";
export const CLAIMS_HEADER = "X-Tincan-Held";
export const ATTACHMENT_ID_HEADER = "X-Tincan-Attachment";
export const SHA256_HEADER = "X-Tincan-SHA256";

export type MailboxName = "home" | "room" | "team";

export const REQUEST_KINDS = ["ask", "notify", "ping"] as const;
export type RequestKind = (typeof REQUEST_KINDS)[number];

/** The wake methods that an agent carries out itself, and reports with its polls. */
export const SELF_WAKES = ["command", "channel", "wait", "session"] as const;
export type SelfWake = (typeof SELF_WAKES)[number];

/** Whether the relay sends this kind of wake. */
export function isPushWake(method: string): boolean {
  return method !== "none" && !SELF_WAKES.some((self) => self === method);
}

export const REPLY_STATUSES = ["answered", "failed", "declined"] as const;
export type ReplyStatus = (typeof REPLY_STATUSES)[number];

export type Status =
  | "held"
  | "queued"
  | "delivered"
  | "claimed"
  | "needs_input"
  | ReplyStatus
  | "cancelled"
  | "expired";

export function isReplyStatus(status: Status): status is ReplyStatus {
  return REPLY_STATUSES.some((one) => one === status);
}

/** Whether the next move is the target's. */
export function isWithTarget(status: Status): boolean {
  return status === "queued" || status === "delivered" || status === "claimed";
}

/** Whether it has yet to end. */
export function isOpen(status: Status): boolean {
  return isWithTarget(status) || status === "held" || status === "needs_input";
}

/** A question from a request's target, and its sender's answer. */
export interface Exchange {
  question: string;
  answer?: string;
  at: string;
}

export interface Progress {
  note: string;
  at: string;
  by: string;
  /** It is a tool step of a run that serves a guest, and is kept from that guest. */
  step?: true;
}

/** An ask that the caller has claimed and not answered. */
export interface OpenClaim {
  id: string;
  from: string;
  from_workspace?: string;
  guests?: string[];
  urgent?: true;
  claimed_at: string;
  /** An ask that was made to serve it is still open. */
  waiting?: true;
  /** When its progress note was written. */
  progress_at?: string;
}

export interface Ack {
  id: string;
  /** The generation of the reply that was shown, so that a newer one stays unseen. */
  generation?: number;
}

export interface SearchHit {
  request_id: string;
  trace_id: string;
  from: string;
  to: string;
  status: Status;
  created_at: string;
  guests?: string[];
  snippet?: string;
  reply_snippet?: string;
  question_snippet?: string;
  attachment_names?: string[];
}

export interface Attachment {
  id: string;
  name?: string;
  mime?: string;
  size?: number;
  /** The relay has deleted the file, because it expired. */
  deleted?: true;
}

export interface Upload {
  id: string;
  name: string;
  mime: string;
  size: number;
  sha256: string;
}

/** What only a room's messages carry. */
export interface Extras {
  /** Paths to look at, which mean something only on one machine. */
  artifacts?: string[];
  corr_id?: string;
  reply_to?: string;
  /** Asks a listener to leave. */
  stop?: true;
  /** On a message from `send_peer`: the part of its envelope that follows the text. */
  peer_footer?: string;
  /** On a note, in any mailbox: it records the start or end of this run. */
  run?: Run;
}

/** One request of a thread, and its reply. */
export interface Round {
  id: string;
  /** An address. */
  from: string;
  status: Status;
  body: string;
  reply?: string;
  /** There is more to it: longer texts, questions or attachments. */
  cut?: true;
}

/** A request from one agent to another. Named apart from the web platform's `Request`. */
export interface AgentRequest {
  id: string;
  from: string;
  to: string;
  from_workspace?: string;
  /** The workspace that it was sent to, or else the one that has taken it. */
  to_workspace?: string;
  /** Set by a client that has several mailboxes. It never crosses the wire. */
  mailbox?: MailboxName;
  parent_id?: string;
  /** On a follow-up: the request that began its thread. */
  thread_id?: string;
  /** On a follow-up that its target takes: what was said before in the thread, oldest first. */
  earlier?: Round[];
  /** How many rounds were left out of `earlier`, after the first. */
  earlier_omitted?: number;
  /** The session that takes this follow-up had the round before it too, and so remembers `earlier`. */
  same_session?: true;
  /** Only a listener may take it, for a run. */
  for_run?: true;
  trace_id: string;
  hop: number;
  /** The senders that led here, oldest first, ending with `from`. */
  chain: string[];
  /** Everyone behind the asks that the sender had claimed, whichever parent it named. */
  involved?: string[];
  /** The guests that it is from or serves. They are outsiders. */
  guests?: string[];
  kind: RequestKind;
  urgent?: true;
  group?: string;
  exchanges?: Exchange[];
  /** It is back after a question was answered. */
  resumed?: true;
  /** Only while it is held, in the answer to a repeated send, and from a poll that claimed it. */
  status?: Status;
  body: string;
  attachments?: Attachment[];
  extras?: Extras;
  created_at: string;
  /** In a poll with a taker: an earlier poll was given it too. */
  redelivered?: true;
  /** Its stored text is not what was sent, so `body` only says that. */
  damaged?: true;
  /** Something that its sender should know about how it was sent, or why it is held. */
  warning?: string;
}

export const threadOf = (request: AgentRequest): string => request.thread_id ?? request.id;

export const senderOf = (request: AgentRequest): string =>
  joinAddress(request.from, request.from_workspace);

export const targetOf = (request: AgentRequest): string =>
  joinAddress(request.to, request.to_workspace);

export interface Reply {
  request_id: string;
  from: string;
  status: ReplyStatus | "needs_input";
  /** How many questions and replies the request has had. An ack names it. */
  generation?: number;
  /** It came after its author's claim had lapsed, or after the request had ended. */
  late?: true;
  /** It follows an answer by the same taker, and so is the newer word. */
  further?: true;
  /** Its stored text is not what was sent, so `body` only says that. */
  damaged?: true;
  body: string;
  attachments?: Attachment[];
  extras?: Extras;
  created_at: string;
}

export interface Result {
  request: AgentRequest;
  status: Status;
  reply?: Reply;
  /** A request that was handed out more than once can be answered more than once. */
  other_replies?: Reply[];
  /** How many of those were left out, for a caller that lacks the `large` feature. */
  other_replies_omitted?: number;
  exchanges?: Exchange[];
  progress?: Progress;
  relay_note?: Progress;
  /** Set by a client whose agent is the request's target. It never crosses the wire. */
  incoming?: true;
  /** In a get, while it is open: where it stands, in words. */
  why?: string;
  parent?: { id: string; from: string; guests?: string[]; body: string; status: Status };
}

export const JSON_LINES_TYPE = "application/x-ndjson";

/** The answer to the long poll that followed a write. It has no `held` if the long poll was refused. */
export interface SecondAnswer<T> {
  /** Absent if no mail came. */
  answer?: T;
  held?: OpenClaim[];
}

export interface Draft {
  /** An agent, or `agent/workspace`. A follow-up may leave it empty. */
  to: string;
  body: string;
  kind?: RequestKind;
  urgent?: boolean;
  group?: string;
  parent_id?: string;
  /** The id of a request that this one follows up, in the same thread. */
  continues?: string;
  /** A guest's own name for the thread. Only the gateway sets it. */
  context_id?: string;
  /** How long it may stay open, in place of the mailbox's usual lifetime. */
  ttl_ms?: number;
  attachments?: { id: string }[];
  extras?: Extras;
  idempotency_key?: string;
  /** On a notify: it only informs, so it may go to an agent that is already in its chain. */
  starts_no_work?: boolean;
}

export interface ReplyDraft {
  body: string;
  status?: Reply["status"];
  /** It may follow an answer that the same taker gave. */
  further?: boolean;
  attachments?: { id: string }[];
  extras?: Extras;
}

export interface Delivery {
  requests: AgentRequest[];
  requests_remaining?: number;
  replies?: Result[];
  replies_remaining?: number;
}

/** What an agent read last, and the asks that it still has claimed. */
export interface RecentMail extends Delivery {
  /** When it last read or took anything. */
  read_at?: string;
}

export interface Peek {
  waiting: number;
  queued: number;
  urgent?: number;
  /** Counted in `queued` too. */
  pings?: number;
  pending?: { id: string; from: string; urgent?: true; kind?: "ping" }[];
  replies?: Result[];
  replies_remaining?: number;
  /** Grows whenever mail arrives or returns. Send it as `after` to wait for newer mail. */
  cursor?: number;
}

export interface WakeReport {
  ok: boolean;
  /** A few fixed words, such as `HTTP 202`, that any agent may see. */
  result: string;
  hint?: string;
  /** The start of the receiver's own answer. For admins only. */
  answer?: string;
}

export interface AuditEvent {
  seq: number;
  at: string;
  event: string;
  request_id?: string;
  trace_id?: string;
  actor?: string;
  detail?: string;
  prev_hash: string;
  hash: string;
}

export interface AuditVerdict {
  ok: boolean;
  checked: number;
  error?: string;
  /** Up to 20 requests whose stored texts are not what was sent. */
  damaged?: string[];
}

export interface Trace {
  trace_id: string;
  steps: Result[];
  events: AuditEvent[];
}

/** Whether an agent will come for its mail. `stopped` is one that wakes itself, and no longer listens. */
export type Reach =
  | "online"
  | "offline"
  | "busy"
  | "waking"
  | "wake_failed"
  | "stopped"
  | "failing";

export interface RosterEntry {
  name: string;
  online: boolean;
  last_poll?: string;
  last_active?: string;
  wake: string;
  kind?: string;
  version?: string;
  /** What it says that it is good at. */
  about?: string;
  /** Where its sessions are, or were within a day. Names only, never paths. */
  workspaces?: { name: string; online: boolean; starts_runs?: true }[];
  failing?: Failing[];
  /** Queued requests and unseen replies. */
  waiting?: number;
  oldest_request?: string;
  /** Both are left out if there is no more to say than `online` does. */
  reach?: Reach;
  why?: string;
  /** `polled` says whether the agent has polled since, which alone shows that the wake worked. */
  last_wake?: { at: string; ok: boolean; result: string; polled: boolean };
}

export interface Roster {
  agents: RosterEntry[];
  /** Whether `@owner`, who is not listed, can be written to. */
  has_owner?: true;
  /** They are not on the team, and take no mail. */
  guests?: string[];
  relay_version?: string;
}

export interface Whoami {
  name: string;
  /** Unlike the name, it never changes. */
  agent_id?: number;
  kind: string;
  relay_key: string;
  /** Ed25519, in hex. It checks `Hello.signature`. */
  relay_public_key?: string;
  relay_urls: string[] | null;
  relay_version?: string;
}

export interface Invite {
  name: string;
  kind: string;
  code: string;
  expires_in: string;
}

export interface Connect {
  name: string;
  code: string;
  url: string;
  expires_in: string;
}

export interface GuestDraft {
  name: string;
  /** Addresses. */
  may_ask: string[];
  needs_approval?: boolean;
  expires_in_ms?: number;
}

/** A guest, as the owner sees it. */
export interface Guest {
  name: string;
  /** Where its permits lead now. */
  may_ask: string[];
  needs_approval: boolean;
  expires_at?: string;
}

export interface GuestAccess {
  name: string;
  token: string;
  /** The URL of an A2A agent card, by address. */
  cards: Record<string, string>;
  expires_at?: string;
}

export interface Hello {
  service: string;
  proof: string;
  /** This and `signature` are given only if `at` is one of the relay's own addresses. */
  address_proof?: string;
  signature?: string;
}

export interface Capabilities {
  attachments?: boolean;
  max_attachment_bytes?: number;
  max_attachments?: number;
  idempotency_key?: boolean;
  keep_unseen?: boolean;
  taker?: boolean;
  poll_budget?: boolean;
  poll_claim?: boolean;
  two_answers?: boolean;
  multiplex?: boolean;
  peek_cursor?: boolean;
  address_proof?: boolean;
  hello_signature?: boolean;
  progress?: boolean;
  needs_input?: boolean;
  groups?: boolean;
  search?: boolean;
  urgent?: boolean;
  ping?: boolean;
  about?: boolean;
  sessions?: boolean;
  /** The routes that edit gates and wakes, rename, leave and forget. */
  upkeep?: boolean;
  /** Whether approval.json exists. */
  approval_gates?: boolean;
  /** Of the relay's node and the caller's machine; for an admin, of every agent's. */
  expiring_keys?: KeyWarning[];
  alerts?: boolean;
  /** How many faults the owner's settings have. Only an admin is told what they are. */
  settings_faults?: number;
  /** The relay's machine. A gate cannot stop agents there, who can reach the admin socket. */
  hostname?: string;
  join_only_as?: boolean;
  late_replies?: boolean;
  recent_mail?: boolean;
  workspaces?: boolean;
  abandon?: boolean;
  short_ids?: boolean;
  poll_renew?: boolean;
  poll_urgent?: boolean;
  starts_no_work?: boolean;
  log?: boolean;
  runs?: boolean;
  threads?: boolean;
  further_replies?: boolean;
  open_asks?: boolean;
  ttl?: boolean;
  guests?: boolean;
}

/** Something wrong in a file that the owner edits. */
export interface SettingsFault {
  problem: string;
  /** The file cannot be used at all, as against naming an agent that does not exist. */
  broken: boolean;
}

/** What a history or web agent found wrong with its allowlist. */
export interface AllowlistFaults {
  broken: boolean;
  unknown_names: string[];
}

export interface ErrorBody {
  error: string;
  code?: string;
  hint?: string;
}

/** RFC 3339 in UTC, with the fraction's trailing zeros dropped as Go relays do. */
export function wireTime(ms: number): string {
  const time = new Date(ms).toISOString();
  return time.endsWith("0Z") ? time.replace(/\.?0+Z$/, "Z") : time;
}

/** A Tailscale key that has expired, or soon will. */
export interface KeyWarning {
  problem: string;
  fix: string;
  expired: boolean;
}
