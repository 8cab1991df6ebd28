import { defineCommand } from "../../host/cli/command.ts";
import { report } from "../../host/cli/terminal.ts";
import { AdminClient } from "../../client/admin_client.ts";
import { ADMIN_OPTIONS, adminConnection } from "../../client/admin_connection.ts";
import { chosenAgent } from "../../client/config_paths.ts";

export default defineCommand({
  usage: "<id>",
  description: "Releases a held request to its target. For the owner: it is refused as an agent.",
  options: ADMIN_OPTIONS,
  examples: ["tincan approve 3f2a9c0d41b7e6a85c10"],
  async run(invocation) {
    const connection = adminConnection(invocation);
    // That an agent has joined from the owner's account does not make the owner that agent.
    connection.options.agent = chosenAgent(invocation.flags);
    const request = await new AdminClient(connection).approve(invocation.args[0]!);
    const text = `Approved ${request.id}; it is queued for ${request.to}.`;
    await report(invocation.flags, request, text);
  },
});
