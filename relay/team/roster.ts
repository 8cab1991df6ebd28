import { MAX_ABOUT_CHARACTERS } from "../../protocol/limits.ts";
import { OWNER_NAME } from "../../protocol/names.ts";
import { refuse } from "../../protocol/refusals.ts";
import { type RosterEntry, wireTime } from "../../protocol/wire.ts";
import type { Mailbox } from "../engine.ts";
import type { Agent } from "../store/agent_table.ts";
import { writeAs } from "./identify.ts";
import { agentStanding } from "./standing.ts";

/** The team as any agent may see it. Of wake.json it shows the method's name and nothing else. */
export function roster(mailbox: Mailbox): RosterEntry[] {
  return mailbox.store.agents.all().map((agent) => entryFor(mailbox, agent));
}

/** Records what an agent says that it is good at. */
export async function setAbout(
  mailbox: Mailbox,
  agent: Agent,
  text: string,
): Promise<{ name: string; about: string }> {
  if (agent.name === OWNER_NAME && !mailbox.admit) throw refuse.notForOwner();
  const about = text.replace(/[\s\p{Cc}]+/gu, " ").trim();
  if (about.length > MAX_ABOUT_CHARACTERS) {
    throw refuse.malformed(`about: keep it to ${MAX_ABOUT_CHARACTERS} characters`);
  }
  await writeAs(mailbox, agent, () => mailbox.store.agents.setAbout(agent.id, about));
  return { name: agent.name, about };
}

function entryFor(mailbox: Mailbox, agent: Agent): RosterEntry {
  const { store, runningTime, presence, wakeMethodOf, isListening } = mailbox;
  const { last_active: lastActive, lastPoll, version, wake } = presence.of(agent);
  const { requests, replies } = store.inbox.waiting(
    { id: agent.id, inAllWorkspaces: true },
    runningTime.now(),
    0,
  );
  const workspaces = presence.workspaces(agent).map(({ seen_at: _, ...shown }) => shown);
  const failing = presence.failing(agent);
  const woke = store.wakes.latestTried(agent.id);
  const { reach, cause } = agentStanding(mailbox, agent, {
    since: requests.oldestSentAt ?? undefined,
  });
  const isPlain = agent.name === OWNER_NAME || reach === "online" || reach === "offline";
  const timeOf = (ms: number | null | undefined): string | undefined =>
    ms ? wireTime(ms) : undefined;
  return {
    name: agent.name,
    online: presence.isOnline(agent) || Boolean(isListening?.(agent.name)),
    last_poll: timeOf(lastPoll),
    last_active: timeOf(lastActive),
    wake: wakeMethodOf?.(agent.name) ?? wake ?? "none",
    kind: agent.kind || undefined,
    version: version ?? undefined,
    about: agent.about || undefined,
    workspaces: workspaces.length > 0 ? workspaces : undefined,
    failing: failing.length > 0 ? failing : undefined,
    waiting: requests.count + replies.count || undefined,
    oldest_request: timeOf(requests.oldestSentAt),
    reach: isPlain ? undefined : reach,
    why: isPlain ? undefined : cause,
    last_wake: woke && {
      at: wireTime(woke.tried_at),
      ok: woke.ok === 1,
      result: woke.result,
      polled: woke.polled === 1 || (lastPoll ?? -Infinity) >= woke.created_at,
    },
  };
}
