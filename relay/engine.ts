import { type Policy, SHORT_ID_BYTES } from "../protocol/limits.ts";
import type { AllowlistFaults } from "../protocol/wire.ts";
import type { Clock } from "../host/async.ts";
import type { PrivateSettings } from "../host/json_file.ts";
import type { Fields, Log } from "../host/log.ts";
import { clusteredId, type Random } from "../host/random.ts";
import type { Gates } from "./approval/gates.ts";
import type { AttachmentStore } from "./attachments/attachment_store.ts";
import type { Checkpoint } from "./audit.ts";
import { type Bell, LOG_TOPIC } from "./bell.ts";
import type { Offer } from "./dist/offer.ts";
import type { LongPollCounter } from "./mailbox/long_poll.ts";
import type { Network } from "./network.ts";
import type { RelayKeys } from "./relay_key.ts";
import type { Agent } from "./store/agent_table.ts";
import { MAX_UNINDEXED_EVENTS } from "./store/history_index.ts";
import type { NewRequest, RequestRow } from "./store/request_row.ts";
import type { Store } from "./store/store.ts";
import type { Presence } from "./team/presence.ts";
import type { RateLimiter } from "./throttle.ts";
import type { WakeEntry } from "./wakes/wake_settings.ts";

/** What the rules of sending and answering act on. A room needs no more than this. */
export interface Mailbox {
  store: Store;
  attachmentStore: AttachmentStore;
  clock: Clock;
  /** The time in which leases and lifetimes are counted. */
  runningTime: Pick<Clock, "now">;
  random: Random;
  bell: Bell;
  log: Log;
  policy: Policy;
  loggedRejections: RateLimiter;
  presence: Presence;
  longPolls: LongPollCounter;
  /** Aborts when the relay begins to stop, or the room fails. */
  stopping: AbortSignal;
  /** Inside a write: creates the target of a send if it is new. Only a room does; a relay refuses. */
  admit?(name: string): Agent;
  gates?: Gates;
  /** Where the owner can have alerts: on a relay and at home. */
  alerts?: {
    /** Of their settings. They are on if that file exists. */
    path: string;
    /** Inside a write: queues an alert, if the event calls for one. */
    queueFor(mailbox: Mailbox, event: RequestEvent): void;
    /** Home has no daemon to send them. */
    startSender?(): void;
  };
  /**
   * Set at home, where a workspace is one session and those that follow it in its folder. Replies
   * and answers therefore go back to a workspace, and claims end with their session.
   */
  home?: {
    /** Whether a session is there to take a queued request, and if not, what the owner can do. */
    describeTarget(request: RequestRow): { cause: string; fix?: string };
    /** The workspaces of an agent's open sessions. */
    openWorkspaces(agent: string): string[];
  };
  /** The folder of a project's room. */
  roomDir?: string;
  /** The wake method that the owner has set for an agent. */
  wakeMethodOf?(name: string): string | undefined;
  /** How many wakes an hour the relay may send it, if it sends any. */
  wakeCapOf?(name: string): number | undefined;
  /** Whether an agent is waiting for mail in another process. */
  isListening?(name: string): boolean;
  /** Whether the agent's client can answer a ping. If absent, all agents are assumed to. */
  answersPings?(agent: Agent): boolean;
}

/** Everything that the relay's routes act on. */
export interface Engine extends Mailbox {
  /** The keys that prove the relay's identity. A room has none. */
  keys?: RelayKeys;
  /** The folder of its state and settings. */
  dir: string;
  network: Network;
  offer: Offer;
  wakeSettings: PrivateSettings<Map<string, WakeEntry>>;
  /** What each service last reported of its allowlist, by its agent's id. */
  allowlistFaults: Map<number, AllowlistFaults>;
  checkpoint: Checkpoint;
  wrongCodes: RateLimiter;
}

export interface RequestEvent {
  seq: number;
  name: string;
  actor: string;
  /** As it was before the event. */
  request: Omit<NewRequest, "created_at" | "arrival">;
  detail?: Fields;
}

/** Inside a write: appends an audit event, logs it once it is on disk, and gives its `seq`. */
export function record(
  mailbox: Mailbox,
  event: string,
  { actor, request, detail, digest }: {
    actor: string;
    request?: RequestEvent["request"];
    detail?: Fields;
    /** Of the message that this event stored. */
    digest?: string;
  },
): number {
  const { store, clock, log, bell, alerts } = mailbox;
  store.db.afterCommit(() => {
    log(event, { actor, request: request?.id, ...detail });
    if (request) bell.ring(LOG_TOPIC);
  });
  const seq = store.audit.append({
    at: clock.now(),
    event,
    request_id: request?.id ?? "",
    trace_id: request?.trace_id ?? "",
    actor,
    detail: detail || digest ? JSON.stringify({ ...detail, digest }) : "",
  });
  if (seq % MAX_UNINDEXED_EVENTS === 0) store.historyIndex.catchUp();
  if (request) alerts?.queueFor(mailbox, { seq, name: event, actor, request, detail });
  return seq;
}

/** Inside a write: rings the bell once the change is on disk. */
export function ring({ store, bell }: Mailbox, topic: string): void {
  store.db.afterCommit(() => bell.ring(topic));
}

export function newId({ random, policy, clock }: Mailbox): string {
  return clusteredId(random, policy.idBytes, clock.now());
}

/** Inside a write: the next request's `seq`, and an id that starts like no other request's. */
export function nextRequest(mailbox: Mailbox): Pick<RequestRow, "id" | "seq"> {
  const { random, policy, store } = mailbox;
  const randomId = (): string =>
    random(policy.shortRequestIds ? SHORT_ID_BYTES : policy.idBytes).toHex();
  for (let id = policy.shortRequestIds ? randomId() : newId(mailbox);; id = randomId()) {
    const seq = store.requests.nextSeq(id.slice(0, 2 * SHORT_ID_BYTES));
    if (seq !== undefined) return { id, seq };
  }
}
