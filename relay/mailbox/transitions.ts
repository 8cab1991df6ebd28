import type { Fields } from "../../host/log.ts";
import { startRetention } from "../attachments/carrying.ts";
import { mailTopic, outcomeTopic } from "../bell.ts";
import { type Engine, record, ring } from "../engine.ts";
import type { RequestRow } from "../store/request_table.ts";

interface Cause {
  actor: string;
  detail?: Fields;
}

/** Inside a write: puts a request back in its target's queue, at its old place in line. */
export function requeue(engine: Engine, request: RequestRow, cause: Cause): void {
  engine.store.requests.requeue(request.seq, record(engine, "requeued", { ...cause, request }));
  ring(engine, mailTopic(request.target_id));
}

/** Inside a write: ends a request that will get no reply. */
export function end(
  engine: Engine,
  request: RequestRow,
  status: "cancelled" | "expired",
  cause: Cause,
): void {
  engine.store.requests.finish(request.seq, status, null);
  startRetention(engine, request.id);
  record(engine, status, { ...cause, request });
  ring(engine, outcomeTopic(request.id));
}
