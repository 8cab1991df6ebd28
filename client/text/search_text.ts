import type { SearchHit } from "../../protocol/wire.ts";
import { ago, excerpt } from "./phrases.ts";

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
    const title = `${request_id}  ${from} → ${to}  ${status}, ${ago(created_at, now)}`;
    return [title, ...parts].join("\n");
  }).join("\n");
}
