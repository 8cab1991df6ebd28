/** Finding Claude Code's sessions, by their sockets and the records in their config dirs. */
import { ifPresent, removeIfPresent, writePrivateFile } from "../../../host/files.ts";
import { basename, join } from "../../../host/pathname.ts";
import { env, expandPath, homeDir } from "../../../host/paths.ts";
import { isAlive, variableOf } from "../../../host/processes.ts";
import {
  type Found,
  type SessionAdapter,
  sessionClosed,
  type SessionDetails,
  type SessionStatus,
} from "../live_session.ts";
import { filesIn, readRecord, realDir, textOf, tincanHome } from "../records.ts";
import { isListening } from "../sockets.ts";
import { claudeDir, ownSocket, pidOfSocket } from "./paths.ts";
import { postToInbox } from "./inbox.ts";

export const adapter: SessionAdapter = {
  find,
  caller: ownSession,
  own: ownSession,
  advertise: leavePointer,
  native: {
    reaches: ({ configDir }) => configDir === realDir(claudeDir()),
    note: "Claude Code sessions of your own config dir are not listed here: " +
      "find them with ListAgents and reach them with SendMessage.",
    advice: "is a Claude Code session of your own config dir; use SendMessage",
  },
};

function ownSession<S extends SessionDetails>(sessions: S[]): S | undefined {
  return sessions.find(({ pid }) => pid === pidOfSocket(ownSocket() ?? ""));
}

function socketDirs(): string[] {
  const runtimeDir = env("XDG_RUNTIME_DIR");
  if (runtimeDir) return [join(runtimeDir, "cc-socks")];
  // Codex hides XDG_RUNTIME_DIR from its servers, so its usual value is tried too.
  return [`/run/user/${Deno.uid()}/cc-socks`, "/tmp/cc-socks", `/tmp/cc-socks-${Deno.uid()}`];
}

async function liveSockets(): Promise<string[]> {
  const sockets = socketDirs()
    .filter((dir) => ifPresent(() => Deno.statSync(dir))?.uid === Deno.uid())
    .flatMap((dir) => filesIn(dir, /^\d+\.sock$/));
  const live = await Promise.all(sockets.map(isListening));
  return sockets.filter((_, at) => live[at]);
}

/** Claude Code's sessions, whichever config dir each was started with. */
async function find(): Promise<Found<SessionDetails>> {
  const pointers = readPointers();
  const sockets = await liveSockets();
  const ownDirs = await Promise.all(
    sockets.map((socket) => variableOf(pidOfSocket(socket), "CLAUDE_CONFIG_DIR")),
  );
  const named = [...ownDirs, ...pointers.map(({ configDir }) => configDir)];
  const dirs = [claudeDir(), join(homeDir(), ".claude"), ...named].flatMap((dir) =>
    dir ? realDir(dir) : []
  );
  const entries = [...new Set(dirs)].flatMap((configDir) =>
    filesIn(join(configDir, "sessions"), /^\d+\.json$/)
      .map((path) => ({ configDir, path, record: readRecord(path) }))
  ).sort((a, b) => Number(a.record.startedAt) - Number(b.record.startedAt));

  // A killed session leaves its record, and a later one can get its pid: the newest one counts.
  const bySocket = new Map<string, SessionDetails>(sockets.map((s) => [s, unidentified(s)]));
  for (const { configDir, path, record } of entries) {
    const socket = textOf(record.messagingSocketPath);
    const id = textOf(record.sessionId);
    if (!socket || !id || !(bySocket.has(socket) || await isListening(socket))) continue;
    const pid = Number(record.pid);
    const { state, reason } = stateIn(record);
    bySocket.set(socket, {
      id,
      // /clear gives the same terminal a new session id.
      key: `claude-code:${pid}`,
      pid,
      title: textOf(record.name),
      cwd: textOf(record.cwd),
      state: state === "idle" || state === "unreachable" ? state : "busy",
      reason: state === "unreachable" ? reason : undefined,
      configDir,
      canReply: pointers.some(({ sessionPid }) => sessionPid === pid),
      deliver: (message) => postToInbox({ socket, pid, recordPath: path }, message),
    });
  }
  return { sessions: [...bySocket.values()], problems: [] };
}

/** What a session's record says that it is doing. */
export function stateIn(record: Record<string, unknown>): Pick<SessionStatus, "state" | "reason"> {
  if (record.entrypoint === "sdk-cli") {
    const reason = "it is a `claude -p` run, which may exit without reading";
    return { state: "unreachable", reason };
  }
  if (record.status === "waiting") return { state: "waiting", reason: textOf(record.waitingFor) };
  // With `shell`, its turn is over and a command that it started runs in the background.
  return { state: record.status === "idle" || record.status === "shell" ? "idle" : "busy" };
}

function unidentified(socket: string): SessionDetails {
  const pid = pidOfSocket(socket);
  return {
    id: String(pid),
    key: `claude-code:${pid}`,
    pid,
    title: `claude-${pid}`,
    state: "unreachable",
    reason: "its config dir could not be found; run `tincan setup claude-code` for that account",
    canReply: false,
    deliver: () => Promise.reject(sessionClosed()),
  };
}

/** What a tincan inside Claude Code records: where its config dir is, and that it can reply. */
interface Pointer {
  sessionPid: number;
  configDir: string;
}

const pointersDir = (): string => tincanHome("peers", "claude-code");

/** Leaves this process's pointer until it exits, and clears those of processes that were killed. */
function leavePointer(): void {
  const socket = ownSocket();
  if (!socket) return;
  filesIn(pointersDir(), /^\d+\.json$/).filter((path) => !isAlive(parseInt(basename(path))))
    .forEach(removeIfPresent);
  const path = `${pointersDir()}/${Deno.pid}.json`;
  const record = { session_pid: pidOfSocket(socket), config_dir: expandPath(claudeDir()) };
  writePrivateFile(path, JSON.stringify(record));
  addEventListener("unload", () => removeIfPresent(path));
}

function readPointers(): Pointer[] {
  return filesIn(pointersDir(), /^\d+\.json$/).flatMap((path) => {
    const { session_pid, config_dir } = readRecord(path);
    const configDir = textOf(config_dir);
    if (!configDir || !isAlive(parseInt(basename(path)))) return [];
    return { sessionPid: Number(session_pid), configDir };
  });
}
