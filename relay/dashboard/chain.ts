/** A chain, or a thread of them, as a sequence diagram. It is also a list, in order, for those who cannot see it. */
import { html } from "hono/html";
import { formatDuration } from "../../protocol/duration.ts";
import { OWNER_NAME, RELAY_NAME } from "../../protocol/names.ts";
import type { Run } from "../../protocol/runs.ts";
import { type AuditEvent, senderOf, targetOf } from "../../protocol/wire.ts";
import { escapeLine, visibleText } from "../../host/cli/terminal.ts";
import { ago, count } from "../../client/text/phrases.ts";
import type { Engine } from "../engine.ts";
import { threadIdOf } from "../mailbox/threads.ts";
import { trace } from "../mailbox/trace.ts";
import { repliesTo, requestView } from "../mailbox/views.ts";
import { nthNote } from "../store/message_table.ts";
import type { RequestRow } from "../store/request_row.ts";
import { requestStanding } from "../team/standing.ts";
import type { View } from "./frame.ts";
import { actions, awaitsConsent, followUp, message } from "./message.ts";
import { avatar, badge, causeAndFix, type Html, route, statusBadge, type Tone } from "./parts.ts";

/** A message, drawn as an arrow. */
interface Said {
  id: string;
  from: string;
  to: string;
  isReturn: boolean;
  label: Html;
  content: Html;
}

/** Anything else, drawn as a dot on the line of the agent that it is `about`. */
interface Happened {
  id?: string;
  about: string;
  tone: Tone;
  text: Html | string;
}

type Entry = (Said | Happened | { id: string; step: Html }) & Pick<AuditEvent, "seq" | "at">;

interface Options {
  isPlain: boolean;
  adminFlags: string[];
}

export function chainView(engine: Engine, id: string, options: Options): View {
  const { store, clock } = engine;
  const named = trace(engine, "admin", id);
  // A follow-up may begin a chain of its own, and is shown with the rest of its thread.
  const threadId = threadIdOf(store.requests.withId(named.steps[0]!.request.id)!);
  const chains = store.log.chainsOfThread(threadId).filter((other) => other !== named.trace_id)
    .map((other) => trace(engine, "admin", other)).concat(named);
  const steps = chains.flatMap(({ steps }) => steps);
  const events = chains.flatMap(({ events }) => events);
  const eventsOf = Map.groupBy(events, ({ request_id }) => request_id);
  const entries = steps.flatMap(({ request: { id } }) =>
    entriesOf(engine, store.requests.withId(id)!, eventsOf.get(id) ?? [], options)
  ).sort((a, b) => a.seq - b.seq);
  const opening = store.requests.withId(threadId) ?? store.requests.withId(steps[0]!.request.id)!;
  const first = requestView(store, opening);
  const next = followUp(opening);
  const began = Date.parse(entries[0]?.at ?? first.created_at);
  const names = [...new Set(entries.flatMap((one) => "from" in one ? [one.from, one.to] : []))];

  const content = html`
    <section class="diagram" id="diagram" aria-label="Messages in order">
      <svg class="defs" aria-hidden="true">
        <marker id="head" viewBox="0 0 10 10" refX="10" refY="5" markerWidth="5" markerHeight="5"
          orient="auto">
          <path d="M0 0L10 5L0 10z"></path>
        </marker>
      </svg>
      <div class="names" aria-hidden="true">
        ${names.map((name) => html`<span title="${name}">${avatar(name)}<b>${name}</b></span>`)}
      </div>
      <ol>${entries.map((entry) => rowOf(entry, names, began))}</ol>
      ${next && html`<div class="next" id="next">${next}</div>`}
    </section>
  `;
  const subtitle = html`
    ${count(steps.length, "request")}, begun ${ago(first.created_at, clock.now())} · ${first.id} ·
    <a href="?chain=${id}${options.isPlain ? "" : "&plain"}">
      ${options.isPlain ? "Show Markdown" : "Show plain text"}
    </a>
  `;
  const title = `Chain from ${senderOf(first)} to ${targetOf(first)}`;
  return { title, subtitle, content };
}

function rowOf(entry: Entry, names: string[], began: number): Html {
  const x = (name: string): string => `${(names.indexOf(name) + 0.5) / names.length * 100}%`;
  const lane = (mark: Html): Html =>
    html`
      <div class="lane">
        <svg aria-hidden="true">
          ${names.map(x).map((at) =>
            html`<line class="life" x1="${at}" x2="${at}" y2="100%"></line>`
          )}
          ${mark}
        </svg>
      </div>
    `;
  const offset = html`<time datetime="${entry.at}" title="${entry.at}">+${
    formatDuration(Math.max(0, Date.parse(entry.at) - began))
  }</time>`;
  if ("step" in entry) {
    return html`<li id="${entry.id}">${lane(html``)} <div class="step">${entry.step}</div></li>`;
  }
  if ("about" in entry) {
    const { id = `event-${entry.seq}`, tone, about, text } = entry;
    return html`
      <li id="${id}">
        ${lane(html`<circle class="${tone}" cx="${x(about)}" cy="13" r="4"></circle>`)}
        <div class="happened">
          <span class="state ${tone}"></span>
          <div>${text}</div>
          ${offset}
        </div>
      </li>
    `;
  }
  const { id, from, to, isReturn, label, content } = entry;
  const arrow = html`
    <line class="arrow ${isReturn && "return"}" x1="${x(from)}" x2="${x(to)}"
      y1="27" y2="27" marker-end="url(#head)"></line>
  `;
  return html`
    <li id="${id}">
      ${lane(arrow)}
      <div class="said row">
        ${avatar(from)}
        <p class="line">${route(from, to)} ${label} ${offset}</p>
        <div class="text">${content}</div>
      </div>
    </li>
  `;
}

/** A request's story, told from its audit events, which give the order and who did each thing. */
function entriesOf(
  engine: Engine,
  row: RequestRow,
  events: AuditEvent[],
  options: Options,
): Entry[] {
  const { store } = engine;
  const request = requestView(store, row);
  const { id, exchanges = [] } = request;
  const [sender, target] = [senderOf(request), targetOf(request)];
  const replies = repliesTo(store, row);
  const isPlain = options.isPlain || awaitsConsent(row);
  const counts = new Map<string, number>();
  const next = (what: string): number => counts.set(what, (counts.get(what) ?? -1) + 1).get(what)!;
  const numbered = (what: string, n: number): string => `${what}-${id}${n > 0 ? `-${n}` : ""}`;
  const happened = (tone: Tone, text: Html | string, about = target): Happened => ({
    about,
    tone,
    text,
  });
  const said = (
    what: string,
    n: number,
    label: string,
    text: Parameters<typeof message>[0],
  ): Said => ({
    id: numbered(what, n),
    ...what === "answer" ? { from: sender, to: target } : { from: target, to: sender },
    isReturn: what !== "answer",
    label: html`<span class="muted">${label}</span>`,
    content: message(text, { isPlain }),
  });

  function entryOf({ event, at, actor = "", detail }: AuditEvent): Said | Happened | undefined {
    const { digest, was } = JSON.parse(detail ?? "{}");
    const who = actor === RELAY_NAME ? "tincan" : actorName(actor, row);
    switch (event) {
      case "queued":
        return {
          id: `request-${id}`,
          from: sender,
          to: target,
          isReturn: false,
          label: html`
            <span class="muted">${row.thread_id ? "follow-up" : row.kind}</span>
            ${request.urgent && badge("warn", "urgent")} ${statusBadge(row)}
          `,
          content: message(request, { isPlain }),
        };
      case "needs_input": {
        const n = next(event);
        return said("question", n, "question", { body: exchanges[n]?.question ?? "" });
      }
      case "resumed": {
        const n = next(event);
        return said("answer", n, "answer", { body: exchanges[n]?.answer ?? "" });
      }
      case "replied": {
        const n = next(event);
        const reply = replies[n];
        if (!reply) return undefined;
        if (actor === RELAY_NAME) {
          const lead = row.withheld ? "Reason: " : "";
          return {
            ...happened("bad", lead + visibleText(reply.body), sender),
            id: numbered("reply", n),
          };
        }
        const took = formatDuration(Date.parse(at) - row.created_at);
        return said("reply", n, `${reply.status} in ${took}${reply.late ? ", late" : ""}`, reply);
      }
      case "progress": {
        // A note that only repeats the last one is not stored.
        const note = digest && store.messages.find(row.seq, nthNote(next("note")));
        return note
          ? happened("busy", html`${target}: <span class="note">${visibleText(note.body)}</span>`)
          : undefined;
      }
      case "run_started":
      case "run_ended": {
        const run = store.messages.find(row.seq, nthNote(next("note")))?.extras?.run;
        return run && happened(runTone(run), runText(run));
      }
      case "claimed":
        return happened("quiet", `${target} ${row.kind === "notify" ? "read" : "took"} it`);
      case "requeued":
        if (was === "delivered") return undefined;
        return happened(
          "warn",
          was === "claimed" && actor === RELAY_NAME
            ? `${target}'s claim lapsed, so it is queued again`
            : "Queued again",
        );
      case "held":
        return happened("warn", "Held for the owner's approval");
      case "approved":
        return happened("good", `Approved by ${who}`);
      case "denied":
        return happened("bad", `Denied by ${who}`);
      case "cancelled":
        return happened("bad", `Cancelled by ${who}`, sender);
      case "forgotten":
        return happened("quiet", `Erased by ${who}`, sender);
      case "expired":
        return happened("bad", `Expired while ${String(was).replace("_", " ")}`);
    }
  }
  const entries = events.flatMap((event): Entry[] => {
    const entry = entryOf(event);
    return entry ? [{ ...entry, seq: event.seq, at: event.at }] : [];
  });
  const [last, step] = [entries.at(-1), nextStep(engine, row, options.adminFlags)];
  return last && step
    ? [...entries, { id: `next-${id}`, step, seq: last.seq, at: last.at }]
    : entries;
}

function runTone({ ended_at, exit_code, stopped }: Run): Tone {
  if (!ended_at) return "busy";
  return exit_code === 0 && !stopped ? "quiet" : "bad";
}

function runText(
  { app, machine, dir, started_at, ended_at, exit_code, stopped, resume }: Run,
): Html {
  if (!ended_at) return html`${escapeLine(`A run of ${app} started on ${machine}, in ${dir}`)}`;
  const took = formatDuration(Date.parse(ended_at) - Date.parse(started_at));
  const how = stopped ?? (exit_code === undefined ? "" : `exit code ${exit_code}`);
  return html`
    The run ended after ${took}${how && `: ${escapeLine(how)}`}.
    ${resume && html`To carry on by hand: <code>${escapeLine(resume)}</code>`}
  `;
}

/** An admin is recorded by its machine, or by the socket that it came through. */
function actorName(actor: string, { sender, target }: RequestRow): string {
  return [sender, target, OWNER_NAME].includes(actor) ? actor : `the owner (${escapeLine(actor)})`;
}

/** How an open request stands, and what the owner can do. It comes after all that they would act on. */
function nextStep(engine: Engine, row: RequestRow, adminFlags: string[]): Html | undefined {
  const forms = actions(engine.store, row);
  const isWithAgent = row.due_at !== null && row.target !== OWNER_NAME;
  return forms &&
    html`${isWithAgent && causeAndFix(requestStanding(engine, row, adminFlags))} ${forms}`;
}
