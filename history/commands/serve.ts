import { systemClock } from "../../host/async.ts";
import { choiceFlag } from "../../host/cli/arguments.ts";
import { defineCommand, type Options } from "../../host/cli/command.ts";
import { runService, SERVE_OPTIONS } from "../../client/service/service_command.ts";
import { historyResponder } from "../history_responder.ts";
import { findCodex, planWithCodex } from "../query/codex_planner.ts";
import { sourceNamed } from "../sources.ts";
import { Bridge } from "../../web/browser/bridge.ts";

export const PLANNER_OPTION = {
  planner: { value: "NAME", help: "what reads a plain question: builtin (the default) or codex" },
} as const satisfies Options;

/** Throws if Codex is asked for and is not installed. */
export function usesCodex(flags: { planner: string | undefined }): boolean {
  return choiceFlag(flags, "planner", ["builtin", "codex"]) === "codex" && Boolean(findCodex());
}

export const historyServeCommand = defineCommand({
  usage: "",
  description: "Runs the history agent, which answers teammates' questions about your past chats.",
  options: { ...PLANNER_OPTION, ...SERVE_OPTIONS },
  examples: ["tincan history serve", "tincan history serve --planner codex"],
  async run(invocation) {
    const planner = usesCodex(invocation.flags) ? planWithCodex : undefined;
    const bridge = new Bridge();
    await runService("history", invocation, (files) =>
      historyResponder({
        files,
        planner,
        clock: systemClock,
        open: (source) => sourceNamed(source).open(bridge),
      }));
  },
});
