/** What a workspace remembers of each thread: the app's conversation, and the git worktree if it has one. */
import { basename, isAbsolute, join, relative, resolve } from "node:path";
import { pathPart } from "../../protocol/checks.ts";
import { DAY } from "../../protocol/duration.ts";
import { TincanError } from "../../protocol/errors.ts";
import {
  exists,
  filesUnder,
  ifPresent,
  makePrivateDir,
  modifiedAt,
  namesInDir,
  openLockFile,
  readTextIfPresent,
  removeIfPresent,
  writePrivateFile,
} from "../../host/files.ts";
import { runProgram } from "../../host/programs.ts";
import { tincanHome } from "../../client/apps/records.ts";
import { type Workspace, workspaceFile } from "../../client/home/workspaces.ts";
import { jsonIn } from "../../client/http/failures.ts";
import { lastLineOf } from "./output.ts";

/** After this long, a worktree whose work is all merged is removed. A follow-up makes it again. */
const WORKTREE_IDLE_MS = 7 * DAY;
const CONVERSATION_KEPT_MS = 90 * DAY;

/** An app's conversation belongs to the folder in which it began. */
export interface Conversation {
  id: string;
  app: string;
  dir: string;
  /** The requests that it has been given, and so remembers. */
  requests: string[];
}

export function threadFile(workspace: Workspace, thread: string, extension: string): string {
  return join(workspaceFile(workspace, "threads"), `${pathPart(thread)}.${extension}`);
}

export function conversationOf(
  workspace: Workspace,
  thread: string,
  dir: string,
): Conversation | undefined {
  const saved = jsonIn<Conversation>(
    readTextIfPresent(threadFile(workspace, thread, "json")) ?? "",
  );
  return saved?.app === workspace.app && saved.dir === dir ? saved : undefined;
}

export function saveConversation(workspace: Workspace, thread: string, saved: Conversation): void {
  writePrivateFile(threadFile(workspace, thread, "json"), JSON.stringify(saved));
}

export function worktreesDir({ agent, name }: Workspace): string {
  return tincanHome("worktrees", `${agent}+${name}`);
}

const branchOf = (worktree: string): string => `tincan/${basename(worktree)}`;

/** A run may have written to the repository, so none of its hooks is run here, outside any sandbox. */
function runGit(dir: string, ...args: string[]): ReturnType<typeof runProgram> {
  const settings = ["-c", "core.hooksPath=/dev/null", "-c", "core.fsmonitor=false"];
  return runProgram(["git", ...settings, "-C", dir, ...args]);
}

export async function git(dir: string, ...args: string[]): Promise<string> {
  const { success, stdout, stderr } = await runGit(dir, ...args);
  if (success) return stdout.trim();
  throw new TincanError(`git ${args[0]} failed in ${dir}: ${lastLineOf(stderr)}`);
}

/** The folder in which a thread's runs work, and its branch if that is a worktree. Makes it if need be. */
export async function folderFor(
  workspace: Workspace,
  thread: string,
): Promise<{ dir: string; branch?: string }> {
  if (!workspace.worktree) return { dir: workspace.dir };
  makePrivateDir(worktreesDir(workspace));
  const worktree = join(Deno.realPathSync(worktreesDir(workspace)), pathPart(thread));
  const branch = branchOf(worktree);
  if (!exists(worktree)) {
    // Two at once can fail on git's own locks.
    using turn = openLockFile(workspaceFile(workspace, "git"));
    await turn.lock(true);
    const hasBranch =
      (await runGit(workspace.dir, "rev-parse", "--verify", `refs/heads/${branch}`)).success;
    // With force, git makes one again whose folder was deleted by hand.
    const how = hasBranch ? ["--force", worktree, branch] : ["-b", branch, worktree, "HEAD"];
    await git(workspace.dir, "worktree", "add", ...how);
  }
  const top = await git(workspace.dir, "rev-parse", "--show-toplevel");
  return { dir: join(worktree, relative(top, workspace.dir)), branch };
}

/** The folders that git writes to when it commits and pushes in `dir`. None outside a repository. */
export async function gitDirsOf(workspace: Workspace, dir: string): Promise<string[]> {
  const own = await runGit(
    dir,
    "rev-parse",
    "--path-format=absolute",
    "--git-common-dir",
    "--git-dir",
  );
  if (!own.success) return [];
  const remotes = (await git(workspace.dir, "remote", "--verbose")).matchAll(
    /^\S+\t(.+) \(push\)$/gm,
  );
  const local = [...remotes].map(([, url]) => url!.replace(/^file:\/\//, ""))
    .filter((url) => isAbsolute(url) || url.startsWith("."))
    .flatMap((path) => ifPresent(() => Deno.realPathSync(resolve(workspace.dir, path))) ?? [])
    .map((path) => exists(join(path, ".git")) ? join(path, ".git") : path);
  return [...new Set([...own.stdout.trim().split("\n"), ...local])];
}

/** Removes the worktrees that have been idle that long and hold no unmerged work. Gives those that stay. */
export async function pruneThreads(
  workspace: Workspace,
  idleMs = WORKTREE_IDLE_MS,
): Promise<string[]> {
  const kept = [];
  for (const thread of namesInDir(worktreesDir(workspace))) {
    const worktree = join(worktreesDir(workspace), thread);
    using lock = openLockFile(threadFile(workspace, thread, "lock"));
    const usedAt = Math.max(
      modifiedAt(threadFile(workspace, thread, "json")),
      modifiedAt(worktree),
    );
    const isIdle = Date.now() - usedAt >= idleMs && lock.tryLockSync(true);
    if (!isIdle || !await removeIfMerged(workspace.dir, worktree)) kept.push(worktree);
  }
  filesUnder(workspaceFile(workspace, "threads"))
    .filter((path) =>
      path.endsWith(".json") && Date.now() - modifiedAt(path) > CONVERSATION_KEPT_MS
    )
    .forEach(removeIfPresent);
  return kept;
}

async function removeIfMerged(checkout: string, worktree: string): Promise<boolean> {
  const head = await runGit(worktree, "rev-parse", "HEAD");
  const steps = [
    ["merge-base", "--is-ancestor", head.stdout.trim(), "HEAD"],
    // It refuses while there are changed or new files.
    ["-c", "status.showUntrackedFiles=normal", "worktree", "remove", worktree],
  ];
  for (const step of steps) if (!(await runGit(checkout, ...step)).success) return false;
  // This refuses too, and so keeps the branch, if that has commits of its own.
  await runGit(checkout, "branch", "--delete", branchOf(worktree));
  return true;
}
