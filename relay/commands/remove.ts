import { normalizeName } from "../../protocol/names.ts";
import { defineCommand } from "../../host/cli/command.ts";
import { report } from "../../host/cli/terminal.ts";
import { AdminClient } from "../../client/admin_client.ts";
import { ADMIN_OPTIONS, adminConnection } from "../../client/admin_connection.ts";
import { count } from "../../client/text/phrases.ts";

export default defineCommand({
  usage: "<name>",
  description: "Cuts an agent off at once, and cancels the open requests from and to it.\n" +
    "If the name is invited again, the newcomer sees none of the old mail. Admins only.",
  options: ADMIN_OPTIONS,
  examples: ["tincan remove codex"],
  async run(invocation) {
    const { args: [name], flags } = invocation;
    const result = await new AdminClient(adminConnection(invocation)).remove(normalizeName(name!));
    const cancelled = count(result.cancelled, "open request");
    await report(flags, result, `Removed ${result.removed}, and cancelled ${cancelled}.`);
  },
});
