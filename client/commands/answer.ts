import { defineCommand } from "../../host/cli/command.ts";
import { report } from "../../host/cli/terminal.ts";
import { PLACE_OPTIONS } from "../profile.ts";
import { withSession } from "../session.ts";
import { resumedText } from "../text/mail_text.ts";
import { cliVoice } from "../text/voice.ts";
import { messageOf } from "./message_input.ts";

export default defineCommand({
  usage: "<id> <message...>",
  description: "Answers the question that a teammate asked about your request, which then goes\n" +
    "back to it under the same id. A message of - is read from stdin.",
  options: PLACE_OPTIONS,
  examples: ['tincan answer 3f2a9c0d41b7e6a85c10 "For four people, at eight."'],
  async run(invocation) {
    const { args: [id, ...words], flags } = invocation;
    const body = await messageOf(words, { attach: [] });
    await withSession(invocation, async ({ agent, client }) => {
      const request = await client.answer(id!, body);
      await report(flags, request, resumedText(request, cliVoice(agent, flags)));
    });
  },
});
