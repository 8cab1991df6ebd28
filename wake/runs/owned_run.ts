/** One run, from start to end: its processes, its output, its claims, and its record in the log. */
import { oneLine } from "../../client/text/one_line.ts";
import { join } from "../../host/pathname.ts";
import { toBytes } from "../../protocol/bytes.ts";
import type { Waiting } from "../../protocol/client.ts";
import { SECOND } from "../../protocol/duration.ts";
import { explain, hasCode } from "../../protocol/errors.ts";
import { PEEK_REQUESTS } from "../../protocol/limits.ts";
import type { GivingBack, Run } from "../../protocol/runs.ts";
import { onAbort, once, supervise } from "../../host/async.ts";
import {
  createLocked,
  filesUnder,
  lockIfFree,
  readLocked,
  removeIfPresent,
  writePrivateFile,
} from "../../host/files.ts";
import { endTree, spawnOwned } from "../../host/process_tree.ts";
import { variableOf } from "../../host/processes.ts";
import { newKey } from "../../host/random.ts";
import type { AgentContext } from "../../client/context.ts";
import { outputPathOf, runsDir } from "../../client/home/run_files.ts";
import { isSessionOpen } from "../../client/home/sessions.ts";
import { type Failures, failuresIn } from "../../client/home/workspaces.ts";
import { isOutage, jsonIn, TOO_OLD } from "../../client/http/failures.ts";
import type { ProfileContext } from "../../client/open_agent.ts";
import { throughOutage } from "../../client/operations/show.ts";
import { RunOutput } from "./output.ts";

export const KEEP_EVERY_MS = 20 * SECOND;
/** How long a program has to wind up. A listener that is being stopped can wait longer than an asker. */
const GRACE_MS = 3 * SECOND;
const SHUTDOWN_GRACE_MS = 10 * SECOND;

export interface RunStart {
  app: string;
  dir: string;
  /** The ids of the requests that it is started for. */
  requests: string[];
  /** Of its programs, whole. */
  env: Record<string, string>;
  /** Aborts when the listener is stopped. */
  signal: AbortSignal;
  /** How long its calls go on trying while the relay is down. */
  outages: Waiting;
  /** Told which asks the run has, each time that its claims are renewed. */
  onClaims?(ids: string[]): Promise<void>;
}

export interface Stop {
  why: "cancelled" | "time limit" | "shutdown";
  /** Follows "it" in a sentence. */
  text: string;
}

/** A session that may have claims. In a locked file; one that is found unlocked has lost its listener. */
interface Claimant {
  mailbox: string;
  session: string;
  workspace?: string;
}

interface LiveRun extends Claimant {
  run: Run;
  requests: string[];
  pid?: number;
}

/** An agent's context, as the session of a run. */
export type RunContext = ProfileContext & { session: string };

const mailboxOf = ({ agent, client }: AgentContext): string => `${agent} ${client.address}`;

function claimantOf(context: RunContext): Claimant {
  return { mailbox: mailboxOf(context), session: context.session, workspace: context.workspace };
}

/**
 * Does work that claims a request before its run exists. If the work does not finish, as when this
 * process is killed, the next listener gives the claim back.
 */
export async function withClaimRecorded(
  context: RunContext,
  work: () => Promise<void>,
): Promise<void> {
  const path = livePathOf(context.session);
  using lock = createLocked(path);
  lock.writeSync(toBytes(JSON.stringify(claimantOf(context))));
  await work();
  removeIfPresent(path);
}

export class OwnedRun implements Disposable {
  readonly output: RunOutput;
  /** Set once something other than the run itself has ended it. */
  stopped: Stop | undefined;
  readonly #live: LiveRun;
  readonly #stop = new AbortController();
  readonly #finished = new AbortController();
  readonly #cleanup = new DisposableStack();
  readonly #lock: Deno.FsFile;

  constructor(readonly context: RunContext, private readonly start: RunStart) {
    const { app, dir, requests, signal } = start;
    const id = newKey().slice(0, 12);
    const run = { id, app, dir, machine: Deno.hostname(), started_at: new Date().toISOString() };
    this.#live = { ...claimantOf(context), run, requests };
    this.#lock = this.#cleanup.use(createLocked(livePathOf(id)));
    this.#save();
    this.output = this.#cleanup.use(new RunOutput(outputPathOf(id), start.env));
    const shutDown = (): void =>
      this.stop({ why: "shutdown", text: "was stopped with its listener" });
    this.#cleanup.defer(onAbort(signal, shutDown));
    if (signal.aborted) shutDown();
    this.#cleanup.defer(() => this.#finished.abort());
  }

  /** Aborts when it is stopped. */
  get signal(): AbortSignal {
    return this.#stop.signal;
  }

  get env(): Record<string, string> {
    return this.start.env;
  }

  get requests(): string[] {
    return this.#live.requests;
  }

  stop(stop: Stop): void {
    this.stopped ??= stop;
    this.#stop.abort();
  }

  /** Records the start, and from then on renews the run's claims and listens for a forced cancel. */
  async begin(): Promise<void> {
    const { context } = this;
    await record(context, this.#live, this.start.outages);
    const signal = this.#finished.signal;
    const keep = async (): Promise<void> => {
      const until = context.clock.now() + KEEP_EVERY_MS;
      const { claims, stopped_by } = await context.client.runs.keep({ until, signal });
      this.#live.requests = [...new Set([...this.requests, ...claims])];
      if (stopped_by) this.stop({ why: "cancelled", text: `was cancelled by ${stopped_by}` });
      else await this.start.onClaims?.(claims);
    };
    const onFailure = (error: unknown): void => {
      if (hasCode(error, TOO_OLD)) this.#finished.abort();
      else context.warn(`a run's claims may lapse: ${explain(error)}`);
    };
    const either = AbortSignal.any([signal, this.signal]);
    supervise(keep, { clock: context.clock, signal: either, pauseMs: SECOND / 4, onFailure });
  }

  /** Starts a program in the run's folder. It is ended when the run is stopped, or by `end`. */
  spawn(
    command: string[],
    { stdin, env = {} }: { stdin: "null" | "piped"; env?: Record<string, string> },
  ): { child: Deno.ChildProcess; end(): Promise<void> } {
    this.signal.throwIfAborted();
    const { dir } = this.start;
    const all: Record<string, string> = { ...this.start.env, ...env, PWD: dir };
    const child = spawnOwned(command, {
      cwd: dir,
      env: all,
      clearEnv: true,
      stdin,
      stdout: "piped",
      stderr: "piped",
    });
    this.#live.pid = child.pid;
    this.#save();
    const end = once(() =>
      endTree(child.pid, this.stopped?.why === "shutdown" ? SHUTDOWN_GRACE_MS : GRACE_MS)
    );
    this.#cleanup.defer(onAbort(this.signal, end));
    return { child, end };
  }

  /** Adds to what the log will say of the run. */
  note(facts: Pick<Run, "exit_code" | "resume" | "refused">): void {
    Object.assign(this.#live.run, facts);
    this.#save();
  }

  /** Records the end, in the log and for the asker to see before any verdict. */
  async recordEnd(): Promise<void> {
    this.#finished.abort();
    this.#live.run.stopped = this.stopped?.text;
    this.#live.run.ended_at = new Date().toISOString();
    await record(this.context, this.#live, this.start.outages);
  }

  /** Gives back whatever it still has, and gives the asks that its session keeps. */
  async settle(how: GivingBack): Promise<string[]> {
    const { context } = this;
    try {
      const kept = await ifSupported(
        context,
        () => context.client.runs.giveBack(how),
        this.start.outages,
      );
      removeIfPresent(livePathOf(this.#live.run.id));
      return kept ?? [];
    } catch (error) {
      if (!isOutage(error) && !this.start.signal.aborted) throw error;
      context.warn(`what a run left is given back by the next listener: ${explain(error)}`);
      return [];
    }
  }

  #save(): void {
    const bytes = toBytes(JSON.stringify(this.#live));
    this.#lock.seekSync(0, Deno.SeekMode.Start);
    this.#lock.writeSync(bytes);
    this.#lock.truncateSync(bytes.length);
  }

  [Symbol.dispose](): void {
    this.#cleanup.dispose();
  }
}

const livePathOf = (name: string): string => join(runsDir(), "live", name);

/** The work matters more than its record, so a refusal only warns. */
async function record(context: AgentContext, live: LiveRun, outages: Waiting): Promise<void> {
  const requests = live.requests.slice(-2 * PEEK_REQUESTS);
  await ifSupported(context, () => context.client.runs.record(live.run, requests), outages).catch(
    (error) => {
      context.warn(`a run is missing from the log: ${explain(error)}`);
    },
  );
}

/** An older relay knows nothing of runs, and has only its leases. */
async function ifSupported<T>(
  context: AgentContext,
  call: () => Promise<T>,
  outages: Waiting,
): Promise<T | undefined> {
  try {
    return await throughOutage(context, outages, call);
  } catch (error) {
    if (!hasCode(error, TOO_OLD)) throw error;
  }
}

/** Ends and settles the agent's runs whose listener died, so that none goes on beside a new one. */
export async function settleOrphans(
  context: AgentContext,
  openAs: (session: string, workspace: string | undefined) => Promise<AgentContext>,
  signal: AbortSignal,
): Promise<void> {
  const waiting = { until: Infinity, signal };
  using locks = new DisposableStack();
  const orphans = filesUnder(join(runsDir(), "live")).flatMap((path) => {
    const lock = locks.use(lockIfFree(path));
    const live = lock && jsonIn<Claimant | LiveRun>(readLocked(lock));
    if (live?.mailbox === mailboxOf(context)) return { path, live };
    // Another agent's listener may be looking for it.
    lock?.[Symbol.dispose]();
    return [];
  });
  // Every program ends before any claim goes back, since another listener may take that at once.
  for (const { live } of orphans) {
    const pid = "pid" in live && live.pid;
    // After a reboot that number is some other program's.
    if (pid && await variableOf(pid, "TINCAN_SESSION") === live.session) {
      await endTree(pid, GRACE_MS);
    }
  }
  for (const { path, live } of orphans) {
    const run = await openAs(live.session, live.workspace);
    if ("run" in live) {
      live.run.stopped ??= "lost its listener";
      live.run.ended_at ??= new Date().toISOString();
      await record(run, live, waiting);
    }
    // If it is open, another listener has taken its request since.
    if (!isSessionOpen(live.session)) {
      const how = { ending: "failed", reason: "lost its listener" } as const;
      await ifSupported(run, () => run.client.runs.giveBack(how), waiting);
    }
    removeIfPresent(path);
  }
}

/** Counts a failure, or with none starts the count again. */
export function noteOutcome(path: string, failure?: Pick<Failures, "reason" | "isCertain">): void {
  if (!failure) return removeIfPresent(path);
  const { count = 0, since = new Date().toISOString() } = failuresIn(path) ?? {};
  const reason = oneLine(failure.reason);
  writePrivateFile(path, JSON.stringify({ ...failure, reason, count: count + 1, since }));
}
