/** The owner's commands for the team's members. */
import { normalizeName } from "../../protocol/names.ts";
import { executableName } from "../../protocol/releases.ts";
import { defineCommand } from "../../host/cli/command.ts";
import { escapeText, report } from "../../host/cli/terminal.ts";
import { dirname } from "../../host/pathname.ts";
import { addBuildsCommand, platformsToOffer } from "../../host/releases.ts";
import { socketPathOf } from "../../client/address.ts";
import { ADMIN_OPTIONS, adminConnection } from "../../client/admin_connection.ts";
import { AdminClient } from "../../client/http/admin_client.ts";
import { AGENT_KINDS } from "../../client/setup/onboarding/kinds.ts";
import { distManifest } from "../../client/setup/upgrade.ts";
import { count } from "../../client/text/phrases.ts";
import { inviteMessage } from "../team/join.ts";
import { HOUR } from "../../protocol/duration.ts";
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
