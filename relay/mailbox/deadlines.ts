import { formatDuration } from "../../protocol/duration.ts";
import { RELAY_NAME } from "../../protocol/names.ts";
import type { Mailbox } from "../engine.ts";
import type { RequestRow } from "../store/request_table.ts";
import { answer, end, requeue } from "./transitions.ts";

/** Keeps each transaction short when a backlog falls due at once, as it does after an outage. */
const PER_COMMIT = 500;

/** Requeues requests whose lease has lapsed, fails those that keep lapsing, and expires the old. */
export async function applyDeadlines(mailbox: Mailbox): Promise<void> {
  const { store, clock } = mailbox;
  const now = clock.now();
  while (store.requests.overdue(now, 1).length > 0) {
    await store.db.write(() => {
      for (const request of store.requests.overdue(now, PER_COMMIT)) settle(mailbox, request, now);
    });
  }
}

function settle(mailbox: Mailbox, request: RequestRow, now: number): void {
  const { store, policy } = mailbox;
  const cause = { actor: RELAY_NAME, detail: { was: request.status } };
  if (request.expires_at <= now) return end(mailbox, request, "expired", cause);
  if (request.status !== "claimed") return requeue(mailbox, request, cause);

  store.requests.countLapse(request.seq);
  if (request.lapses < policy.lapsesAllowed) return requeue(mailbox, request, cause);
  const times = request.lapses > 0 ? ` ${request.lapses + 1} times` : "";
  const body =
    `tincan gave up on this request: ${request.target} took it${times} and did not answer ` +
    `within ${formatDuration(policy.claimLeaseMs)}. Some of the work may have been done.`;
  answer(mailbox, request, "failed", { body, attachments: "" }, RELAY_NAME);
}
