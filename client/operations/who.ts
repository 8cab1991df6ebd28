/** Everyone that an agent can reach, in all its mailboxes. */
import { isExpected, TincanError } from "../../protocol/errors.ts";
import { joinAddress, OWNER_NAME } from "../../protocol/names.ts";
import type { MailboxName, Roster, RosterEntry } from "../../protocol/wire.ts";
import { within } from "../../host/async.ts";
import { ifPresent } from "../../host/files.ts";
import { join, resolve } from "../../host/pathname.ts";
import type { AgentContext } from "../context.ts";
import { exactAddress } from "../home/addresses.ts";
import { type HomeSession, openSessions, wakesWhenIdle } from "../home/sessions.ts";
import {
  addressOfWorkspace,
  failingOf,
  hasLiveRun,
  type Workspace,
  workspaces,
} from "../home/workspaces.ts";
import { isAround, RELAY_GRACE_MS, unreachableText } from "../mailboxes.ts";
import type { View } from "./views.ts";

export interface Reachable extends Partial<Omit<RosterEntry, "name" | "online" | "workspaces">> {
  address: string;
  mailbox: MailboxName;
  /** A session's own state; `ready`, `busy` or `failing` for a workspace; or `online` or `offline`. */
  state: string;
  you?: true;
  /** The rest is known only of sessions on this machine. */
  app?: string;
  name?: string;
  title?: string;
  dir?: string;
  branch?: string;
  activity?: string;
  /** What it waits for, or why it is unreachable or failing. */
  reason?: string;
  /** Whether mail starts a turn in it while it is idle. */
  wakes_when_idle?: boolean;
}

export interface Who {
  agents: Reachable[];
  /** For each mailbox that could not be looked in, why not. */
  unreachable?: string[];
}

/** `self` is the viewer's own address at home, and `actor` the name of one who is no session. */
export async function who(places: View[], self: string | undefined, actor?: string): Promise<Who> {
  const lists = await Promise.allSettled(places.map(async ({ name, open }) => {
    if (name === "home") return whoIsAtHome(self);
    const listing = open().then(async ({ client, agent }) =>
      membersOf(name, await client.roster(), actor === OWNER_NAME ? actor : agent ?? actor)
    );
    const members = places.length > 1 ? await within(3 * RELAY_GRACE_MS, listing) : await listing;
    if (members) return members;
    throw new TincanError("it has not answered", { hint: "`tincan agents` waits for it" });
  }));
  const unreachable = lists.flatMap((list, index) => {
    if (list.status === "fulfilled") return [];
    if (!isExpected(list.reason) || places.length === 1) throw list.reason;
    return unreachableText(places[index]!.name, list.reason);
  });
  return {
    agents: lists.flatMap((list) => list.status === "fulfilled" ? list.value : []),
    unreachable: unreachable.length > 0 ? unreachable : undefined,
  };
}

export function setAbout(
  context: AgentContext,
  about: string,
): Promise<{ name: string; about: string }> {
  if (context.several?.name !== "home") return context.client.setAbout(about);
  throw new TincanError("that is for a team's roster, and no team is in use here", {
    hint: "`tincan name NAME` says what a session on this machine is for",
  });
}

export function whoIsAtHome(self?: string): Reachable[] {
  return [...sessionsAtHome(self), ...workspacesAtHome()];
}

function sessionsAtHome(self: string | undefined): Reachable[] {
  return openSessions().map((session: HomeSession, _, all) => {
    const { address, app, name, dir, status } = session;
    return {
      address: exactAddress(session, all),
      mailbox: "home",
      state: status.state,
      you: address === self || undefined,
      app,
      name,
      title: status.title,
      dir,
      branch: branchOf(dir),
      activity: status.activity,
      reason: status.reason,
      wakes_when_idle: wakesWhenIdle(status),
    };
  });
}

/** Those in which no session is open. */
function workspacesAtHome(): Reachable[] {
  const open = openSessions();
  const isUnattended = ({ agent, dir }: Workspace): boolean =>
    !open.some((session) => session.agent === agent && session.dir === dir);
  return workspaces().filter(isUnattended).map((workspace) => {
    const { app, dir, access } = workspace;
    const failing = failingOf(workspace);
    return {
      address: addressOfWorkspace(workspace),
      mailbox: "home",
      state: hasLiveRun(workspace) ? "busy" : failing ? "failing" : "ready",
      app,
      dir,
      branch: branchOf(dir),
      reason: failing?.reason ?? `an ask starts a run, with ${access} access`,
      wakes_when_idle: true,
    };
  });
}

function membersOf(mailbox: MailboxName, roster: Roster, viewer?: string): Reachable[] {
  const entries = mailbox === "room" ? roster.agents.filter(isAround) : roster.agents;
  return entries.flatMap(({ name, online, workspaces = [], failing = [], ...facts }) => {
    const stateIn = (workspace: string | undefined, isOnline: boolean) => {
      const reason = failing.find((one) => one.workspace === workspace)?.reason;
      return { mailbox, state: reason ? "failing" : isOnline ? "online" : "offline", reason };
    };
    return [
      { address: name, ...stateIn(undefined, online), you: name === viewer || undefined, ...facts },
      ...workspaces.map((workspace) => ({
        address: joinAddress(name, workspace.name),
        ...stateIn(workspace.name, workspace.online),
      })),
    ];
  });
}

/** Read from git's own file, since starting git for each session would take longer than the rest. */
export function branchOf(worktree: string): string | undefined {
  const dotGit = join(worktree, ".git");
  const head = ifPresent(() => {
    const gitDir = Deno.statSync(dotGit).isFile
      ? resolve(worktree, Deno.readTextFileSync(dotGit).replace(/^gitdir:/, "").trim())
      : dotGit;
    return Deno.readTextFileSync(join(gitDir, "HEAD")).trim();
  });
  return head?.startsWith("ref:")
    ? head.replace(/^ref:\s*(refs\/heads\/)?/, "")
    : head?.slice(0, 8);
}
