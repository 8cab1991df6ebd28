/** What sets the home mailbox apart from a project's room: it knows which sessions are open. */
import { basename, join } from "node:path";
import { joinAddress, RELAY_NAME } from "../../protocol/names.ts";
import { filesUnder } from "../../host/files.ts";
import { ROOM_DIR } from "../../host/paths.ts";
import type { SessionStatus } from "../../client/apps/live_session.ts";
import { realDir } from "../../client/apps/records.ts";
import { homeMailboxDir, isSessionOpen, openSessions } from "../../client/home/sessions.ts";
import type { Mailbox } from "../engine.ts";
import { giveUp, requeue } from "../mailbox/transitions.ts";
import { targetAddress } from "../mailbox/views.ts";
import type { RequestRow } from "../store/request_table.ts";
import type { Standing } from "../team/standing.ts";

export function isHomeDir(dir: string): boolean {
  // A project's room must open where home cannot even be looked for, as in a sandbox.
  if (basename(dir) === ROOM_DIR) return false;
  return dir === homeMailboxDir() || realDir(dir) === realDir(homeMailboxDir());
}

export function describeTarget({ target, target_workspace }: RequestRow): Standing {
  const address = joinAddress(target, target_workspace);
  const statuses = openSessions().filter((session) =>
    session.agent === target && (!target_workspace || session.workspace === target_workspace)
  ).map(({ status }) => status);
  const [only] = statuses;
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
