/** Home has no daemon. Whichever process sees mail for a workspace starts a runner, which exits when done. */
import { startInBackground } from "../../host/background_process.ts";
import { join } from "../../host/pathname.ts";
import { homeSessions } from "./sessions.ts";
import { type Workspace, workspaces, workspacesDir } from "./workspaces.ts";

export const runnerLockPath = (agent: string): string => join(workspacesDir(), `${agent}.runner`);

/** The workspace that serves mail to this name at home: its own, or that of a session in its folder. */
export function workspaceAtHome(agent: string, name: string): Workspace | undefined {
  const own = workspaces().filter((one) => one.agent === agent);
  const session = homeSessions().find((one) => one.agent === agent && one.workspace === name);
  return own.find((one) => one.name === name) ?? own.find(({ dir }) => dir === session?.dir);
}

/** Does nothing if the agent's runner is there already. */
export function startRunner(agent: string): void {
  startInBackground(["workspace", "serve", agent], runnerLockPath(agent));
}
