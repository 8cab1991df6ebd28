/**
 * The Codex thread that this MCP server runs for. Its transcript tells of its turns, and Codex is
 * asked only when something has changed, since outside the daemon each question starts a process.
 */
import { SECOND } from "../../../protocol/duration.ts";
import { exists } from "../../../host/files.ts";
import { join } from "../../../host/pathname.ts";
import type { OwnSession, SessionStatus } from "../live_session.ts";
import { textOf } from "../records.ts";
import { activityLine, JsonLinesTail, RecentInputs, stampOf, textIn } from "../transcript.ts";
import { type AppServer, openAppServer } from "./app_server.ts";
import { codexHome } from "./paths.ts";
import {
  callIfKnown,
  giveInput,
  HEADLESS,
  historyFile,
  isExec,
  isInDaemon,
  isSubagent,
  isTerminalRunning,
  locksDir,
  NO_FIRST_TURN,
  type OpenThread,
  openThreads,
  ownThread,
  reachableThread,
  whyUnreachable,
} from "./threads.ts";

interface Row {
  timestamp: string;
  payload?: { type?: string; item?: { type?: string; client_id?: string; content?: unknown } };
}

interface Queued {
  id: string;
  clientUserMessageId: string;
}

/** How often to look for what leaves no trace in a file: a dialog, or a terminal that has closed. */
const RECHECK_MS = SECOND;
/** Codex can describe a thread only a moment after locking it, or after its first prompt. */
const SETTLING_MS = 3 * SECOND;
const GUESS_AGAIN_MS = 10 * SECOND;
const NO_THREADS = "this Codex lists no open threads; update it, or check CODEX_HOME";
const PUSHED_ID_PREFIX = "msg_push_";
const WAITS_FOR: Record<string, string> = {
  waitingOnApproval: "an approval",
  waitingOnUserInput: "an answer to a question",
};

export class OwnCodexThread implements OwnSession {
  readonly #meta: Record<string, unknown>;
  readonly #isHeadless = isExec(Deno.ppid);
  readonly #inputs = new RecentInputs();
  #id?: string;
  #open?: OpenThread;
  #stamp?: string;
  #checkedAt = 0;
  #changedAt = 0;
  #askedAt = 0;
  #transcript?: JsonLinesTail<Row>;
  #activity?: string;
  #turnStartedAt?: number;
  #turnEndedAt?: number;
  #hasQueued = false;

  constructor(meta: Record<string, unknown>) {
    this.#meta = meta;
  }

  async status(): Promise<SessionStatus> {
    if (this.#isHeadless) {
      return { state: "unreachable", reason: HEADLESS, id: textOf(this.#meta.threadId) };
    }
    if (!exists(locksDir())) return { state: "open", reason: NO_THREADS };
    this.#readTranscript();
    if (await this.#mayHaveChanged()) await this.#askCodex();
    const open = this.#open;
    if (!open) {
      const reason = "Codex has no open thread for it";
      return { state: "unreachable", reason, id: this.#id, isHidden: true };
    }
    return {
      ...this.#stateOf(open),
      id: open.id,
      replaces: open.replaces,
      pid: open.pid,
      title: textOf(open.thread?.name),
      activity: this.#activity,
      turnEndedAt: this.#turnEndedAt,
      isHidden: open.whyHidden || isSubagent(open) ? true : undefined,
    };
  }

  async push({ marker, text }: { marker: string; text: string }): Promise<void> {
    await using server = await openAppServer(codexHome());
    const open = await reachableThread(server, this.#id ?? "");
    const id = PUSHED_ID_PREFIX + marker;
    const queued = await queueOf(server, open.id);
    if (queued.some(({ clientUserMessageId }) => clientUserMessageId === id)) return;
    await giveInput(server, open, { id, text, urgent: true });
    this.#hasQueued ||= !isInDaemon(open);
  }

  hasRead(marker: string): Promise<boolean> {
    this.#readTranscript();
    return Promise.resolve(this.#inputs.mention(marker));
  }

  async [Symbol.asyncDispose](): Promise<void> {
    if (!this.#hasQueued) return;
    await using server = await openAppServer(codexHome());
    await this.#withdrawQueued(server);
  }

  /** Unread mail is offered again, perhaps to another session, so it must not run here as well. */
  async #withdrawQueued(server: AppServer): Promise<void> {
    const threadId = this.#id!;
    for (const { id, clientUserMessageId } of await queueOf(server, threadId)) {
      if (!clientUserMessageId.startsWith(PUSHED_ID_PREFIX)) continue;
      await callIfKnown(server, "thread/queue/delete", { threadId, queuedSubmissionId: id });
    }
    this.#hasQueued = false;
  }

  #stateOf(open: OpenThread): Pick<SessionStatus, "state" | "reason"> {
    const reason = whyUnreachable(open);
    if (reason) return { state: reason === NO_FIRST_TURN ? "open" : "unreachable", reason };
    if (!this.#isInTurn()) return { state: "idle" };
    const flag = open.thread?.status.activeFlags?.[0];
    return flag ? { state: "waiting", reason: WAITS_FOR[flag] ?? flag } : { state: "busy" };
  }

  /** A turn that began before the thread was last opened was cut short by a kill. */
  #isInTurn(): boolean {
    return this.#turnStartedAt !== undefined && this.#turnStartedAt >= (this.#open?.openedAt ?? 0);
  }

  async #mayHaveChanged(): Promise<boolean> {
    const files = stampOf(locksDir(), historyFile(), join(codexHome(), "session_index.jsonl"));
    const stamp = `${files} ${this.#meta.threadId}`;
    const now = performance.now();
    if (stamp !== this.#stamp) {
      this.#stamp = stamp;
      this.#changedAt = now;
      this.#checkedAt = now;
      return true;
    }
    if (now - this.#checkedAt < RECHECK_MS) return false;
    this.#checkedAt = now;
    const open = this.#open;
    const isSettling = now - this.#changedAt < SETTLING_MS;
    if (isSettling && (!open?.thread || isInDaemon(open))) return true;
    if (!open || !isInDaemon(open) || isSubagent(open)) return false;
    if (this.#isInTurn() || open.whyHidden) return true;
    if (open.isTerminalGuessed) return now - this.#askedAt > GUESS_AGAIN_MS;
    return open.terminalPort !== undefined && !await isTerminalRunning(open);
  }

  async #askCodex(): Promise<void> {
    // So that a failure is followed by another try.
    const stamp = this.#stamp;
    this.#stamp = undefined;
    this.#askedAt = performance.now();
    await using server = await openAppServer(codexHome());
    const threads = await openThreads(server);
    const isFirstLook = !this.#id;
    this.#id = textOf(this.#meta.threadId) ?? this.#id ?? (await ownThread(server, threads))?.id;
    this.#open = threads.find(({ id }) => id === this.#id);
    this.#stamp = stamp;

    const path = this.#open?.thread?.path;
    if (path && path !== this.#transcript?.path) this.#transcript = new JsonLinesTail(path);
    this.#readTranscript();
    // Codex's queue outlasts a kill, and a resumed thread would run it unasked.
    const isResumed = isFirstLook && this.#open?.thread;
    if (isResumed || (this.#hasQueued && this.#open?.whyHidden)) await this.#withdrawQueued(server);
  }

  #readTranscript(): void {
    for (const { timestamp, payload: { type, item } = {} } of this.#transcript?.newRows() ?? []) {
      if (type === "task_started") this.#turnStartedAt = Date.parse(timestamp);
      if (type === "task_complete" || type === "turn_aborted") {
        this.#turnStartedAt = undefined;
        this.#turnEndedAt = Date.parse(timestamp);
      }
      if (type !== "item_completed" || item?.type !== "UserMessage") continue;
      // Every message of tincan's has such an id.
      if (item.client_id?.startsWith("msg_")) this.#inputs.add(textIn(item.content));
      else this.#activity = activityLine(textIn(item.content));
    }
  }
}

async function queueOf(server: AppServer, threadId: string): Promise<Queued[]> {
  return (await callIfKnown<{ data?: Queued[] }>(server, "thread/queue/list", { threadId }))
    ?.data ??
    [];
}
