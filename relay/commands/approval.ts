/** The owner's commands for requests that await approval. */
import type { AgentRequest } from "../../protocol/wire.ts";
import { defineCommand } from "../../host/cli/command.ts";
import { report, visibleText } from "../../host/cli/terminal.ts";
import { ADMIN_OPTIONS, adminConnection } from "../../client/admin_connection.ts";
import { chosenAgent } from "../../client/config.ts";
import { AdminClient } from "../../client/http/admin_client.ts";
import { HttpClient } from "../../client/http/http_client.ts";
import { ago, attachmentText, quote } from "../../client/text/phrases.ts";
import type { AlertStatus } from "../alerts/manage.ts";
import type { Connection } from "../../client/http/connection.ts";

export const heldCommand = defineCommand({
  usage: "",
  description: "Shows, whole, the requests that approval.json holds for you. Admins only.",
  options: ADMIN_OPTIONS,
  examples: ["tincan held"],
  async run(invocation) {
    const connection = adminConnection(invocation);
    const held: AgentRequest[] = [];
    for (const { id } of await new AdminClient(connection).held()) {
      // The list cuts each body short, and the owner must see all that would be approved.
      const { steps } = await new HttpClient(connection).trace(id);
      held.push(steps.find(({ request }) => request.id === id)!.request);
    }
    const offer = held.length > 0 ? await alertsOffer(connection) : "";
    const text = held.map(heldText).join("\n\n") || "Nothing is held.";
    await report(invocation.flags, held, text + offer);
  },
});

/** A last line for an owner who would not hear of a hold. Empty if they would, or cannot. */
export async function alertsOffer(connection: Connection): Promise<string> {
  const { alerts } = await new HttpClient(connection).capabilities();
  if (!alerts || (await connection.call<AlertStatus>("GET", "/v1/admin/alerts")).method) return "";
  return "\nNothing tells you when a request is held. To change that: tincan alerts set --help";
}

function heldText(request: AgentRequest): string {
  const { id, from, chain, to, body, created_at, attachments = [], exchanges = [] } = request;
  const whole = (text: string): string => quote(visibleText(text));
  return [
    `${id}  ${[...chain, to].join(" → ")}, sent ${ago(created_at, Date.now())}`,
    ...request.warning ? ["Held by a fault in approval.json; `tincan doctor` names it."] : [],
    ...request.guests ? [`A guest is behind it: ${request.guests.join(", ")}`] : [],
    whole(body),
    ...exchanges.flatMap(({ question, answer = "" }) => [
      `${to} asked:\n${whole(question)}`,
      `${from} answered:\n${whole(answer)}`,
    ]),
    ...attachments.map((file) => `Attachment ${attachmentText(file)}`),
    `Next: \`tincan approve ${id}\` or \`tincan deny ${id}\``,
  ].join("\n");
}

export const approveCommand = defineCommand({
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

export const denyCommand = defineCommand({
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
