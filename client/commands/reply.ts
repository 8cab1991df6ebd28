import { REPLY_STATUSES } from "../../protocol/wire.ts";
import { defineCommand } from "../../host/cli/command.ts";
import { choiceFlag } from "../../host/cli/flag_values.ts";
import { report } from "../../host/cli/terminal.ts";
import { CONNECT_OPTIONS } from "../profile.ts";
import { withSession } from "../session.ts";
import { repliedText } from "../text/mail_text.ts";
import { messageOf } from "./shared.ts";

export default defineCommand({
  usage: "<id> <message...>",
  description: "Answers a request. A message of - is read from stdin.\n" +
    "A request takes one reply; repeating the same one is harmless.",
  options: {
    status: { value: "STATUS", help: "answered (the default), failed or declined" },
    ...CONNECT_OPTIONS,
  },
  examples: [
    'tincan reply 3f2a9c0d41b7e6a85c10 "Yes, it passed."',
    'tincan reply 3f2a9c0d41b7e6a85c10 --status declined "I have no access to CI."',
  ],
  async run(invocation) {
    const { args: [id, ...words], flags } = invocation;
    const status = choiceFlag(flags, "status", REPLY_STATUSES);
    const body = await messageOf(words);
    await withSession(invocation, async ({ client }) => {
      const reply = await client.reply(id!, { body, status });
      await report(flags, reply, repliedText(reply));
    });
  },
});
