/** What the apps that run in their own headless form share: a sandbox's paths, and JSON events. */
import { SECOND } from "../../protocol/duration.ts";
import { sleep, systemClock } from "../../host/async.ts";
import { exists, namesInDir } from "../../host/files.ts";
import { join, resolve } from "../../host/pathname.ts";
import { findProgram, runProgram } from "../../host/programs.ts";
import { jsonIn } from "../http/failures.ts";
import type { Access, AppProcess, Turn } from "./run_support.ts";
import { linesOf } from "./sockets.ts";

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
    ...gitDirs.flatMap((gitDir) => [gitDir, join(gitDir, ".git")]).flatMap(gitSettingsIn),
  ];
  return [...new Set(paths)].filter((path) => path !== undefined).filter(exists);
}

function gitSettingsIn(gitDir: string): string[] {
  if (!exists(gitDir) || !Deno.statSync(gitDir).isDirectory) return [];
  const inner = ["worktrees", "modules"].flatMap((kind) =>
    namesInDir(join(gitDir, kind)).map((name) => join(gitDir, kind, name))
  );
  const own = exists(join(gitDir, "HEAD"))
    ? ["hooks", "config", "config.worktree", "commondir"].map((name) => join(gitDir, name))
    : [];
  return [...own, ...inner.flatMap(gitSettingsIn)];
}

/** The JSON objects that an app prints, until it has exited. Any other line is given as text. */
export async function* eventsOf<Event>(app: AppProcess): AsyncGenerator<Event | string> {
  // A killed app's pipe stays open if one of its children inherited it.
  const done = new AbortController();
  const output = new TransformStream<Uint8Array, Uint8Array<ArrayBuffer>>();
  app.exitCode.then(() => sleep(systemClock, 2 * SECOND, done.signal)).then(() => done.abort());
  const end = (): Promise<void> => output.writable.close();
  app.stdout.pipeTo(output.writable, { signal: done.signal, preventAbort: true })
    .catch(end).catch(() => {/* The reader has left. */});
  try {
    for await (const line of linesOf(output.readable)) {
      if (line.trim()) yield jsonIn<Event>(line) ?? line;
    }
  } finally {
    done.abort();
  }
}

/** An app's error, and what to tell the team about it. */
export type KnownError = [pattern: RegExp, problem: string];

export function problemIn(errors: string, known: KnownError[]): string | undefined {
  return known.find(([pattern]) => pattern.test(errors))?.[1];
}

export const lacksTools = (label: string): string =>
  `${label} could not start tincan's tools. Run \`tincan doctor\` on its machine`;

/** Whether a command's output shows that a sandbox stopped it, on Linux or on macOS. */
export function showsRefusal(output: string, access: Access): boolean {
  return /: (read-only file system|operation not permitted)/i.test(output) ||
    access !== "commit" && /could not resolve host|remote unpack failed/i.test(output);
}
