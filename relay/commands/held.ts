import type { AgentRequest } from "../../protocol/wire.ts";
import { defineCommand } from "../../host/cli/command.ts";
import { report } from "../../host/cli/terminal.ts";
import { AdminClient } from "../../client/admin_client.ts";
import { ADMIN_OPTIONS, adminConnection } from "../../client/admin_connection.ts";
import { ago, attachmentText, quote } from "../../client/text/phrases.ts";

export default defineCommand({
  usage: "",
  description: "Lists the requests that approval.json holds for you. Admins only.",
  options: ADMIN_OPTIONS,
  examples: ["tincan held"],
  async run(invocation) {
    const held = await new AdminClient(adminConnection(invocation)).held();
    await report(invocation.flags, held, held.map(heldText).join("\n\n") || "Nothing is held.");
  },
});

function heldText(request: AgentRequest): string {
  const { id, chain, to, body, created_at, attachments = [], exchanges = [] } = request;
  return [
    `${id}  ${[...chain, to].join(" → ")}, sent ${ago(created_at, Date.now())}. It starts:`,
    quote(body),
    ...exchanges.flatMap(({ answer }) => answer ? `Its sender added:\n${quote(answer)}` : []),
    ...attachments.map((file) => `Attachment ${attachmentText(file)}`),
    `Read all of it with \`tincan trace ${id} --json\`, then \`tincan approve ${id}\` or ` +
    `\`tincan deny ${id}\`.`,
  ].join("\n");
}
