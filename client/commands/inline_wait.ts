import { formatDuration } from "../../protocol/duration.ts";
import { MAX_INLINE_WAIT_MS } from "../../protocol/limits.ts";
import { durationFlag } from "../../host/cli/flag_values.ts";
import { warn } from "../../host/cli/terminal.ts";

/** The milliseconds that `--wait` asks for, cut to the limit with a warning. */
export function inlineWait(flags: { wait: string | undefined }, defaultMs: number): number {
  const asked = durationFlag(flags, "wait") ?? defaultMs;
  if (asked > MAX_INLINE_WAIT_MS) {
    warn(`--wait is at most ${formatDuration(MAX_INLINE_WAIT_MS)}; \`tincan wait\` has no limit`);
  }
  return Math.min(asked, MAX_INLINE_WAIT_MS);
}
