import type { MailboxClient } from "../protocol/client.ts";
import { TincanError } from "../protocol/errors.ts";
import { normalizeName, OWNER_NAME } from "../protocol/names.ts";
import type { MailboxName } from "../protocol/wire.ts";
import type { Flags, Options } from "../host/cli/command.ts";
import { warn } from "../host/cli/terminal.ts";
import { dirname } from "../host/pathname.ts";
import { socketAddress } from "./address.ts";
import { catchUp } from "./catch_up.ts";
import { chosenAgent, shellAgent } from "./config.ts";
import { hasHome, homeMailboxDir } from "./home/sessions.ts";
import type { Connection } from "./http/connection.ts";
import { HttpClient } from "./http/http_client.ts";
import { connect, connectAs } from "./connect.ts";
import {
  checkOnePlace,
  type Connecting,
  openTeamAgent,
  roomInUse,
  withShellAgent,
} from "./open_agent.ts";
import type { View } from "./operations/views.ts";
import {
  CONNECT_OPTIONS,
  type ConnectFlags,
  isInRoom,
  loadProfile,
  namedRelay,
  ownAdminSocket,
} from "./profile.ts";

export const ADMIN_OPTIONS = {
  socket: { value: "PATH", help: "the relay's admin.sock, if not in the default state folder" },
  ...CONNECT_OPTIONS,
} as const satisfies Options;

export type AdminFlags = Flags<typeof ADMIN_OPTIONS> & ConnectFlags;

/**
 * The connection for a command that an admin may run: the socket or relay that was named, else the
 * admin socket of a relay on this machine, else the relay that this account has joined.
 */
export function adminConnection({ flags }: { flags: AdminFlags }): Connection {
  checkOnePlace(flags);
  const socket = flags.socket ??
    (namedRelay(flags) || chosenAgent(flags) ? undefined : ownAdminSocket());
  if (socket) return connect({ relay: socketAddress(socket) });

  const profile = loadProfile(flags);
  if (!namedRelay(flags) && !profile.config.relay) {
    throw new TincanError("no relay runs in the default state folder, and none has been joined", {
      code: "no_relay",
      hint: "start one with `tincan relay`, or pass --socket <state-dir>/admin.sock or --relay URL",
    });
  }
  return connectAs(flags, profile);
}

/** For a command that agents run too. An agent's kept replies are sent first. */
export async function openViewer(
  { flags, openRoom }: Connecting & { flags: AdminFlags },
): Promise<{ client: MailboxClient; agent?: string }> {
  checkOnePlace(flags);
  if (flags.here) return { client: await openRoom(homeMailboxDir()) };
  if (isInRoom(flags)) {
    const { path, agent } = loadProfile(flags);
    return { agent, client: await openRoom(dirname(path), { agent }) };
  }
  const connection = adminConnection({ flags });
  if (!connection.options.agent) return { client: new HttpClient(connection) };
  // The owner's shell on a machine that is no admin can still see what its agent sees.
  const isOwners = shellAgent() === OWNER_NAME;
  const context = await openTeamAgent(isOwners ? flags : await withShellAgent(flags));
  for (const text of await catchUp(context)) warn(text);
  return context;
}

/**
 * Every mailbox that there is to look in, or the one that the flags name. It creates none.
 * Home and a room are seen as their owner.
 */
export function openViews(connecting: Connecting & { flags: AdminFlags }): View[] {
  const { flags, openRoom } = connecting;
  checkOnePlace(flags);
  if (isInRoom(flags)) return [{ name: "room", open: () => openViewer(connecting) }];
  const isOwner = normalizeName(flags.agent ?? "") === OWNER_NAME;
  const teamFlags = { ...flags, agent: isOwner ? undefined : flags.agent };
  const team: View = { name: "team", open: () => openViewer({ openRoom, flags: teamFlags }) };
  if (flags.socket || flags.relay) return [team];

  const local = (name: MailboxName, dir: string | undefined | false): View[] =>
    dir ? [{ name, open: async () => ({ client: await openRoom(dir) }) }] : [];
  const home = local("home", hasHome() && homeMailboxDir());
  if (flags.here) return home;
  const hasTeam = namedRelay(flags) ?? ownAdminSocket() ?? loadProfile(teamFlags).config.relay;
  return [...home, ...local("room", roomInUse()), ...hasTeam ? [team] : []];
}

/** `openViews`, for a command that has nothing to show without a mailbox, and so says how to get one. */
export function viewsOrViewer(connecting: Connecting & { flags: AdminFlags }): View[] {
  const views = openViews(connecting);
  return views.length > 0 ? views : [{ name: "team", open: () => openViewer(connecting) }];
}
