import { BATCH_REQUESTS, KIB, MAX_RESPONSE_BYTES } from "../../protocol/limits.ts";
import type { AgentRequest, Delivery } from "../../protocol/wire.ts";
import { mailTopic } from "../bell.ts";
import { type Mailbox, newId, record } from "../engine.ts";
import type { Agent } from "../store/agent_table.ts";
import type { RequestRow } from "../store/request_table.ts";
import { confirm, writeAs } from "../team/identify.ts";
import { type Batch, fillBatch, unseenReplies } from "./batch.ts";
import { startClaim } from "./handle.ts";
import { type Hold, holdFor } from "./hold.ts";
import { requeue } from "./transitions.ts";
import { requestView } from "./views.ts";

export interface PollOptions extends Hold {
  withReplies: boolean;
  /** Encoded bytes for the requests, and as many again for the replies. */
  budget: number;
  /** The most requests to take, if fewer than a batch. */
  limit?: number;
  /** The client's name for this poll. Repeating it gets the same requests again. */
  taker?: string;
  /** Claim the asks too, if they come before this time. */
  claimBefore?: number;
}

const NOTHING: Batch<never> = { items: [], bytes: 0 };

/** Waits for mail, and leases the queued requests to the caller. Marks no reply seen. */
export async function poll(
  mailbox: Mailbox,
  agent: Agent,
  options: PollOptions,
): Promise<Delivery | undefined> {
  const { store, clock } = mailbox;
  const taker = options.taker ?? newId(mailbox);
  const look = async (): Promise<Delivery | undefined> => {
    confirm(mailbox, agent);
    // An empty poll is a read, and costs no commit.
    const requests =
      await (store.inbox.hasFor(agent.id, taker, clock.now())
        ? writeAs(mailbox, agent, () => take(mailbox, agent, taker, options))
        : NOTHING);
    const unseen = options.withReplies ? store.inbox.countUnseen(agent, clock.now()) : 0;
    if (requests.items.length + unseen === 0) return undefined;

    const replies = unseen > 0 ? unseenReplies(store, agent, clock.now(), options.budget) : NOTHING;
    // One worst-case request and one worst-case reply are too much for a Go client together.
    const shown = requests.bytes + replies.bytes < MAX_RESPONSE_BYTES - KIB ? replies.items : [];
    return {
      requests: requests.items,
      requests_remaining: store.inbox.countQueued(agent.id, clock.now()) || undefined,
      replies: shown.length > 0 ? shown : undefined,
      replies_remaining: unseen - shown.length || undefined,
    };
  };
  const delivery = await holdFor(mailbox, mailTopic(agent.id), options, look, mailbox.earlyBell);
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

function take(
  mailbox: Mailbox,
  agent: Agent,
  taker: string,
  { budget, signal, limit = BATCH_REQUESTS, taker: isOurClient, claimBefore = 0 }: PollOptions,
): Batch<AgentRequest> {
  if (signal?.aborted) return NOTHING;
  const { store, clock, policy } = mailbox;
  const now = clock.now();
  const lostInTransit = store.requests.takenBy(agent.id, taker);
  const rows = lostInTransit.length > 0 ? lostInTransit : store.inbox.queued(agent.id, now, limit);
  const claims = ({ kind, expires_at }: RequestRow): boolean =>
    kind === "ask" && now < claimBefore && now < expires_at;

  const batch = fillBatch(rows, budget, (row): AgentRequest => {
    const earlier = row.deliveries - row.questions - Number(row.status !== "queued");
    return {
      ...requestView(store, row),
      status: claims(row) ? "claimed" : undefined,
      redelivered: isOurClient && earlier > 0 ? true : undefined,
    };
  });
  for (const request of rows.slice(0, batch.items.length)) {
    const claimant = { taker, session: agent.session };
    store.requests.deliver(request.seq, claimant, now, now + policy.deliveryLeaseMs);
    record(mailbox, "delivered", { actor: agent.name, request });
    if (claims(request)) startClaim(mailbox, agent, request, { taker }, now);
  }
  return batch;
}
