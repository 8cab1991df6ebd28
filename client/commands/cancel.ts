import { defineCommand } from "../../host/cli/command.ts";
import { report } from "../../host/cli/terminal.ts";
import { PLACE_OPTIONS } from "../profile.ts";
import { withSession } from "../session.ts";
import { cancelledText } from "../text/mail_text.ts";

export default defineCommand({
  usage: "<id>",
  description: "Withdraws a request of yours that its target has not claimed.",
  options: PLACE_OPTIONS,
  examples: ["tincan cancel 3f2a9c0d41b7e6a85c10"],
  run(invocation) {
    const id = invocation.args[0]!.trim();
    return withSession(invocation, async ({ agent, client }) => {
      await client.cancel(id);
      await report(invocation.flags, { id, status: "cancelled" }, cancelledText(agent, id));
    });
  },
});
