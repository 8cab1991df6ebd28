/** Pieces that the views share. `html` escapes every value that is not itself made by `html`. */
import { html } from "hono/html";
import { formatSize } from "../../protocol/bytes.ts";
import type { Attachment, Status } from "../../protocol/wire.ts";
import { inertLine, inertText } from "../../host/cli/inert.ts";
import { ago } from "../../client/text/phrases.ts";

export type Html = ReturnType<typeof html>;
export type Tone = "good" | "busy" | "warn" | "bad" | "quiet";

/** The formats that cannot carry a script. SVG can. */
export const IMAGE_TYPES = ["image/png", "image/jpeg", "image/gif", "image/webp"];

const EXCERPT_CHARACTERS = 160;

const TONES: Record<Status, Tone> = {
  held: "warn",
  needs_input: "warn",
  queued: "busy",
  delivered: "busy",
  claimed: "busy",
  answered: "good",
  failed: "bad",
  declined: "bad",
  expired: "bad",
  cancelled: "quiet",
};

export function badge(tone: Tone, text: string): Html {
  return html`<span class="badge ${tone}">${text}</span>`;
}

export function statusBadge(status: Status): Html {
  return badge(TONES[status], status.replace("_", " "));
}

export function route(from: string, to: string): Html {
  return html`<b>${from} <span role="img" aria-label="to">→</span> ${to}</b>`;
}

export function when(time: string, now: number): Html {
  return html`<time datetime="${time}" title="${time}">${ago(time, now)}</time>`;
}

/** Our own sentence, with its backticked commands set as code. */
export function advice(text: string): Html {
  return html`${text.split("`").map((part, at) => at % 2 ? html`<code>${part}</code>` : part)}`;
}

export function panel(id: string, title: string, content: Html): Html {
  return html`<section id="${id}" aria-labelledby="${id}-title">
    <h2 id="${id}-title">${title}</h2>${content}</section>`;
}

export function excerpt(text: string): Html {
  const start = text.slice(0, EXCERPT_CHARACTERS).toWellFormed().replace(/\s+/g, " ");
  const line = inertLine(start) + (text.length > EXCERPT_CHARACTERS ? "…" : "");
  return html`<span class="excerpt">${line}</span>`;
}

/** A whole message. Nothing is cut or folded, since the owner may approve it on what is shown. */
export function message(
  { body, attachments = [] }: { body: string; attachments?: Attachment[] },
): Html {
  return html`${body && html`<pre class="body">${inertText(body)}</pre>`}${attachments.map(file)}`;
}

function file({ id, name, mime = "", size = 0, deleted }: Attachment): Html {
  const label = inertLine(name ?? id);
  if (deleted) return html`<p class="file muted">${label} (deleted)</p>`;
  const preview = IMAGE_TYPES.includes(mime) &&
    html`<img src="ui/files/${id}" alt="Attached image ${label}">`;
  return html`<p class="file">${preview}<a href="ui/files/${id}" download="${label}">${label}</a>
    <span class="muted">${formatSize(size)}</span></p>`;
}

/** What the owner can do with an open request. */
export function actions({ id, from, to }: { id: string; from: string; to: string }, status: Status): Html {
  const which = `request from ${from} to ${to}`;
  if (status !== "held") {
    return html`<form class="actions" action="ui/requests/${id}/cancel" data-done="Cancelled the ${which}.">
      <button aria-label="Cancel ${which}">Cancel</button></form>`;
  }
  // Two forms, so that Enter in the reason cannot approve.
  return html`<div class="actions">
    <form action="ui/requests/${id}/approve" data-done="Approved the ${which}.">
      <button class="primary" aria-label="Approve ${which}">Approve</button></form>
    <form action="ui/requests/${id}/deny" data-done="Denied the ${which}.">
      <button aria-label="Deny ${which}">Deny</button>
      <input name="reason" aria-label="Reason for denying" placeholder="Reason (optional)" autocomplete="off">
    </form></div>`;
}
