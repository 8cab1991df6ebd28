import { defineCommand } from "../../host/cli/command.ts";
import { checkOn } from "../operations/ask.ts";
import { PLACE_OPTIONS } from "../profile.ts";
import { withSession } from "../session.ts";
import { cliVoice } from "../text/voice.ts";
import { exitCodeOf, inlineWait, reportResult } from "./shared.ts";

export default defineCommand({
  usage: "<id>",
  description: "Shows how a request stands, and its reply if there is one.\n" +
    "With --json: exit 0 answered, 1 failed, 2 pending.",
  options: {
    wait: { value: "D", help: "how long to wait for it to end (default 0, most 20s)" },
    ...PLACE_OPTIONS,
  },
  examples: ["tincan get 3f2a9c0d41b7e6a85c10 --wait 20s"],
  run(invocation) {
    const { args: [id], flags } = invocation;
    const until = Date.now() + inlineWait(flags, 0);
    return withSession(invocation, async (session) => {
      const voice = cliVoice(session.agent, flags);
      const result = await checkOn(session, id!, { until }, (r) => reportResult(flags, r, voice));
      return exitCodeOf(flags, result);
    });
  },
});
