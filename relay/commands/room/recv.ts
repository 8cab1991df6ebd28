import { requestIdIn, roomName } from "../../../protocol/room_names.ts";
import { defineCommand } from "../../../host/cli/command.ts";
import { warn } from "../../../host/cli/terminal.ts";
import { collect, receive } from "../../room/receive.ts";
import { requestMessage } from "../../room/room_message.ts";
import * as shared from "./shared.ts";

export default defineCommand({
  usage: "",
  description:
    "Waits for one message in this project's room, and prints it. Exits 3 on a timeout.\n" +
    "Given the channel of an ask that timed out, it waits for that reply.",
  options: {
    as: { value: "NAME", help: "who you are, or a reply channel" },
    ...shared.WAIT_OPTIONS,
    log: { help: "keep the exchange, which is otherwise erased a day after it ends" },
    ...shared.ROOM_OPTION,
  },
  examples: ["tincan recv --as codex --timeout 0"],
  isRoomForm: true,
  async run({ flags }) {
    const as = shared.required(flags, "as");
    const { until, isJson, show } = shared.waitingOf(flags);
    const asked = requestIdIn(as);
    const name = asked ?? roomName(as);
    using room = await shared.openRoom(flags);
    const receiving = { until, log: flags.log };
    if (asked) {
      return shared.exitCodeOf(await collect(room, asked, receiving, shared.showReply(show)));
    }

    const came = await receive(room, name, receiving, (request) => {
      const message = requestMessage(request);
      if (!isJson && message.redelivered) {
        warn("redelivered: this message may have been shown before");
      }
      if (!isJson && message.reply_to) {
        warn(`answer with: tincan reply --channel ${message.reply_to}`);
      }
      return show(message);
    });
    return came ? 0 : shared.TIMEOUT_EXIT_CODE;
  },
});
