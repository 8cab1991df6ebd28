import { roomName } from "../../../protocol/room_names.ts";
import { defineCommand } from "../../../host/cli/command.ts";
import { report } from "../../../host/cli/terminal.ts";
import * as shared from "./shared.ts";

export default defineCommand({
  usage: "",
  description: "Leaves a message for an agent in this project's room, and does not wait.",
  options: {
    ...shared.PARTIES,
    ...shared.BODY_OPTIONS,
    corr: { value: "ID", help: "a tag of your own, passed on as corr_id" },
    "reply-to": { value: "NAME", help: "where an answer should go" },
    ...shared.ROOM_OPTION,
  },
  examples: ['tincan send --to codex --from orch --body "The schema has changed."'],
  isRoomForm: true,
  async run({ flags, dial }) {
    const [name, from] = [shared.required(flags, "to"), shared.required(flags, "from")];
    const content = await shared.contentOf(flags);
    const reply_to = flags["reply-to"] && roomName(flags["reply-to"]);
    const extras = { ...content.extras, corr_id: flags.corr, reply_to };
    using room = await shared.openRoom(flags);
    const { id, to } = await shared.sendIn(room, dial, from, {
      ...content,
      to: name,
      kind: "notify",
      extras,
    });
    await report(flags, { id, to }, `sent id=${id} to=${to}`);
  },
});
