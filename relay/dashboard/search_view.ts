import { html } from "hono/html";
import type { SearchHit } from "../../protocol/wire.ts";
import { escapeLine } from "../../host/cli/terminal.ts";
import { count } from "../../client/text/phrases.ts";
import type { View } from "./frame.ts";
import { type Html, linkedRow, rows, statusBadge, when } from "./parts.ts";

export const HITS_SHOWN = 50;

/** A snippet has its matches in brackets. */
const MATCH = /(\[[^[\]]+\])/;

export function searchView(hits: SearchHit[], query: string, now: number): View {
  const title = hits.length === HITS_SHOWN
    ? `The newest ${HITS_SHOWN} matches`
    : count(hits.length, "match", "matches");
  const items = hits.map((hit) => rowOf(hit, query, now));
  const list = rows(items, "Every word must match. Try fewer.");
  return { title, content: html`<section id="hits" aria-label="Matches">${list}</section>` };
}

function rowOf(hit: SearchHit, query: string, now: number): Html {
  const { request_id: id, from, to, snippet, question_snippet, reply_snippet } = hit;
  const matching = Object.entries({
    request: snippet,
    question: question_snippet,
    reply: reply_snippet,
  })
    .find(([, text]) => text && MATCH.test(text));
  // The page's script scrolls on from the message to the words of `find`.
  const href = `?chain=${id}&find=${encodeURIComponent(query)}#${matching?.[0] ?? "request"}-${id}`;
  const texts = [snippet, question_snippet, reply_snippet, hit.attachment_names?.join(", ")];
  return linkedRow(
    { id: `hit-${id}`, href, from, to },
    html`${statusBadge(hit)} ${when(hit.created_at, now)}`,
    texts.map((text) => text && html`<span class="snippet">${marked(text)}</span>`),
  );
}

/** The brackets stay, since a message may have brackets of its own. */
function marked(snippet: string): (Html | string)[] {
  return escapeLine(snippet.replace(/\s+/g, " ")).split(MATCH)
    .map((part, at) => at % 2 ? html`<mark>${part}</mark>` : part);
}
