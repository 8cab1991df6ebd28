/** The owner's commands for the team's members. */
import { TincanError } from "../../protocol/errors.ts";
import { namesIn, normalizeName } from "../../protocol/names.ts";
import { executableName } from "../../protocol/releases.ts";
import type { GuestAccess, GuestDraft } from "../../protocol/wire.ts";
import { durationFlag } from "../../host/cli/arguments.ts";
import { defineCommand, type Flags, type Options } from "../../host/cli/command.ts";
import { escapeText, report } from "../../host/cli/terminal.ts";
import { dirname } from "../../host/pathname.ts";
import { addBuildsCommand, platformsToOffer } from "../../host/releases.ts";
import { socketPathOf } from "../../client/address.ts";
import { ADMIN_OPTIONS, adminConnection } from "../../client/admin_connection.ts";
import { AdminClient } from "../../client/http/admin_client.ts";
import { AGENT_KINDS } from "../../client/setup/onboarding/kinds.ts";
import { distManifest } from "../../client/setup/upgrade.ts";
import { count } from "../../client/text/phrases.ts";
import type { Connection } from "../../client/http/connection.ts";
import { inviteMessage } from "../team/join.ts";
import { HOUR, SECOND } from "../../protocol/duration.ts";
import { learnOfRename } from "../../client/operations/join_team.ts";

export const inviteCommand = defineCommand({
  usage: "<name>",
  description:
    "Prints a message to paste into an agent, with a one-time code to join as that name.\n" +
    "A code for a name that has joined moves it, with its mail, to the machine that uses the code.\n" +
    `Admins only. Kinds: ${AGENT_KINDS.join(", ")}`,
  options: { kind: { value: "KIND", help: "what the agent runs on" }, ...ADMIN_OPTIONS },
  examples: ["tincan invite codex --kind codex"],
  async run(invocation) {
    const { args: [name], flags } = invocation;
    const admin = new AdminClient(adminConnection(invocation));
    const relay = await admin.agentsUrl();
    const invite = await admin.invite(normalizeName(name!), normalizeName(flags.kind ?? ""));
    const missing = socketPathOf(relay) ? [] : await missingPlatforms(admin);
    const adminSocket = socketPathOf(admin.connection.options.address.relay);

    const { message, install } = inviteMessage(invite, relay);
    const text = [
      `Invite code for ${invite.name}: ${invite.code} (one use, valid for 10 minutes). ` +
      "Paste this into the agent:",
      message,
      missing.length > 0 &&
      `The relay has no build for ${missing.join(", ")}. To add them, run on its host:\n  ` +
        addBuildsCommand(adminSocket && dirname(adminSocket)),
    ];
    const json = { ...invite, relay, install, message, missing_platforms: missing };
    await report(flags, json, escapeText(text.filter(Boolean).join("\n\n")));
  },
});

async function missingPlatforms({ connection }: AdminClient): Promise<string[]> {
  const offered = (await distManifest(connection)).files.map(({ name }) => name);
  return platformsToOffer().filter((platform) => !offered.includes(executableName(platform)));
}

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

export const kindCommand = defineCommand({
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

export const removeCommand = defineCommand({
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

export const renameCommand = defineCommand({
  usage: "<old> <new>",
  description: "Gives an agent another name. It keeps its mail, history, gates and wake.\n" +
    "Its machine learns the name at its next call, and needs no change. Admins only.",
  options: ADMIN_OPTIONS,
  examples: ["tincan rename codex reviewer"],
  async run(invocation) {
    const [name, to] = invocation.args.map(normalizeName);
    const result = await adminConnection(invocation).call("POST", "/v1/admin/rename", {
      json: { name, to },
      idleMs: HOUR,
      mayRepeat: () => false,
      ifUnsure: "it may have gone through; `tincan agents` will show",
    });
    await learnOfRename(name!);
    const text = `${name} is now ${to}. If a history or web agent's allowlist names it, edit that.`;
    await report(invocation.flags, result, text);
  },
});
