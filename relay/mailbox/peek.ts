import { PEEK_REQUESTS } from "../../protocol/limits.ts";
import type { Peek } from "../../protocol/wire.ts";
import { mailTopic } from "../bell.ts";
import type { Engine } from "../engine.ts";
import type { Agent } from "../store/agent_table.ts";
import { confirm } from "../team/identify.ts";
import { unseenReplies } from "./batch.ts";
import { holdFor } from "./hold.ts";
import type { PollOptions } from "./poll.ts";

/** Waits for mail and describes it, changing nothing. */
export function peek(
  engine: Engine,
  agent: Agent,
  options: PollOptions,
): Promise<Peek | undefined> {
  const { store, clock } = engine;
  return holdFor(engine, mailTopic(agent.id), options, () => {
    confirm(engine, agent);
    const queued = store.requests.countQueued(agent.id, clock.now());
    const unseen = options.withReplies ? store.requests.countUnseen(agent.id) : 0;
    if (queued + unseen === 0) return undefined;

    const pending = store.requests.queued(agent.id, clock.now(), PEEK_REQUESTS)
      .map(({ id, sender }) => ({ id, from: sender }));
    const replies = options.withReplies ? unseenReplies(store, agent, options.budget) : undefined;
    return {
      waiting: queued + unseen,
      queued,
      pending: queued > 0 ? pending : undefined,
      replies: replies?.items,
      replies_remaining: unseen - (replies?.items.length ?? 0) || undefined,
    };
  });
}
