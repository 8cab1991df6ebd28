import { join } from "node:path";
import { TincanError } from "../protocol/tincan_error.ts";
import type { Dial } from "../protocol/transport.ts";
import type { Flags, Options } from "../host/cli/command.ts";
import { exists } from "../host/files.ts";
import { ADMIN_SOCKET, defaultStateDir, env } from "../host/paths.ts";
import { socketAddress } from "./address.ts";
import { chosenAgent } from "./config_paths.ts";
import type { Connection } from "./connection.ts";
import { CONNECT_OPTIONS, loadProfile, namedRelay } from "./profile.ts";
import { connect, connectAs } from "./session.ts";

export const ADMIN_OPTIONS = {
  socket: { value: "PATH", help: "the relay's admin.sock, if not in the default state folder" },
  ...CONNECT_OPTIONS,
} as const satisfies Options;

export type AdminFlags = Flags<typeof ADMIN_OPTIONS> & { agent: string | undefined };

/**
 * The connection for a command that an admin may run: the socket or relay that was named, else the
 * admin socket of a relay on this machine, else the relay that this account has joined.
 */
export function adminConnection({ flags, dial }: { flags: AdminFlags; dial: Dial }): Connection {
  if (flags.socket && flags.relay) {
    throw new TincanError("--socket and --relay each name a relay", { hint: "give only one" });
  }
  const socket = flags.socket ??
    (namedRelay(flags) || chosenAgent(flags) ? undefined : ownSocket());
  if (socket) return connect(dial, { relay: socketAddress(socket) });

  const profile = loadProfile(flags);
  if (!namedRelay(flags) && !profile.config.relay) {
    throw new TincanError("no relay runs in the default state folder, and none has been joined", {
      hint: "start one with `tincan relay`, or pass --socket <state-dir>/admin.sock or --relay URL",
    });
  }
  return connectAs({ flags, dial }, profile);
}

function ownSocket(): string | undefined {
  if (!env("HOME") && !env("XDG_CONFIG_HOME")) return undefined;
  const path = join(defaultStateDir(), ADMIN_SOCKET);
  return exists(path) ? path : undefined;
}
