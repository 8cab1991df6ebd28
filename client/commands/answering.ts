/** The commands for taking a request and answering it. */
import { hasCode } from "../../protocol/errors.ts";
import { RECENTLY_READ_MS } from "../../protocol/limits.ts";
import { durationFlag } from "../../host/cli/arguments.ts";
import { defineCommand } from "../../host/cli/command.ts";
import { progressBar, report } from "../../host/cli/terminal.ts";
import { watchStarter } from "../../host/starter.ts";
import { catchUp } from "../catch_up.ts";
import type { AgentContext } from "../context.ts";
import { TOO_OLD } from "../http/failures.ts";
import { withAgent } from "../open_agent.ts";
import { messagesIn } from "../operations/ask.ts";
import { recentMailOf, takeAllMail } from "../operations/inbox.ts";
import { sendReply, sentReplyText } from "../operations/send_reply.ts";
import { noteProgress } from "../operations/take_mail.ts";
import { PLACE_OPTIONS } from "../profile.ts";
import { cliVoice, mailText, recentMailText, type Voice } from "../text/mail.ts";
import { ago } from "../text/phrases.ts";
import { ATTACH_OPTION, messageOf, readingVoice, replyStatusOf, STATUS_OPTIONS } from "./shared.ts";

export const inboxCommand = defineCommand({
  usage: "",
  description: "Shows new replies to your requests, then takes the requests that wait for you.\n" +
    "What it takes is yours to answer: no other session gets it.",
  options: {
    wait: { value: "D", help: "how long to wait if there is no mail (default 0)" },
    again: { help: "take nothing; show again what was last read, and your open claims" },
    ...PLACE_OPTIONS,
  },
  examples: ["tincan inbox", "tincan inbox --agent codex --wait 20s --json"],
  async run(invocation) {
    const { flags } = invocation;
    const until = Date.now() + (durationFlag(flags, "wait") ?? 0);
    using starter = watchStarter();
    await withAgent(invocation, async (context) => {
      if (flags.again) {
        const recent = await recentMailOf(context);
        const requests = recent.requests.map((request) => ({ ...request, claimed: true }));
        const messages = [...messagesIn(recent.replies ?? []), ...requests];
        return await report(
          flags,
          { ...recent, requests },
          recentMailText(recent, await readingVoice(context, flags, messages), Date.now()),
        );
      }
      await takeAllMail(
        context,
        { until, signal: starter.signal },
        starter.guard(async (mail) => {
          const isEmpty = mail.requests.length + mail.replies.length === 0;
          const wantsHint = isEmpty && !flags.json && !mail.unreachable;
          const hint = wantsHint ? await againHint(context, cliVoice(context.agent, flags)) : "";
          const messages = [...messagesIn(mail.replies), ...mail.requests];
          const reading = await readingVoice(context, flags, messages);
          await report(flags, mail, mailText(mail, reading, Date.now()) + hint);
        }),
      );
    });
  },
});

/** A shell cannot know whether its output was read, so "no mail" must not be the last word. */
async function againHint(context: AgentContext, voice: Voice): Promise<string> {
  try {
    const { read_at } = await recentMailOf(context, 0);
    if (!read_at || Date.now() - Date.parse(read_at) > RECENTLY_READ_MS) return "";
    return `\nMail was read ${ago(read_at, Date.now())}. If you missed it: ${voice.inbox} --again`;
  } catch (error) {
    if (hasCode(error, TOO_OLD)) return "";
    throw error;
  }
}

export const replyCommand = defineCommand({
  usage: "<id> [message...]",
  description: "Answers a request. A message of - is read from stdin.\n" +
    'If your answer was only "on it", reply again with the result. A repeat changes nothing.\n' +
    "If the relay cannot take it, it is kept on disk and sent later.",
  options: {
    ...STATUS_OPTIONS,
    ...ATTACH_OPTION,
    ...PLACE_OPTIONS,
  },
  examples: [
    'tincan reply 3f2a9c0d41b7e6a85c10 "Yes, it passed."',
    'tincan reply 3f2a9c0d41b7e6a85c10 --status declined "I have no access to CI."',
  ],
  async run(invocation) {
    const { args: [id, ...words], flags } = invocation;
    const status = replyStatusOf(flags);
    const body = await messageOf(words, flags);
    await withAgent(invocation, async (context) => {
      const progress = progressBar();
      const outgoing = { id: id!, body, status, further: true, paths: flags.attach };
      const reply = await sendReply(context, outgoing, { progress })
        .finally(() => progress[Symbol.dispose]());
      await report(flags, reply, sentReplyText(reply));
      if (!("outcome" in reply)) (await catchUp(context)).forEach((text) => context.warn(text));
    }, { skipCatchUp: true, id });
  },
});

export const progressCommand = defineCommand({
  usage: "<id> <note...>",
  description: "Tells the asker how a request that you took is going, and renews your claim.\n" +
    "It wakes nobody: the asker sees the latest note when it checks.",
  options: PLACE_OPTIONS,
  examples: ['tincan progress 3f2a9c0d41b7e6a85c10 "calling the restaurant"'],
  run(invocation) {
    const [id, ...words] = invocation.args;
    return withAgent(invocation, async (context) => {
      await report(
        invocation.flags,
        { ok: true },
        await noteProgress(context, id!, words.join(" ")),
      );
    }, { id });
  },
});
