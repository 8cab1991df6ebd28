import { MAX_INLINE_WAIT_MS } from "../../protocol/limits.ts";
import { defineCommand } from "../../host/cli/command.ts";
import { report } from "../../host/cli/terminal.ts";
import { newKey } from "../agent_client.ts";
import { ask } from "../operations/ask.ts";
import { CONNECT_OPTIONS } from "../profile.ts";
import { withSession } from "../session.ts";
import { resultText } from "../text/mail_text.ts";
import { cliVoice } from "../text/voice.ts";
import {
  ATTACH_OPTION,
  attachWithProgress,
  exitCodeOf,
  inlineWait,
  messageOf,
  reportResult,
} from "./shared.ts";

export default defineCommand({
  usage: "<agent> [message...]",
  description:
    "Asks a teammate, and waits briefly for the reply. A later reply goes to your inbox.\n" +
    "A message of - is read from stdin. With --json: exit 0 answered, 1 failed, 2 pending.",
  options: {
    wait: { value: "D", help: "how long to wait for the reply (default and most: 20s)" },
    notify: { help: "only tell them; expect no reply" },
    parent: { value: "ID", help: "the request that this one serves, if you hold several" },
    key: { value: "KEY", help: "send at most once, however often this command is repeated" },
    ...ATTACH_OPTION,
    ...CONNECT_OPTIONS,
  },
  examples: [
    'tincan ask codex "Did the release build pass?"',
    "git diff | tincan ask reviewer - --wait 0",
  ],
  async run(invocation) {
    const { args: [to, ...words], flags } = invocation;
    const waitMs = inlineWait(flags, MAX_INLINE_WAIT_MS);
    const draft = {
      to: to!,
      body: await messageOf(words, flags),
      kind: flags.notify ? "notify" as const : "ask" as const,
      parent_id: flags.parent?.trim(),
      idempotency_key: flags.key || newKey(),
    };
    const ifUnsure = "the request may have been queued; " +
      `to try again without sending it twice, add --key ${draft.idempotency_key}`;

    return await withSession(invocation, async (session) => {
      const voice = cliVoice(session.agent, flags);
      const attachments = await attachWithProgress(session, flags.attach);
      const result = await ask(
        session,
        { ...draft, attachments },
        { waitMs, ifUnsure },
        (result) => {
          if (!flags.notify) return reportResult(flags, result, voice);
          const json = { outcome: "sent", request: result.request };
          return report(flags, json, resultText(result, voice, Date.now()));
        },
      );
      return flags.notify ? 0 : exitCodeOf(flags, result);
    });
  },
});
