/** What the system says of another process: from /proc on Linux, and from ps on macOS. Windows says less. */
import { SECOND } from "../protocol/duration.ts";
import { ifPresent, namesInDir, readTextIfPresent } from "./files.ts";
import { basename } from "./pathname.ts";
import { runProgram } from "./programs.ts";
import { IS_WINDOWS } from "./build.ts";
import { hasParent, listProcesses } from "./windows/processes.ts";

export interface ProcessInfo {
  pid: number;
  parent: number;
  /** Its command line, split at white space. On Windows, only the program's name. */
  words: string[];
  leadsSession: boolean;
  /** Whether it ignores SIGHUP, as `nohup` arranges. Known only on Linux. */
  ignoresHangup: boolean;
}

const IS_LINUX = Deno.build.os === "linux";

/** Undefined if the process has ended, or is hidden from us. */
export function processInfo(pid: number): ProcessInfo | undefined {
  if (!IS_LINUX) return IS_WINDOWS ? infoFromWindows(pid) : infoFromPs(pid);
  const [, parent, , session] = statOf(pid) ?? [];
  if (!parent) return undefined;
  const ignored = procFile(pid, "status")?.match(/^SigIgn:\s*(\w+)/m)?.[1] ?? "0";
  return {
    pid,
    parent: Number(parent),
    words: procFile(pid, "cmdline")?.match(/[^\0\s]+/g) ?? [],
    leadsSession: Number(session) === pid,
    ignoresHangup: (BigInt(`0x${ignored}`) & 1n) === 1n,
  };
}

/** This process's parent, then that one's, and so on as far as the system tells. */
export function* ancestors(): Generator<ProcessInfo> {
  for (let info = processInfo(Deno.ppid); info; info = processInfo(info.parent)) yield info;
}

export function isAlive(pid: number): boolean {
  // A killed process stays listed, as a zombie, until its own parent notices.
  if (IS_LINUX) return !["Z", "X"].includes(statOf(pid)?.[0] ?? "X");
  try {
    Deno.kill(pid, 0);
    return true;
  } catch (error) {
    return error instanceof Deno.errors.PermissionDenied;
  }
}

/** The children of a shell that is blocked until one of them ends. Known only on Linux. */
export function awaitedChildren(pid: number): number[] | undefined {
  const children = (): number[] =>
    procFile(pid, `task/${pid}/children`)?.match(/\d+/g)?.map(Number) ?? [];
  // Listed on both sides, since a child may end or start in between.
  const before = children();
  if (before.length === 0 || !/wait|sigsuspend/.test(procFile(pid, "wchan") ?? "")) return;
  return [...before, ...children()];
}

/** The fields after the program's name, which may itself contain spaces and brackets. */
function statOf(pid: number): string[] | undefined {
  const stat = procFile(pid, "stat");
  return stat?.slice(stat.lastIndexOf(")") + 2).split(" ");
}

function procFile(pid: number, name: string, read = Deno.readTextFileSync): string | undefined {
  try {
    return read(`/proc/${pid}/${name}`);
  } catch {
    // It has ended or is ending, or a sandbox hides it. Each means that we cannot know.
    return undefined;
  }
}

function infoFromWindows(pid: number): ProcessInfo | undefined {
  const listed = pid > 0 && listProcesses().find((one) => one.pid === pid);
  if (!listed) return undefined;
  const parent = hasParent(listed) ? listed.parent : 0;
  return { pid, parent, words: [listed.program], leadsSession: false, ignoresHangup: false };
}

function infoFromPs(pid: number): ProcessInfo | undefined {
  const args = ["-ww", "-o", "ppid=", "-o", "stat=", "-o", "command=", "-p", String(pid)];
  let line: string;
  try {
    line = new TextDecoder().decode(new Deno.Command("/bin/ps", { args }).outputSync().stdout);
  } catch {
    // ps is setuid, so a sandbox may refuse to start it.
    return undefined;
  }
  const [parent, state, ...words] = line.trim().split(/\s+/);
  if (!state) return undefined;
  const leadsSession = state.includes("s");
  return { pid, parent: Number(parent), words, leadsSession, ignoresHangup: false };
}

export interface RunningProgram {
  pid: number;
  args: string[];
  cwd: string;
}

/** One variable of a process's environment. */
export async function variableOf(pid: number, name: string): Promise<string | undefined> {
  const pairs = IS_LINUX
    ? procFile(pid, "environ")?.split("\0")
    : (await outputOf("/bin/ps", "eww", "-o", "command=", "-p", `${pid}`)).split(/ (?=\w+=)/);
  return pairs?.find((pair) => pair.startsWith(`${name}=`))?.slice(name.length + 1);
}

/** This user's running programs of that name. */
export async function programsNamed(name: string): Promise<RunningProgram[]> {
  if (IS_LINUX) {
    const pids = [...Deno.readDirSync("/proc")].map((entry) => Number(entry.name)).filter(Boolean);
    return pids.flatMap((pid) => {
      const [program = "", ...args] = procFile(pid, "cmdline")?.split("\0") ?? [];
      const cwd = basename(program) === name && procFile(pid, "cwd", Deno.readLinkSync);
      return cwd ? [{ pid, args, cwd }] : [];
    });
  }
  const open = await outputOf("/usr/sbin/lsof", "-a", "-c", `/^${name}$/`, "-d", "cwd", "-Fpn");
  return await Promise.all(
    [...open.matchAll(/^p(\d+)\n(?:f.*\n)?n(.*)/gm)].map(async ([, pid, cwd]) => ({
      pid: Number(pid),
      args: (await outputOf("/bin/ps", "-o", "args=", "-p", pid!)).split(" ").slice(1),
      cwd: cwd!,
    })),
  );
}

/** Whether another process has `text` in its command line. True if the system will not say. */
export async function isAnyRunning(text: string): Promise<boolean> {
  const lines = IS_LINUX
    ? namesInDir("/proc").map(Number).filter((pid) => pid && pid !== Deno.pid)
      .map((pid) => procFile(pid, "cmdline") ?? "")
    : (await outputOf("/bin/ps", "-axww", "-o", "pid=,command=")).split("\n")
      .filter((line) => line && parseInt(line) !== Deno.pid);
  return lines.length === 0 || lines.some((line) => line.includes(text));
}

/** Those of these processes that listen on an IPv4 TCP port. */
export async function tcpListeners(pids: number[]): Promise<number[]> {
  if (!IS_LINUX) {
    const listed = (await outputOf("/usr/sbin/lsof", "-t", "-i4TCP", "-sTCP:LISTEN")).split("\n");
    return pids.filter((pid) => listed.includes(String(pid)));
  }
  return pids.filter((pid) => {
    const rows = procFile(pid, "net/tcp")?.split("\n").map((row) => row.trim().split(/ +/)) ?? [];
    const listening = rows.filter((row) => row[3] === "0A").map((row) => `socket:[${row[9]}]`);
    const descriptors = procFile(pid, "fd", (dir) => namesInDir(String(dir)).join())?.split(",");
    return descriptors?.some((fd) =>
      listening.includes(procFile(pid, `fd/${fd}`, Deno.readLinkSync) ?? "")
    );
  });
}

/** The process that has an exclusive `flock` on a file. */
export async function lockHolder(path: string): Promise<number | undefined> {
  if (!IS_LINUX) return parseInt(await outputOf("/usr/sbin/lsof", "-t", path)) || undefined;
  const inode = ifPresent(() => Deno.statSync(path))?.ino;
  // Some file systems report another device here than to stat, so only the inode is compared.
  const lock = new RegExp(`^\\d+: FLOCK +\\w+ +WRITE +(\\d+) \\w+:\\w+:${inode} `, "m");
  return Number(readTextIfPresent("/proc/locks")?.match(lock)?.[1]) || undefined;
}

async function outputOf(...command: string[]): Promise<string> {
  // It has neither ps nor lsof.
  if (IS_WINDOWS) return "";
  return (await runProgram(command, { timeoutMs: 5 * SECOND })).stdout.trim();
}

/** A process's children, their children, and so on. */
export async function descendantsOf(pid: number): Promise<number[]> {
  const pairs = IS_LINUX
    ? namesInDir("/proc").map(Number).filter(Boolean).map((one) => [one, Number(statOf(one)?.[1])])
    : (await outputOf("/bin/ps", "-A", "-o", "pid=", "-o", "ppid=")).split("\n")
      .map((line) => line.trim().split(/\s+/).map(Number));
  const children = Map.groupBy(pairs, ([, parent]) => parent);
  const below = (parent: number): number[] =>
    (children.get(parent) ?? []).flatMap(([child]) => [child!, ...below(child!)]);
  return below(pid);
}
