/** A run of `listen --exec` or `--run`: it reads the agent's inbox itself, and leaves nothing claimed. */
import { explain, hasCode } from "../../protocol/errors.ts";
import type { Peek } from "../../protocol/wire.ts";
import { heartbeat, within } from "../../host/async.ts";
import { makePrivateDir, openLockFile } from "../../host/files.ts";
import type { Log } from "../../host/log.ts";
import { dirname, join } from "../../host/pathname.ts";
import { MAIL_PROMPT } from "../../client/apps/preset.ts";
import type { RunSettings, RunSupport, TurnEnd } from "../../client/apps/run_support.ts";
import { catchUp } from "../../client/catch_up.ts";
import type { AgentContext } from "../../client/context.ts";
import { isOutage, TOO_OLD } from "../../client/http/failures.ts";
import { refreshRelayInfo } from "../../client/connect.ts";
import { peekMail } from "../../client/operations/take_mail.ts";
import type { McpEntry } from "../../client/setup/mcp_entry.ts";
import { lastLineOf } from "../runs/output.ts";
import { KEEP_EVERY_MS, noteOutcome, OwnedRun, type RunContext } from "../runs/owned_run.ts";
import { LAST_OUTPUT_MS, resumeLine, takeTurn } from "../runs/turn.ts";
import { hasLiveSession, turnsDir } from "../turns.ts";
import { idsIn } from "../watch_mail.ts";
import { listen } from "./listen.ts";

/** Starts the run's program, and resolves when that has ended. */
export type Start = (run: OwnedRun) => Promise<TurnEnd>;

export interface InboxProgram {
  app: string;
  dir: string;
  env: Record<string, string>;
  start: Start;
  /** How long to wait before starting it again for the same mail, if not the usual time. */
  firstRepeatMs?: number;
}

/** A command whose output goes to the listener's own. */
export function commandStart(
  command: string[],
  diagnose?: (errors: string) => string | undefined,
): Start {
  return async (run) => {
    const { child, end } = run.spawn(command, { stdin: "null" });
    const printed = run.output.follow(child.stdout, Deno.stdout);
    const errors = run.output.follow(child.stderr, Deno.stderr);
    const { code } = await child.status;
    // What a command leaves running on purpose is its own affair, unless the run was stopped.
    if (run.stopped) await end();
    await within(LAST_OUTPUT_MS, Promise.all([printed.done, errors.done]));
    run.note({ exit_code: code });
    const lastWords = lastLineOf(errors.tail()) || lastLineOf(printed.tail());
    const problem = code === 0 ? undefined : diagnose?.(`${printed.tail()}\n${errors.tail()}`);
    return { exitCode: code, lastWords, problem };
  };
}

/** An app, started as in a workspace that can only read. */
export function appStart(support: RunSupport, settings: RunSettings, server: McpEntry): Start {
  return (run) => {
    const refuse = (step: string): void => run.output.write(`Refused: ${step}`);
    const { filesDir } = run.context;
    if (filesDir) makePrivateDir(filesDir);
    return takeTurn(run, support, {
      ...settings,
      prompt: MAIL_PROMPT,
      server,
      readable: filesDir ? [filesDir] : [],
      gitDirs: [],
      asksOwner: false,
      onConversation(id) {
        const resume = support.resumeCommand?.(id);
        if (resume) run.note({ resume: resumeLine(settings.dir, resume) });
      },
      onStep: (step) => run.output.write(step),
      onRefused: refuse,
      permit(step) {
        refuse(step);
        return Promise.resolve(false);
      },
      onSteerable() {},
    });
  };
}

interface InboxOptions {
  signal: AbortSignal;
  once: boolean;
  log: Log;
  failuresPath: string;
  afterRun(): Promise<void> | undefined;
}

/** Runs the program whenever mail waits. With `once`, it gives the first run's exit code. */
export async function listenForInbox(
  context: RunContext,
  program: InboxProgram,
  options: InboxOptions,
): Promise<number> {
  const { agent, profile, clock, warn } = context;
  const { log, afterRun } = options;
  const lockPath = join(dirname(profile.path), `${agent}.run.lock`);
  let mayHaveClaims = true;
  let keeping: Promise<void> | undefined;

  /** Between runs, the claims that wait on a reply stay with the listener. */
  async function keepClaims(): Promise<void> {
    using lock = openLockFile(lockPath);
    if (!mayHaveClaims || !lock.tryLockSync(true)) return;
    // Those whose asks have expired or been cancelled wait for nothing, and are queued again.
    const kept = await context.client.runs.giveBack({ ending: "stopped", reason: "ended" });
    if (kept.length > 0) await context.client.runs.keep({ until: 0 });
    mayHaveClaims = kept.length > 0;
  }

  async function run(mail: Peek): Promise<number> {
    await keeping;
    using lock = openLockFile(lockPath);
    if (!lock.tryLockSync(true)) {
      log("skipped", { agent, reason: "another listener's run is going on" });
      return 0;
    }
    log("running", { agent, waiting: mail.waiting });
    const { exitCode, kept } = await runOnce(context, program, mail, options);
    mayHaveClaims = kept.length > 0;
    log("finished", { agent, exit_code: exitCode });
    await afterRun();
    await refreshRelayInfo(context);
    return exitCode;
  }

  const onFailure = (error: unknown): void => {
    if (hasCode(error, TOO_OLD)) mayHaveClaims = false;
    else warn(`claims that wait on a reply may lapse: ${explain(error)}`);
  };
  await using _ = heartbeat(() => {
    keeping = keepClaims().catch(onFailure);
    return keeping;
  }, { clock, pauseMs: KEEP_EVERY_MS, onFailure });
  const hasSession = (): boolean => hasLiveSession(turnsDir(), context);
  return await listen(context, { ...options, ...program, hasLiveSession: hasSession }, run);
}

/** Runs the program for this mail. Gives its exit code, and the claims that wait on the run's own asks. */
async function runOnce(
  context: RunContext,
  { start, ...program }: InboxProgram,
  mail: Peek,
  { signal, once, failuresPath }: InboxOptions,
): Promise<{ exitCode: number; kept: string[] }> {
  const requests = mail.pending?.map(({ id }) => id) ?? [];
  const env = { ...program.env, TINCAN_WAITING: String(mail.waiting) };
  const outages = { until: once ? 0 : Infinity, signal };
  using run = new OwnedRun(context, { ...program, env, requests, signal, outages });
  await run.begin();
  const { exitCode, lastWords, problem } = await start(run);
  await run.recordEnd();

  const { stopped } = run;
  const hasFailed = !stopped && (exitCode !== 0 || problem !== undefined);
  const exited = `exited with code ${exitCode}`;
  if (hasFailed) {
    // Only if it has read no mail can its words hold none, and so be shown to everyone.
    const hasReadNone = await isAllWaiting(context, mail);
    const reason = problem ?? (hasReadNone && lastWords ? `${exited}: ${lastWords}` : exited);
    noteOutcome(failuresPath, { reason, isCertain: hasReadNone || problem !== undefined });
  } else if (!stopped) noteOutcome(failuresPath);

  // A reply that it has just made may still be in the outbox.
  await catchUp(context);
  const words = hasFailed && lastWords && run.requests.length === 1 ? ` ("${lastWords}")` : "";
  const kept = await run.settle({
    ending: stopped ? "stopped" : hasFailed ? "failed" : "finished",
    reason: `${exited} and no reply${words}`,
  });
  return { exitCode, kept };
}

async function isAllWaiting(context: AgentContext, mail: Peek): Promise<boolean> {
  try {
    const left = await peekMail(context, { until: 0 });
    return left !== undefined && idsIn(mail).every((id) => idsIn(left).includes(id));
  } catch (error) {
    if (!isOutage(error)) throw error;
    return false;
  }
}
