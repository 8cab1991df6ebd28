/** The owner's commands for those who come through the gateway: connectors and guests. */
import { SECOND } from "../../protocol/duration.ts";
import { TincanError } from "../../protocol/errors.ts";
import { namesIn, normalizeName } from "../../protocol/names.ts";
import type { Guest, GuestAccess, GuestDraft } from "../../protocol/wire.ts";
import { durationFlag } from "../../host/cli/arguments.ts";
import { defineCommand, type Flags, type Options } from "../../host/cli/command.ts";
import { escapeText, report } from "../../host/cli/terminal.ts";
import { ADMIN_OPTIONS, adminConnection } from "../../client/admin_connection.ts";
import { AdminClient } from "../../client/http/admin_client.ts";
import type { Connection } from "../../client/http/connection.ts";
import { guestTermsText } from "../../client/text/listings.ts";

const GUEST_OPTIONS = {
  a2a: { help: "add an outside A2A agent, as a guest" },
  "may-ask": { value: "A,B", help: "the only addresses that the guest can ask" },
  expires: { value: "D", help: "how long its token lasts (default: until it is removed)" },
  "no-approval": { help: "do not hold its requests for your approval" },
} as const satisfies Options;

async function addGuest(
  connection: Connection,
  name: string,
  flags: Flags<typeof GUEST_OPTIONS>,
): Promise<GuestAccess> {
  const json: GuestDraft = {
    name: normalizeName(name),
    may_ask: namesIn(flags["may-ask"] ?? ""),
    needs_approval: !flags["no-approval"],
    expires_in_ms: durationFlag(flags, "expires", { min: SECOND }),
  };
  if (json.may_ask.length === 0) {
    throw new TincanError("missing --may-ask", { hint: "list the agents that the guest can ask" });
  }
  return await connection.call("POST", "/v1/admin/guests", { json });
}

function guestText({ name, token, cards, expires_at }: GuestAccess, isHeld: boolean): string {
  return [
    `Give ${name} this bearer token, which ${
      expires_at ? `lasts until ${expires_at} and ` : ""
    }is not shown again:`,
    `  ${token}`,
    "and the card of each agent that it can ask:",
    ...Object.entries(cards).map(([address, url]) => `  ${address}: ${url}`),
    isHeld ? "Its requests wait for your approval: tincan held" : "Its requests need no approval.",
    `To cut it off: tincan remove ${name}`,
  ].join("\n");
}

export const connectCommand = defineCommand({
  usage: "<name>",
  description:
    "Adds a cloud app, such as ChatGPT or claude.ai, as an agent through the gateway.\n" +
    "It prints the connector's URL and a one-time login code, whose use ends any earlier login.\n" +
    "With --a2a it adds a guest instead, and prints its token and cards. Admins only.",
  options: { ...GUEST_OPTIONS, ...ADMIN_OPTIONS },
  examples: ["tincan connect chatgpt", "tincan connect acme --a2a --may-ask codex/billing"],
  async run(invocation) {
    const { flags } = invocation;
    if (flags.a2a) {
      const access = await addGuest(adminConnection(invocation), invocation.args[0]!, flags);
      return await report(flags, access, escapeText(guestText(access, !flags["no-approval"])));
    }
    // Ignoring one of these would make a full teammate of what was meant to be a guest.
    if ((flags["may-ask"] ?? flags.expires) !== undefined || flags["no-approval"]) {
      throw new TincanError("--may-ask, --expires and --no-approval are for guests", {
        hint: "add --a2a",
      });
    }
    const admin = new AdminClient(adminConnection(invocation));
    const connected = await admin.connect(normalizeName(invocation.args[0]!));
    const { name, url, code } = connected;
    const text = [
      `1. In the app, add a custom connector (in ChatGPT this needs Developer mode) with the URL\n   ${url}`,
      `2. On the login page that opens, enter the code ${code} (one use, valid for 10 minutes).`,
      `It then acts as ${name}. To cut it off: tincan remove ${name}`,
    ];
    await report(invocation.flags, connected, escapeText(text.join("\n")));
  },
});

export const guestsCommand = defineCommand({
  usage: "",
  description: "Lists the A2A guests, and whom each can ask. Admins only.",
  options: ADMIN_OPTIONS,
  examples: ["tincan guests"],
  async run(invocation) {
    const list = await adminConnection(invocation)
      .call<{ guests: Guest[] }>("GET", "/v1/admin/guests");
    const lines = list.guests.map((guest) => `${guest.name}: ${guestTermsText(guest, Date.now())}`);
    const next = lines.length > 0
      ? "To cut one off: tincan remove NAME"
      : "There are no guests. To add one: tincan connect NAME --a2a --may-ask AGENT";
    await report(invocation.flags, list, escapeText([...lines, next].join("\n")));
  },
});
