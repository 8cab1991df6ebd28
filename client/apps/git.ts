/** A run's repository, and the parts of it that the run must not change. */
import { exists, namesInDir, rename } from "../../host/files.ts";
import { dirname, join, resolve } from "../../host/pathname.ts";
import { findProgram, runProgram } from "../../host/programs.ts";
import { newKey } from "../../host/random.ts";
import type { Turn } from "./run_support.ts";

/** In a repository's own folder. The last two would send git to another one. */
const SETTINGS = ["hooks", "config", "config.worktree", "commondir", ".git"];

/** What git prints in `dir`, a line each. Nothing, if that is no repository. */
export async function gitLines(dir: string, ...args: string[]): Promise<string[]> {
  if (!findProgram("git")) return [];
  const { success, stdout } = await runProgram(["git", ...args], { cwd: dir });
  return success ? stdout.split("\n").filter(Boolean) : [];
}

/**
 * The paths of git's that a run must not write. Without `commit` that is the whole repository. With
 * it, they are those that choose what git runs next, which would be a way out of the sandbox.
 */
export async function lockedGitPaths({ access, dir, gitDirs }: Turn): Promise<string[]> {
  const [common, hooks] =
    (await gitLines(dir, "rev-parse", "--git-common-dir", "--git-path", "hooks"))
      .map((path) => resolve(dir, path));
  const link = join(dir, ".git");
  const paths = access !== "commit" ? [common, link] : [
    hooks,
    link === common ? undefined : link,
    ...gitDirs.flatMap(gitSettingsIn),
  ];
  return [...new Set(paths)].filter((path) => path !== undefined).filter(exists);
}

/**
 * A sandbox can lock only what exists. Call this before a turn, and its result after: that moves
 * aside the settings which have been made meanwhile, and gives their paths.
 */
export function guardGitSettings(gitDirs: string[]): () => string[] {
  for (const dir of gitDirs.filter((dir) => exists(join(dir, "objects")))) {
    if (!exists(join(dir, "hooks"))) Deno.mkdirSync(join(dir, "hooks"), { recursive: true });
  }
  const absent = gitDirs.flatMap(gitSettingsIn).filter((path) => !exists(path));
  return () => {
    const made = [...new Set(absent)].filter(exists);
    for (const path of made) {
      // The run may have made the folder read-only.
      Deno.chmodSync(dirname(path), Deno.statSync(dirname(path)).mode! | 0o700);
      rename(path, `${path}.refused-${newKey()}`);
    }
    return made;
  };
}

function gitSettingsIn(gitDir: string): string[] {
  if (!exists(gitDir) || !Deno.statSync(gitDir).isDirectory) return [];
  const inner = ["worktrees", "modules"].flatMap((kind) =>
    namesInDir(join(gitDir, kind)).map((name) => join(gitDir, kind, name))
  );
  // A worktree that git is still making has neither.
  const isWhole = ["objects", "commondir"].some((name) => exists(join(gitDir, name)));
  const own = isWhole ? SETTINGS.map((name) => join(gitDir, name)) : [];
  return [...own, ...inner.flatMap(gitSettingsIn)];
}
