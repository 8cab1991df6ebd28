import { formatSize } from "../../protocol/bytes.ts";
import { formatDuration } from "../../protocol/duration.ts";
import type { Attachment } from "../../protocol/wire.ts";
import { inertLine, inertText } from "../../host/cli/inert.ts";

/** `1 reply`, `2 replies`. */
export function count(n: number, one: string, many = `${one}s`): string {
  return `${n} ${n === 1 ? one : many}`;
}

/** `1 reply and 2 requests`, leaving out what there is none of. */
export function countMail(replies: number, requests: number): string {
  return [replies && count(replies, "reply", "replies"), requests && count(requests, "request")]
    .filter(Boolean).join(" and ");
}

export function ago(time: string, now: number): string {
  const ms = now - Date.parse(time);
  return ms < 1000 ? "just now" : `${formatDuration(ms)} ago`;
}

/** Another agent's text, every line marked, so that none of it can pass for tincan's own. */
export function quote(body: string): string {
  return `> ${inertText(body).replace(/\n$/, "").replaceAll("\n", "\n> ")}`;
}

/** The start of another agent's text, on one line and in quotes that it cannot close. */
export function excerpt(body: string, length: number): string {
  const start = body.slice(0, length).toWellFormed().replace(/\s+/g, " ").trim();
  return `"${inertLine(start.replace(/["\\]/g, "\\$&"))}${body.length > length ? "…" : ""}"`;
}

export function attachmentText({ id, name, mime, size }: Attachment): string {
  const facts = [name && excerpt(name, 60), mime && inertLine(mime), formatSize(size ?? 0)];
  return `${id} (${facts.filter(Boolean).join(", ")})`;
}
