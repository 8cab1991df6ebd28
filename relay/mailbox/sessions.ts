/** Several sessions of one agent: which of them is alive, and what each is holding. */
import { MINUTE } from "../../protocol/duration.ts";
import { type HeldWork, wireTime } from "../../protocol/wire.ts";
import { mailTopic } from "../bell.ts";
import { type Mailbox, ring } from "../engine.ts";
import type { Agent } from "../store/agent_table.ts";
import type { RequestRow } from "../store/request_table.ts";
import type { Store } from "../store/store.ts";
import { writeAs } from "../team/identify.ts";

const MOST_REMINDED = 10;

/** Notes that a session which has asked something is still there. It writes once a minute at most. */
export async function keepAlive({ store, clock }: Mailbox, { id, session }: Agent): Promise<void> {
  const seenAt = session && store.sessions.seenAt(id, session);
  if (!seenAt || Math.abs(clock.now() - seenAt) < MINUTE) return;
  await store.db.write(() => store.sessions.touch(id, session, clock.now()));
}

/** Hands a session's replies and claims to the agent's other sessions at once. */
export function endSession(mailbox: Mailbox, agent: Agent): Promise<void> {
  return writeAs(mailbox, agent, () => {
    if (!agent.session) return;
    mailbox.store.sessions.end(agent.id, agent.session);
    mailbox.store.requests.disown(agent.id, agent.session);
    ring(mailbox, mailTopic(agent.id));
  });
}

/** Those that this caller is working on. A caller or a claim with no session could be anyone's. */
export function claimedBy({ session }: Agent, asks: RequestRow[]): RequestRow[] {
  return asks.filter(({ status, holder_session }) =>
    status === "claimed" && (!session || !holder_session || holder_session === session)
  );
}

export function heldWork(store: Store, agent: Agent): HeldWork[] {
  return claimedBy(agent, store.requests.asksInHand(agent.id))
    .sort((a, b) => b.urgent - a.urgent || a.taken_at! - b.taken_at! || a.seq - b.seq)
    .slice(0, MOST_REMINDED)
    .map(({ id, sender, urgent, taken_at }) => ({
      id,
      from: sender,
      urgent: urgent ? true : undefined,
      claimed_at: wireTime(taken_at!),
    }));
}
