/**
 * The sessions that are members of home. Each one's MCP server keeps a record here, and a lock for
 * as long as it runs. The record outlives it, so that the next session in that folder gets its
 * address, and with that its mail.
 */
import { isRunSession } from "../../protocol/runs.ts";
import {
  createLocked,
  exists,
  ifPresent,
  openLockFile,
  readTextIfPresent,
  removeIfPresent,
  rename,
  writePrivateFile,
} from "../../host/files.ts";
import { basename, dirname, join } from "../../host/pathname.ts";
import { env, homeDirIfSet, usualSpelling } from "../../host/paths.ts";
import { DAY } from "../../protocol/duration.ts";
import { compareText, joinAddress, splitAddress, workspaceName } from "../../protocol/names.ts";
import type { SessionStatus } from "../apps/live_session.ts";
import { filesIn, tincanHome } from "../apps/records.ts";
import { jsonIn } from "../http/failures.ts";
import { workspacesCalled } from "./workspaces.ts";

/** As long as home's mail waits. */
const REMEMBERED_MS = DAY;

export const homeMailboxDir = (): string => tincanHome("home");
export const sessionsDir = (): string => tincanHome("sessions");

/** Whether home has ever had a session or a workspace. Until then there is nothing to look for in it. */
export function hasHome(): boolean {
  return Boolean(homeDirIfSet() ?? env("TINCAN_HOME")) && exists(sessionsDir());
}

export interface SessionRecord {
  /** The app's id. */
  app: string;
  agent: string;
  /** With a number, as in `billing:2`, if another session had the plain name. */
  workspace: string;
  /** The git worktree that it runs in, or else its working folder. */
  dir: string;
  /** Its server's own id, which is what a mailbox knows the session by. */
  session: string;
  joinedAt: number;
  /** The config of its agent on a team, if it is on one. */
  config?: string;
  status: SessionStatus;
}

/** Who a session or a workspace's run is, in all its mailboxes. */
export type SessionIdentity = Pick<SessionRecord, "agent" | "workspace" | "session" | "config">;

export interface HomeSession extends SessionRecord {
  address: string;
  isOpen: boolean;
  /** What `tincan name` has called it. */
  name?: string;
}

type Place = Pick<SessionRecord, "agent" | "workspace">;

function pathOf({ agent, workspace }: Place, extension: "json" | "name"): string {
  return join(sessionsDir(), `${agent}+${workspace.replace(":", "+")}.${extension}`);
}

const lockOf = (session: string): string => join(sessionsDir(), `${session}.lock`);

/** A workspace's run is open while its runner has this lock. */
export function lockSession(session: string): Disposable {
  const lock = createLocked(lockOf(session));
  return {
    [Symbol.dispose]() {
      removeIfPresent(lockOf(session));
      lock.close();
    },
  };
}

export function isSessionOpen(session: string): boolean {
  using lock = ifPresent(() => Deno.openSync(lockOf(session)));
  return lock !== undefined && !lock.tryLockSync(false);
}

/** The open sessions, and those that closed within a day, in the order of their addresses. */
export function homeSessions(): HomeSession[] {
  return filesIn(sessionsDir(), /^[^.].*\.json$/).flatMap((path) => {
    const record = jsonIn<SessionRecord>(readTextIfPresent(path) ?? "");
    // A power cut can leave one empty.
    if (!record?.status) return [];
    const isOpen = isSessionOpen(record.session) && !record.status.isHidden;
    if (!isOpen && isStale(path)) return [];
    const address = joinAddress(record.agent, record.workspace);
    return { ...record, address, isOpen, name: readTextIfPresent(pathOf(record, "name")) };
  }).sort((a, b) => compareText(a.address, b.address));
}

export function wakesWhenIdle({ state, cannotWake }: SessionStatus): boolean {
  return !cannotWake && state !== "open" && state !== "unreachable";
}

export function openSessions(): HomeSession[] {
  return homeSessions().filter(({ isOpen }) => isOpen);
}

/** The session of the run that this process is part of, if it is part of one. */
export function runSession(): string | undefined {
  const session = env("TINCAN_SESSION");
  return isRunSession(session) ? session : undefined;
}

/** The workspace's run that this process is part of, if it is part of one. */
export function enclosingRun(): SessionIdentity | undefined {
  const session = runSession();
  const { agent, workspace } = splitAddress(env("TINCAN_ADDRESS") ?? "");
  return session && workspace ? { agent, workspace, session } : undefined;
}

/** The session that ran this command, if one did. */
export async function enclosingSession(): Promise<HomeSession | undefined> {
  // A run has the variables of whichever session started its runner.
  const open = hasHome() && !runSession() ? openSessions() : [];
  if (open.length === 0) return undefined;
  const { APPS } = await import("../apps/lookup.ts");
  const around = open.filter(({ app, status }) =>
    APPS.find(({ id }) => id === app)?.push?.isInside(status)
  );
  // An app that was started from another's shell has both apps' variables, and is the newer.
  return around.toSorted((a, b) => b.joinedAt - a.joinedAt)[0];
}

function isStale(path: string): boolean {
  const touchedAt = ifPresent(() => Deno.statSync(path))?.mtime?.getTime() ?? 0;
  return Date.now() - touchedAt > REMEMBERED_MS;
}

/** With no name, removes the one that it has. */
export function nameSession(session: Place, name: string | undefined): void {
  if (name) writePrivateFile(pathOf(session, "name"), name);
  else removeIfPresent(pathOf(session, "name"));
}

/** The git worktree that a folder is in, or else the folder itself. */
export function worktreeOf(folder: string): string {
  const start = usualSpelling(folder);
  const home = ifPresent(() => Deno.realPathSync(homeDirIfSet() ?? "/"));
  // The home folder may be a repository of dotfiles, which is nobody's project.
  for (let dir = start; dir !== home && dir !== dirname(dir); dir = dirname(dir)) {
    if (exists(join(dir, ".git"))) return dir;
  }
  return start;
}

/** The folder's name, unless the owner has given it another, or has given that one to another folder. */
export function workspaceOf({ agent, dir }: Pick<SessionRecord, "agent" | "dir">): string {
  const added = workspacesCalled(agent);
  const plain = workspaceName(basename(dir));
  const own = added.find((one) => one.dir === dir);
  if (own || !added.some(({ name }) => name === plain)) return own?.name ?? plain;
  return workspaceName(`${basename(dirname(dir))}-${basename(dir)}`);
}

/** `billing`, for `billing:2`. */

/** One session's place at home, from joining until it is disposed of or its process ends. */
export class Membership implements Disposable {
  readonly record: SessionRecord;
  #lock: Deno.FsFile;

  constructor(joining: Omit<SessionRecord, "workspace">) {
    using _turn = takeTurn();
    removeLeftovers();
    // One that no terminal shows, such as a subagent's, acts for its folder and is not listed.
    const { isHidden } = joining.status;
    const workspace = isHidden ? workspaceOf(joining) : freeWorkspace(joining);
    this.record = { ...joining, workspace };
    this.#lock = createLocked(lockOf(joining.session));
    if (!isHidden) this.#write();
  }

  /** False if its files have been deleted from under it. `report` makes them again. */
  get hasLock(): boolean {
    return exists(lockOf(this.record.session));
  }

  /**
   * Call it when the status changes, and now and then, since the file's age is the record's.
   * A hidden session can lose its workspace to a new one, and then gets another if it is shown again.
   */
  report(status: SessionStatus): void {
    this.record.status = status;
    using _turn = takeTurn();
    if (!this.hasLock) {
      const lock = createLocked(lockOf(this.record.session));
      this.#lock.close();
      this.#lock = lock;
    }
    const stored = jsonIn<SessionRecord>(readTextIfPresent(pathOf(this.record, "json")) ?? "");
    if (stored?.session !== this.record.session) {
      // It can hear of its successor before it sees that it is hidden.
      const isReplaced = status.id !== undefined && stored?.status?.replaces === status.id;
      if (status.isHidden || isReplaced) return;
      this.record.workspace = freeWorkspace(this.record);
    }
    this.#write();
  }

  #write(): void {
    const draft = join(sessionsDir(), `.${this.record.session}`);
    // Not flushed to the disk: after a power cut no session is open anyway.
    Deno.writeTextFileSync(draft, JSON.stringify(this.record), { mode: 0o600 });
    rename(draft, pathOf(this.record, "json"));
  }

  [Symbol.dispose](): void {
    removeIfPresent(lockOf(this.record.session));
    this.#lock.close();
  }
}

/** Two sessions that open together must not choose the same workspace. */
function takeTurn(): Disposable {
  const turn = openLockFile(join(sessionsDir(), ".joining"));
  turn.lockSync(true);
  return turn;
}

/** That of a closed or hidden session in the same folder, best of the same conversation; or else a new one. */
function freeWorkspace({ agent, dir, status }: Omit<SessionRecord, "workspace">): string {
  const ofAgent = homeSessions().filter((other) => other.agent === agent);
  const here = ofAgent.filter((other) => other.dir === dir);
  const vacant = here.filter((other) =>
    !other.isOpen || (status.replaces && status.replaces === other.status.id)
  );
  const withId = (id: string | undefined): HomeSession | undefined =>
    vacant.find((other) => id && other.status.id === id);
  const predecessor = withId(status.replaces) ?? withId(status.id) ?? vacant[0];
  if (predecessor) return predecessor.workspace;

  const taken = new Set(ofAgent.map(({ workspace }) => workspace));
  let workspace = workspaceOf({ agent, dir });
  for (let number = 2; taken.has(workspace); number++) {
    workspace = `${workspaceOf({ agent, dir })}:${number}`;
  }
  return workspace;
}

function removeLeftovers(): void {
  const known = homeSessions();
  const inUse = new Set(known.flatMap((one) => [
    pathOf(one, "json"),
    pathOf(one, "name"),
  ]));
  const isRunning = (path: string): boolean => isSessionOpen(basename(path, ".lock"));
  filesIn(sessionsDir(), /^[^.]/).filter((path) => !inUse.has(path) && !isRunning(path))
    .forEach(removeIfPresent);
}
