/** The everyday commands at home, and what an open session's server costs while nothing happens. */
import { setTimeout as pause } from "node:timers/promises";
import { desk } from "../home/support.ts";
import { account } from "../support/processes.ts";
import { executable } from "./executable.ts";
import { memoryMb, oncePerRun, shareOfCore } from "./measuring.ts";
import { commandFigures } from "./start_up.ts";

/** An account whose sessions run the built server. */
export const builtDesk = async () => desk({ ...account(), tincan: [await executable()] });

/** With one session: a stand-in for Claude Code, which is busy and so leaves its mail for `inbox`. */
async function withSession() {
  const user = await builtDesk();
  const { env } = await user.claude("billing", { status: "busy" });
  await user.shows("claude/billing", "busy");
  return { ...user, to: "claude/billing", asReader: { env }, mcpArgs: ["--app", "claude-code"] };
}

const idleServer = oncePerRun(async () => {
  await using user = await builtDesk();
  // The first server of a version also fills Deno's cache, and keeps some of the memory for that.
  await (await user.claude("first")).client.close();
  const { pid } = await user.claude("billing");
  await user.shows("claude/billing", "idle");
  // Its start-up is over by then.
  await pause(2000);
  const share = await shareOfCore(pid, 5000);
  // The rest of what is resident is Deno's own file, which all sessions share.
  return { share, memory: memoryMb(pid, "RssAnon") };
});

export const homeFigures = [
  ...commandFigures("at home", withSession),
  {
    name: "An idle mcp --app server's share of a core, over 5 s",
    unit: "%",
    target: 1,
    measure: async (run) => (await idleServer(run)).share,
  },
  {
    name: "An idle mcp --app server's private memory",
    unit: "MB",
    target: 30,
    measure: async (run) => (await idleServer(run)).memory,
  },
];
