import { toBytes } from "../protocol/bytes.ts";

export interface Ran {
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
  const feeding = Promise.allSettled([
    input !== undefined && ReadableStream.from([toBytes(input)]).pipeTo(child.stdin),
  ]);
  const [{ success }, stdout, stderr] = await Promise.all(
    [child.status, child.stdout.text(), child.stderr.text(), feeding],
  );
  return { success, stdout, stderr };
}
