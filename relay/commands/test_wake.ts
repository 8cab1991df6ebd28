import { normalizeName } from "../../protocol/names.ts";
import { defineCommand } from "../../host/cli/command.ts";
import { inertLine } from "../../host/cli/inert.ts";
import { report } from "../../host/cli/terminal.ts";
import { AdminClient } from "../../client/admin_client.ts";
import { ADMIN_OPTIONS, adminConnection } from "../../client/admin_connection.ts";

export default defineCommand({
  usage: "<agent>",
  description:
    "Sends an agent its webhook or email wake now, and shows what the receiver answered.\n" +
    "Exits 1 if the wake failed. Admins only.",
  options: ADMIN_OPTIONS,
  examples: ["tincan wake test hermes"],
  async run(invocation) {
    const name = normalizeName(invocation.args[0]!);
    const outcome = await new AdminClient(adminConnection(invocation)).testWake(name);
    const { ok, result, answer, hint } = outcome;
    const lines = [
      `The wake for ${name} ${ok ? "was accepted" : "failed"}: ${result}`,
      answer && `The receiver said: ${answer}`,
      ok
        ? `It has worked once \`tincan agents\` shows that ${name} has polled since.`
        : `Next: ${hint}`,
    ];
    const text = lines.flatMap((line) => line ? inertLine(line) : []).join("\n");
    await report(invocation.flags, outcome, text);
    return ok ? 0 : 1;
  },
});
