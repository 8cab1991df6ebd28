import { roomName } from "../../../protocol/room_names.ts";
import { defineCommand } from "../../../host/cli/command.ts";
import { report } from "../../../host/cli/terminal.ts";
import { findRoom } from "../../../host/find_room.ts";
import { whoIsParked } from "../../room/parking.ts";
import * as shared from "./shared.ts";

export default defineCommand({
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
