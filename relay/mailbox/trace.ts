import { refuse } from "../../protocol/refusals.ts";
import { type AuditEvent, type Result, type Trace, wireTime } from "../../protocol/wire.ts";
import type { Agent } from "../store/agent_table.ts";
import type { AuditRow } from "../store/audit_table.ts";
import type { Store } from "../store/store.ts";
import { requestView, resultView } from "./views.ts";

/** The whole chain that a request belongs to, for an admin or an agent that took part in it. */
export function trace(store: Store, viewer: Agent | "admin", requestId: string): Trace {
  const traceId = store.requests.withId(requestId)?.trace_id;
  const rows = traceId ? store.requests.inTrace(traceId) : [];
  const mayView = viewer === "admin" ||
    rows.some((row) => row.sender_id === viewer.id || row.target_id === viewer.id);
  if (!traceId || !mayView) throw refuse.noSuchTrace();
  return {
    trace_id: traceId,
    steps: rows.map((row) => resultView(store, row)),
    events: store.audit.inTrace(traceId).map(eventView),
  };
}

/** The first request of each recent chain, newest first. */
export function recentTraces(store: Store, limit: number): Result[] {
  return store.requests.latestChainStarts(limit)
    .map((row) => ({ request: requestView(store, row), status: row.status }));
}

function eventView(row: AuditRow): AuditEvent {
  return { ...row, at: wireTime(row.at), detail: row.detail || undefined };
}
