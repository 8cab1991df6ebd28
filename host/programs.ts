/** Finding, quoting and running other programs. */
import { toBytes } from "../protocol/bytes.ts";
import { TincanError } from "../protocol/errors.ts";
import { delimiter, isAbsolute, join, resolve } from "./pathname.ts";
import { env, isPath } from "./paths.ts";
import { IS_WINDOWS } from "./build.ts";
import {
  powerShellText,
  programArgument,
  windowsWord,
  withoutBatchFile,
} from "./windows/command_lines.ts";

/** One word of a command for this system's shell, quoted only if it has to be. */
export function shellWord(word: string): string {
  if (IS_WINDOWS) return windowsWord(word);
  return /^[\w@%+=:,./-]+$/.test(word) ? word : `'${word.replaceAll("'", `'\\''`)}'`;
}

export function shellLine(words: string[]): string {
  const line = words.map(shellWord).join(" ");
  // PowerShell would only print a program's quoted name.
  return IS_WINDOWS && /^["']/.test(line) ? `& ${line}` : line;
}

/** Arguments to type after a program. Windows' own PowerShell loses their quotes, except after `--%`. */
export function shellArguments(words: string[]): string {
  if (!IS_WINDOWS || !words.some((word) => word.includes('"'))) return shellLine(words);
  return `--% ${words.map(programArgument).join(" ")}`;
}

/** What to type before a command to give it these variables. */
export function shellVariables(variables: Record<string, string>): string {
  return Object.entries(variables).map(([name, value]) =>
    IS_WINDOWS ? `$env:${name}=${powerShellText(value)}; ` : `${name}=${shellWord(value)} `
  ).join("");
}

/** What to type to run a command in another folder. The PowerShell that Windows has lacks `&&`. */
export function shellLineIn(dir: string, line: string): string {
  return `cd ${shellWord(dir)}${IS_WINDOWS ? ";" : " &&"} ${line}`;
}

/** What to type to shut other users out of a file. */
export function makePrivateLine(path: string): string {
  const file = shellWord(path);
  if (!IS_WINDOWS) return `chmod 600 ${file}`;
  return `icacls ${file} /reset; icacls ${file} /inheritance:r /grant:r "\${env:USERNAME}:F"`;
}

/** With these, cmd takes the rest of its command line as it is, less the outer quotes. */
const CMD_OPTIONS = ["/d", "/s", "/c"];
const cmdPath = (): string => join(env("SystemRoot") ?? "C:\\Windows", "System32", "cmd.exe");

/** The command that has this system's shell run a line that the user wrote. */
export function inShell(line: string): string[] {
  return IS_WINDOWS ? [cmdPath(), ...CMD_OPTIONS, `"${line}"`] : ["/bin/sh", "-c", line];
}

/** Those of PATHEXT's endings that Windows can start without a script host. */
function programEndings(): string[] {
  const endings = (env("PATHEXT") ?? ".com;.exe;.bat;.cmd").toLowerCase().split(";");
  return endings.filter((ending) => /^\.(com|exe|bat|cmd)$/.test(ending));
}

/** The executable at a path, which on Windows may leave out its ending. */
export function programAt(path: string): string | undefined {
  const endings = IS_WINDOWS ? ["", ...programEndings()] : [""];
  return endings.map((ending) => path + ending).find(isExecutable);
}

export function isExecutable(path: string): boolean {
  // Beside each of its launchers for Windows, npm puts one for sh, with no ending.
  const hasEnding = (ending: string): boolean => path.toLowerCase().endsWith(ending);
  if (IS_WINDOWS && !programEndings().some(hasEnding)) return false;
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
  return (IS_WINDOWS ? path.replaceAll('"', "") : path).split(delimiter).filter(isAbsolute);
}

export function findProgram(name: string, path?: string): string | undefined {
  return pathDirs(path).values().map((dir) => programAt(join(dir, name))).find(Boolean);
}

/** Throws unless `program` is on that PATH, or is itself the path of an executable. */
export function checkInstalled(program: string, path?: string): void {
  if (isPath(program) ? programAt(program) : findProgram(program, path)) return;
  const problem = isPath(program) ? "is not an executable file" : "is not on PATH";
  throw new TincanError(`${program} ${problem}`, { hint: "install it, or add its folder" });
}

/** `Deno.Command`, but on Windows never a program that merely lies in the working folder. */
export function commandOf(
  [program, ...args]: string[],
  options: Deno.CommandOptions,
): Deno.Command {
  if (!IS_WINDOWS) return new Deno.Command(program!, { ...options, args });
  const path = Object.entries(options.env ?? {}).findLast(([name]) => /^path$/i.test(name))?.[1];
  const find = (name: string): string | undefined =>
    isPath(name) ? programAt(resolve(String(options.cwd ?? "."), name)) : findProgram(name, path);
  const found = find(program!);
  if (!found) throw new Deno.errors.NotFound(`Failed to spawn '${program}': entity not found`);
  const isBatch = /\.(bat|cmd)$/i.test(found);
  const [file, ...rest] = isBatch ? withoutBatchFile([found, ...args], find) : [found, ...args];
  const windowsRawArguments = program === cmdPath() && CMD_OPTIONS.every((o, at) => o === args[at]);
  return new Deno.Command(file!, { ...options, args: rest, windowsRawArguments });
}

/** What a program on Windows cannot do without. */
export const WINDOWS_VARIABLES = /^(Path|PATHEXT|SystemRoot|USERPROFILE|(LOCAL)?APPDATA|TE?MP)$/i;

interface Ran {
  success: boolean;
  stdout: string;
  stderr: string;
}

export interface RunOptions {
  input?: string;
  env?: Record<string, string>;
  clearEnv?: boolean;
  cwd?: string;
  /** After this long the program is ended, and has failed. */
  timeoutMs?: number;
  signal?: AbortSignal;
}

/** Runs a program to its end and collects what it printed. Throws only if it cannot be started. */
export async function runProgram(
  command: string[],
  options: RunOptions = {},
): Promise<Ran> {
  const { input, env, clearEnv, cwd, timeoutMs, signal } = options;
  const child = commandOf(command, {
    env,
    clearEnv,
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
