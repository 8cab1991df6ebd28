import { channelOf } from "../../../protocol/room_names.ts";
import { defineCommand } from "../../../host/cli/command.ts";
import { report, warn } from "../../../host/cli/terminal.ts";
import { collect } from "../../room/receive.ts";
import * as shared from "./shared.ts";

export default defineCommand({
  usage: "",
  description: "Asks an agent in this project's room, and waits for the reply.\n" +
    "Exits 0 if it was answered, 1 if not, 2 on a usage error, and 3 on a timeout.",
  options: {
    ...shared.PARTIES,
    ...shared.BODY_OPTIONS,
    ...shared.WAIT_OPTIONS,
    ...shared.ROOM_OPTION,
  },
  examples: ['tincan ask --to codex --from orch --body "Review the diff on this branch."'],
  isRoomForm: true,
  async run({ flags, dial }) {
    const [to, from] = [shared.required(flags, "to"), shared.required(flags, "from")];
    const { until, show } = shared.waitingOf(flags);
    const content = await shared.contentOf(flags);
    using room = await shared.openRoom(flags);
    const { id } = await shared.sendIn(room, dial, from, { to, kind: "ask", ...content });

    const result = await collect(room, id, { until }, shared.showReply(show));
    if (!result) {
      const channel = channelOf(id);
      await report(flags, { outcome: "pending", channel }, `pending channel=${channel}`);
      warn(`it is still open, so do not ask again; to wait on: tincan recv --as ${channel}`);
    }
    return shared.exitCodeOf(result);
  },
});
