/** Gives an app one prompt, inside a run. */
import { explain } from "../../protocol/errors.ts";
import { MAX_RUN_TEXT } from "../../protocol/runs.ts";
import { within } from "../../host/async.ts";
import { shellLine, shellLineIn } from "../../host/programs.ts";
import { guardGitSettings } from "../../client/apps/git.ts";
import type { AppProcess, RunSupport, Turn, TurnEnd } from "../../client/apps/run_support.ts";
import { savedCredentials } from "../../client/home/run_files.ts";
import { RunOutput } from "./output.ts";
import { OwnedRun } from "./owned_run.ts";

/** How long a program's last output may take to arrive, since its children can keep the pipe open. */
export const LAST_OUTPUT_MS = 300;

export type TurnRequest = Omit<Turn, "signal" | "env" | "spawn">;

/** Never fails: an app that cannot start is a turn that ended badly. */
export async function takeTurn(
  run: OwnedRun,
  support: RunSupport,
  request: TurnRequest,
): Promise<TurnEnd> {
  const { output, signal } = run;
  const started: { end(): Promise<void>; errors: ReturnType<RunOutput["follow"]> }[] = [];
  function spawn(command: string[], env?: Record<string, string>): AppProcess {
    const { child, end } = run.spawn(command, { stdin: "piped", env });
    const errors = output.follow(child.stderr);
    started.push({ end, errors });
    const exitCode = child.status.then(async ({ code }) => {
      await within(LAST_OUTPUT_MS, errors.done);
      // What it left running may have its stdout, which would then never end.
      await end();
      return code;
    });
    return { stdin: inputOf(child), stdout: child.stdout, exitCode, lastErrors: errors.tail };
  }

  let ended: TurnEnd;
  let undoGitSettings: (() => string[]) | undefined;
  try {
    undoGitSettings = guardGitSettings(request.gitDirs);
    ended = await support.turn({ ...request, signal, env: run.env, spawn });
  } catch (error) {
    const problem = started.length === 0 && !signal.aborted ? explain(error) : undefined;
    ended = { exitCode: 1, lastWords: signal.aborted ? "" : explain(error), problem };
  }
  await Promise.all(started.map(({ end }) => end()));
  for (const path of undoGitSettings?.() ?? []) request.onRefused(`Creating ${path}`);
  const lastWords = output.withoutSecrets(ended.lastWords);
  const isInOutput = started.some(({ errors }) => errors.tail().includes(lastWords));
  if (!isInOutput) output.write(lastWords);
  run.note({ exit_code: ended.exitCode });
  return { ...ended, lastWords, problem: ended.problem && output.withoutSecrets(ended.problem) };
}

/** A child's stdin, closed when the child exits. Deno would keep it open for good. */
function inputOf({ stdin, status }: Deno.ChildProcess): WritableStream<Uint8Array> {
  const writer = stdin.getWriter();
  status.then(() => writer.abort(new Deno.errors.BrokenPipe("the app has exited")));
  return new WritableStream({
    write: (bytes) => writer.write(bytes),
    close: () => writer.close(),
    abort: (reason) => writer.abort(reason),
  });
}

/** This process's environment as a run gets it: with the owner's credentials, and no app's session. */
export function runEnvironment(support?: RunSupport): Record<string, string> {
  const inherited = Object.entries(Deno.env.toObject())
    .filter(([name]) => !support?.sessionVariables?.test(name));
  return { ...Object.fromEntries(inherited), ...savedCredentials() };
}

export function resumeLine(dir: string, command: string[]): string {
  return shellLineIn(dir, shellLine(command)).slice(0, MAX_RUN_TEXT);
}
