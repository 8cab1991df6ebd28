import { MINUTE } from "../../protocol/duration.ts";
import { defineCommand } from "../../host/cli/command.ts";
import { durationFlag } from "../../host/cli/flag_values.ts";
import { report } from "../../host/cli/terminal.ts";
import { ping, pingText } from "../operations/ping.ts";
import { CONNECT_OPTIONS } from "../profile.ts";
import { withSession } from "../session.ts";

export default defineCommand({
  usage: "<agent>",
  description: "Checks that a teammate's tincan is listening, and times the round trip.\n" +
    "That tincan answers by itself, so no model takes a turn. Exits 1 if there is no answer.",
  options: { wait: { value: "D", help: "how long to wait (default 1m)" }, ...CONNECT_OPTIONS },
  examples: ["tincan ping codex"],
  run(invocation) {
    const { args: [to], flags } = invocation;
    const until = Date.now() + (durationFlag(flags, "wait") ?? MINUTE);
    return withSession(invocation, async (session) => {
      const outcome = await ping(session, to!, { until });
      await report(flags, outcome, pingText(outcome));
      return outcome.result.status === "answered" ? 0 : 1;
    });
  },
});
