import { refuse } from "../../protocol/refusals.ts";
import { type AuditEvent, type Result, type Trace, wireTime } from "../../protocol/wire.ts";
import type { Mailbox } from "../engine.ts";
import type { Agent } from "../store/agent_table.ts";
import type { AuditRow } from "../store/audit_table.ts";
import type { RequestRow } from "../store/request_row.ts";
import type { Store } from "../store/store.ts";
import { isKeptFromRun } from "../team/guests.ts";
import { fullRequestId } from "./short_ids.ts";
import { isKeptFromTarget, redactedView, requestView, resultView } from "./views.ts";

/** The whole chain that a request belongs to, for an admin or an agent that took part in it. */
export function trace(mailbox: Mailbox, viewer: Agent | "admin", typedId: string): Trace {
  const { store } = mailbox;
  const requestId = fullRequestId(
    mailbox,
    typedId,
    (row) => viewer === "admin" || mayRead(store, viewer, row),
  );
  const traceId = store.requests.withId(requestId)?.trace_id;
  const id = viewer === "admin" ? undefined : viewer.id;
  const isRedacted = (row: RequestRow): boolean =>
    id !== undefined && isKeptFromTarget(row) && row.sender_id !== id;
  const rows = (traceId ? store.requests.inTrace(traceId) : []).filter((row) =>
    (!isRedacted(row) || row.target_id !== id) &&
    (viewer === "admin" || !isKeptFromRun(store, viewer, row))
  );
  const tookPart = rows.some((row) =>
    id === undefined || row.sender_id === id || row.target_id === id
  );
  if (!tookPart || !rows.some((row) => row.id === requestId)) throw refuse.noSuchTrace();
  const shown = new Set(rows.map((row) => row.id));
  return {
    trace_id: traceId!,
    steps: rows.map((row) => isRedacted(row) ? redactedView(store, row) : resultView(store, row)),
    events: store.audit.inTrace(traceId!)
      .filter(({ request_id }) => shown.has(request_id))
      .map(eventView),
  };
}

/** Whether a trace would show the request's text to this agent. */
export function mayRead(store: Store, viewer: Agent, row: RequestRow): boolean {
  const { id } = viewer;
  if (isKeptFromRun(store, viewer, row)) return false;
  if (row.sender_id === id) return true;
  return !isKeptFromTarget(row) &&
    store.requests.inTraceWith(row.trace_id, id)
      .some((own) => own.sender_id === id || !isKeptFromTarget(own));
}

/** The first request of each recent chain, newest first. */
export function recentTraces(store: Store, limit: number): Result[] {
  return store.requests.latestChainStarts(limit)
    .map((row) => ({ request: requestView(store, row), status: row.status }));
}

function eventView(row: AuditRow): AuditEvent {
  return { ...row, at: wireTime(row.at), detail: row.detail || undefined };
}
