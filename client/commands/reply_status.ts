import { TincanError } from "../../protocol/tincan_error.ts";
import { type Reply, REPLY_STATUSES } from "../../protocol/wire.ts";
import type { Flags, Options } from "../../host/cli/command.ts";
import { choiceFlag } from "../../host/cli/flag_values.ts";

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
