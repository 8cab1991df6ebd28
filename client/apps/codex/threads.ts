/** Codex's open threads, which of them a terminal shows, and giving one a message. */
import { MINUTE, SECOND } from "../../../protocol/duration.ts";
import { hasCode, TincanError } from "../../../protocol/errors.ts";
import { sleep, systemClock } from "../../../host/async.ts";
import { ifPresent, modifiedAt } from "../../../host/files.ts";
import { basename, join } from "../../../host/pathname.ts";
import {
  lockHolder,
  processInfo,
  programsNamed,
  type RunningProgram,
  tcpListeners,
} from "../../../host/processes.ts";
import { MCP_SERVER_NAME } from "../../setup/mcp_entry.ts";
import { sessionClosed } from "../live_session.ts";
import { filesIn, realDir } from "../records.ts";
import { JsonLinesTail } from "../transcript.ts";
import type { AppServer } from "./app_server.ts";
import { codexHome, PROCESS_CAPABILITY } from "./paths.ts";

interface Thread {
  name: string | null;
  cwd: string;
  /** Its transcript, which is made at its first turn. */
  path?: string | null;
  /** A word, or an object for a subagent. */
  source: unknown;
  originator?: string;
  ephemeral: boolean;
  canAcceptDirectInput: boolean | null;
  /** `notLoaded` unless the server that answers is the one that hosts it. */
  status: { type: string; activeFlags?: string[] };
}

export interface OpenThread {
  id: string;
  lock: string;
  /** When it was started or resumed. */
  openedAt: number;
  /** Missing until a thread outside the daemon has had its first turn. */
  thread?: Thread;
  /** Outside the daemon: the Codex process that it runs in. */
  pid?: number;
  /** In the daemon: the port on which the terminal that opened it serves Codex's own tools. */
  terminalPort?: number;
  /** No such port answers, so only the list of processes suggests whether a terminal shows it. */
  isTerminalGuessed?: boolean;
  /** Why no terminal shows it. Codex keeps such a thread open for a minute, and would run mail. */
  whyHidden?: string;
  /** The hidden thread that its terminal showed before it. */
  replaces?: string;
}

interface ServerStatus {
  httpUrl?: string | null;
  serverCapabilities?: { experimental?: Record<string, { pid?: number }> } | null;
}

const TERMINAL_CLOSED = "its terminal has closed; its user can `codex resume` it";
const REPLACED = "its terminal has moved on to another thread; its user can /resume it";
export const NO_FIRST_TURN = "it has not had its first turn; its user must send it one prompt";
const STARTING = "Codex is starting a thread that may replace this one; try again in a moment";
export const HEADLESS = "it is a `codex exec` run, which exits without reading";

/** Well within a pushed message's lease. */
const START_WAIT_MS = 2 * SECOND;
const START_RECHECK_MS = 100;

export const locksDir = (): string => join(codexHome(), "thread-writer-locks");
/** The prompts that were typed in terminals. */
export const historyFile = (): string => join(codexHome(), "history.jsonl");

/** Codex locks a thread's file for as long as the thread is open. A crash leaves it unlocked. */
function isLocked(path: string): boolean {
  using file = ifPresent(() => Deno.openSync(path));
  return file !== undefined && !file.tryLockSync(false);
}

export function liveLocks(): string[] {
  return filesIn(locksDir(), /^[^.].*\.lock$/).filter(isLocked);
}

export function isInDaemon({ thread }: OpenThread): boolean {
  return thread !== undefined && thread.status.type !== "notLoaded";
}

export function isSubagent({ thread }: OpenThread): boolean {
  if (!thread) return false;
  return typeof thread.source === "object" || thread.ephemeral ||
    thread.canAcceptDirectInput === false;
}

/** Undefined if that process is not Codex. */
function codexArguments(pid: number): string[] | undefined {
  const [program = "", ...args] = processInfo(pid)?.words ?? [];
  return basename(program).startsWith("codex") ? args : undefined;
}

export function isExec(pid: number): boolean {
  const args = codexArguments(pid) ?? [];
  // The subcommand is the first word that is neither an option nor an option's value.
  const command = args.find((arg, at) =>
    arg === "exec" || !(arg.startsWith("-") || args[at - 1]?.startsWith("-"))
  );
  return command === "exec" || command === "e";
}

/** Undefined if Codex answers with an error, as it does for a thread that it has not stored. */
export async function callIfKnown<T>(
  server: AppServer,
  method: string,
  params: object,
): Promise<T | undefined> {
  try {
    return await server.call<T>(method, params);
  } catch (error) {
    if (hasCode(error, "codex_refused")) return undefined;
    throw error;
  }
}

export async function openThreads(server: AppServer): Promise<OpenThread[]> {
  const threads = await Promise.all(liveLocks().map((lock) => describe(server, lock)));
  const ofUsers = threads.filter((open) => !isSubagent(open));
  hideReplaced(ofUsers);
  await hideClosed(ofUsers.filter((open) =>
    isInDaemon(open) && !open.whyHidden &&
    (open.terminalPort || open.thread!.originator === "codex-tui")
  ));
  return threads;
}

async function describe(server: AppServer, lock: string): Promise<OpenThread> {
  const id = basename(lock, ".lock");
  const openedAt = modifiedAt(lock);
  const read = await callIfKnown<{ thread: Thread }>(server, "thread/read", { threadId: id });
  const open = { id, lock, openedAt, thread: read?.thread };
  if (!isInDaemon(open)) return { ...open, pid: await lockHolder(lock) };
  const url = (await mcpServerOf(server, id, "codex_tui"))?.httpUrl;
  return { ...open, terminalPort: Number(URL.parse(url ?? "")?.port) || undefined };
}

async function mcpServerOf(
  server: AppServer,
  threadId: string,
  serverName: string,
): Promise<ServerStatus | undefined> {
  // With both names, Codex answers from the thread's own connection and starts nothing.
  const params = { threadId, serverName, detail: "toolsAndAuthOnly" };
  const list = await callIfKnown<{ data?: ServerStatus[] }>(server, "mcpServerStatus/list", params);
  return list?.data?.[0];
}

/** The process id of tincan's MCP server for a thread in the daemon. */
export async function tincanPidOf(server: AppServer, id: string): Promise<number | undefined> {
  const status = await mcpServerOf(server, id, MCP_SERVER_NAME);
  return status?.serverCapabilities?.experimental?.[PROCESS_CAPABILITY]?.pid;
}

/** Of one terminal's threads, it shows the one that was last opened or typed in. */
function hideReplaced(threads: OpenThread[]): void {
  const terminalOf = ({ terminalPort, pid }: OpenThread): string | undefined => {
    if (terminalPort) return `port ${terminalPort}`;
    // An editor's own app server has several threads, and shows them all.
    const args = pid ? codexArguments(pid) : undefined;
    return args && !args.includes("app-server") ? `process ${pid}` : undefined;
  };
  for (const [terminal, rivals] of Map.groupBy(threads, terminalOf)) {
    if (!terminal || rivals.length === 1) continue;
    const typed = new JsonLinesTail<{ session_id: string; ts: number }>(historyFile()).newRows();
    const usedAt = ({ id, openedAt }: OpenThread): number =>
      Math.max(openedAt, (typed.findLast((row) => row.session_id === id)?.ts ?? 0) * SECOND);
    const [shown, ...replaced] = rivals.toSorted((a, b) => usedAt(b) - usedAt(a));
    shown!.replaces = replaced[0]!.id;
    for (const open of replaced) open.whyHidden = REPLACED;
  }
}

async function hideClosed(threads: OpenThread[]): Promise<void> {
  const isServed = await Promise.all(threads.map(isTerminalRunning));
  const doubtful = threads.filter((_, at) => !isServed[at]);
  if (doubtful.length === 0) return;
  // Another terminal may have resumed it during a turn, and it then keeps the first one's port.
  const programs = await programsNamed("codex");
  // A terminal that has quit can take seconds to exit, but closes its port at once.
  const listeners = await tcpListeners(programs.map(({ pid }) => pid));
  const serving = programs.filter(({ pid, args }) =>
    listeners.includes(pid) || args.includes("app-server")
  );
  const dirs = threads.map(({ thread }) => realDir(thread!.cwd));
  for (const open of doubtful) {
    const state = terminalState(
      realDir(open.thread!.cwd),
      dirs,
      open.terminalPort ? serving : programs,
    );
    open.isTerminalGuessed = true;
    if (state !== "open") open.whyHidden = TERMINAL_CLOSED;
  }
}

/** Whether the terminal that opened a thread in the daemon is known to run still. */
export async function isTerminalRunning({ terminalPort }: OpenThread): Promise<boolean> {
  if (!terminalPort) return false;
  try {
    (await Deno.connect({ hostname: "127.0.0.1", port: terminalPort })).close();
    return true;
  } catch {
    // It has closed, or a sandbox forbids the connection. The list of processes then decides.
    return false;
  }
}

export function whyUnreachable(open: OpenThread): string | undefined {
  const { thread, pid, whyHidden } = open;
  if (whyHidden) return whyHidden;
  if (pid && isExec(pid)) return HEADLESS;
  if (!thread) return NO_FIRST_TURN;
  // A terminal can resume what `codex exec` began.
  if (thread.source === "exec" && !open.terminalPort) return HEADLESS;
  if (isSubagent(open)) return "it is a subagent's or an ephemeral thread, which takes no input";
  return undefined;
}

/** Codex takes input for a closed thread too, so look just before giving it any. */
export async function reachableThread(server: AppServer, id: string): Promise<OpenThread> {
  const giveUpAt = performance.now() + START_WAIT_MS;
  while (true) {
    const threads = await openThreads(server);
    const open = threads.find((open) => open.id === id);
    if (!open) throw sessionClosed();
    const reason = whyUnreachable(open);
    if (reason) throw new TincanError(reason, { code: "peer_unreachable" });
    if (!await mayBeReplacedSoon(open, threads)) return open;
    if (performance.now() > giveUpAt) throw new TincanError(STARTING, { code: "peer_unreachable" });
    await sleep(systemClock, START_RECHECK_MS);
  }
}

/**
 * After /new the screen is cleared at once, but the daemon tells whose the new thread is only when
 * that thread's MCP servers have started. Until then it may be this one's successor.
 */
async function mayBeReplacedSoon(open: OpenThread, threads: OpenThread[]): Promise<boolean> {
  const starting = threads.filter(({ pid, openedAt }) => pid && Date.now() - openedAt < MINUTE);
  if (!open.terminalPort || starting.length === 0) return false;
  const daemon = await lockHolder(open.lock);
  return starting.some(({ pid }) => pid === daemon);
}

export interface Input {
  id: string;
  text: string;
  urgent?: boolean;
}

/** Only the daemon can reach a running turn. Elsewhere Codex looks at its queue every 10 s. */
export async function giveInput(server: AppServer, open: OpenThread, input: Input): Promise<void> {
  const threadId = open.id;
  const params = {
    threadId,
    clientUserMessageId: input.id,
    input: [{ type: "text", text: input.text }],
  };
  if (input.urgent && isInDaemon(open)) {
    // This steers a running turn, as turn/steer does, but cannot miss one that has just ended.
    await server.call("turn/start", params);
    return;
  }
  const { queuedSubmission } = await server.call<{ queuedSubmission: { id: string } }>(
    "thread/queue/add",
    params,
  );
  if (isLocked(open.lock)) return;
  // Otherwise it would run at the next `codex resume`, long after its sender was told that it failed.
  await server.call("thread/queue/delete", { threadId, queuedSubmissionId: queuedSubmission.id });
  throw sessionClosed();
}

/** The open thread that this MCP server belongs to, before a tool call has named it. */
export async function ownThread(
  server: AppServer,
  threads: OpenThread[],
): Promise<OpenThread | undefined> {
  // Codex starts a thread's servers in the thread's folder.
  const here = threads.filter(({ thread }) => !thread || realDir(thread.cwd) === Deno.cwd());
  const ofParent = threads.filter(({ pid }) => pid === Deno.ppid);
  if (ofParent.length > 0) return openedWithThisProcess(ofParent);
  const unclaimed: OpenThread[] = [];
  for (const open of here) {
    const pid = isInDaemon(open) ? await tincanPidOf(server, open.id) : undefined;
    if (pid === Deno.pid) return open;
    if (!pid) unclaimed.push(open);
  }
  // The server's entry has another name, or a script of the user's stands between it and Codex.
  return openedWithThisProcess(unclaimed);
}

function openedWithThisProcess(threads: OpenThread[]): OpenThread | undefined {
  const distance = ({ openedAt }: OpenThread): number =>
    Math.abs(openedAt - performance.timeOrigin);
  return threads.toSorted((a, b) => distance(a) - distance(b))[0];
}

type TerminalState = "open" | "closed" | "unsure";

const NOT_TERMINALS = ["app-server", "exec", "mcp-server"];

/**
 * Whether a terminal still shows the thread in `cwd`. Codex's daemon keeps a thread loaded and
 * locked for a minute after its terminal has quit, so the folders of the daemon's threads,
 * `threadDirs`, are matched to those of the terminals that still run.
 */
export function terminalState(
  cwd: string,
  threadDirs: string[],
  codexPrograms: RunningProgram[],
): TerminalState {
  // From inside a sandbox not even the daemon is visible, and an absence proves nothing.
  if (!codexPrograms.some(({ args }) => args.includes("app-server"))) return "open";
  const terminalDirs = codexPrograms
    .filter(({ args }) => !args.some((arg) => arg === "--no-daemon" || NOT_TERMINALS.includes(arg)))
    .map((terminal) => terminal.cwd);
  const without = (dirs: string[], others: string[]): string[] =>
    others.reduce(
      (left, dir) => left.includes(dir) ? left.toSpliced(left.indexOf(dir), 1) : left,
      dirs,
    );

  const unmatched = without(threadDirs, terminalDirs);
  // Started with --cd, or resumed from elsewhere: such a terminal may show any thread.
  const roaming = without(terminalDirs, threadDirs).length;
  if (!unmatched.includes(cwd) || roaming >= unmatched.length) return "open";
  return roaming === 0 && !terminalDirs.includes(cwd) ? "closed" : "unsure";
}
