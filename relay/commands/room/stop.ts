import { defineCommand } from "../../../host/cli/command.ts";
import { report } from "../../../host/cli/terminal.ts";
import * as shared from "./shared.ts";

export default defineCommand({
  usage: "",
  description:
    "Tells a listener in this project's room to leave, after the mail that it already has.",
  options: { ...shared.PARTIES, ...shared.ROOM_OPTION },
  examples: ["tincan stop --to codex --from orch"],
  isRoomForm: true,
  async run({ flags, dial }) {
    const [name, from] = [shared.required(flags, "to"), shared.required(flags, "from")];
    using room = await shared.openRoom(flags);
    const stop = {
      to: name,
      kind: "notify" as const,
      body: "",
      extras: { stop: true as const },
      files: [],
    };
    const { id, to } = await shared.sendIn(room, dial, from, stop);
    await report(flags, { id, to }, `stop sent to=${to}`);
  },
});
