import { OWNER_NAME } from "../../protocol/names.ts";
import { refuse } from "../../protocol/refusals.ts";
import { mailTopic } from "../bell.ts";
import { type Engine, type Mailbox, record, ring } from "../engine.ts";
import { end, tellSender } from "../mailbox/transitions.ts";
import { betweenCommits, REQUESTS_PER_COMMIT } from "../slices.ts";
import type { Agent } from "../store/agent_table.ts";
import type { RequestRow } from "../store/request_row.ts";

/** The joined agent of that name, or a refusal that lists the names there are. */
export function member({ store }: Mailbox, name: string): Agent {
  const agent = store.agents.named(name);
  if (agent) return agent;
  const [renamed] = store.agents.formerlyNamed(name);
  throw refuse.noSuchAgent(name, store.agents.names(), renamed?.name);
}

/** `member`, for what cannot be done to the owner. */
export function joinedAgent(mailbox: Mailbox, name: string): Agent {
  if (name === OWNER_NAME) throw refuse.notForOwner();
  return member(mailbox, name);
}

/** Cuts an agent off, and gives the number of open requests from or to it that this cancelled. */
export async function remove(engine: Engine, admin: string, name: string): Promise<number> {
  let cancelled = 0;
  while (true) {
    // The agent goes in the commit that ends its last request, so a crash leaves none orphaned.
    const isDone = await engine.store.db.write(() => {
      const agent = joinedAgent(engine, name);
      const open = engine.store.requests.openFromOrTo(agent.id, REQUESTS_PER_COMMIT);
      for (const request of open) cancelForRemoval(engine, admin, agent, request);
      cancelled += open.length;
      if (open.length === REQUESTS_PER_COMMIT) return false;
      cutOff(engine, admin, agent, cancelled);
      return true;
    });
    if (isDone) return cancelled;
    await betweenCommits(engine.store.db);
  }
}

function cancelForRemoval(engine: Engine, admin: string, agent: Agent, request: RequestRow): void {
  end(engine, request, "cancelled", { actor: admin, detail: { removed: agent.name } });
  if (request.sender_id === agent.id) return;
  tellSender(engine, request, `it was cancelled, because ${agent.name} was removed from the team.`);
}

function cutOff(engine: Engine, admin: string, agent: Agent, cancelled: number): void {
  const { store, clock } = engine;
  const { name } = agent;
  store.agents.remove(agent.id, clock.now());
  store.invites.retire(name);
  store.secrets.revoke(agent.id);
  engine.keys?.rotateShared();
  record(engine, "removed", { actor: admin, detail: { name, cancelled } });
  ring(engine, mailTopic(agent.id));
}
