/** Home has no daemon. Whichever process sees mail for a workspace starts a runner, which exits when done. */
import { join } from "node:path";
import { SECOND } from "../../protocol/duration.ts";
import { openLockFile } from "../../host/files.ts";
import { selfCommand } from "../../host/self.ts";
import { homeSessions } from "./sessions.ts";
import { type Workspace, workspaces, workspacesDir } from "./workspaces.ts";

/** Long enough for a runner to start and take its lock. */
const START_AGAIN_MS = 2 * SECOND;
const startedAt = new Map<string, number>();

export const runnerLockPath = (agent: string): string => join(workspacesDir(), `${agent}.runner`);

/** The workspace that serves mail to this name at home: its own, or that of a session in its folder. */
export function workspaceAtHome(agent: string, name: string): Workspace | undefined {
  const own = workspaces().filter((one) => one.agent === agent);
  const session = homeSessions().find((one) => one.agent === agent && one.workspace === name);
  return own.find((one) => one.name === name) ?? own.find(({ dir }) => dir === session?.dir);
}

/** Does nothing if the agent's runner is there already. */
export function startRunner(agent: string): void {
  if (Date.now() - (startedAt.get(agent) ?? 0) < START_AGAIN_MS) return;
  {
    using lock = openLockFile(runnerLockPath(agent));
    if (!lock.tryLockSync(true)) return;
  }
  startedAt.set(agent, Date.now());
  // It must outlive this process and its tree, and must not act as whoever this process is.
  const script = 'log=$1; shift; "$@" 2>"$log" &';
  const log = join(workspacesDir(), `${agent}.log`);
  new Deno.Command("/bin/sh", {
    args: ["-c", script, "sh", log, ...selfCommand(), "workspace", "serve", agent],
    env: withoutIdentity(Deno.env.toObject()),
    clearEnv: true,
    cwd: workspacesDir(),
    stdin: "null",
    stdout: "null",
    stderr: "null",
    detached: true,
  }).outputSync();
}

export function withoutIdentity(variables: Record<string, string>): Record<string, string> {
  const identity = /^TINCAN_(AGENT|ADDRESS|CONFIG|FOLDER|PROXY|RELAY|SESSION|WAITING)$/;
  return Object.fromEntries(Object.entries(variables).filter(([name]) => !identity.test(name)));
}
