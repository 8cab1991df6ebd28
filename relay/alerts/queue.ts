/** Queues an alert in the commit of the event that causes it, so that a crash cannot lose it. */
import { SECOND } from "../../protocol/duration.ts";
import { OWNER_NAME } from "../../protocol/names.ts";
import { exists } from "../../host/files.ts";
import { join } from "../../host/pathname.ts";
import type { Mailbox, RequestEvent } from "../engine.ts";
import type { AlertKind, AlertRow } from "../store/alert_table.ts";
import type { RequestRow } from "../store/request_row.ts";

/** Time for an owner who is waiting for a reply to get it. */
const REPLY_GRACE_MS = SECOND;

export const alertSettingsPath = (dir: string): string => join(dir, "alerts.json");

export function hasAlerts({ alerts }: Mailbox): boolean {
  return alerts !== undefined && exists(alerts.path);
}

/** One for each request and kind. An answer to a question may be held, or be for the owner, anew. */
export function alertAbout(
  kind: AlertKind,
  { id, questions = 0 }: Pick<RequestRow, "id"> & { questions?: number },
): AlertRow {
  return { key: `${kind} ${id} ${questions}`, kind, request_id: id };
}

/** Inside a write. */
export function queueAlertFor(mailbox: Mailbox, event: RequestEvent): void {
  const { store, runningTime, alerts } = mailbox;
  const { request, seq } = event;
  // A notice tells of stuck work, which the sender of alerts looks for.
  const isNotice = request.about_id !== null;
  const kind = isNotice || request.kind === "ping" ? undefined : kindOf(event);
  if (!(kind || (isNotice && event.name === "queued")) || !hasAlerts(mailbox)) return;
  if (alerts!.startSender) store.db.afterCommit(alerts!.startSender);
  if (!kind) return;
  const row = alertAbout(kind, request);
  // A request can have several replies.
  if (event.name === "replied") row.key += ` ${seq}`;
  store.alerts.add(row, runningTime.now() + (kind === "reply" ? REPLY_GRACE_MS : 0));
}

function kindOf({ name, actor, request, detail }: RequestEvent): AlertKind | undefined {
  if (name === "held") return "held";
  if (name === "expired") {
    return request.kind === "ask" || detail?.was === "held" ? "expired" : undefined;
  }
  if (actor === OWNER_NAME) return undefined;
  if (request.target === OWNER_NAME && (name === "queued" || name === "resumed")) {
    return request.kind === "ask" ? "ask" : "message";
  }
  if (name !== "replied" && name !== "needs_input") return undefined;
  if (detail?.late) return "late_reply";
  if (detail?.status === "failed") return "failed";
  // A denial is the owner's own doing.
  const isDenial = request.status === "held";
  return request.sender === OWNER_NAME && !isDenial ? "reply" : undefined;
}

/** The owner was waiting for this reply, though it may be marked seen only once others have come. */
export async function dropReplyAlerts({ store }: Mailbox, requestId: string): Promise<void> {
  const keys = store.alerts.unsentKeys("reply", requestId);
  if (keys.length > 0) await store.db.write(() => keys.forEach((key) => store.alerts.drop(key)));
}
