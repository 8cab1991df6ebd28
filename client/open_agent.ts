/** Finding out who is acting, and connecting that agent to its mailbox. */
import { isGroupId } from "../protocol/checks.ts";
import type { Identity, MailboxClient, OpenRoom } from "../protocol/client.ts";
import { isExpected, TincanError } from "../protocol/errors.ts";
import { joinAddress, OWNER_NAME, withoutNumber } from "../protocol/names.ts";
import type { MailboxName, RosterEntry } from "../protocol/wire.ts";
import { once, systemClock, within } from "../host/async.ts";
import { warn } from "../host/cli/terminal.ts";
import { exists, ifPresent } from "../host/files.ts";
import { dirname, join } from "../host/pathname.ts";
import { env, findRoom, ROOM_DATABASE } from "../host/paths.ts";
import { catchUp } from "./catch_up.ts";
import {
  attachmentsDir,
  chosenAgent,
  mainConfigPath,
  readConfig,
  shellAgent,
  shellName,
  updateConfig,
} from "./config.ts";
import { connectAs, refreshRelayInfo } from "./connect.ts";
import { type AgentContext, type Mailboxes, UnreadClaims } from "./context.ts";
import { guestsOfThisRun, notForGuest } from "./for_guest.ts";
import {
  enclosingRun,
  enclosingSession,
  hasHome,
  homeMailboxDir,
  type SessionIdentity,
} from "./home/sessions.ts";
import { HttpClient } from "./http/http_client.ts";
import { mailboxWith, RELAY_GRACE_MS, unreachableText } from "./mailboxes.ts";
import { Outbox } from "./outbox.ts";
import {
  type ConnectFlags,
  isInRoom,
  loadProfile,
  namedRelay,
  ownAdminSocket,
  type Profile,
} from "./profile.ts";
import { reminderText } from "./text/phrases.ts";

export type ProfileContext = AgentContext & { profile: Profile };
export type TeamContext = ProfileContext & { client: HttpClient };

export interface Connecting {
  flags: ConnectFlags;
  openRoom: OpenRoom;
  /** Tells one session of the agent from its others. */
  sessionId?: string;
  /** That session's place at home. */
  member?: SessionIdentity;
}

/** The agent that the flags select, in the room that they name or else on its team. */
export async function openInOnePlace(connecting: Connecting): Promise<ProfileContext> {
  const { flags, openRoom, member = enclosingRun(), sessionId = env("TINCAN_SESSION") } =
    connecting;
  const guests = guestsOfThisRun();
  const isElsewhere = isInRoom(flags) || flags.here || flags.socket;
  if (guests && (isElsewhere || (flags.agent ?? member?.agent) !== member?.agent)) {
    throw notForGuest("another mailbox or name", guests);
  }
  if (!isInRoom(flags)) return await openOnTeam(connecting, loadProfile(flags), member);
  const profile = loadProfile(flags);
  const agent = profile.agent ?? (member ?? await enclosingSession())?.agent ??
    shellName();
  const path = join(dirname(profile.path), `${agent}.json`);
  const client = await openRoom(dirname(path), { agent, session: sessionId });
  return contextOf(client, agent, { ...profile, path });
}

export async function openTeamAgent(
  flags: ConnectFlags,
  sessionId = env("TINCAN_SESSION"),
  profile = loadProfile(flags),
): Promise<TeamContext> {
  const client = new HttpClient(connectAs(flags, profile));
  client.connection.options.session = sessionId;
  const agent = profile.agent ?? (await client.whoami()).name;
  const outbox = new Outbox({ agent, client }, profile.path);
  return { ...contextOf(client, agent, profile), client, outbox };
}

async function openOnTeam(
  { flags, sessionId }: Connecting,
  profile: Profile,
  member: SessionIdentity | undefined,
): Promise<TeamContext> {
  const team = await openTeamAgent(flags, sessionId ?? member?.session, profile);
  team.workspace = member && withoutNumber(member.workspace);
  team.client.connection.options.workspace = team.workspace;
  return team;
}

function contextOf(client: MailboxClient, agent: string, profile: Profile): ProfileContext {
  return {
    agent,
    client,
    profile,
    warn,
    clock: systemClock,
    filesDir: attachmentsDir(profile.path, agent),
    unreadClaims: new UnreadClaims(profile.path),
    touched: new Set(),
  };
}

export async function openAtHome(
  openRoom: OpenRoom,
  { agent, workspace, session }: Identity & { agent: string },
): Promise<ProfileContext> {
  const dir = homeMailboxDir();
  const profile = { path: join(dir, `${agent}.json`), config: {}, agent };
  const client = await openRoom(dir, { agent, workspace, session });
  return { ...contextOf(client, agent, profile), workspace };
}

/**
 * Whoever is acting, in all its mailboxes. That is the first of: the agent that an option or
 * variable names; the session that this runs in; the account's default agent; the owner.
 * The context is that of its team, if it has one.
 */
export async function openAgent(given: Connecting): Promise<ProfileContext> {
  checkOnePlace(given.flags);
  if (isInRoom(given.flags) || given.flags.socket || guestsOfThisRun()) {
    return await openInOnePlace(given);
  }
  const member = given.member ?? (given.flags.agent ? undefined : enclosingRun()) ??
    (chosenAgent(given.flags) || given.flags.relay ? undefined : await enclosingSession());
  const isShell = !member && !given.sessionId && !chosenAgent(given.flags);
  const flags = isShell ? { ...given.flags, agent: defaultForShell(given.flags) } : given.flags;
  const connecting = { ...given, flags };
  if (flags.relay && !given.member) return await openInOnePlace(connecting);

  const { openRoom } = connecting;
  const chosen = chosenAgent(flags);
  // At home any name will do, as it does in a room.
  const profile = flags.here && chosen ? undefined : profileOf(flags, member);
  const roomDir = flags.here ? undefined : roomInUse();
  const hasTeam = !flags.here && profile && (namedRelay(flags) ?? profile.config.relay);
  const isAtHome = flags.here || (chosen === OWNER_NAME && !hasTeam) || hasHome();
  if (!isAtHome && !roomDir) return await openInOnePlace(connecting);

  const agent = member?.agent ?? chosen ?? profile?.agent ??
    OWNER_NAME;
  const openers: Partial<Record<MailboxName, () => Promise<ProfileContext>>> = {};
  if (isAtHome) openers.home = () => openAtHome(openRoom, member ?? { agent });
  if (roomDir) {
    const roomFlags = { agent: undefined, room: roomDir, as: agent };
    openers.room = () => openInOnePlace({ ...connecting, flags: roomFlags });
  }
  if (hasTeam) openers.team = () => openOnTeam(connecting, profile, member);

  const touched = new Set<string>();
  const opening = new Map<MailboxName, Promise<ProfileContext>>();
  const open = (name: MailboxName): Promise<ProfileContext> =>
    opening.getOrInsertComputed(name, async () => {
      const context = { ...await openers[name]!(), touched, several: { name, all } };
      all.opened.push(context);
      return context;
    });
  const all: Mailboxes = {
    names: Object.keys(openers) as MailboxName[],
    self: joinAddress(agent, member?.workspace),
    opened: [],
    open,
    roomRoster: once(() => rosterOfRoom(openRoom, roomDir)),
    teammates: once(() => open("team").then(teammatesOf)),
  };
  return await open(hasTeam ? "team" : all.names[0]!);
}

/** The flags, with the agent that `tincan use` chose, unless something else says who is acting. */
export async function withShellAgent<F extends ConnectFlags>(flags: F): Promise<F> {
  const agent = shellAgent();
  if (!agent || chosenAgent(flags) || enclosingRun() || await enclosingSession()) return flags;
  return { ...flags, agent };
}

/** Undefined leaves it to the account's first agent. */
function defaultForShell(flags: ConnectFlags): string | undefined {
  const hostsRelayAlone = (): boolean =>
    !namedRelay(flags) && !exists(mainConfigPath()) && ownAdminSocket() !== undefined;
  // A named config is an agent's, and only an explicit `use` makes its shell someone else.
  return shellAgent() ?? (!env("TINCAN_CONFIG") && hostsRelayAlone() ? OWNER_NAME : undefined);
}

export function checkOnePlace(flags: ConnectFlags): void {
  const places = [flags.here, flags.socket, flags.relay, isInRoom(flags)].filter(Boolean);
  if (places.length < 2 || !(flags.here || flags.socket)) return;
  throw new TincanError("--here, --socket, --relay and --room each name a place", {
    hint: "give only one",
  });
}

/** A command that a session runs is on the team that the session is on. */
function profileOf(flags: ConnectFlags, member: SessionIdentity | undefined): Profile {
  if (!member?.config || env("TINCAN_CONFIG") || chosenAgent(flags)) return loadProfile(flags);
  const config = readConfig(member.config);
  return { path: member.config, config, agent: config.agent };
}

/** This project's room, if it has ever been used. */
export function roomInUse(): string | undefined {
  const dir = ifPresent(() => findRoom(undefined));
  return dir && exists(join(dir, ROOM_DATABASE)) ? dir : undefined;
}

async function rosterOfRoom(openRoom: OpenRoom, dir: string | undefined): Promise<RosterEntry[]> {
  try {
    return dir ? (await (await openRoom(dir)).roster()).agents : [];
  } catch (error) {
    if (!isExpected(error)) throw error;
    warn(unreachableText("room", error));
    return [];
  }
}

/** A relay that is down must not keep a message from the next terminal. */
async function teammatesOf(team: ProfileContext): ReturnType<Mailboxes["teammates"]> {
  const { path, config } = team.profile;
  const remembered = Array.isArray(config.teammates) ? config.teammates : undefined;
  try {
    const roster = await within((remembered ? 1 : 3) * RELAY_GRACE_MS, team.client.roster());
    if (!roster) throw new TincanError(`the relay at ${team.client.address} has not answered`);
    const members = [...roster.agents, ...roster.has_owner ? [{ name: OWNER_NAME }] : []];
    const teammates = members.map(({ name }) => name);
    const isNews = teammates.join() !== remembered?.join() && config.relay === team.client.address;
    if (isNews) updateConfig(path, config, { teammates });
    return members;
  } catch (error) {
    if (!isExpected(error)) throw error;
    warn(unreachableText("team", error));
    return remembered?.map((name) => ({ name })) ?? [];
  }
}

export interface AgentOptions {
  /** For a new reply, which is not safe on disk while older ones wait for a relay that hangs. */
  skipCatchUp?: boolean;
  /** Of a request. The work is done in the mailbox that has it. */
  id?: string;
}

/** Does `work` as the selected agent, then freshens what its config knows about the relay. */
export async function withAgent<T>(
  connecting: Connecting,
  work: (context: AgentContext) => Promise<T>,
  { skipCatchUp, id }: AgentOptions = {},
): Promise<T> {
  const main = await openAgent(connecting);
  const isOneRequest = id !== undefined && !isGroupId(id);
  const context = isOneRequest ? await mailboxWith(main, id) : main;
  /** What is done on the side must not keep the other mailboxes waiting for a relay. */
  const briefly = <R>(chore: Promise<R>): Promise<R | undefined> =>
    context.several?.name === "team" ? within(RELAY_GRACE_MS, chore) : chore;

  context.news = skipCatchUp ? [] : await briefly(catchUp(context)) ?? [];
  for (const text of context.news) warn(text);
  const result = await work(context);
  // A session's tools put the reminder in their own results.
  const reminder = !connecting.sessionId && reminderText(context);
  if (reminder) warn(reminder);
  if (context === main) await briefly(refreshRelayInfo(main));
  return result;
}
