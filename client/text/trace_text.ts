import { formatDuration } from "../../protocol/duration.ts";
import {
  type AuditEvent,
  isOpen,
  type Result,
  type Status,
  type Trace,
} from "../../protocol/wire.ts";
import { inertLine } from "../../host/cli/inert.ts";
import { table } from "../../host/cli/table.ts";
import type { Colour, Paint } from "../../host/cli/terminal.ts";
import { ago, attachmentText, count, excerpt } from "./phrases.ts";

const EXCERPT_LENGTH = 100;

/** A chain as a tree: each request under the one that caused it, with when each event came. */
export function traceText({ trace_id, steps, events }: Trace, paint: Paint, now: number): string {
  const ids = new Set(steps.map(({ request }) => request.id));
  const children = Map.groupBy(
    steps,
    ({ request }) => ids.has(request.parent_id!) ? request.parent_id : "",
  );
  const eventsOf = Map.groupBy(events, ({ request_id }) => request_id);
  const began = steps[0]!.request.created_at;
  const lines = [`Trace ${trace_id}: ${count(steps.length, "request")}, begun ${ago(began, now)}`];

  const draw = (parentId: string, indent: string): void => {
    const siblings = children.get(parentId) ?? [];
    siblings.forEach((step, index) => {
      const isLast = index === siblings.length - 1;
      const below = indent + (isLast ? "   " : "│  ");
      lines.push(`${indent}${isLast ? "└─" : "├─"} ${heading(step, paint, now)}`);
      const details = detailLines(step, eventsOf.get(step.request.id) ?? [], began, paint);
      lines.push(...details.map((line) => below + line));
      draw(step.request.id, below);
    });
  };
  draw("", "");
  return lines.join("\n");
}

function heading({ request, status, reply }: Result, paint: Paint, now: number): string {
  const since = (end: number): string => formatDuration(end - Date.parse(request.created_at));
  const timing = reply
    ? ` in ${since(Date.parse(reply.created_at))}`
    : isOpen(status) && request.kind === "ask"
    ? `, open for ${since(now)}`
    : "";
  const route = paint("bold", `${request.from} → ${request.to}`);
  return `${route}  ${paint(colourOf(status), status)}${timing}  ${paint("dim", request.id)}`;
}

function detailLines(step: Result, events: AuditEvent[], began: string, paint: Paint): string[] {
  const timeline = events.map(({ event, at }) =>
    `${inertLine(event)} +${formatDuration(Date.parse(at) - Date.parse(began))}`
  );
  return [
    `${step.request.kind}: ${excerpt(step.request.body, EXCERPT_LENGTH)}`,
    ...step.reply ? [`reply: ${excerpt(step.reply.body, EXCERPT_LENGTH)}`] : [],
    ...[...step.request.attachments ?? [], ...step.reply?.attachments ?? []]
      .map((file) => `file: ${attachmentText(file)}${file.deleted ? ", deleted" : ""}`),
    paint("dim", timeline.join(", ")),
  ];
}

function colourOf(status: Status): Colour {
  if (isOpen(status)) return "yellow";
  return status === "answered" ? "green" : "red";
}

export function recentTracesText(traces: Result[], now: number): string {
  if (traces.length === 0) return "No requests have been sent yet.";
  const rows = traces.map(({ request, status }) => [
    request.trace_id,
    ago(request.created_at, now),
    `${request.from} → ${request.to}`,
    status,
    excerpt(request.body, EXCERPT_LENGTH / 2),
  ]);
  return `${table(rows)}\nTo see one chain: tincan trace <id>`;
}
