/** tincan beside hcom: a review between the real Claude Code and Codex, and single commands. */
import assert from "node:assert/strict";
import { toText } from "../../protocol/bytes.ts";
import { isolatedDeno } from "../real/support/isolated_deno.ts";
import { installTool } from "../real/support/tools.ts";
import { executable } from "./executable.ts";
import { diskDir, oncePerRun } from "./measuring.ts";

const RUNS = 5;

/** Runs a script of this folder in namespaces of its own, with those tools, and gives its JSON. */
async function isolated(script, tools) {
  for (const tool of tools) await installTool(tool);
  // The namespaces hide most folders, but not this one.
  using dir = diskDir();
  Deno.copyFileSync(await executable(), `${dir.path}/tincan`);
  const args = ["run", "-A", `tests/bench/${script}`, dir.path, String(RUNS)];
  const { success, stdout } = await isolatedDeno(args, { stderr: "inherit" }).output();
  assert.ok(success, `${script} failed`);
  return JSON.parse(toText(stdout));
}

/** One set of open sessions serves every run. Gives each run's milliseconds by way of asking. */
const timeReviews = () => isolated("review_sessions.ts", ["claude", "codex", "hcom"]);

let reviews;

const against = (name, way) => ({
  name: `Three-round review, against hcom ${name}`,
  unit: "times as long",
  target: 0.2,
  runs: RUNS,
  async measure(run) {
    const times = (await (reviews ??= timeReviews()))[run];
    return times.tincan / times[way];
  },
});

export const reviewFigures = [
  against("as it instructs these apps", "hcomEndingTurn"),
  against("with both agents in hcom listen", "hcomListening"),
];

const timeCommands = oncePerRun(() => isolated("hcom_commands.ts", ["hcom"]));

/** These have no target: hcom is native code, and its commands end before Deno has started. */
export const hcomFigures = [
  "hcom send",
  "tincan send",
  "hcom list",
  "tincan who",
  "hcom round trip",
  "tincan round trip",
  "empty",
].map((step) => ({
  name: step === "empty" ? "An empty Deno script" : step,
  unit: "ms",
  measure: async (run) => (await timeCommands(run))[step],
}));
