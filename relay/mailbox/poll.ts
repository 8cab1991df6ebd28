/** How an agent looks at its mail and takes it. */
import { toBytes } from "../../protocol/bytes.ts";
import {
  BATCH_REPLIES,
  BATCH_REQUESTS,
  KIB,
  MAX_RESPONSE_BYTES,
  PEEK_REQUESTS,
} from "../../protocol/limits.ts";
import { RELAY_NAME } from "../../protocol/names.ts";
import {
  type AgentRequest,
  type Delivery,
  isWithTarget,
  type Peek,
  type RecentMail,
  type Result,
  wireTime,
} from "../../protocol/wire.ts";
import { mailTopic } from "../bell.ts";
import { type Mailbox, newId, record } from "../engine.ts";
import type { Agent } from "../store/agent_table.ts";
import type { RequestRow } from "../store/request_row.ts";
import type { Store } from "../store/store.ts";
import { isKeptFromRun } from "../team/guests.ts";
import { confirm, writeAs } from "../team/identify.ts";
import { afterClaim, claimLeaseOf } from "./handle.ts";
import { type LongPoll, longPoll } from "./long_poll.ts";
import { takenView } from "./threads.ts";
import { answer, requeue } from "./transitions.ts";
import { parentView, repliesTo, resultView } from "./views.ts";

export interface PollOptions extends LongPoll {
  withReplies: boolean;
  /** Encoded bytes for the requests, and as many again for the replies. */
  budget: number;
  /** The client's name for this poll. Repeating it gets the same requests again. */
  taker?: string;
  /** Claim the asks too, if they come before this time. */
  claimBefore?: number;
  urgentOnly?: boolean;
}

const MAX_SHOWN_AGAIN = 100;
const DAMAGED_REQUEST = "tincan did not deliver this request, because its text was damaged on " +
  "the relay's disk. Send it again, and tell the owner to run `tincan audit-verify`.";

const NOTHING: Batch<never> = { items: [], bytes: 0 };

/** Waits for mail, and leases the queued requests to the caller. Marks no reply seen. */
export async function poll(
  mailbox: Mailbox,
  agent: Agent,
  options: PollOptions,
): Promise<Delivery | undefined> {
  const { store, runningTime } = mailbox;
  const taker = options.taker ?? newId(mailbox);
  const look = async (): Promise<Delivery | undefined> => {
    confirm(mailbox, agent);
    // An empty poll is a read, and costs no commit.
    const requests = store.inbox.hasFor(agent, taker, runningTime.now(), options)
      ? await writeAs(mailbox, agent, () => take(mailbox, agent, taker, options))
      : NOTHING;
    const unseen = options.withReplies && !options.urgentOnly
      ? store.inbox.countUnseen(agent, runningTime.now())
      : 0;
    if (requests.items.length + unseen === 0) return undefined;

    const replies = unseen > 0
      ? unseenReplies(store, agent, runningTime.now(), options.budget)
      : NOTHING;
    // One worst-case request and one worst-case reply are too much for a Go client together.
    const fits = requests.bytes === 0 || requests.bytes + replies.bytes < MAX_RESPONSE_BYTES - KIB;
    const shown = fits ? replies.items : [];
    return {
      requests: requests.items,
      requests_remaining: store.inbox.countQueued(agent, runningTime.now()) || undefined,
      replies: shown.length > 0 ? shown : undefined,
      replies_remaining: unseen - shown.length || undefined,
    };
  };
  const delivery = await longPoll(mailbox, mailTopic(agent.id), options, look);
  if (!options.signal?.aborted) return delivery;
  if (delivery?.requests.length) await release(mailbox, agent, taker);
  return undefined;
}

/** Puts back everything that a poll took and that is still unanswered. Gives the count. */
export function release(mailbox: Mailbox, agent: Agent, taker: string): Promise<number> {
  return writeAs(mailbox, agent, () => {
    const taken = mailbox.store.requests.takenBy(agent.id, taker);
    for (const request of taken) {
      requeue(mailbox, request, { actor: agent.name, detail: { reason: "released" } });
    }
    return taken.length;
  });
}

/** Restarts the lease of what a poll took and has not claimed, and gives those ids. */
export async function renew(mailbox: Mailbox, agent: Agent, taker: string): Promise<string[]> {
  const { store: { requests }, runningTime, policy } = mailbox;
  // With nothing to renew it is a read, and costs no commit.
  if (requests.unclaimedBy(agent.id, taker).length === 0) return [];
  return await writeAs(
    mailbox,
    agent,
    () => requests.renew(agent.id, taker, runningTime.now() + policy.deliveryLeaseMs),
  );
}

function take(
  mailbox: Mailbox,
  agent: Agent,
  taker: string,
  options: PollOptions,
): Batch<AgentRequest> {
  const { budget, signal, claimBefore = 0 } = options;
  // Only our own client names its polls, and only it understands `redelivered`.
  const isOurClient = options.taker !== undefined;
  if (signal?.aborted) return NOTHING;
  const { store, clock, runningTime, policy } = mailbox;
  const now = runningTime.now();
  const { session, workspace } = agent;
  const lostInTransit = store.requests.takenBy(agent.id, taker)
    .filter(({ taker_workspace }) => taker_workspace === (workspace ?? null));
  const rows = lostInTransit.length > 0
    ? lostInTransit
    : store.inbox.queued(agent, now, BATCH_REQUESTS, options);
  const shouldClaim = ({ kind, expires_at }: RequestRow): boolean =>
    kind === "ask" && clock.now() < claimBefore && now < expires_at;

  const batch = fillBatch(rows, budget, (row): AgentRequest => {
    const earlierDeliveries = row.deliveries - row.questions - Number(row.status !== "queued");
    return {
      ...takenView(store, agent, { ...row, taker_workspace: workspace ?? null }),
      status: shouldClaim(row) ? "claimed" : undefined,
      redelivered: isOurClient && earlierDeliveries > 0 ? true : undefined,
    };
  });
  for (const [index, { damaged, status }] of batch.items.entries()) {
    const request = rows[index]!;
    const claimant = { taker, session, workspace };
    const isClaim = status === "claimed" && !damaged;
    const leaseEnd = now + (isClaim ? claimLeaseOf(mailbox, request) : policy.deliveryLeaseMs);
    // Even if it is damaged, or the relay's reply would use up the one that an earlier taker may send.
    store.requests.deliver(
      request,
      isClaim ? "claimed" : "delivered",
      claimant,
      clock.now(),
      leaseEnd,
    );
    if (damaged) {
      answer(mailbox, request, "failed", { body: DAMAGED_REQUEST, attachments: "" }, RELAY_NAME);
      continue;
    }
    record(mailbox, "delivered", { actor: agent.name, request });
    if (isClaim) afterClaim(mailbox, agent, request);
  }
  const items = batch.items.filter(({ damaged }) => !damaged);
  const wereAllDamaged = items.length === 0 && batch.items.length > 0;
  return wereAllDamaged ? take(mailbox, agent, taker, options) : { ...batch, items };
}

/** What the caller's workspace read last, and the asks that it has claimed. It changes nothing. */
export function recentMail({ store }: Mailbox, agent: Agent, budget: number): RecentMail {
  const read = store.reads.latest(agent, MAX_SHOWN_AGAIN).filter((row) =>
    !isKeptFromRun(store, agent, row)
  );
  const claimed = store.requests.latestClaimedAsks(agent, MAX_SHOWN_AGAIN);
  const readAt = Math.max(read[0]?.read_at ?? 0, ...claimed.map(({ taken_at }) => taken_at!));
  const distinct = [...new Map(read.map((row) => [row.id, row])).values()];
  const wasReceived = ({ sender_id, target_id, target_workspace }: RequestRow): boolean =>
    target_id === agent.id && (sender_id !== agent.id || target_workspace === agent.workspace);
  const taken = [...distinct.filter(wasReceived), ...claimed]
    .sort((a, b) => b.taken_at! - a.taken_at! || b.seq - a.seq);
  // A question that has been answered since has nothing left to show.
  const answered = distinct.filter((row) =>
    !wasReceived(row) && !isWithTarget(row.status) && repliesTo(store, row).length > 0
  );
  const requests = fillBatch(taken, budget, (row) => takenView(store, agent, row)).items;
  const replies = replyBatch(store, answered, budget).items;
  return {
    requests: requests.reverse(),
    requests_remaining: taken.length - requests.length || undefined,
    replies: replies.reverse(),
    replies_remaining: answered.length - replies.length || undefined,
    read_at: readAt > 0 ? wireTime(readAt) : undefined,
  };
}

/**
 * Describes the waiting mail, changing nothing. It waits for mail newer than the cursor
 * `after`. If none comes in time, it describes any older mail.
 */
export async function peek(
  mailbox: Mailbox,
  agent: Agent,
  options: PollOptions & { after: number },
): Promise<Peek | undefined> {
  const { store, runningTime } = mailbox;
  const base = store.state.cursorBase();
  const newerThan = (after: number): Peek | undefined => {
    confirm(mailbox, agent);
    const now = runningTime.now();
    const { requests, replies } = store.inbox.waiting(agent, now, 0);
    const unseen = options.withReplies ? replies.count : 0;
    const newest = Math.max(requests.newest, unseen > 0 ? replies.newest : 0);
    const cursor = base + newest;
    if (newest === 0 || cursor <= after) return undefined;

    const pings = requests.pings > 0 ? store.inbox.pings(agent, now, PEEK_REQUESTS) : [];
    const others = store.inbox.queued(agent, now, PEEK_REQUESTS + requests.pings)
      .filter(({ kind }) => kind !== "ping").slice(0, PEEK_REQUESTS);
    const pending: Peek["pending"] = [...pings, ...others].map(({ id, sender, urgent, kind }) => ({
      id,
      from: sender,
      urgent: urgent ? true : undefined,
      kind: kind === "ping" ? kind : undefined,
    }));
    const shown = options.withReplies
      ? unseenReplies(store, agent, now, options.budget)
      : undefined;
    const queued = requests.count + requests.pings;
    return {
      waiting: queued + unseen,
      queued,
      urgent: requests.urgent || undefined,
      pings: requests.pings || undefined,
      pending: pending.length > 0 ? pending : undefined,
      replies: shown?.items,
      replies_remaining: unseen - (shown?.items.length ?? 0) || undefined,
      cursor,
    };
  };
  // A cursor from the future means that the state was put back to an earlier copy.
  const after = options.after > base + store.audit.head().seq ? 0 : options.after;
  return await longPoll(mailbox, mailTopic(agent.id), options, () => newerThan(after)) ??
    newerThan(0);
}

interface Batch<T> {
  items: T[];
  /** Their size as JSON. */
  bytes: number;
}

/** The leading rows whose JSON fits the budget. The first is always taken, or it would block. */
function fillBatch<T>(
  rows: RequestRow[],
  budget: number,
  view: (row: RequestRow) => T,
): Batch<T> {
  const batch: Batch<T> = { items: [], bytes: 0 };
  for (const row of rows) {
    const item = view(row);
    const bytes = batch.bytes + toBytes(JSON.stringify(item)).length + 1;
    if (bytes > budget && batch.items.length > 0) break;
    batch.items.push(item);
    batch.bytes = bytes;
  }
  return batch;
}

/** The agent's oldest unseen replies, each with the request that it was working on when it asked. */
function unseenReplies(
  store: Store,
  agent: Agent,
  now: number,
  budget: number,
): Batch<Result> {
  return replyBatch(store, store.inbox.withUnseenReply(agent, now, BATCH_REPLIES), budget);
}

function replyBatch(store: Store, rows: RequestRow[], budget: number): Batch<Result> {
  return fillBatch(rows, budget, (row) => ({
    ...resultView(store, row),
    parent: parentView(store, row),
  }));
}
