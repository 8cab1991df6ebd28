/** Copilot CLI's hooks, which are in a file of their own. */
import type { ReadSetting, SetupOptions } from "../app.ts";
import { textOf } from "../records.ts";
import { HOOK_TIME_LIMIT_SECONDS, hookCommand } from "../../hooks/command.ts";
import type { HookSupport } from "../../hooks/support.ts";
import { IS_WINDOWS } from "../../../host/build.ts";

const WAITING_FOR = new Map<unknown, string>([
  ["permission_prompt", "permission"],
  ["elicitation_dialog", "an answer"],
]);

export const hooks: HookSupport = {
  events: {
    sessionStart: "sessionStart",
    userPromptSubmitted: "prompt",
    notification: "notification",
    postToolUse: "toolEnd",
    postToolUseFailure: "toolFailure",
    agentStop: "turnEnd",
  },
  read: (input) => ({
    id: textOf(input.sessionId),
    prompt: textOf(input.prompt),
    waitingFor: WAITING_FOR.get(input.notification_type),
  }),
  addContext: (additionalContext) => ({ additionalContext }),
  // It ends a turn that has been continued eight times in a row.
  maxContinuations: 7,
};

export function hooksText(options: SetupOptions, read: ReadSetting): string {
  const entries = Object.keys(hooks.events).map((event) => {
    const line = {
      [IS_WINDOWS ? "powershell" : "bash"]: hookCommand("copilot", event, options, read),
    };
    return [event, [{ type: "command", ...line, timeoutSec: HOOK_TIME_LIMIT_SECONDS }]];
  });
  return `${JSON.stringify({ version: 1, hooks: Object.fromEntries(entries) }, null, 2)}\n`;
}
