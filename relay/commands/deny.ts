import { defineCommand } from "../../host/cli/command.ts";
import { report } from "../../host/cli/terminal.ts";
import { AdminClient } from "../../client/admin_client.ts";
import { ADMIN_OPTIONS, adminConnection } from "../../client/admin_connection.ts";

export default defineCommand({
  usage: "<id> [reason...]",
  description: "Declines a held request. Its sender gets the reason, and its target never sees it.",
  options: ADMIN_OPTIONS,
  examples: ['tincan deny 3f2a9c0d41b7e6a85c10 "Not from that account."'],
  async run(invocation) {
    const [id, ...words] = invocation.args;
    const result = await new AdminClient(adminConnection(invocation)).deny(id!, words.join(" "));
    await report(invocation.flags, result, `Denied ${id!.trim()}.`);
  },
});
