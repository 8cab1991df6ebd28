import { PEEK_REQUESTS } from "../../protocol/limits.ts";
import type { Peek } from "../../protocol/wire.ts";
import { mailTopic } from "../bell.ts";
import type { Mailbox } from "../engine.ts";
import type { Agent } from "../store/agent_table.ts";
import { confirm } from "../team/identify.ts";
import { unseenReplies } from "./batch.ts";
import { holdFor } from "./hold.ts";
import type { PollOptions } from "./poll.ts";

/**
 * Describes the waiting mail, changing nothing. It is held until there is mail newer than the
 * cursor `after`; when the hold ends it still describes any older mail.
 */
export async function peek(
  mailbox: Mailbox,
  agent: Agent,
  options: PollOptions & { after: number },
): Promise<Peek | undefined> {
  const { store, clock } = mailbox;
  const newerThan = (after: number): Peek | undefined => {
    confirm(mailbox, agent);
    const { requests, replies } = store.requests.waiting(agent.id, clock.now(), 0);
    const unseen = options.withReplies ? replies.count : 0;
    const cursor = Math.max(requests.newest, unseen && replies.newest);
    if (cursor <= after) return undefined;

    const pending = store.requests.queued(agent.id, clock.now(), PEEK_REQUESTS)
      .map(({ id, sender }) => ({ id, from: sender }));
    const shown = options.withReplies ? unseenReplies(store, agent, options.budget) : undefined;
    return {
      waiting: requests.count + unseen,
      queued: requests.count,
      pending: pending.length > 0 ? pending : undefined,
      replies: shown?.items,
      replies_remaining: unseen - (shown?.items.length ?? 0) || undefined,
      cursor,
    };
  };
  return await holdFor(mailbox, mailTopic(agent.id), options, () => newerThan(options.after)) ??
    newerThan(0);
}
