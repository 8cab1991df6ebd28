import { html } from "hono/html";
import { formatDuration } from "../../protocol/duration.ts";
import { type AuditEvent, isOpen, type Result } from "../../protocol/wire.ts";
import { escapeLine } from "../../host/cli/terminal.ts";
import { ago, count } from "../../client/text/phrases.ts";
import type { Engine } from "../engine.ts";
import { trace } from "../mailbox/trace.ts";
import { describeStatus } from "../team/standing.ts";
import type { View } from "./frame.ts";
import { actions, badge, exchange, type Html, message, route, statusBadge } from "./parts.ts";

interface Arrow {
  id: string;
  from: string;
  to: string;
  at: number;
  /** Settles the order of arrows of the same millisecond. */
  seq: number;
  isReturn: boolean;
  label: Html;
  content: Html;
}

/** One chain as a sequence diagram. It is also a list, in order, for those who cannot see it. */
export function chainView(engine: Engine, id: string): View {
  const { store, clock } = engine;
  const { trace_id, steps, events } = trace(engine, "admin", id);
  const eventsOf = Map.groupBy(events, ({ request_id }) => request_id);
  const first = steps[0]!.request;
  const began = Date.parse(first.created_at);
  const arrows = steps.flatMap((step) => {
    const why = describeStatus(engine, store.requests.withId(step.request.id)!);
    return arrowsOf({ ...step, why }, eventsOf.get(step.request.id) ?? [], began);
  }).sort((a, b) => a.at - b.at || a.seq - b.seq);
  const names = [...new Set(arrows.flatMap(({ from, to }) => [from, to]))];

  const content = html`
    <section class="diagram" id="diagram" aria-label="Messages in order">
      <svg class="defs" aria-hidden="true">
        <marker id="head" viewBox="0 0 10 10" refX="10" refY="5" markerWidth="6" markerHeight="6"
          orient="auto">
          <path d="M0 0L10 5L0 10z"></path>
        </marker>
      </svg>
      <div class="names" aria-hidden="true">
        <div>${names.map((name) => html`<b>${name}</b>`)}</div>
      </div>
      <ol>${arrows.map((arrow) => rowOf(arrow, names, began))}</ol>
    </section>
  `;
  const begun = ago(first.created_at, clock.now());
  const subtitle = `${count(steps.length, "request")}, begun ${begun} · ${trace_id}`;
  return { title: `Chain from ${first.from} to ${first.to}`, subtitle, content };
}

function rowOf(arrow: Arrow, names: string[], began: number): Html {
  const x = (name: string): string => `${(names.indexOf(name) + 0.5) / names.length * 100}%`;
  const lifelines = names.map(x).map((at) =>
    html`<line class="life" x1="${at}" x2="${at}" y2="100%"></line>`
  );
  const x1 = x(arrow.from);
  const x2 = x(arrow.to);
  const look = arrow.isReturn ? "arrow return" : "arrow";
  return html`
    <li id="${arrow.id}">
      <div class="lane">
        <svg aria-hidden="true">
          ${lifelines}
          <line class="${look}" x1="${x1}" x2="${x2}" y1="24" y2="24" marker-end="url(#head)"></line>
        </svg>
      </div>
      <div class="said">
        <p class="line">
          ${route(arrow.from, arrow.to)}
          ${arrow.label}
          <span class="offset">+${formatDuration(arrow.at - began)}</span>
        </p>
        ${arrow.content}
      </div>
    </li>
  `;
}

function arrowsOf(step: Result, events: AuditEvent[], began: number): Arrow[] {
  const { request, status, reply, why, other_replies = [], exchanges = [] } = step;
  const { id, from, to } = request;
  const sentAt = Date.parse(request.created_at);
  const timeline = events.filter(({ event }) => !event.startsWith("attachment_"))
    .map(({ event, at }) => `${event} +${formatDuration(Date.parse(at) - began)}`);
  const isOwed = isOpen(status) && !(request.kind === "notify" && status === "claimed");
  const sent: Arrow = {
    id: `request-${id}`,
    from,
    to,
    at: sentAt,
    seq: events[0]?.seq ?? 0,
    isReturn: false,
    label: html`
      <span class="muted">${request.kind}</span>
      ${request.urgent && badge("warn", "urgent")}
      ${statusBadge(status)}
    `,
    content: html`
      ${message(request)}
      <p class="muted small">${timeline.join(" · ")}</p>
      ${isOwed && why && html`<p class="small">${escapeLine(why)}</p>`}
      ${isOwed && actions(request, status)}
    `,
  };
  const back = { from: to, to: from, isReturn: true, seq: events.at(-1)?.seq ?? 0 };
  const questions = exchanges.map((said, n): Arrow => ({
    ...back,
    id: `question-${id}-${n}`,
    at: Date.parse(said.at),
    label: html`<span class="muted">question</span>`,
    content: exchange(request, said),
  }));
  if (!reply || isOpen(status)) return [sent, ...questions];
  const replies = [reply, ...other_replies].map((one, n): Arrow => {
    const at = Date.parse(one.created_at);
    return {
      ...back,
      id: n === 0 ? `reply-${id}` : `reply-${id}-${n}`,
      from: one.from,
      at,
      label: html`<span class="muted">${one.status} in ${formatDuration(at - sentAt)}</span>`,
      content: message(one),
    };
  });
  return [sent, ...questions, ...replies];
}
