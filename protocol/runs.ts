/** Runs: apps and commands that tincan starts to deal with mail, and owns until they end. */
import { MINUTE } from "./duration.ts";

/** Short, so that an asker soon hears when a run's machine has died. Its owner renews it. */
export const RUN_LEASE_MS = 3 * MINUTE;
/** How often a request is handed out again after runs that leave it unanswered. */
export const MAX_GIVE_BACKS = 2;
/** Of a path, a command or a cause in a report. */
export const MAX_RUN_TEXT = 1000;
export const MAX_REFUSALS_LISTED = 10;

const PREFIX = "run-";

/** A workspace's runs for one request are one session, so each finds what the last left. */
export const runSessionFor = (requestId: string): string => PREFIX + requestId;
/** The session of an agent's `listen --exec` and `--run` runs, which never overlap. */
export const INBOX_RUN_SESSION = `${PREFIX}inbox`;

export function isRunSession(session: string | null | undefined): session is string {
  return session?.startsWith(PREFIX) ?? false;
}

/** The one request that this session is for, if it is a workspace's run. */
export function requestOfRun(session: string | null | undefined): string | undefined {
  const isForOne = isRunSession(session) && session !== INBOX_RUN_SESSION;
  return isForOne ? session.slice(PREFIX.length) : undefined;
}

/** What a request's log says of a run: once when it starts, and once when it has ended. */
export interface Run {
  id: string;
  app: string;
  machine: string;
  dir: string;
  started_at: string;
  ended_at?: string;
  exit_code?: number;
  /** What ended it, unless it ended by itself. */
  stopped?: string;
  /** The steps beyond its access that it was refused. */
  refused?: string[];
  /** The app's own command to carry on its conversation. */
  resume?: string;
}

/** A queued ask or ping that a listener may start a run for. */
export interface Waiter {
  id: string;
  kind: "ask" | "ping";
  thread_id: string;
  workspace?: string;
  /** An earlier run had it, or its thread, so no open session will take it. */
  for_run?: true;
}

export interface Waiters {
  /** In the order in which to take them. */
  requests: Waiter[];
  /** Send it as `after` to wait for newer ones. */
  cursor: number;
}

export interface KeptClaims {
  /** The ids of the asks that the run still has. */
  claims: string[];
  /** Who has cancelled its work by force. */
  stopped_by?: string;
}

/** How a run ended. One that was `stopped` from outside is not to blame for what it left. */
export const RUN_ENDINGS = ["finished", "failed", "stopped"] as const;

export interface GivingBack {
  ending: (typeof RUN_ENDINGS)[number];
  /** For the askers: "exited with code 1", say. */
  reason: string;
}

/** Runs that keep failing, whatever they are asked. */
export interface Failing {
  /** Missing for the runs of `listen --exec` and `--run`. */
  workspace?: string;
  reason: string;
  since: string;
}

/** What an agent's listener says of itself. The relay keeps the latest. */
export interface ListenerReport {
  /** Those in which it starts runs. */
  workspaces: string[];
  failing: Failing[];
}

/** Ends the session in which a run asks its owner for permission. */
export const ASKING_OWNER = "-owner";
