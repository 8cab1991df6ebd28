import { AGENT_KINDS, normalizeName } from "../../protocol/names.ts";
import { defineCommand } from "../../host/cli/command.ts";
import { report } from "../../host/cli/terminal.ts";
import { shellWord } from "../../host/shell.ts";
import { socketPathOf } from "../../client/address.ts";
import { AdminClient } from "../../client/admin_client.ts";
import { ADMIN_OPTIONS, adminConnection } from "../../client/admin_connection.ts";

export default defineCommand({
  usage: "<name>",
  description: "Makes a one-time code with which an agent joins under that name. Admins only.\n" +
    "A code for a name that has joined moves it, with its mail, to the machine that uses the code.\n" +
    `Kinds: ${AGENT_KINDS.join(", ")}`,
  options: { kind: { value: "KIND", help: "what the agent runs on" }, ...ADMIN_OPTIONS },
  examples: ["tincan invite codex --kind codex"],
  async run(invocation) {
    const { args: [name], flags } = invocation;
    const admin = new AdminClient(adminConnection(invocation));
    const called = admin.connection.options.address.relay;
    // The last address is the IP, which works even where MagicDNS does not.
    const relay = socketPathOf(called) ? (await admin.urls()).at(-1) ?? "<relay URL>" : called;
    const invite = await admin.invite(normalizeName(name!), normalizeName(flags.kind ?? ""));
    const text =
      `Invite code for ${invite.name}: ${invite.code} (one use, valid for 10 minutes)\n` +
      `On the agent's machine, run:\n  tincan join ${invite.code} --relay ${shellWord(relay)}`;
    await report(flags, { ...invite, relay }, text);
  },
});
