/** Which session at home a typed address means. */
import { suggest, TincanError } from "../../protocol/errors.ts";
import {
  normalizeName,
  OWNER_NAME,
  splitAddress,
  withoutNumber,
  workspaceName,
} from "../../protocol/names.ts";
import { basename, join } from "../../host/pathname.ts";
import { hasHome, type HomeSession, homeSessions, openSessions } from "./sessions.ts";
import { addressOfWorkspace, type Workspace, workspacesCalled } from "./workspaces.ts";

export interface HomeTarget {
  /** The address to send to. */
  to: string;
  /** Whether a session is there to read it now, or a run will be. */
  isOpen: boolean;
}

/** The first to come for mail goes first. */
const READINESS = ["idle", "busy", "open", "waiting", "unreachable"];

/**
 * Undefined if nobody at home goes by that address. `self` is the sender's own, which is never
 * chosen for a name that others share.
 */
export function findAtHome(typed: string, self?: string): HomeTarget | undefined {
  if (typed === OWNER_NAME) return { to: typed, isOpen: true };
  if (!hasHome()) return undefined;
  const matches = sessionsCalled(typed);
  const others = matches.filter(({ address }) => address !== self);
  const open = others.filter(({ isOpen }) => isOpen);
  const added = open.length === 0 ? workspaceMeant(typed, self) : undefined;
  if (added) return { to: addressOfWorkspace(added), isOpen: true };
  const agent = matches[0]?.agent;
  const isAgent = agent === typed || matches[0]?.app === typed;
  // Mail to a bare agent goes to whichever of its sessions is idle first, so none is chosen here.
  const isOwnAgent = self !== undefined && splitAddress(self).agent === agent;
  if (isAgent && !isOwnAgent) return { to: agent!, isOpen: open.length > 0 };

  const candidates = open.length > 0 ? open : others.length > 0 ? others : matches;
  if (!isAgent && new Set(candidates.map(({ dir }) => dir)).size > 1) {
    const choices = candidates.map((one) => `${exactAddress(one, candidates)} (in ${one.dir})`);
    throw new TincanError(`"${typed}" could be several sessions`, {
      code: "ambiguous",
      hint: `use ${choices.join(" or ")}`,
    });
  }
  const readiness = ({ status }: HomeSession): number => READINESS.indexOf(status.state);
  const [best] = candidates.toSorted((a, b) => readiness(a) - readiness(b));
  return best && { to: best.address, isOpen: best.isOpen };
}

/** A bare agent means its only workspace, or else the one that the sender is in. */
function workspaceMeant(typed: string, self: string | undefined): Workspace | undefined {
  const added = workspacesCalled(typed).filter((one) => addressOfWorkspace(one) !== self);
  if (added.length < 2) return added[0];
  const here = added.filter(({ dir }) => join(Deno.cwd(), "/").startsWith(join(dir, "/")));
  if (here.length === 1) return here[0];
  throw new TincanError(`no session of ${typed} is open, and it has several workspaces`, {
    code: "ambiguous",
    hint: `use ${added.map(addressOfWorkspace).join(" or ")}`,
  });
}

/** The sessions, open or lately closed, that go by an agent's name, an address, a name or a title. */
export function sessionsCalled(typed: string): HomeSession[] {
  const { agent, workspace } = splitAddress(typed);
  const sessions = homeSessions();
  const ofAgent = sessions.filter((one) => one.agent === agent || one.app === agent);
  if (workspace !== undefined) {
    const [, folder = "", number] = workspace.match(/^(.*?)(:\d+)?$/s)!;
    const name = workspaceName(folder);
    const exact = number === ":1" ? name : name + number;
    if (number) return ofAgent.filter((one) => one.workspace === exact);
    const [added] = workspacesCalled(typed);
    if (added) return ofAgent.filter(({ dir }) => dir === added.dir);
    return ofAgent.filter((one) =>
      withoutNumber(one.workspace) === name || workspaceName(basename(one.dir)) === name
    );
  }
  if (ofAgent.length > 0) return ofAgent;
  const named = sessions.filter(({ name }) => name === typed);
  if (named.length > 0) return named;
  return sessions.filter(({ isOpen, status }) => isOpen && slugOf(status.title) === slugOf(typed))
    .filter(({ status }) => slugOf(status.title) !== "");
}

/** The shortest address that means this one of `all` alone: with a number only if it has namesakes. */
export function exactAddress({ address }: HomeSession, all: HomeSession[]): string {
  const plain = withoutNumber(address);
  if (all.filter((other) => withoutNumber(other.address) === plain).length === 1) return plain;
  return address === plain ? `${plain}:1` : address;
}

/** Empty if the name has no Latin letter or digit. */
export function slugOf(name = ""): string {
  return name.toLowerCase().replace(/[^a-z0-9]+/g, "-").replace(/^-|-$/g, "");
}

export const HOW_TO_BE_THERE =
  "a session joins when its app starts, once `tincan setup` has been run";

/** The open sessions that go by a typed address. Throws if there is none. */
export function openSessionsCalled(typed: string): HomeSession[] {
  const matches = sessionsCalled(normalizeName(typed)).filter(({ isOpen }) => isOpen);
  if (matches.length > 0) return matches;
  const known = openSessions().map((one, _, all) => exactAddress(one, all));
  throw new TincanError(`no open session is called "${typed}"`, {
    hint: known.length > 0 ? suggest(typed, known, "Open") : HOW_TO_BE_THERE,
  });
}

export function openSessionCalled(typed: string): HomeSession {
  const matches = openSessionsCalled(typed);
  if (matches.length === 1) return matches[0]!;
  throw new TincanError(`"${typed}" could be several sessions`, {
    hint: `use ${matches.map((one) => exactAddress(one, matches)).join(" or ")}`,
  });
}
