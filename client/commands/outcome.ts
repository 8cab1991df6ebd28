/** How `ask` and `get` say where a request or a group stands. */
import type { Result } from "../../protocol/wire.ts";
import { report } from "../../host/cli/terminal.ts";
import { outcomeOf } from "../operations/ask.ts";
import type { Group } from "../operations/ask_group.ts";
import { groupText, resultText } from "../text/mail_text.ts";
import type { Voice } from "../text/voice.ts";

export function reportResult(
  flags: { json: boolean },
  result: Result,
  voice: Voice,
): Promise<void> {
  const json = { outcome: outcomeOf(result), result };
  return report(flags, json, resultText(result, voice, Date.now()));
}

export function reportGroup(flags: { json: boolean }, group: Group, voice: Voice): Promise<void> {
  return report(flags, group, groupText(group, voice, Date.now()));
}

/** Only `--json` callers are told the outcome by exit code. */
export function exitCodeOf(flags: { json: boolean }, shown: Result | Group): number {
  const outcome = "group" in shown ? shown.outcome : outcomeOf(shown);
  return flags.json ? { answered: 0, failed: 1, pending: 2, partial: 2 }[outcome] : 0;
}
