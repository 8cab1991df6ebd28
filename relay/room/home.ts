/** What sets the home mailbox apart from a project's room: it knows which sessions are open. */
import { explain } from "../../protocol/errors.ts";
import { PEEK_REQUESTS } from "../../protocol/limits.ts";
import { joinAddress, RELAY_NAME } from "../../protocol/names.ts";
import { warn } from "../../host/cli/terminal.ts";
import { exists, filesUnder } from "../../host/files.ts";
import { basename, join } from "../../host/pathname.ts";
import { ROOM_DIR } from "../../host/paths.ts";
import type { SessionStatus } from "../../client/apps/live_session.ts";
import { realDir } from "../../client/apps/records.ts";
import { homeMailboxDir, isSessionOpen, openSessions } from "../../client/home/sessions.ts";
import { workspacesCalled, workspacesDir } from "../../client/home/workspaces.ts";
import type { Mailbox } from "../engine.ts";
import { giveUp, requeue } from "../mailbox/transitions.ts";
import { targetAddress } from "../mailbox/views.ts";
import type { RequestRow } from "../store/request_row.ts";
import type { Standing } from "../team/standing.ts";

export function isHomeDir(dir: string): boolean {
  // A project's room must open where home cannot even be looked for, as in a sandbox.
  if (basename(dir) === ROOM_DIR) return false;
  return dir === homeMailboxDir() || realDir(dir) === realDir(homeMailboxDir());
}

export function describeTarget({ target, target_workspace, kind }: RequestRow): Standing {
  const address = joinAddress(target, target_workspace);
  const statuses = openSessions().filter((session) =>
    session.agent === target && (!target_workspace || session.workspace === target_workspace)
  ).map(({ status }) => status);
  const [only] = statuses;
  const startsRun = kind !== "notify" && target_workspace && workspacesCalled(address).length > 0;
  if (!only && startsRun) return { cause: `a run of ${address} is starting` };
  if (!only) return { cause: `${address} has no open session`, fix: `Open ${target} again.` };
  if (statuses.length > 1) return { cause: `no session of ${address} has read it yet` };
  const willRead = only.state === "busy" || (only.state === "idle" && !only.cannotWake);
  const fix = willRead ? undefined : "Go to that session, and tell it to check its inbox.";
  return { cause: `${address} ${whenItReads(only)}`, fix };
}

export function openWorkspaces(name: string): string[] {
  return openSessions().filter(({ agent }) => agent === name).map(({ workspace }) => workspace);
}

function whenItReads({ state, reason, cannotWake }: SessionStatus): string {
  if (state === "open") return "cannot be woken, and reads it when it calls check_inbox";
  if (state === "unreachable") return `cannot be reached (${reason})`;
  if (state === "waiting") return "is waiting for its user";
  if (state === "idle" && cannotWake) return "cannot be woken, and reads it in its next turn";
  return state === "busy" && !cannotWake
    ? "is busy, and reads it when its turn ends"
    : "has not read it yet";
}

/** Starts a runner for each agent with mail that one of its workspaces serves. */
export async function startRunners({ store, clock }: Mailbox): Promise<void> {
  if (!exists(workspacesDir())) return;
  const { startRunner, workspaceAtHome } = await import("../../client/home/runner.ts");
  for (const { id, name } of store.agents.all()) {
    const isServed = ({ target_workspace, for_run }: RequestRow): boolean =>
      Boolean(for_run || (target_workspace && workspaceAtHome(name, target_workspace)));
    if (store.runs.waiters(id, clock.now(), PEEK_REQUESTS).some(isServed)) startRunner(name);
  }
}

export const alertSenderLockPath = (dir: string): string => join(dir, "alerts.lock");

/** Lets this process start a sender of alerts, and does so for any that are left over. */
export async function keepAlertsGoing({ alerts, store }: Mailbox, dir: string): Promise<void> {
  const { startInBackground } = await import("../../host/background_process.ts");
  alerts!.startSender = () => {
    try {
      startInBackground(["alerts", "send"], alertSenderLockPath(dir));
    } catch (error) {
      // The mail is stored, and so is its alert, which the next use of home sends.
      warn(`could not start sending alerts: ${explain(error)}`);
    }
  };
  if (store.alerts.countUnsent() > 0) alerts!.startSender();
}

/** Puts back what a closed session never read, and fails the asks that it read and left unanswered. */
export async function settleClosedSessions(mailbox: Mailbox, dir: string): Promise<void> {
  const { db, requests } = mailbox.store;
  const holders = new Set(requests.takenBySessions().map((request) => request.holder_session!));
  const closed = new Set([...holders].filter((session) => !isSessionOpen(session)));
  if (closed.size === 0) return;
  await db.write(() => {
    for (const request of requests.takenBySessions()) {
      if (!closed.has(request.holder_session!)) continue;
      if (request.status === "claimed" && request.kind === "ask" && !isUnread(dir, request)) {
        giveUp(mailbox, request, `${targetAddress(request)} exited without answering`);
      } else {
        requeue(mailbox, request, { actor: RELAY_NAME, detail: { was: request.status } });
      }
    }
  });
}

/** Whether `UnreadClaims` has a record of it. */
function isUnread(dir: string, { taker }: RequestRow): boolean {
  return filesUnder(join(dir, "unread"), 1).some((path) => basename(path) === taker);
}
