import { wireTime } from "../../protocol/wire.ts";
import { defineCommand } from "../../host/cli/command.ts";
import { inertText } from "../../host/cli/inert.ts";
import { report, warn } from "../../host/cli/terminal.ts";
import { expandPath } from "../../host/paths.ts";
import { shellLine } from "../../host/shell.ts";
import { contentsText } from "../backup/contents_text.ts";
import { restore } from "../backup/restore.ts";
import { RELAY_OPTIONS, stateDirOf } from "./relay_flags.ts";

export default defineCommand({
  usage: "<file>",
  description: "Checks a backup and unpacks it into a new or empty state folder.\n" +
    "Agents find the restored relay by themselves, if it keeps its port.",
  options: { "state-dir": RELAY_OPTIONS["state-dir"] },
  examples: ["tincan restore ~/tincan-backup.tar.gz"],
  async run({ args, flags }) {
    const dir = stateDirOf(flags);
    const found = await restore(expandPath(args[0]!), dir);
    for (const warning of found.warnings) warn(warning);
    const start = shellLine(["tincan", "relay", ...flags["state-dir"] ? ["--state-dir", dir] : []]);
    const text = [
      `Restored ${contentsText(found)} to ${dir}`,
      found.last_event_at &&
      `Nothing after ${wireTime(found.last_event_at)} is in it: ` +
        "remove again any agent that you removed since.",
      `Make sure that the old relay is stopped. Then run this, with its options and port: ${start}`,
    ];
    await report(flags, { state_dir: dir, ...found }, inertText(text.filter(Boolean).join("\n")));
  },
});
