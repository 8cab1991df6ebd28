/** Pieces that the views share. `html` escapes every value that is not itself made by `html`. */
import { html } from "hono/html";
import { splitAddress } from "../../protocol/names.ts";
import type { Status } from "../../protocol/wire.ts";
import { escapeLine } from "../../host/cli/terminal.ts";
import { sha256Bytes } from "../../host/sha256.ts";
import { ago } from "../../client/text/phrases.ts";
import type { Standing } from "../team/standing.ts";

export type Html = ReturnType<typeof html>;
export type Tone = "good" | "busy" | "warn" | "bad" | "quiet";

const EXCERPT_CHARACTERS = 160;
/** As many as page.css has. */
const HUES = 8;

export const TONES: Record<Status, Tone> = {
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

export function statusBadge({ status, kind }: { status: Status; kind?: string }): Html {
  if (kind === "notify" && status === "claimed") return badge("quiet", "read");
  return badge(TONES[status], status.replace("_", " "));
}

export function route(from: string, to: string): Html {
  return html`<b>${from} <span class="to" role="img" aria-label="to">→</span> ${to}</b>`;
}

/** An agent's initial, on a colour that is always its own. */
export function avatar(address: string): Html {
  const { agent } = splitAddress(address);
  const hue = sha256Bytes(agent)[1]! % HUES;
  return html`<i class="avatar hue-${hue}" data-initial="${agent[0]}" aria-hidden="true"></i>`;
}

export function when(time: string, now: number): Html {
  return html`<time datetime="${time}" title="${time}">${ago(time, now)}</time>`;
}

/** A clause of ours, made to stand alone. */
export function sentence(clause: string, end = "."): string {
  const text = clause.charAt(0).toUpperCase() + clause.slice(1);
  return /(^|[.?!])$/.test(text) ? text : text + end;
}

/** Our own sentence, with its backticked commands set as code. */
export function advice(text: string): Html {
  return html`${text.split("`").map((part, at) => at % 2 ? html`<code>${part}</code>` : part)}`;
}

export function causeAndFix({ cause, fix }: Standing): Html {
  if (!fix) return html`<p class="muted small">Now: ${escapeLine(cause)}.</p>`;
  return html`
    <dl>
      <dt>Cause</dt>
      <dd>${escapeLine(cause)}.</dd>
      <dt>Fix</dt>
      <dd>${advice(fix)}</dd>
    </dl>
  `;
}

export function panel(id: string, title: string, content: Html, aside?: Html): Html {
  return html`
    <section id="${id}" aria-labelledby="${id}-title">
      <div class="title"><h2 id="${id}-title">${title}</h2> ${aside}</div>
      ${content}
    </section>
  `;
}

/** A list of `li`s, or a sentence if there are none. */
export function rows(items: Html[], ifNone = ""): Html {
  if (items.length === 0) return html`<p class="muted none">${ifNone}</p>`;
  return html`<ul class="rows">${items}</ul>`;
}

export function excerpt(text: string): Html {
  const start = text.slice(0, EXCERPT_CHARACTERS).toWellFormed().replace(/\s+/g, " ");
  const line = escapeLine(start) + (text.length > EXCERPT_CHARACTERS ? "…" : "");
  return html`<span class="excerpt">${line}</span>`;
}

/** A row of a list, which leads to a chain. */
export function linkedRow(
  { id, href, from, to }: { id: string; href: string; from: string; to: string },
  labels: unknown,
  text: unknown,
): Html {
  return html`
    <li id="${id}">
      <a class="row" href="${href}">
        ${avatar(from)}
        <span class="line">${route(from, to)} ${labels}</span>
        <span class="text">${text}</span>
      </a>
    </li>
  `;
}
