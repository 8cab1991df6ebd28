import { html } from "hono/html";
import type { SearchHit } from "../../protocol/wire.ts";
import { escapeLine } from "../../host/cli/terminal.ts";
import { count } from "../../client/text/phrases.ts";
import { wordsIn } from "../search/words.ts";
import type { View } from "./frame.ts";
import { type Html, linkedRow, rows, statusBadge, when } from "./parts.ts";

export const HITS_SHOWN = 50;

/** A snippet has its matches in brackets. */
const BRACKETED = /\[([^[\]\s]+)\]/;

export function searchView(hits: SearchHit[], query: string, now: number): View {
  const title = hits.length === HITS_SHOWN
    ? `The newest ${HITS_SHOWN} matches`
    : count(hits.length, "match", "matches");
  const items = hits.map((hit) => rowOf(hit, wordsIn(query), now));
  const list = rows(items, "Every word must match. Try fewer.");
  return { title, content: html`<section id="hits" aria-label="Matches">${list}</section>` };
}

function rowOf(hit: SearchHit, words: string[], now: number): Html {
  const { request_id: id, from, to, attachment_names = [] } = hit;
  const texts = { request: hit.snippet, question: hit.question_snippet, reply: hit.reply_snippet };
  const matches: { where: string; word: string }[] = [];
  const snippets = Object.entries(texts).map(([where, text = ""]) => {
    const parts = escapeLine(text.replace(/\s+/g, " ")).split(BRACKETED).map((part, at) => {
      if (at % 2 === 0) return part;
      // A message may have brackets of its own.
      const isMatch = wordsIn(part).some((word) => words.some((start) => word.startsWith(start)));
      if (!isMatch) return `[${part}]`;
      matches.push({ where, word: part });
      return html`<mark>${part}</mark>`;
    });
    return text && html`<span class="snippet">${parts}</span>`;
  });
  // The page's script scrolls on from the message to the first of the words in `find`.
  const find = new URLSearchParams({
    find: [...new Set(matches.map(({ word }) => word))].join(" "),
  });
  return linkedRow(
    {
      id: `hit-${id}`,
      href: `?chain=${id}&${find}#${matches[0]?.where ?? "request"}-${id}`,
      from,
      to,
    },
    html`${statusBadge(hit)} ${when(hit.created_at, now)}`,
    html`${snippets} <span class="muted small">${escapeLine(attachment_names.join(", "))}</span>`,
  );
}
