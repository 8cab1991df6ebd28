import { normalizeName } from "../../protocol/names.ts";
import { defineCommand } from "../../host/cli/command.ts";
import { inertText } from "../../host/cli/inert.ts";
import { report } from "../../host/cli/terminal.ts";
import { AdminClient } from "../../client/admin_client.ts";
import { ADMIN_OPTIONS, adminConnection } from "../../client/admin_connection.ts";

export default defineCommand({
  usage: "<name>",
  description:
    "Adds a cloud app, such as ChatGPT or claude.ai, as an agent through the gateway.\n" +
    "It prints the connector's URL and a one-time login code, whose use ends any earlier login.\n" +
    "Admins only.",
  options: ADMIN_OPTIONS,
  examples: ["tincan connect chatgpt"],
  async run(invocation) {
    const admin = new AdminClient(adminConnection(invocation));
    const connected = await admin.connect(normalizeName(invocation.args[0]!));
    const { name, url, code } = connected;
    const text = [
      `1. In the app, add a custom connector (in ChatGPT this needs Developer mode) with the URL\n   ${url}`,
      `2. On the login page that opens, enter the code ${code} (one use, valid for 10 minutes).`,
      `It then acts as ${name}. To cut it off: tincan remove ${name}`,
    ];
    await report(invocation.flags, connected, inertText(text.join("\n")));
  },
});
