import { defineCommand } from "../../host/cli/command.ts";
import { inertLine } from "../../host/cli/inert.ts";
import { table } from "../../host/cli/table.ts";
import { report } from "../../host/cli/terminal.ts";
import { directoryFor, directoryJson } from "../sessions/directory.ts";
import { discover } from "../sessions/discover.ts";

const NONE = "No Claude Code, Codex or opencode session is running. " +
  "Open one; opencode's appear after their first prompt.";

export default defineCommand({
  usage: "",
  description: "Lists your running Claude Code, Codex and opencode sessions. It changes nothing.",
  options: {},
  examples: ["tincan peers", "tincan peers --json"],
  async run({ flags }) {
    const directory = directoryFor({}, await discover());
    const { peers, problems } = directory;
    const rows = peers.map(({ name, label, runtime, state, cwd = "", reason, canReply }) => {
      const remarks = [label !== name && label, reason ?? (canReply === false && "cannot reply")];
      return [name, runtime, state, cwd, remarks.filter(Boolean).join(": ")].map(inertLine);
    });
    const list = rows.length > 0 ? table([["NAME", "APP", "STATE", "FOLDER"], ...rows]) : NONE;
    const notes = problems.map((problem) => `Note: ${inertLine(problem)}`);
    await report(flags, directoryJson(directory), [list, ...notes].join("\n"));
  },
});
