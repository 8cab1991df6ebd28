import { AGENT_KINDS, normalizeName } from "../../protocol/names.ts";
import { defineCommand } from "../../host/cli/command.ts";
import { report } from "../../host/cli/terminal.ts";
import { AdminClient } from "../../client/admin_client.ts";
import { ADMIN_OPTIONS, adminConnection } from "../../client/admin_connection.ts";

export default defineCommand({
  usage: "<name> <kind>",
  description: 'Records what an agent runs on; "" clears it. Admins only.\n' +
    `Kinds: ${AGENT_KINDS.join(", ")}`,
  options: ADMIN_OPTIONS,
  examples: ["tincan kind muse proxy-sandbox"],
  async run(invocation) {
    const [name, kind] = invocation.args.map(normalizeName);
    const result = await new AdminClient(adminConnection(invocation)).setKind(name!, kind!);
    const text = kind ? `${name} is now of kind ${kind}.` : `${name} now has no kind.`;
    await report(invocation.flags, result, text);
  },
});
