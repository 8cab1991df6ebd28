/** The folders in which the owner lets tincan start runs. Each is a private file in TINCAN_HOME. */
import { compareText, joinAddress, splitAddress, workspaceName } from "../../protocol/names.ts";
import type { Failing } from "../../protocol/runs.ts";
import { warn } from "../../host/cli/terminal.ts";
import { exists, ifPresent, namesInDir, readTextIfPresent } from "../../host/files.ts";
import { join } from "../../host/pathname.ts";
import { env, homeDirIfSet } from "../../host/paths.ts";
import { tincanHome } from "../apps/records.ts";
import { ACCESS_LEVELS, type RunSettings } from "../apps/run_support.ts";
import { defaultConfigPath, mainConfigPath, ownConfigPath, readConfig } from "../config.ts";
import { jsonIn } from "../http/failures.ts";
import type { Profile } from "../profile.ts";

export const workspacesDir = (): string => tincanHome("workspaces");

export interface Workspace extends RunSettings {
  /** Its app's name at home. */
  agent: string;
  name: string;
  /** An app's id, or `acp`. */
  app: string;
  /** Whether each thread gets a git worktree of its own. */
  worktree: boolean;
  time_limit_ms: number;
  /** Whether a step beyond its access is put to the owner, rather than refused. */
  asks_owner: boolean;
  /** PATH and the app's own variables, as they were in the owner's shell. No credentials. */
  env: Record<string, string>;
  /** The agent whose listener serves it on a team, if one had joined when it was added. */
  member?: { agent: string; config: string };
  added_at: string;
}

type Named = Pick<Workspace, "agent" | "name">;

export const addressOfWorkspace = ({ agent, name }: Named): string => joinAddress(agent, name);

/** The workspace's own file is `json`. Its runs keep the others. */
export function workspaceFile({ agent, name }: Named, extension: string): string {
  return join(workspacesDir(), `${agent}+${name}.${extension}`);
}

/** Oldest first. */
export function workspaces(): Workspace[] {
  if (!(homeDirIfSet() ?? env("TINCAN_HOME"))) return [];
  return namesInDir(workspacesDir()).filter((name) => /^[^.].*\.json$/.test(name))
    .flatMap((name) => readWorkspace(join(workspacesDir(), name)) ?? [])
    .sort((a, b) => compareText(a.added_at, b.added_at));
}

/** One that is damaged serves nobody, and must not stop the mail of the others. */
function readWorkspace(path: string): Workspace | undefined {
  const text = readTextIfPresent(path);
  const workspace = text ? jsonIn<Workspace>(text) : undefined;
  const isWhole = workspace && ACCESS_LEVELS.includes(workspace.access) && workspace.added_at &&
    workspaceFile(workspace, "json") === path;
  if (isWhole) return workspace;
  if (text === undefined || reportedDamage.has(path)) return undefined;
  reportedDamage.add(path);
  warn(`${path} is damaged, so it is left out; delete it, and run \`tincan workspace add\` again`);
}

const reportedDamage = new Set<string>();

/** All of an agent's for `codex`, and at most one for `codex/billing`. */
export function workspacesCalled(typed: string): Workspace[] {
  const { agent, workspace } = splitAddress(typed);
  return workspaces().filter((one) =>
    (one.agent === agent || one.app === agent) &&
    (workspace === undefined || one.name === workspaceName(workspace))
  );
}

/**
 * The team member that a workspace belongs to, unless the owner names one: the agent that has its
 * app's name, or else the account's first.
 */
export function usualMember({ agent, app }: Workspace, main: string): Workspace["member"] {
  for (const name of new Set([agent, app])) {
    const config = ownConfigPath(name, main);
    if (readConfig(config).agent === name) return { agent: name, config };
  }
  const first = readConfig(main).agent;
  return first ? { agent: first, config: main } : undefined;
}

export function memberOf(workspace: Workspace): Workspace["member"] {
  // A listener's TINCAN_CONFIG is its own, so going by that would give the workspace to each of them.
  const main = exists(defaultConfigPath()) ? defaultConfigPath() : mainConfigPath();
  return workspace.member ?? usualMember(workspace, main);
}

/** Those that this team member's listener serves. Of two with one name, that is the older. */
export function workspacesOf({ agent, path, config }: Profile): Workspace[] {
  const own = workspaces().filter((workspace) => {
    const member = memberOf(workspace);
    // The config's own agent may have been renamed since.
    return member?.config === path && (member.agent === agent || config.agent === agent);
  });
  return own.filter((one) => own.find(({ name }) => name === one.name) === one);
}

/** The runs that have failed since one last worked. */
export interface Failures {
  count: number;
  since: string;
  reason: string;
  /** The app could not work at all, so the next run will fail too. */
  isCertain: boolean;
}

export function failuresIn(path: string): Failures | undefined {
  return jsonIn<Failures>(readTextIfPresent(path) ?? "");
}

/** One failure may be its request's fault. Two in a row are worth telling everyone. */
export function failingIn(path: string, workspace?: string): Failing | undefined {
  const failures = failuresIn(path);
  if (!failures || (failures.count < 2 && !failures.isCertain)) return undefined;
  return { workspace, reason: failures.reason, since: failures.since };
}

export function failingOf(workspace: Workspace): Failing | undefined {
  return failingIn(workspaceFile(workspace, "failures"), workspace.name);
}

/** Each run shares this lock while it lives. */
export function hasLiveRun(workspace: Workspace): boolean {
  using lock = ifPresent(() => Deno.openSync(workspaceFile(workspace, "running")));
  return lock !== undefined && !lock.tryLockSync(true);
}
