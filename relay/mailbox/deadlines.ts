import { formatDuration } from "../../protocol/duration.ts";
import { RELAY_NAME } from "../../protocol/names.ts";
import { isRunSession } from "../../protocol/runs.ts";
import type { Mailbox } from "../engine.ts";
import { betweenCommits, REQUESTS_PER_COMMIT } from "../slices.ts";
import type { RequestRow } from "../store/request_row.ts";
import { claimLeaseOf } from "./handle.ts";
import { end, giveUp, requeue, tellSender, withdrawNotices } from "./transitions.ts";
import { targetAddress } from "./views.ts";

/**
 * Requeues requests whose lease has lapsed, fails those that keep lapsing, expires the old, and
 * tells each sender. `aboutTarget` may add what is known of an agent that leaves an ask untaken.
 */
export async function applyDeadlines(
  mailbox: Mailbox,
  aboutTarget?: (request: RequestRow) => string,
): Promise<void> {
  const { store: { db, requests }, runningTime, stopping } = mailbox;
  const now = runningTime.now();
  const isAnyDue = (): boolean =>
    requests.pastDeadline(now, 1).length + requests.untaken(now, 1).length > 0;
  while (isAnyDue() && !stopping.aborted) {
    await db.write(() => {
      const due = requests.pastDeadline(now, REQUESTS_PER_COMMIT);
      for (const request of due) settle(mailbox, request, now);
      for (const request of requests.untaken(now, REQUESTS_PER_COMMIT - due.length)) {
        reportUntaken(mailbox, request, aboutTarget?.(request));
      }
    });
    if (isAnyDue()) await betweenCommits(db);
  }
}

function reportUntaken(mailbox: Mailbox, request: RequestRow, why: string | undefined): void {
  mailbox.store.requests.setOverdueAt(request.seq, null);
  const waited = formatDuration(mailbox.clock.now() - request.created_at);
  const news = `it has not been taken after ${waited}${why ? ` (${why})` : ""}. ` +
    "It stays queued; to ask someone else, cancel it first.";
  tellSender(mailbox, request, news);
}

function settle(mailbox: Mailbox, request: RequestRow, now: number): void {
  const { store, policy } = mailbox;
  const cause = { actor: RELAY_NAME, detail: { was: request.status } };
  if (request.expires_at <= now) {
    end(mailbox, request, "expired", cause);
    const news = `it expired ${howItExpired(request)}. Send it again if it still matters.`;
    return tellSender(mailbox, request, news);
  }
  if (request.status !== "claimed") return requeue(mailbox, request, cause);

  store.requests.countLapse(request.seq);
  const times = request.lapses > 0 ? ` ${request.lapses + 1} times` : "";
  const lease = formatDuration(claimLeaseOf(mailbox, request));
  const silence = isRunSession(request.holder_session)
    ? "its run has not been heard from since"
    : `did not answer within ${lease}`;
  const lapse = `${targetAddress(request)} took it${times} and ${silence}`;
  if (request.lapses >= policy.lapsesAllowed) return giveUp(mailbox, request, lapse);
  requeue(mailbox, request, cause);
  withdrawNotices(mailbox, request);
  tellSender(mailbox, request, `${lapse}. It is queued again, so do not ask again.`);
}

function howItExpired({ status, kind }: RequestRow): string {
  if (status === "held") return "without the owner's approval";
  if (status === "needs_input") return "while waiting for your answer to a question";
  return kind === "notify" ? "unread" : "unanswered";
}
