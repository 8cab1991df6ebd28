import { DAY } from "../../../protocol/duration.ts";
import { defineCommand } from "../../../host/cli/command.ts";
import { durationFlag } from "../../../host/cli/flag_values.ts";
import { report } from "../../../host/cli/terminal.ts";
import { count } from "../../../client/text/phrases.ts";
import { eraseFinished } from "../../room/erase.ts";
import { whoIsParked } from "../../room/parking.ts";
import * as shared from "./shared.ts";

export default defineCommand({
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
    using room = await shared.openRoom(flags);
    const erased = await eraseFinished(room.mailbox, { olderThanMs, evenIfKept: true });
    // Looking clears away what killed receivers left.
    whoIsParked(room.dir);
    await report(flags, { erased }, `erased ${count(erased, "finished message")}`);
  },
});
