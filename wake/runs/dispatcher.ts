/** Starts a run for each ask to an agent's workspaces, as each gets its turn. */
import { oneLine } from "../../client/text/one_line.ts";
import { MINUTE, SECOND } from "../../protocol/duration.ts";
import { explain, isExpected } from "../../protocol/errors.ts";
import { joinAddress, withoutNumber } from "../../protocol/names.ts";
import { ASKING_OWNER, runSessionFor, type Waiter, type Waiters } from "../../protocol/runs.ts";
import { sleep } from "../../host/async.ts";
import { openLockFile } from "../../host/files.ts";
import { errorFields, type Log } from "../../host/log.ts";
import { roomOf } from "../../client/address.ts";
import { runSupportOf } from "../../client/apps/lookup.ts";
import { tincanHome } from "../../client/apps/records.ts";
import {
  lockSession,
  openSessions,
  type SessionIdentity,
  wakesWhenIdle,
} from "../../client/home/sessions.ts";
import { addressOfWorkspace, type Workspace, workspaceFile } from "../../client/home/workspaces.ts";
import type { ProfileContext } from "../../client/open_agent.ts";
import { ignoreConflict, throughOutage } from "../../client/operations/show.ts";
import { pongText } from "../../client/operations/take_mail.ts";
import { noteOutcome, type RunContext, withClaimRecorded } from "./owned_run.ts";
import { failRequest, runRequest } from "./request_run.ts";
import { checkPresent } from "./runnable.ts";
import { pruneThreads, threadFile } from "./threads.ts";
import { mostOwnedPrograms } from "../../host/process_tree.ts";

const LOOK_EVERY_MS = 20 * SECOND;
/** While an ask waits for something that gives no sign: an open session, or another process's run. */
const RECHECK_MS = SECOND;
/** How long a session that cannot be woken has to come for an ask by itself. */
const HEAD_START_MS = 2 * MINUTE;
const MOST_RUNS_IN_WORKSPACE = 4;

/** The workspace that serves a request, or why none will. Undefined leaves it to others. */
export type Routed = Workspace | { refusal: string } | undefined;

export interface DispatcherOptions {
  context: ProfileContext;
  /** Opens the agent in that same mailbox, as this member. */
  openAs(member: SessionIdentity): Promise<ProfileContext>;
  /** The variables that make a program this agent on its team. */
  teamVariables(workspace: Workspace): Record<string, string>;
  route(waiter: Waiter): Routed;
  log: Log;
  signal: AbortSignal;
  /** Called before each look for work. */
  beforeLook?(): Promise<void>;
  /** Ends the dispatcher once no ask is waiting and no run is going on. */
  untilIdle?: boolean;
  onRunEnd?(): void;
}

interface Running {
  workspace: Workspace;
  lockPath: string;
  wanted: AbortController;
  done: Promise<void>;
}

interface RunSetting {
  workspace: Workspace;
  member: SessionIdentity;
  context: RunContext;
  wanted: AbortSignal;
}

export class Dispatcher {
  /** By the id of the request. */
  readonly #running = new Map<string, Running>();
  #waitingSince = new Map<string, number>();
  #nudge = new AbortController();
  /** Stops the runs, also when the dispatcher has failed, as when its agent is removed. */
  readonly #ended = new AbortController();

  constructor(private readonly options: DispatcherOptions) {}

  /** Makes it look for work again at once. */
  nudge(): void {
    this.#nudge.abort();
  }

  /** Goes on until `signal` aborts, and then until its runs have been settled. */
  async serve(): Promise<void> {
    const { context, signal, beforeLook, untilIdle } = this.options;
    let cursor = 0;
    let waitMs = 0;
    try {
      while (!signal.aborted) {
        if (this.#nudge.signal.aborted) waitMs = 0;
        this.#nudge = new AbortController();
        const wasIdle = this.#running.size === 0;
        const found = await throughOutage(context, { until: Infinity, signal }, async () => {
          await beforeLook?.();
          return await this.#look(cursor, waitMs);
        });
        if (!found) continue;
        cursor = found.cursor;
        const isAnyLeft = await this.#dispatch(found.requests);
        if (untilIdle && wasIdle && !isAnyLeft && this.#running.size === 0) return;
        waitMs = isAnyLeft ? RECHECK_MS : LOOK_EVERY_MS;
      }
    } catch (error) {
      if (!signal.aborted) throw error;
    } finally {
      this.#ended.abort();
      await Promise.all([...this.#running.values()].map(({ done }) => done));
    }
  }

  /** Undefined if it was nudged meanwhile. */
  async #look(after: number, waitMs: number): Promise<Waiters | undefined> {
    const { context: { client, clock }, signal: stopping } = this.options;
    const signal = AbortSignal.any([stopping, this.#nudge.signal]);
    try {
      return await client.runs.waiters(after, { until: clock.now() + waitMs, signal });
    } catch (error) {
      if (!signal.aborted) throw error;
    }
  }

  /** Starts what can start. True if any ask is left waiting. */
  async #dispatch(waiters: Waiter[]): Promise<boolean> {
    const { context: { client, clock }, route } = this.options;
    const left = new Map<string, number>();
    for (const waiter of waiters) {
      const { id, kind } = waiter;
      const workspace = this.#running.has(id) ? undefined : route(waiter);
      if (!workspace) continue;
      const since = this.#waitingSince.get(id) ?? clock.now();
      if (kind === "ping") {
        await client.reply(id, { body: pongText("listener") }).catch(ignoreConflict);
      } else if ("refusal" in workspace) {
        await client.reply(id, { status: "declined", body: workspace.refusal }).catch(
          ignoreConflict,
        );
      } else if (this.#isForSession(waiter, workspace, since) || !this.#start(waiter, workspace)) {
        left.set(id, since);
      }
    }
    this.#waitingSince = left;
    return left.size > 0;
  }

  /** Whether a session is open in the workspace's folder that should get the ask instead. */
  #isForSession(waiter: Waiter, { agent, dir }: Workspace, since: number): boolean {
    if (waiter.for_run) return false;
    const { client, clock } = this.options.context;
    const isHome = roomOf(client.address) !== undefined;
    return openSessions().some((session) => {
      const name = isHome ? session.workspace : withoutNumber(session.workspace);
      const mayTake = session.agent === agent && session.dir === dir && name === waiter.workspace;
      return mayTake && (wakesWhenIdle(session.status) || clock.now() - since < HEAD_START_MS);
    });
  }

  /** False if it is not its turn. Runs share a folder only one at a time, across processes too. */
  #start(waiter: Waiter, workspace: Workspace): boolean {
    const lockPath = workspace.worktree
      ? threadFile(workspace, waiter.thread_id, "lock")
      : workspaceFile(workspace, "lock");
    const isAllFull = this.#running.size >= mostOwnedPrograms();
    const others = [...this.#running.values()].filter((run) =>
      isAllFull || addressOfWorkspace(run.workspace) === addressOfWorkspace(workspace)
    );
    const isFull = isAllFull || others.length >= MOST_RUNS_IN_WORKSPACE;
    const lock = openLockFile(lockPath);
    if (isFull || !lock.tryLockSync(true)) {
      lock.close();
      for (const run of others) if (isFull || run.lockPath === lockPath) run.wanted.abort();
      return false;
    }

    const { context, log } = this.options;
    const wanted = new AbortController();
    const done = this.#run(waiter.id, workspace, wanted.signal).catch(async (error) => {
      log("error", { request: waiter.id, ...errorFields(error) });
      // The same fault would otherwise come again at once.
      await sleep(context.clock, RECHECK_MS, this.options.signal);
    }).finally(() => {
      lock.close();
      this.#running.delete(waiter.id);
      this.nudge();
    });
    this.#running.set(waiter.id, { workspace, lockPath, wanted, done });
    return true;
  }

  async #run(id: string, workspace: Workspace, wanted: AbortSignal): Promise<void> {
    const { openAs, teamVariables } = this.options;
    const session = runSessionFor(id);
    const member = {
      agent: workspace.agent,
      workspace: workspace.name,
      config: teamVariables(workspace).TINCAN_CONFIG,
      session,
    };
    using _session = lockSession(session);
    const context = { ...await openAs(member), session };
    await withClaimRecorded(
      context,
      () => this.#claimAndRun(id, { workspace, member, context, wanted }),
    );
  }

  async #claimAndRun(
    id: string,
    { workspace, member, context, wanted }: RunSetting,
  ): Promise<void> {
    const { openAs, teamVariables, log, onRunEnd } = this.options;
    const { session } = member;
    const signal = AbortSignal.any([this.options.signal, this.#ended.signal]);
    // Giving up during an outage could leave the request claimed, with nobody at work on it.
    const retrying = <T>(call: () => Promise<T>): Promise<T> =>
      throughOutage(context, { until: Infinity, signal }, call);
    const request = await retrying(() => context.client.runs.claim(id)).catch(ignoreConflict);
    if (!request) return;

    using running = openLockFile(workspaceFile(workspace, "running"));
    await running.lock(false);
    const fields = { request: id, workspace: workspace.name };
    log("running", fields);
    const identity = {
      ...teamVariables(workspace),
      TINCAN_HOME: tincanHome(),
      TINCAN_SESSION: session,
      TINCAN_ADDRESS: addressOfWorkspace(workspace),
      TINCAN_GUESTS: request.guests?.join() ?? "",
    };
    try {
      const support = await runSupportOf(workspace.app);
      checkPresent(workspace, support);
      await runRequest({
        workspace,
        support,
        request,
        context,
        openOutside: () => openAs({ ...member, session: session + ASKING_OWNER }),
        identity,
        signal,
        wanted,
      });
    } catch (error) {
      if (signal.aborted) throw error;
      if (!isExpected(error)) log("error", { request: id, ...errorFields(error) });
      const reason = oneLine(explain(error));
      noteOutcome(workspaceFile(workspace, "failures"), { reason, isCertain: true });
      const why = `${joinAddress(context.agent, workspace.name)} could not run it: ${reason}`;
      await retrying(() => failRequest(context, id, why));
    }
    log("finished", fields);
    await pruneThreads(workspace);
    onRunEnd?.();
  }
}

export function removed(address: string): Routed {
  return { refusal: `${address} is no longer a workspace, so no run can carry this on.` };
}
