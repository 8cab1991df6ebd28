import { roomName } from "../protocol/checks.ts";
import type { RelayAddress } from "../protocol/client.ts";
import { suggest, TincanError } from "../protocol/errors.ts";
import { OWNER_NAME } from "../protocol/names.ts";
import type { Flags, Options } from "../host/cli/command.ts";
import { exists } from "../host/files.ts";
import { dirname, join } from "../host/pathname.ts";
import { ADMIN_SOCKET, defaultStateDir, env, findRoom, homeDirIfSet } from "../host/paths.ts";
import { normalizeProxy, normalizeRelay, socketAddress, socketPathOf } from "./address.ts";
import {
  accountConfigs,
  chosenAgent,
  type Config,
  mainConfigPath,
  ownConfigPath,
  readConfig,
} from "./config.ts";

export const CONNECT_OPTIONS = {
  relay: { value: "URL", help: "the relay, if not the saved one (or TINCAN_RELAY)" },
  proxy: { value: "URL", help: "a proxy for relay traffic alone (or TINCAN_PROXY)" },
} as const satisfies Options;

/** For the commands that work in a project's room as well as in a team. */
export const PLACE_OPTIONS = {
  ...CONNECT_OPTIONS,
  socket: { value: "PATH", help: "act as @owner, through this admin.sock of a relay" },
  here: { help: "use only home: the sessions on this machine" },
  room: { value: "DIR", mayBeBare: true, help: "use a project's room instead (default: this one)" },
  as: { value: "NAME", help: "who you are in the room" },
} as const satisfies Options;

export function isInRoom(flags: ConnectFlags): boolean {
  return flags.room !== undefined || flags.as !== undefined;
}

export type ConnectFlags = Partial<Flags<typeof PLACE_OPTIONS>> & { agent: string | undefined };

/** Which agent a command acts as, and the config that goes with it. */
export interface Profile {
  path: string;
  config: Config;
  agent: string | undefined;
}

/** The chosen agent has no config in this account. */
export const NOT_JOINED_HERE = "not_joined_here";

export function loadProfile(flags: ConnectFlags): Profile {
  if (isInRoom(flags)) return roomProfile(flags);
  const chosen = chosenAgent(flags);
  if (chosen === OWNER_NAME || (flags.socket && !chosen)) return ownerProfile();
  const path = mainConfigPath();
  const ownPath = chosen && ownConfigPath(chosen);
  const own = ownPath ? readConfig(ownPath) : undefined;
  // A service names both its config and its agent, whose name may since have gone to a newcomer.
  const isRenamedService = chosen && !flags.agent && env("TINCAN_CONFIG") &&
    readConfig(path).former_names?.includes(chosen);
  if (ownPath && own?.agent === chosen && !isRenamedService) {
    return { path: ownPath, config: own!, agent: chosen };
  }

  const config = readConfig(path);
  if (isRenamedService) return { path, config, agent: config.agent };
  const all = chosen && chosen !== config.agent ? accountConfigs() : [];
  const renamed = all.find(({ config }) => config.agent === chosen) ??
    all.find(({ config }) => config.former_names?.includes(chosen!));
  if (renamed) return { ...renamed, agent: renamed.config.agent };
  // With the relay named outright, no saved config is needed: the relay knows who has joined.
  if (!chosen || chosen === config.agent || namedRelay(flags)) {
    return { path, config, agent: chosen ?? config.agent };
  }
  const known = [...new Set(all.map(({ config }) => config.agent!))];
  throw new TincanError(`no agent named "${chosen}" has joined from this account`, {
    code: NOT_JOINED_HERE,
    hint: known.length > 0 ? suggest(chosen, known, "Joined here") : HOW_TO_JOIN,
  });
}

/** The admin socket of a relay in this account's default state folder, if there is one. */
export function ownAdminSocket(): string | undefined {
  if (!homeDirIfSet() && !env("XDG_CONFIG_HOME")) return undefined;
  const path = join(defaultStateDir(), ADMIN_SOCKET);
  return exists(path) ? path : undefined;
}

/** The owner joins nothing. It uses this account's relay, or else the one that its first agent has. */
function ownerProfile(): Profile {
  const { agent: _, former_names: __, agent_id: ___, ...joined } = readConfig(mainConfigPath());
  const agentSocket = joined.relay && socketPathOf(joined.relay);
  const socket = agentSocket ? join(dirname(agentSocket), ADMIN_SOCKET) : ownAdminSocket();
  const config = socket ? { relay: socketAddress(socket) } : joined;
  return { path: ownConfigPath(OWNER_NAME), config, agent: OWNER_NAME };
}

/** A room has no config. Its path only says where the agent's files go. */
function roomProfile(flags: ConnectFlags): Profile {
  const isOwner = flags.agent && flags.as === undefined && chosenAgent(flags) === OWNER_NAME;
  if ((flags.agent && !isOwner) || flags.relay || flags.proxy) {
    throw new TincanError("--room and --as mean a room, but --agent, --relay and --proxy a team", {
      hint: "use one or the other",
    });
  }
  const agent = isOwner ? OWNER_NAME : flags.as === undefined ? undefined : roomName(flags.as);
  return { path: join(findRoom(flags.room), `${agent}.json`), config: {}, agent };
}

const HOW_TO_JOIN = "ask the owner to run `tincan invite <name>`, and run the line that it prints";

const HOW_TO_START = "a session on this machine can be reached once `tincan setup` has been run " +
  "and its app restarted; " +
  `for a team, ${HOW_TO_JOIN}`;

export function namedRelay(flags: ConnectFlags): string | undefined {
  return flags.socket ? socketAddress(flags.socket) : flags.relay ?? env("TINCAN_RELAY");
}

/** Flags win over variables, which win over the config. An empty `--proxy` means none. */
export function addressOf(flags: ConnectFlags, { path, config }: Profile): RelayAddress {
  const relay = namedRelay(flags) ?? config.relay;
  if (relay === undefined) {
    throw new TincanError(`not joined to a team: ${path} names no relay`, {
      code: "not_joined",
      hint: HOW_TO_START,
    });
  }
  const proxy = flags.proxy ?? env("TINCAN_PROXY") ?? config.proxy;
  return { relay: normalizeRelay(relay), proxy: proxy ? normalizeProxy(proxy) : undefined };
}
