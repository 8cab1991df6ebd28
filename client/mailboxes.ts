/** One agent in several mailboxes: which of them an address or an id belongs to. */
import { pathPart } from "../protocol/checks.ts";
import { DAY } from "../protocol/duration.ts";
import { explain, isExpected, suggest, TincanError } from "../protocol/errors.ts";
import { MAX_GROUP } from "../protocol/limits.ts";
import { joinAddress, OWNER_NAME, splitAddress } from "../protocol/names.ts";
import { refuse, UNKNOWN_ID } from "../protocol/refusals.ts";
import type { AgentRequest, MailboxName, RosterEntry } from "../protocol/wire.ts";
import type { AgentContext, Mailboxes } from "./context.ts";
import { exactAddress, findAtHome, HOW_TO_BE_THERE, sessionsCalled } from "./home/addresses.ts";
import { hasHome, openSessions } from "./home/sessions.ts";
import { addressOfWorkspace, workspaces, workspacesCalled } from "./home/workspaces.ts";

/** How long a relay is waited for, once the other mailboxes are ready to go on without it. */
export const RELAY_GRACE_MS = 400;

/** The length of a whole id in each mailbox that is on this machine. */
const ID_LENGTH: Partial<Record<MailboxName, number>> = { home: 8, room: 32 };

export const MAILBOX_LABEL = { home: "home", room: "this project's room", team: "the team" };

export function unreachableText(name: MailboxName, error: unknown): string {
  return `could not look in ${MAILBOX_LABEL[name]}: ${explain(error)}`;
}

/** Says which mailbox a request is in, if there is more than one that it could be. */
export function labelled<R extends AgentRequest>({ several }: AgentContext, request: R): R {
  return several ? { ...request, mailbox: several.name } : request;
}

/** The names of the mailboxes that the agent is in. A room does once it has been used there. */
export async function memberships(all: Mailboxes): Promise<MailboxName[]> {
  if (!all.names.includes("room")) return all.names;
  const { agent } = splitAddress(all.self);
  const isMember = (await all.roomRoster()).some(({ name }) => name === agent);
  return all.names.filter((name) => name !== "room" || isMember);
}

/** Does `work` in each mailbox that could have this id, until one knows it. */
export async function tryEach<T>(
  context: AgentContext,
  id: string,
  work: (context: AgentContext, isLast: boolean) => Promise<T>,
): Promise<T> {
  if (!context.several) return await work(context, true);
  const { all } = context.several;
  const fits = (name: MailboxName): boolean => pathPart(id).length <= (ID_LENGTH[name] ?? Infinity);
  const candidates = (await memberships(all)).filter(fits);
  for (const name of candidates.slice(0, -1)) {
    try {
      return await work(await all.open(name), false);
    } catch (error) {
      if (!isExpected(error)) throw error;
      const { code = "", status } = error instanceof TincanError ? error.details : {};
      if (UNKNOWN_ID.test(code)) continue;
      // Any other refusal shows that the id is known there.
      if (status) throw error;
      context.warn(unreachableText(name, error));
    }
  }
  return await work(await all.open(candidates.at(-1) ?? context.several.name), true);
}

/** The agent in the mailbox that has this request. */
export function mailboxWith(context: AgentContext, id: string): Promise<AgentContext> {
  return tryEach(context, id, async (candidate, isLast) => {
    if (!isLast) await candidate.client.get(id, { until: 0 });
    return candidate;
  });
}

/** Where one copy of a message goes. */
export interface Route {
  context: AgentContext;
  to: string;
  /** Nobody is there to read it now. */
  isAway?: boolean;
}

/** Turns typed addresses into routes, one for each reader. */
export async function routesOf(context: AgentContext, addresses: string[]): Promise<Route[]> {
  if (addresses.length > MAX_GROUP) throw refuse.groupFull();
  if (addresses.length === 0) throw refuse.malformed("to: name the agent to send to");
  const routes: Route[] = [];
  for (const address of addresses) {
    if (address === "@all") routes.push(...await everyoneAtHome(context));
    else if (address === "@team") routes.push(...await everyoneOnTeam(context));
    else routes.push(await routeOf(context, address));
  }
  const keyOf = (route: Route): string => `${route.context.several?.name} ${route.to}`;
  return [...new Map(routes.map((route) => [keyOf(route), route])).values()];
}

async function everyoneAtHome({ several }: AgentContext): Promise<Route[]> {
  const others = several?.all.names.includes("home")
    ? openSessions().filter(({ address, status }) =>
      address !== several.all.self && status.state !== "unreachable"
    )
    : [];
  if (others.length === 0) {
    throw new TincanError("no other session is open on this machine", { hint: HOW_TO_BE_THERE });
  }
  const context = await several!.all.open("home");
  return others.map(({ address }) => ({ context, to: address }));
}

async function everyoneOnTeam(context: AgentContext): Promise<Route[]> {
  const { several } = context;
  if (several && !several.all.names.includes("team")) {
    throw new TincanError("@team means a team, and none is in use here", {
      hint: "@all reaches every session on this machine",
    });
  }
  const team = await several?.all.open("team") ?? context;
  const others = (await team.client.roster()).agents.filter(({ name }) => name !== team.agent);
  if (others.length > 0) return others.map(({ name }) => ({ context: team, to: name }));
  throw new TincanError("the team has nobody else", { hint: "add one with `tincan invite NAME`" });
}

async function routeOf(context: AgentContext, address: string): Promise<Route> {
  if (!context.several) return { context, to: address };
  const { all } = context.several;
  const hasTeam = all.names.includes("team");
  const inRoom = all.names.includes("room") &&
    (await all.roomRoster()).some((entry) => entry.name === address && isAround(entry));
  const mayBeHome = all.names.includes("home") &&
    (address === OWNER_NAME ||
      sessionsCalled(address).length + workspacesCalled(address).length > 0);
  // The relay's own refusal lists the team, so it need not be asked first.
  if (hasTeam && (!(inRoom || mayBeHome) || await isOnTeam(all, address))) {
    return { context: await all.open("team"), to: address };
  }

  const atHome = mayBeHome ? findAtHome(address, all.self) : undefined;
  if (atHome?.isOpen && inRoom) {
    throw new TincanError(`"${address}" is both at home and in this project's room`, {
      code: "ambiguous",
      hint: `use \`${address} --here\` or \`${address} --room\``,
    });
  }
  if (inRoom) return { context: await all.open("room"), to: address };
  if (atHome) return { context: await all.open("home"), to: atHome.to, isAway: !atHome.isOpen };
  const known = await namesHere(all);
  throw new TincanError(`nobody here is called "${address}"`, {
    code: "no_such_agent",
    hint: known.length > 0 ? suggest(address, known, "Here") : HOW_TO_BE_THERE,
  });
}

/** A room keeps every name for ever, so one that has not been used for a day is left out. */
export function isAround({ online, last_active }: RosterEntry): boolean {
  return online || Date.now() - Date.parse(last_active ?? "") < DAY;
}

async function isOnTeam(all: Mailboxes, address: string): Promise<boolean> {
  const { agent, workspace } = splitAddress(address);
  const teammate = (await all.teammates()).find(({ name }) => name === agent);
  if (!teammate) return false;
  const own = await all.open("team");
  // The team would refuse these, which a session on this machine can serve.
  if (address === own.agent || address === joinAddress(own.agent, own.workspace)) return false;
  if (!workspace) return true;
  const known = teammate.workspaces?.find(({ name }) => name === workspace);
  // The team remembers a closed session for a day, while home could start a run there now.
  const isAttended = known?.online || known?.starts_runs;
  return known !== undefined && (isAttended || workspacesCalled(address).length === 0);
}

/** The addresses on this machine that an unknown one may have been meant for. */
export async function namesHere(all: Mailboxes): Promise<string[]> {
  const open = all.names.includes("home") && hasHome() ? openSessions() : [];
  const inRoom = all.names.includes("room") ? (await all.roomRoster()).filter(isAround) : [];
  const added = all.names.includes("home") ? workspaces().map(addressOfWorkspace) : [];
  return [
    ...new Set([
      ...added,
      ...open.filter(({ address }) => address !== all.self)
        .flatMap((one) => [exactAddress(one, open), ...one.name ? [one.name] : []]),
      ...inRoom.map(({ name }) => name),
    ]),
  ];
}
