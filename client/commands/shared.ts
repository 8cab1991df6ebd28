/** What several agent commands read or print alike. */
import { readAtMost } from "../../protocol/bytes.ts";
import { formatDuration } from "../../protocol/duration.ts";
import { MAX_BODY_BYTES, MAX_INLINE_WAIT_MS } from "../../protocol/limits.ts";
import { refuse } from "../../protocol/refusals.ts";
import { TincanError } from "../../protocol/tincan_error.ts";
import type { Result } from "../../protocol/wire.ts";
import { durationFlag } from "../../host/cli/flag_values.ts";
import { report, warn } from "../../host/cli/terminal.ts";
import { outcomeOf } from "../operations/ask.ts";
import { resultText } from "../text/mail_text.ts";
import type { Voice } from "../text/voice.ts";

/** The words joined by spaces, or for a lone `-` exactly what stdin holds. */
export async function messageOf(words: string[]): Promise<string> {
  if (words.length !== 1 || words[0] !== "-") return words.join(" ");
  const bytes = await readAtMost(Deno.stdin.readable, MAX_BODY_BYTES);
  if (!bytes) throw refuse.bodyTooLarge();
  try {
    return new TextDecoder("utf-8", { fatal: true, ignoreBOM: true }).decode(bytes);
  } catch (cause) {
    const hint = "convert it, or send it as an attachment";
    throw new TincanError("the message on stdin is not UTF-8 text", { hint, cause });
  }
}

export function inlineWait(flags: { wait: string | undefined }, defaultMs: number): number {
  const asked = durationFlag(flags, "wait") ?? defaultMs;
  if (asked > MAX_INLINE_WAIT_MS) {
    warn(`--wait is at most ${formatDuration(MAX_INLINE_WAIT_MS)}; \`tincan wait\` has no limit`);
  }
  return Math.min(asked, MAX_INLINE_WAIT_MS);
}

export function reportResult(
  flags: { json: boolean },
  result: Result,
  voice: Voice,
): Promise<void> {
  const json = { outcome: outcomeOf(result), result };
  return report(flags, json, resultText(result, voice, Date.now()));
}

/** Only `--json` callers are told the outcome by exit code. */
export function exitCodeOf(flags: { json: boolean }, result: Result): number {
  return flags.json ? { answered: 0, failed: 1, pending: 2 }[outcomeOf(result)] : 0;
}
