import { MAX_ABOUT_CHARACTERS } from "../../protocol/limits.ts";
import type { Roster, RosterEntry } from "../../protocol/wire.ts";
import { inertText } from "../../host/cli/inert.ts";
import { table } from "../../host/cli/table.ts";
import { ago, excerpt } from "./phrases.ts";

/** `viewer` is the agent that is reading, if the reader is one. */
export function rosterText(roster: Roster, viewer: string | undefined, now: number): string {
  const relay = `Relay version ${roster.relay_version ?? "unknown"}`;
  if (roster.agents.length === 0) {
    return inertText(`${relay}\nNobody has joined yet. Add an agent with: tincan invite <name>`);
  }
  return inertText(`${relay}\n${table(roster.agents.map((agent) => row(agent, viewer, now)))}`);
}

function row(agent: RosterEntry, viewer: string | undefined, now: number): string[] {
  const lastSeen = agent.last_active ?? agent.last_poll;
  return [
    agent.name === viewer ? `${agent.name} (you)` : agent.name,
    agent.online ? "online" : "offline",
    `wake=${agent.wake}`,
    agent.kind ? `kind=${agent.kind}` : "",
    lastSeen ? `last seen ${ago(lastSeen, now)}` : "never seen",
    agent.version ? `version=${agent.version}` : "",
    [
      agent.about && `good at ${excerpt(agent.about, MAX_ABOUT_CHARACTERS)}`,
      backlog(agent, now),
      lastWake(agent, now),
    ].filter(Boolean).join("; "),
  ];
}

function backlog({ waiting, oldest_request }: RosterEntry, now: number): string | undefined {
  if (!waiting) return undefined;
  return `${waiting} waiting${oldest_request ? `, oldest sent ${ago(oldest_request, now)}` : ""}`;
}

function lastWake({ last_wake: wake }: RosterEntry, now: number): string | undefined {
  if (!wake) return undefined;
  const when = ago(wake.at, now);
  if (!wake.ok) return `wake FAILED ${when} (${wake.result})`;
  return `woken ${when} (${wake.result}), ${wake.polled ? "has" : "has not"} polled since`;
}

export function aboutText({ name, about }: { name: string; about: string }): string {
  if (!about) return `The roster no longer says what ${name} is good at.`;
  return `The roster now says that ${name} is good at ${excerpt(about, MAX_ABOUT_CHARACTERS)}.`;
}
