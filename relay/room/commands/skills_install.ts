import { TincanError } from "../../../protocol/errors.ts";
import { defineCommand } from "../../../host/cli/command.ts";
import { report } from "../../../host/cli/terminal.ts";
import { readTextIfPresent, writePrivateFile } from "../../../host/files.ts";
import { join, resolve } from "../../../host/pathname.ts";
import { appsWith } from "../../../client/apps/lookup.ts";
import LISTEN from "../skills/listen.md" with { type: "text" };
import TELL from "../skills/tell.md" with { type: "text" };
import { fileRemoval, type Removal } from "../../../client/setup/remove_app.ts";

export const skillsInstallCommand = defineCommand({
  usage: "",
  description:
    "Writes the listen and tell skills where Claude Code, Codex and other SKILL.md readers look.",
  options: {
    project: { help: "for this folder only, rather than for this user" },
    force: { help: "replace other skills of those names" },
  },
  examples: ["tincan skills install"],
  async run({ flags }) {
    const dirs = appsWith("skillsDirs").map((app) => app.skillsDirs())
      .map(({ user, project }) => flags.project ? resolve(project) : user);
    const files = skillFiles(dirs);
    const other = [...files.keys()].find((path) => isOurs(path) === false);
    if (other && !flags.force) {
      throw new TincanError(`${other} is somebody else's skill`, {
        hint: "move it, or add --force",
      });
    }
    for (const [path, text] of files) writePrivateFile(path, text);
    const paths = [...files.keys()];
    const next =
      'In one agent say "listen as codex"; in another, "tell codex to review the diff".\n' +
      "For Claude Code to do so unattended, allow Bash(tincan *) in /permissions.";
    await report(flags, { paths }, `${paths.map((path) => `Wrote ${path}`).join("\n")}\n${next}`);
  },
});

function skillFiles(dirs: string[]): Map<string, string> {
  return new Map(dirs.flatMap((dir) => [
    [join(dir, "listen", "SKILL.md"), LISTEN],
    [join(dir, "tell", "SKILL.md"), TELL],
  ]));
}

/** Undefined if there is no such file. */
function isOurs(path: string): boolean | undefined {
  return readTextIfPresent(path)?.includes("through tincan");
}

export function skillRemovals(): Removal[] {
  const dirs = appsWith("skillsDirs").map((app) => app.skillsDirs().user);
  return [...skillFiles(dirs).keys()].filter(isOurs).flatMap(fileRemoval);
}
