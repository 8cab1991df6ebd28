import { normalizeName } from "../../../protocol/names.ts";
import { requestIdIn, roomName } from "../../../protocol/room_names.ts";
import { defineCommand } from "../../../host/cli/command.ts";
import { report } from "../../../host/cli/terminal.ts";
import { replyStatusOf, STATUS_OPTIONS } from "../../../client/commands/reply_status.ts";
import { reply } from "../../mailbox/handle.ts";
import { requestOn } from "../../room/receive.ts";
import * as shared from "./shared.ts";

export default defineCommand({
  usage: "",
  description: "Answers a message in this project's room.",
  options: {
    channel: { value: "CHANNEL", help: "the message's reply_to" },
    from: shared.PARTIES.from,
    ...shared.BODY_OPTIONS,
    ...STATUS_OPTIONS,
    ...shared.ROOM_OPTION,
  },
  examples: ['tincan reply --channel r-5d41402abc4b2a76b9719d911017c592 --body "Looks good."'],
  isRoomForm: true,
  async run({ flags, dial }) {
    const channel = shared.required(flags, "channel");
    const status = replyStatusOf(flags);
    const content = await shared.contentOf(flags);
    const from = flags.from && normalizeName(flags.from);
    using room = await shared.openRoom(flags);

    const id = requestIdIn(channel);
    if (id) {
      const agent = await room.actAs(roomName(from || requestOn(room, id).target));
      const attachments = await shared.upload(room, dial, agent.name, content.files);
      await reply(room.mailbox, agent, requestOn(room, id).id, { ...content, status, attachments });
    } else {
      // A channel that `send --reply-to` named is simply somebody's name.
      const extras = { ...content.extras, corr_id: channel };
      await shared.sendIn(room, dial, from || "anonymous", {
        ...content,
        to: channel,
        kind: "notify",
        extras,
      });
    }
    await report(flags, { channel }, `replied channel=${channel}`);
  },
});
