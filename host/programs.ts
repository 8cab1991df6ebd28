/** Finding, quoting and running other programs. */
import { isAbsolute, join } from "node:path";
import { toBytes } from "../protocol/bytes.ts";
import { TincanError } from "../protocol/errors.ts";
import { env } from "./paths.ts";

/** One word of a POSIX shell command, quoted only if it has to be. */
export function shellWord(word: string): string {
  return /^[\w@%+=:,./-]+$/.test(word) ? word : `'${word.replaceAll("'", `'\\''`)}'`;
}

export function shellLine(words: string[]): string {
  return words.map(shellWord).join(" ");
}

export function isExecutable(path: string): boolean {
  // Loaded on use: importing node:fs would add a whole Deno start-up to that of `tincan mcp`.
  const { accessSync, constants } = process.getBuiltinModule("node:fs");
  try {
    accessSync(path, constants.X_OK);
    return Deno.statSync(path).isFile;
  } catch {
    // Missing, or behind a folder that we may not enter: either way it cannot be run.
    return false;
  }
}

/** The absolute folders of PATH. */
export function pathDirs(path = env("PATH") ?? ""): string[] {
  return path.split(":").filter(isAbsolute);
}

export function findProgram(name: string, path?: string): string | undefined {
  return pathDirs(path).map((dir) => join(dir, name)).find(isExecutable);
}

/** Throws unless `program` is on that PATH, or is itself the path of an executable. */
export function checkInstalled(program: string, path?: string): void {
  if (program.includes("/") ? isExecutable(program) : findProgram(program, path)) return;
  const problem = program.includes("/") ? "is not an executable file" : "is not on PATH";
  throw new TincanError(`${program} ${problem}`, { hint: "install it, or add its folder" });
}

interface Ran {
  success: boolean;
  stdout: string;
  stderr: string;
}

export interface RunOptions {
  input?: string;
  env?: Record<string, string>;
  cwd?: string;
  /** After this long the program is ended, and has failed. */
  timeoutMs?: number;
  signal?: AbortSignal;
}

/** Runs a program to its end and collects what it printed. Throws only if it cannot be started. */
export async function runProgram(
  [program, ...args]: string[],
  options: RunOptions = {},
): Promise<Ran> {
  const { input, env, cwd, timeoutMs, signal } = options;
  const child = new Deno.Command(program!, {
    args,
    env,
    cwd,
    stdin: input === undefined ? "null" : "piped",
    stdout: "piped",
    stderr: "piped",
    signal: timeoutMs ? AbortSignal.timeout(timeoutMs) : signal,
  }).spawn();
  // A program may exit without reading its input; its own output then says how it went.
  const feeding = input === undefined
    ? undefined
    : ReadableStream.from([toBytes(input)]).pipeTo(child.stdin).catch(() => {});
  const [{ success }, stdout, stderr] = await Promise.all(
    [child.status, child.stdout.text(), child.stderr.text(), feeding],
  );
  return { success, stdout, stderr };
}
