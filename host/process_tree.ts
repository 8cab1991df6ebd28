/** Starting a program so that it, and all that it starts, can be ended, and ends with this process. */
import { sleep, systemClock } from "./async.ts";
import { descendantsOf, isAlive } from "./processes.ts";
import { IS_WINDOWS } from "./build.ts";
import { commandOf } from "./programs.ts";
import { endJob, putInJob, startOutsideJobs } from "./windows/processes.ts";

const CHECK_MS = 25;

/** If its stdin closes with no line, this process has died, and the program's group goes too. */
const WATCHDOG = 'read -r _ || { kill -TERM "-$1" && sleep 3 && kill -KILL "-$1"; }';

/**
 * How many owned programs can be read at once. On Windows each pipe takes one of Deno's four
 * threads a core, and with none left all reading and writing stops.
 */
export function mostOwnedPrograms(): number {
  return IS_WINDOWS ? Math.max(1, 2 * navigator.hardwareConcurrency - 2) : Infinity;
}

export function spawnOwned(
  command: string[],
  options: Deno.CommandOptions,
): Deno.ChildProcess {
  // Detached, it leads a process group of its own.
  const child = commandOf(command, { ...options, detached: !IS_WINDOWS }).spawn();
  if (IS_WINDOWS) {
    putInJob(child);
    return child;
  }
  const watchdog = new Deno.Command("/bin/sh", {
    args: ["-c", WATCHDOG, "tincan-watchdog", String(child.pid)],
    stdin: "piped",
    stdout: "null",
    stderr: "null",
    detached: true,
  }).spawn();
  child.status.then(() => {
    if (isAlive(watchdog.pid)) watchdog.kill("SIGKILL");
    return watchdog.status;
  }).then(() => watchdog.stdin.close());
  return child;
}

/**
 * Ends the leader of a process group and all that it has started, by force after `graceMs`. Coding
 * apps put their shells in groups of their own, so the group alone is not enough.
 */
export async function endTree(pid: number, graceMs: number): Promise<void> {
  // Windows has no signal that asks a program to end.
  if (IS_WINDOWS) return endJob(pid);
  const tree = new Set([pid]);
  for (const signal of ["SIGTERM", "SIGKILL"] as const) {
    for (const one of isAlive(pid) ? await descendantsOf(pid) : []) tree.add(one);
    for (const one of [-pid, ...[...tree].filter((one) => one !== pid && isAlive(one))]) {
      signalIfOurs(one, signal);
    }
    const until = Date.now() + graceMs;
    while ([...tree].some(isAlive) && Date.now() < until) await sleep(systemClock, CHECK_MS);
  }
}

/** Starts a program that outlives this process and its tree. Its errors go to the file `log`. */
export function startDetached(
  command: string[],
  options: { env: Record<string, string>; cwd: string; log: string },
): void {
  if (IS_WINDOWS) return startOutsideJobs(command, options);
  const { env, cwd, log } = options;
  new Deno.Command("/bin/sh", {
    args: ["-c", 'log=$1; shift; "$@" 2>"$log" &', "sh", log, ...command],
    env,
    clearEnv: true,
    cwd,
    stdin: "null",
    stdout: "null",
    stderr: "null",
    detached: true,
  }).outputSync();
}

function signalIfOurs(pid: number, signal: Deno.Signal): void {
  try {
    Deno.kill(pid, signal);
  } catch (error) {
    // It has ended, or has become another user's, as under sudo.
    const { NotFound, PermissionDenied } = Deno.errors;
    if (!(error instanceof NotFound || error instanceof PermissionDenied)) throw error;
  }
}
