import { AGENT_KINDS, normalizeName } from "../../protocol/names.ts";
import { executableName, PLATFORMS } from "../../protocol/releases.ts";
import { defineCommand } from "../../host/cli/command.ts";
import { inertText } from "../../host/cli/inert.ts";
import { report } from "../../host/cli/terminal.ts";
import { socketPathOf } from "../../client/address.ts";
import { AdminClient } from "../../client/admin_client.ts";
import { ADMIN_OPTIONS, adminConnection } from "../../client/admin_connection.ts";
import { distManifest } from "../../client/upgrade/available_build.ts";
import { inviteMessage } from "../team/invite_message.ts";

export default defineCommand({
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

    const { message, install } = inviteMessage(invite, relay);
    const text = [
      `Invite code for ${invite.name}: ${invite.code} (one use, valid for 10 minutes). ` +
      "Paste this into the agent:",
      message,
      missing.length > 0 &&
      `The relay has no build for ${missing.join(", ")}. To add them: tincan dist fetch`,
    ];
    const json = { ...invite, relay, install, message, missing_platforms: missing };
    await report(flags, json, inertText(text.filter(Boolean).join("\n\n")));
  },
});

async function missingPlatforms({ connection }: AdminClient): Promise<string[]> {
  const offered = (await distManifest(connection)).files.map(({ name }) => name);
  return PLATFORMS.filter((platform) => !offered.includes(executableName(platform)));
}
