/** Processes on Windows, which has jobs where Unix has process groups. */
import { MINUTE } from "../../protocol/duration.ts";
import { closing, kernel, must, pointerIn, slots, wide } from "./system_calls.ts";
import { programArgument } from "./command_lines.ts";

export interface Listed {
  pid: number;
  parent: number;
  /** The name of its executable, in lower case and without `.exe`. */
  program: string;
}

export function listProcesses(): Listed[] {
  using snapshot = closing(kernel().CreateToolhelp32Snapshot(2, 0));
  // A PROCESSENTRY32W, which starts with its own size.
  const entry = new Uint32Array(142);
  entry[0] = entry.byteLength;
  const listed: Listed[] = [];
  let hasMore = kernel().Process32FirstW(snapshot.handle, entry);
  for (; hasMore; hasMore = kernel().Process32NextW(snapshot.handle, entry)) {
    const [name] = String.fromCharCode(...new Uint16Array(entry.buffer, 44, 260)).split("\0");
    const program = name!.toLowerCase().replace(/\.exe$/, "");
    listed.push({ pid: entry[2]!, parent: entry[8]!, program });
  }
  return listed;
}

function startOf(pid: number): bigint | undefined {
  const QUERY = 0x1000;
  using opened = closing(kernel().OpenProcess(QUERY, 0, pid));
  const [started, other] = [slots(), slots()];
  const isKnown = kernel().GetProcessTimes(opened.handle, started, other, other, other);
  return isKnown ? started[0] : undefined;
}

/** A process keeps its parent's number after that has ended, and a newer process may get it. */
export function hasParent({ pid, parent }: Listed): boolean {
  const [own, parents] = [startOf(pid), startOf(parent)];
  return own !== undefined && parents !== undefined && parents <= own;
}

const [MAY_BREAK_AWAY, ENDS_WITH_HANDLE] = [0x800, 0x2000];
const jobs = new Map<number, Deno.PointerValue>();

function limit(job: Deno.PointerValue, flags: number): void {
  // A JOBOBJECT_EXTENDED_LIMIT_INFORMATION.
  const limits = new Uint32Array(36);
  limits[4] = flags;
  must(kernel().SetInformationJobObject(job, 9, limits, limits.byteLength), "set up a job");
}

/** Puts a child and all that it starts in a job, which Windows ends if this process dies first. */
export function putInJob(child: Deno.ChildProcess): void {
  const job = kernel().CreateJobObjectW(null, null);
  limit(job, MAY_BREAK_AWAY + ENDS_WITH_HANDLE);
  const add = (pid: number): void => {
    const SET_QUOTA_AND_TERMINATE = 0x101;
    using opened = closing(kernel().OpenProcess(SET_QUOTA_AND_TERMINATE, 0, pid));
    // This fails for a process that has ended already.
    kernel().AssignProcessToJobObject(job, opened.handle);
    // It was running before it joined, so it may have children outside.
    for (const one of listProcesses()) if (one.parent === pid && hasParent(one)) add(one.pid);
  };
  add(child.pid);
  jobs.set(child.pid, job);
  child.status.then(() => {
    // What it has left running is now ended only by `endJob`, which comes soon or never.
    limit(job, MAY_BREAK_AWAY);
    Deno.unrefTimer(setTimeout(() => {
      if (jobs.get(child.pid) === job) jobs.delete(child.pid);
      kernel().CloseHandle(job);
    }, MINUTE));
  });
}

export function endJob(pid: number): void {
  const job = jobs.get(pid);
  if (job) must(kernel().TerminateJobObject(job, 1), `end process ${pid}`);
}

/**
 * Starts a program outside this process's jobs. Deno's own `detached` stays inside them, and has no
 * console, so that each program which it started would open a window.
 */
export function startOutsideJobs(
  command: string[],
  { env, cwd, log }: { env: Record<string, string>; cwd: string; log: string },
): void {
  const [WRITE, SHARED, CREATE_ALWAYS] = [0x40000000, 7, 2];
  const inheritable = BigUint64Array.of(24n, 0n, 1n);
  const errors = kernel().CreateFileW(
    wide(log),
    WRITE,
    SHARED,
    inheritable,
    CREATE_ALWAYS,
    0,
    null,
  );
  using _ = closing(Deno.UnsafePointer.create(errors));
  // A STARTUPINFOW: its size, the flag for "use these handles", and stderr.
  const startup = slots(13);
  [startup[0], startup[7], startup[12]] = [BigInt(startup.byteLength), 0x100n << 32n, errors];

  const [NEW_GROUP, WIDE_VARIABLES, BREAK_AWAY, NO_WINDOW] = [0x200, 0x400, 0x1000000, 0x8000000];
  const variables = wide(Object.entries(env).map((pair) => `${pair.join("=")}\0`).join(""));
  const started = slots(3);
  const start = (more: number): number =>
    kernel().CreateProcessW(
      wide(command[0]!),
      wide(command.map(programArgument).join(" ")),
      null,
      null,
      1,
      NEW_GROUP + WIDE_VARIABLES + NO_WINDOW + more,
      variables,
      wide(cwd),
      startup,
      started,
    );
  // Some jobs let nothing out.
  must(start(BREAK_AWAY) || start(0), `start ${command[0]}`);
  for (const at of [0, 1]) kernel().CloseHandle(pointerIn(started, at));
}
