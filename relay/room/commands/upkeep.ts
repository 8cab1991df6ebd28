/** The commands that look at a room and tidy it. */
import { roomName } from "../../../protocol/checks.ts";
import { DAY } from "../../../protocol/duration.ts";
import { explain, isExpected } from "../../../protocol/errors.ts";
import { type Roster, wireTime } from "../../../protocol/wire.ts";
import { choiceFlag, durationFlag } from "../../../host/cli/arguments.ts";
import { defineCommand } from "../../../host/cli/command.ts";
import { escapeText, report, table } from "../../../host/cli/terminal.ts";
import { exists } from "../../../host/files.ts";
import { dirname, join } from "../../../host/pathname.ts";
import {
  defaultStateDir,
  env,
  findRoom,
  homeDirIfSet,
  ROOM_DATABASE,
} from "../../../host/paths.ts";
import { HttpClient } from "../../../client/http/http_client.ts";
import { connect, connectAs } from "../../../client/connect.ts";
import { loadProfile, namedRelay } from "../../../client/profile.ts";
import { rosterText } from "../../../client/text/listings.ts";
import { count } from "../../../client/text/phrases.ts";
import { whoIsParked } from "../parking.ts";
import { currentRoom, eraseFinished, Room } from "../room.ts";
import * as shared from "./shared.ts";
import { ROOM_OPTION } from "./shared.ts";
import { formatSize } from "../../../protocol/bytes.ts";
import { diskUse } from "../../../host/disk_use.ts";
import { socketAddress } from "../../../client/address.ts";
import { ADMIN_OPTIONS } from "../../../client/admin_connection.ts";
import { tincanHome } from "../../../client/apps/records.ts";
import { defaultConfigPath } from "../../../client/config.ts";
import type { Connection } from "../../../client/http/connection.ts";
import { wipeGaps } from "../../store/wipe_gaps.ts";

interface Row {
  name: string;
  queued: number;
  mode?: "recv";
  state: "parked" | "busy" | "absent";
  pid?: number;
  since?: string;
}

export const statusCommand = defineCommand({
  usage: "",
  description:
    "Shows who is in this project's room and what waits for them, then the team if there is one,\n" +
    "and the disk space that each mailbox uses.",
  options: {
    format: { value: "FORMAT", help: "table (the default) or json" },
    socket: ADMIN_OPTIONS.socket,
    ...ROOM_OPTION,
  },
  examples: ["tincan status"],
  isRoomForm: true,
  async run({ flags }) {
    choiceFlag(flags, "format", ["table", "json"]);
    const room = findRoom(flags.room);
    const agents = exists(join(room, ROOM_DATABASE)) ? await rowsOf(room) : [];
    const team = await teamOf(flags);
    const disk = await diskOf(room, team && !("error" in team) && teamConnection(flags));
    const sizes = disk.map(({ name, dir, bytes }) => [name, formatSize(bytes), dir]);

    const cells = agents.map(({ name, queued, mode, state, pid, since }) =>
      [name, queued, mode, state, pid, since].map((cell) => String(cell ?? "-"))
    );
    const text = [
      table([["NAME", "QUEUED", "MODE", "STATE", "PID", "SINCE"], ...cells]),
      agents.length === 0
        ? `Nobody has used the room ${room} yet. To wait in it: tincan recv --as NAME`
        : `\nRoom: ${room}`,
      team && `\nTeam: ${"error" in team ? team.error : rosterText(team, undefined, Date.now())}`,
      disk.length > 0 && `\nDisk use:\n${table(sizes, "  ")}`,
    ];
    await report(flags, { room, agents, team, disk }, escapeText(text.filter(Boolean).join("\n")));
  },
});

async function rowsOf(dir: string): Promise<Row[]> {
  using room = await Room.open(dir);
  const { store: { agents, requests, inbox }, clock } = room.mailbox;
  const parked = whoIsParked(room.dir);
  return agents.all().map(({ id, name }) => {
    const waiter = parked.find((one) => one.name === name);
    return {
      name,
      queued: inbox.countQueued({ id, inAllWorkspaces: true }, clock.now()),
      mode: waiter && "recv",
      state: waiter ? "parked" : requests.sampleOfTakenAsks(id).length > 0 ? "busy" : "absent",
      pid: waiter?.pid,
      since: waiter && wireTime(waiter.since.getTime()),
    };
  });
}

type TeamFlags = Record<"agent" | "socket", string | undefined>;

function teamConnection({ agent, socket }: TeamFlags): Connection | undefined {
  if (socket) return connect({ relay: socketAddress(socket) });
  if (!homeDirIfSet() && !env("TINCAN_CONFIG")) return undefined;
  const profile = loadProfile({ agent });
  return profile.config.relay || namedRelay({ agent }) ? connectAs({ agent }, profile) : undefined;
}

/** Trouble with the team is shown in its place, and does not hide the room. */
async function teamOf(flags: TeamFlags): Promise<Roster | { error: string } | undefined> {
  try {
    const connection = teamConnection(flags);
    return connection && await new HttpClient(connection).roster();
  } catch (error) {
    return { error: explain(error) };
  }
}

interface DiskUse {
  name: string;
  dir: string;
  bytes: number;
}

/** Of this account's folders, and of the team's relay if that takes the caller for an admin. */
async function diskOf(room: string, team: Connection | undefined | false): Promise<DiskUse[]> {
  const own = homeDirIfSet() &&
    { home: tincanHome(), agents: dirname(defaultConfigPath()), relay: defaultStateDir() };
  const dirs = Object.entries({ room, ...own }).filter(([, dir]) => exists(dir));
  const looks = [
    ...dirs.map(async ([name, dir]) => ({ name, dir, bytes: await diskUse(dir) })),
    ...team
      ? [team.call<DiskUse>("GET", "/v1/admin/disk").then((use) => ({ ...use, name: "relay" }))]
      : [],
  ];
  // A sandbox may hide a folder, and the relay tells only admins.
  const uses = await Promise.all(
    looks.map((look) => look.catch((error) => isExpected(error) ? [] : Promise.reject(error))),
  );
  return [...new Map(uses.flat().map((use) => [use.dir, use])).values()];
}

export const roomPingCommand = defineCommand({
  usage: "",
  description: "Says whether an agent is waiting in this project's room right now. Exits 1 if not.",
  options: { to: shared.PARTIES.to, ...shared.ROOM_OPTION },
  examples: ["tincan ping --to codex"],
  isRoomForm: true,
  async run({ flags }) {
    const name = roomName(shared.required(flags, "to"));
    const pid = whoIsParked(findRoom(flags.room)).find((parked) => parked.name === name)?.pid;
    await report(flags, { present: pid !== undefined, pid }, pid ? `present pid=${pid}` : "absent");
    return pid ? 0 : 1;
  },
});

export const gcCommand = defineCommand({
  usage: "",
  description:
    "Erases a room's finished exchanges, even those kept with --log or never collected.\n" +
    "Mail that is still waiting, or being worked on, is never touched.",
  options: {
    "older-than": { value: "D", help: "how long ago they ended (default 168h)" },
    ...shared.ROOM_OPTION,
  },
  examples: ["tincan gc --older-than 0"],
  isRoomForm: true,
  async run({ flags }) {
    const olderThanMs = durationFlag(flags, "older-than") ?? 7 * DAY;
    const dir = shared.roomDir(flags);
    if (!exists(join(dir, ROOM_DATABASE))) {
      return await report(
        flags,
        { erased: 0 },
        `erased 0 finished messages: there is no room at ${dir}`,
      );
    }
    const room = await currentRoom(dir);
    const erased = await eraseFinished(room.mailbox, { olderThanMs, evenIfKept: true });
    if (erased > 0) await wipeGaps(room.mailbox.store.db, room.mailbox.stopping);
    // Looking clears away what killed receivers left.
    whoIsParked(room.dir);
    await report(flags, { erased }, `erased ${count(erased, "finished message")}`);
  },
});
