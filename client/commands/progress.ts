import { defineCommand } from "../../host/cli/command.ts";
import { report } from "../../host/cli/terminal.ts";
import { PLACE_OPTIONS } from "../profile.ts";
import { withSession } from "../session.ts";
import { notedText } from "../text/mail_text.ts";

export default defineCommand({
  usage: "<id> <note...>",
  description:
    "Tells the asker how a request that you took is going, and renews your hold on it.\n" +
    "It wakes nobody: the asker sees the latest note when it checks.",
  options: PLACE_OPTIONS,
  examples: ['tincan progress 3f2a9c0d41b7e6a85c10 "calling the restaurant"'],
  run(invocation) {
    const [id, ...words] = invocation.args;
    return withSession(invocation, async ({ client }) => {
      await client.progress(id!, words.join(" "));
      await report(invocation.flags, { ok: true }, notedText(id!.trim()));
    });
  },
});
