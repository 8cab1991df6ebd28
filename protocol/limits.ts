import { DAY, HOUR, MINUTE, SECOND } from "./duration.ts";

export const KIB = 1024;
export const MIB = 1024 * KIB;

/** The text of one request or reply, in UTF-8 bytes. */
export const MAX_BODY_BYTES = 256 * KIB;
/** JSON spends six bytes on a control character, so a legal body can need 1.5 MiB. */
export const MAX_HTTP_BODY_BYTES = 2 * MIB;
/** For a call that carries no message. The largest is a full list of acks. */
export const MAX_SMALL_HTTP_BODY_BYTES = 64 * KIB;
/** Any machine of the tailnet may send a join, so it gets the least room. */
export const MAX_JOIN_BYTES = 4 * KIB;
/** Go clients read no more of a JSON response than this. */
export const MAX_RESPONSE_BYTES = 4 * MIB;

/** A poll's requests, and its replies, each stop at this encoded size. */
export const BATCH_BYTES = MIB;
export const BATCH_REQUESTS = 20;
export const BATCH_REPLIES = 50;
export const PEEK_REQUESTS = 50;
export const MAX_ACKS = 500;
/** How much of an earlier message comes with a later one, as a reminder. */
export const EXCERPT_CHARACTERS = 1000;
/** A follow-up comes with its thread's first round, and this many of the latest. */
export const EARLIER_ROUNDS = 8;
/** Shared equally among those rounds' texts. */
export const EARLIER_CHARACTERS = 18_000;
export const MAX_OPEN_ASKS = 500;
export const MAX_TTL_MS = 30 * DAY;

/** No two requests of a mailbox start with the same this many bytes. */
export const SHORT_ID_BYTES = 4;

/** The fewest characters of an id that can stand for it. */
export const MIN_ID_PREFIX = 6;

export const MAX_HOPS = 4;
export const MAX_GROUP = 8;

export const MAX_NOTE_BYTES = KIB;
export const MAX_QUESTION_BYTES = 16 * KIB;
/** After this many, two models are more likely going in circles than getting somewhere. */
export const MAX_QUESTIONS = 3;
/** A request can get one reply for each time that it is handed out, up to this many. */
export const MAX_REPLIES = 4;
/** How many more replies may follow an answer that turned out to be only "on it". */
export const MAX_FURTHER_REPLIES = 5;
export const MAX_ABOUT_CHARACTERS = 200;

export const URGENT_PER_HOUR = 5;
export const URGENT_LEASE_MS = 10 * MINUTE;

/** After this long without a call, a session's replies go to any session of its agent. */
export const SESSION_SILENCE_MS = 10 * MINUTE;

/** `inbox --again` shows what was read within this long of the last reading. */
export const RECENTLY_READ_MS = 10 * MINUTE;

export const MAX_QUERY_BYTES = 4 * KIB;
export const DEFAULT_SEARCH_HITS = 20;
export const MAX_SEARCH_HITS = 50;

export const MAX_ATTACHMENT_BYTES = 10 * MIB;
export const MAX_ATTACHMENTS = 8;
/** How long an upload is kept if no message carries it. */
export const UNSENT_UPLOAD_MS = DAY;
/** How long a message's files are kept after its request has ended. */
export const ENDED_ATTACHMENT_MS = 7 * DAY;

export const DEFAULT_TRACES = 20;
export const MAX_TRACES = 200;

/** Stays under the 30 s after which sandbox proxies cut an idle connection. */
export const MAX_POLL_SECONDS = 25;
/**
 * A poll may claim only while it is this young. An older one may be a dead connection, and a claim
 * would keep the request from the agent's other readers for the whole claim lease.
 */
export const FRESH_POLL_MS = SECOND;
/** Far more than an agent's sessions need. Each takes a connection, and is woken by all new mail. */
export const MAX_LONG_POLLS = 256;
/** Leaves a tool call well inside the shortest app timeout. */
export const MAX_INLINE_WAIT_MS = 20 * SECOND;
/** Two long polls and some slack, so one slow reconnect does not show as offline. */
export const ONLINE_WINDOW_MS = 55 * SECOND;

/** On a team, a workspace can be sent to for this long after its last call. */
export const WORKSPACE_REMEMBERED_MS = DAY;
/** For each agent. The one that has been silent longest makes room. */
export const MAX_WORKSPACES = 32;

/** How long a request waits for approval, unless approval.json says. */
export const DEFAULT_HOLD_MS = 2 * HOUR;

export const INVITE_LIFETIME_MS = 10 * MINUTE;
/** A hundred tries in a code's lifetime, against 2^40 codes. */
export const WRONG_CODES_PER_MINUTE = 10;

/** The limits that can differ from one relay to another. */
export interface Policy {
  /** New requests per sender per minute; 0 for no limit. */
  rateLimit: number;
  /** Urgent requests per sender per hour; 0 for no limit. */
  urgentLimit: number;
  /** A queue this long refuses any sender that already has `queueShare` requests in it. */
  queueLimit: number;
  queueShare: number;
  /** Ids are this many bytes, in hex. */
  idBytes: number;
  /** Requests have ids of only `SHORT_ID_BYTES`. */
  shortRequestIds: boolean;
  deliveryLeaseMs: number;
  claimLeaseMs: number;
  /** How often a claim may lapse and its request be handed out again. One more, and it fails. */
  lapsesAllowed: number;
  requestTtlMs: number;
  /** How long a finished request keeps its texts. For ever, if unset. */
  retainMs?: number;
  /** The relay looks at its clock every second, so a longer gap than this is time that it slept. */
  sleepGapMs: number;
  /** How long a reply may go unseen before its asker is woken for it. */
  replyGraceMs: number;
  /** Attachments kept at once, for one uploader and for all. */
  agentQuotaBytes: number;
  relayQuotaBytes: number;
  /** Uploads leave this much of the disk free, so that messages never lack room. */
  spareDiskBytes: number;
}

export const DEFAULT_POLICY: Policy = {
  rateLimit: 30,
  urgentLimit: URGENT_PER_HOUR,
  queueLimit: 10_000,
  queueShare: 100,
  idBytes: 10,
  shortRequestIds: false,
  lapsesAllowed: 2,
  deliveryLeaseMs: 2 * MINUTE,
  claimLeaseMs: 30 * MINUTE,
  requestTtlMs: 24 * HOUR,
  sleepGapMs: 2 * SECOND,
  replyGraceMs: MINUTE,
  agentQuotaBytes: 200 * MIB,
  relayQuotaBytes: 1024 * MIB,
  spareDiskBytes: 512 * MIB,
};

/** How many unknown names in its allowlist a service reports to the relay. */
export const MAX_REPORTED_NAMES = 20;
