/** The roster, guests, search hits and traces as text. */
import { formatDuration } from "../../protocol/duration.ts";
import { MAX_ABOUT_CHARACTERS } from "../../protocol/limits.ts";
import { OWNER_NAME } from "../../protocol/names.ts";
import {
  type AuditEvent,
  type Guest,
  isOpen,
  type Result,
  type Roster,
  type RosterEntry,
  type SearchHit,
  type Status,
  type Trace,
} from "../../protocol/wire.ts";
import { type Colour, escapeLine, escapeText, type Paint, table } from "../../host/cli/terminal.ts";
import { HOW_TO_BE_THERE } from "../home/addresses.ts";
import type { Reachable, Who } from "../operations/who.ts";
import { ago, attachmentText, count, excerpt, outsiderMark } from "./phrases.ts";

/** `viewer` is the agent that is reading, if the reader is one. */
export function rosterText(roster: Roster, viewer: string | undefined, now: number): string {
  const relay = `Relay version ${roster.relay_version ?? "unknown"}`;
  if (roster.agents.length === 0) {
    return escapeText(`${relay}\nNobody has joined yet. Add an agent with: tincan invite <name>`);
  }
  const guests = roster.guests ? `\nGuests, who take no mail: ${roster.guests.join(", ")}` : "";
  return escapeText(
    `${relay}\n${table(roster.agents.map((agent) => row(agent, viewer, now)))}${guests}`,
  );
}

function row(agent: RosterEntry, viewer: string | undefined, now: number): string[] {
  const lastSeen = agent.last_active ?? agent.last_poll;
  return [
    agent.name === viewer ? `${agent.name} (you)` : agent.name,
    agent.failing ? "failing" : agent.online ? "online" : "offline",
    `wake=${agent.wake}`,
    agent.kind ? `kind=${agent.kind}` : "",
    lastSeen ? `last seen ${ago(lastSeen, now)}` : "never seen",
    agent.version ? `version=${agent.version}` : "",
    [
      agent.about && `good at ${excerpt(agent.about, MAX_ABOUT_CHARACTERS)}`,
      ...agent.failing?.map(({ workspace, reason }) => workspace && `${workspace}: ${reason}`) ??
        [],
      backlog(agent, now),
      lastWake(agent, now),
    ].filter(Boolean).join("; "),
  ];
}

function backlog(
  { waiting, oldest_request }: Partial<RosterEntry>,
  now: number,
): string | undefined {
  if (!waiting) return undefined;
  return `${waiting} waiting${oldest_request ? `, oldest sent ${ago(oldest_request, now)}` : ""}`;
}

function lastWake(
  { last_wake: wake, reach, why }: Partial<RosterEntry>,
  now: number,
): string | undefined {
  if (!wake || (why && reach !== "wake_failed")) return why;
  const when = ago(wake.at, now);
  if (!wake.ok) return `wake FAILED ${when} (${wake.result})`;
  return `woken ${when} (${wake.result}), ${wake.polled ? "has" : "has not"} polled since`;
}

const ACTIVITY_LENGTH = 60;

export function whoText({ agents, unreachable = [] }: Who, now: number, isOwner = false): string {
  const rows = agents.map((one) =>
    [
      [one.address, one.name && `(${one.name})`, one.you && "(you)"].filter(Boolean).join(" "),
      one.mailbox,
      one.app ?? one.kind ?? "",
      one.branch ?? "",
      one.state,
      (one.mailbox === "home" ? sessionNotes(one) : memberNotes(one, now)).filter(Boolean).join(
        "; ",
      ),
    ].map(escapeLine)
  );
  if (isOwner && rows.length > 0 && !agents.some(({ you }) => you)) {
    rows.push([`${OWNER_NAME} (you)`]);
  }
  const list = rows.length > 0
    ? table([["WHO", "WHERE", "APP", "BRANCH", "STATE", "DOING"], ...rows])
    : `Nobody is here: ${HOW_TO_BE_THERE}.`;
  return [list, ...unreachable.map((text) => `Note: ${escapeLine(text)}.`)].join("\n");
}

function sessionNotes({ state, activity, reason, wakes_when_idle }: Reachable): unknown[] {
  const reads = state === "open" ? "when it calls check_inbox" : "in its next turn";
  return [
    reason,
    activity && excerpt(activity, ACTIVITY_LENGTH),
    !wakes_when_idle && state !== "unreachable" && `cannot be woken: reads mail ${reads}`,
  ];
}

function memberNotes(one: Reachable, now: number): unknown[] {
  const lastSeen = one.last_active ?? one.last_poll;
  // A workspace has only a state.
  if (!one.wake) return [one.reason];
  return [
    one.about && `good at ${excerpt(one.about, MAX_ABOUT_CHARACTERS)}`,
    one.state === "offline" && (lastSeen ? `last seen ${ago(lastSeen, now)}` : "never seen"),
    one.mailbox === "team" && `wake=${one.wake}`,
    backlog(one, now),
    lastWake(one, now),
  ];
}

export function aboutText({ name, about }: { name: string; about: string }): string {
  if (!about) return `The roster no longer says what ${name} is good at.`;
  return `The roster now says that ${name} is good at ${excerpt(about, MAX_ABOUT_CHARACTERS)}.`;
}

const SNIPPET_LENGTH = 400;

export function searchText(hits: SearchHit[], now: number): string {
  if (hits.length === 0) return "Nothing matches. Every word must appear, so try fewer.";
  return hits.map((hit) => {
    const { request_id, from, to, status, created_at } = hit;
    const parts = Object.entries({
      asked: hit.snippet,
      question: hit.question_snippet,
      reply: hit.reply_snippet,
      files: hit.attachment_names?.join(", "),
    }).flatMap(([part, text]) => text ? `  ${part}: ${excerpt(text, SNIPPET_LENGTH)}` : []);
    const title = `${request_id}  ${from}${outsiderMark(hit)} → ${to}  ${status}, ${
      ago(created_at, now)
    }`;
    return [title, ...parts].join("\n");
  }).join("\n");
}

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
  const route = paint("bold", `${request.from}${outsiderMark(request)} → ${request.to}`);
  return `${route}  ${paint(colourOf(status), status)}${timing}  ${paint("dim", request.id)}`;
}

function detailLines(step: Result, events: AuditEvent[], began: string, paint: Paint): string[] {
  const timeline = events.map(({ event, at }) =>
    `${escapeLine(event)} +${formatDuration(Date.parse(at) - Date.parse(began))}`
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
    `${request.from}${outsiderMark(request)} → ${request.to}`,
    status,
    excerpt(request.body, EXCERPT_LENGTH / 2),
  ]);
  return `${table(rows)}\nTo see one chain: tincan trace <id>`;
}

export function guestTermsText(
  { may_ask, needs_approval, expires_at }: Guest,
  now: number,
): string {
  const left = expires_at ? Date.parse(expires_at) - now : Infinity;
  if (left <= 0) return "its token has expired, and `tincan connect` makes another";
  const approval = needs_approval ? "with your approval" : "with no approval";
  const lifetime = expires_at ? `for ${formatDuration(left)} more` : "until it is removed";
  return `can ask ${may_ask.join(", ") || "nobody"}, ${approval}, ${lifetime}`;
}
