import { TincanError } from "../../protocol/errors.ts";
import { ifPresent } from "../../host/files.ts";
import { checkInstalled } from "../../host/programs.ts";
import { runSupportOf } from "../../client/apps/lookup.ts";
import type { RunSettings, RunSupport } from "../../client/apps/run_support.ts";
import type { Workspace } from "../../client/home/workspaces.ts";
import { git, worktreesDir } from "./threads.ts";

/** Throws unless the workspace's folder and its app's program are both there. */
export function checkPresent(workspace: Workspace, support: RunSupport): void {
  if (!ifPresent(() => Deno.statSync(workspace.dir))?.isDirectory) {
    throw new TincanError(`the workspace's folder ${workspace.dir} is gone`, {
      hint: "its owner can put it back, or run `tincan workspace add` again",
    });
  }
  const program = support.program(workspace);
  if (program) checkInstalled(program, workspace.env.PATH);
}

/** Throws, with the fix, if a run in this workspace could not work. It starts no model. */
export async function checkRunnable(workspace: Workspace): Promise<void> {
  const { dir, worktree } = workspace;
  const support = await runSupportOf(workspace.app);
  checkPresent(workspace, support);
  if (worktree) {
    checkInstalled("git");
    await git(dir, "rev-parse", "--verify", "HEAD").catch((cause) => {
      const hint = "run `git init` and commit there, or leave out --worktree";
      throw new TincanError(`${dir} is not a git repository with a commit`, { hint, cause });
    });
  }
  await checkSettings(support, { ...workspace, dir: worktree ? worktreesDir(workspace) : dir });
}

export async function checkSettings(support: RunSupport, settings: RunSettings): Promise<void> {
  const problems = await support.problems?.(settings) ?? [];
  if (problems.length > 0) throw new TincanError(problems.join("\n"));
}
