import { TincanError } from "../../protocol/errors.ts";
import { wireTime } from "../../protocol/wire.ts";
import { defineCommand } from "../../host/cli/command.ts";
import { escapeText, report, warn } from "../../host/cli/terminal.ts";
import { exists } from "../../host/files.ts";
import { dirname } from "../../host/pathname.ts";
import { expandPath } from "../../host/paths.ts";
import { shellLine, shellWord } from "../../host/programs.ts";
import { count } from "../../client/text/phrases.ts";
import { backUp, restore } from "../backup/backup.ts";
import type { Contents } from "../store/backup_table.ts";
import { RELAY_OPTIONS, stateDirOf } from "./relay_flags.ts";

export const backupCommand = defineCommand({
  usage: "<file>",
  description: "Saves the relay's database, attachments, key and settings in one private file,\n" +
    "and reads it back to check it. Run it on the relay's host; the relay may keep running.",
  options: {
    "state-dir": RELAY_OPTIONS["state-dir"],
    force: { help: "replace the file, once the new backup has been checked" },
  },
  examples: ["tincan backup ~/tincan-backup.tar.gz"],
  async run({ args, flags }) {
    const file = expandPath(args[0]!);
    const dir = stateDirOf(flags);
    if (dirname(file) === dir) {
      throw new TincanError(`${file} is in the state folder`, { hint: "name a file outside it" });
    }
    if (exists(file) && !flags.force) {
      throw new TincanError(`${file} exists`, { hint: "name a new file, or add --force" });
    }
    const found = await backUp(dir, file);
    for (const warning of found.warnings) warn(warning);
    const verdict = found.damaged
      ? `Saved ${contentsText(found)} in ${found.file}, but it is DAMAGED. Keep your older backups.`
      : `Saved and checked ${contentsText(found)} in ${found.file}`;
    const text = `${verdict}\n` +
      "It holds every message and the team's secrets, unencrypted: keep it private.\n" +
      `To use it: tincan restore ${shellWord(found.file)}`;
    await report(flags, found, escapeText(text));
    return found.damaged ? 1 : 0;
  },
});

export const restoreCommand = defineCommand({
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
    await report(flags, { state_dir: dir, ...found }, escapeText(text.filter(Boolean).join("\n")));
  },
});

function contentsText({ agents, requests, attachments }: Contents): string {
  return `${count(agents, "agent")}, ${count(requests, "request")} and ` +
    count(attachments, "attachment");
}
