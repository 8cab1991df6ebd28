/** What the agent commands read and print alike. */
import { TincanError } from "../../protocol/errors.ts";
import { type AgentRequest, type Reply, REPLY_STATUSES, type Result } from "../../protocol/wire.ts";
import { choiceFlag, readMessage } from "../../host/cli/arguments.ts";
import type { Flags, Options } from "../../host/cli/command.ts";
import { report } from "../../host/cli/terminal.ts";
import type { AgentContext } from "../context.ts";
import { type Group, messagesIn, outcomeOf, resultsIn } from "../operations/ask.ts";
import type { ConnectFlags } from "../profile.ts";
import { cliVoice, outcomeText, type Voice } from "../text/mail.ts";

/** The words joined by spaces, or for a lone `-` exactly what stdin holds. */
export async function messageOf(words: string[], flags: { attach: string[] }): Promise<string> {
  if (words.length + flags.attach.length === 0) {
    throw new TincanError("missing the message", {
      hint: "type it, or give - to read it from stdin",
    });
  }
  if (words.length !== 1 || words[0] !== "-") return words.join(" ");
  return await readMessage(Deno.stdin.readable, "stdin");
}

export const ATTACH_OPTION = {
  attach: { value: "PATH", repeats: true, help: "a file to send along (up to 8, 10 MB each)" },
} as const satisfies Options;

export const STATUS_OPTIONS = {
  status: { value: "STATUS", help: "answered (the default), failed or declined" },
  "needs-input": { help: "the message is a question; the request returns with its answer" },
} as const satisfies Options;

export function replyStatusOf(flags: Flags<typeof STATUS_OPTIONS>): Reply["status"] | undefined {
  if (!flags["needs-input"]) return choiceFlag(flags, "status", REPLY_STATUSES);
  if (flags.status === undefined) return "needs_input";
  throw new TincanError("--status ends a request, but --needs-input keeps it open", {
    code: "usage",
    hint: "give only one",
  });
}

/** Shows small text attachments. A command saves no file until it is told to. */
export async function readingVoice(
  context: AgentContext,
  flags: ConnectFlags & { json: boolean },
  messages: (AgentRequest | Reply)[],
): Promise<Voice> {
  const voice = cliVoice(context.agent, flags);
  if (flags.json || !messages.some(({ attachments }) => attachments)) return voice;
  const { withFiles } = await import("../operations/receive_files.ts");
  return await withFiles({ ...context, filesDir: undefined }, voice, messages);
}

export async function reportOutcome(
  context: AgentContext,
  flags: ConnectFlags & { json: boolean; notify?: boolean },
  shown: Result | Group,
): Promise<void> {
  const voice = await readingVoice(context, flags, messagesIn(resultsIn(shown)));
  const text = outcomeText(shown, voice, Date.now());
  if ("results" in shown) return report(flags, shown, text);
  if (flags.notify) return report(flags, { outcome: "sent", request: shown.request }, text);
  return report(flags, { outcome: outcomeOf(shown), result: shown }, text);
}

/** Only `--json` callers are told the outcome by exit code. */
export function exitCodeOf(flags: { json: boolean }, shown: Result | Group): number {
  return flags.json ? { answered: 0, failed: 1, pending: 2, partial: 2 }[outcomeOf(shown)] : 0;
}
