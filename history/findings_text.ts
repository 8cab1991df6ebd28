import { escapeLine, escapeText } from "../host/cli/terminal.ts";
import type { Image } from "../client/service/images.ts";
import { excerpt, oneLine } from "./conversation.ts";
import type { Findings } from "./query/look_up.ts";
import type { Query } from "./query/query.ts";
import { type Found, stemOf } from "./query/ranking.ts";
import { sourceNamed } from "./sources.ts";

interface Layout {
  /** The most characters shown of each prompt and each answer. */
  lengths: { prompt: number; answer: number };
  /** The name or path of each image that goes with the text. */
  files: Map<Image, string>;
}

/**
 * The fixed template, in pieces to be joined by newlines, so that a long conversation is never in
 * memory twice. Every line of a prompt or an answer is quoted, so none can imitate the template.
 */
export function* findingsText(findings: Findings, layout: Layout): Generator<string> {
  const { query, sources, found, remarks } = findings;
  const labels = sources.map(labelOf);
  const what = description(query);
  if (found.length === 0) return yield `Found no ${listOf(labels, "or")} ${what}.`;
  const isRanked = query.weights?.length && !query.order;
  const order = isRanked ? "best" : query.order === "oldest" ? "earliest" : "latest";
  yield `${listOf(labels, "and")}${query.mode === "conversation" ? "" : `, ${order} ${what}`}:`;
  yield* remarks.map(escapeLine);
  const kindOf = ({ source }: Found): string => sources.length > 1 ? `${labelOf(source)}  ` : "";
  if (query.mode === "list") return yield* found.map((one) => listLine(one, kindOf(one)));
  for (const one of found) {
    const from = sources.length > 1 ? ` (${labelOf(one.source)})` : "";
    yield `\nConversation ${escapeLine(one.id)} ${inQuotes(one.title)}${placeOf(one)}${from}`;
    if (one.turns.length === 0) yield "It has no such prompt.";
    for (const [index, turn] of one.turns.entries()) {
      yield `${index > 0 ? "\n" : ""}${turnText(turn, layout)}`;
    }
  }
}

/** How the question was read. */
function description({ mode, terms, match, period, with_images }: Query): string {
  const words = terms.map(inQuotes).join(match === "all" ? " and " : ", ");
  return [
    mode === "list" ? "conversations" : "prompts",
    words && `matching ${words}`,
    with_images && "with images",
    period?.from && `from ${timeText(period.from)}`,
    period && `until ${timeText(period.to)}`,
  ].filter(Boolean).join(" ");
}

const labelOf = (source: string): string => sourceNamed(source).label;
const listOf = (words: string[], last: string): string =>
  [words.slice(0, -1).join(", "), words.at(-1)].filter(Boolean).join(` ${last} `);
export const inQuotes = (text: string): string => escapeLine(JSON.stringify(text));
const timeText = (at: number): string => `${new Date(at).toISOString().slice(0, 16)}Z`;
const placeOf = ({ cwd }: Found): string => cwd ? ` in ${inQuotes(oneLine(cwd, 200))}` : "";

function listLine(found: Found, source: string): string {
  const { updatedAt, id, title } = found;
  const columns = [timeText(updatedAt), source + escapeLine(id), inQuotes(oneLine(title, 80))];
  return columns.join("  ") + placeOf(found);
}

const MAX_FILES_SHOWN = 10;

export function turnText(turn: Found["turns"][number], { lengths, files }: Layout): string {
  const { at, prompt, answer, images, unattended, sender, matched = [] } = turn;
  const quoted = (text: string, length: number): string =>
    escapeText(excerptWith(matched, text, length)).replace(/^/gm, "> ");
  const asked = unattended ? "A script asked" : "Asked";
  const names = imageNames(images, files);
  const edited = (turn.files ?? []).toSorted((a, b) =>
    Number(indexOf(matched, b) >= 0) - Number(indexOf(matched, a) >= 0)
  );
  return [
    `${sender ? `Mail from ${escapeLine(oneLine(sender, 80))}` : asked} at ${timeText(at)}:`,
    quoted(prompt, lengths.prompt),
    ...!answer
      ? ["No answer in words."]
      : lengths.answer > 0
      ? ["Answer:", quoted(answer, lengths.answer)]
      : [],
    ...edited.length > 0 ? [`Edited: ${pathList(edited, MAX_FILES_SHOWN)}`] : [],
    ...names.length > 0 ? [`Images: ${names.join(", ")}`] : [],
    ...matched.length > 0 ? [`Matched: ${matched.map(inQuotes).join(", ")}`] : [],
  ].join("\n");
}

export function pathList(paths: string[], most: number): string {
  const more = paths.length > most ? [`and ${paths.length - most} more`] : [];
  return [...paths.slice(0, most).map((path) => inQuotes(excerpt(path, 200))), ...more].join(", ");
}

/** Where the first of the terms that the text holds is, or -1. */
function indexOf(terms: string[], text: string): number {
  return terms.map((term) => text.search(new RegExp(RegExp.escape(stemOf(term)), "iu")))
    .find((index) => index >= 0) ?? -1;
}

/** The start of a text, and the place of a term if that comes later. */
function excerptWith(terms: string[], text: string, length: number): string {
  const at = text.length > length ? indexOf(terms, text) : -1;
  if (at < length * 0.9) return excerpt(text, length);
  const around = text.slice(at - length / 4).replace(/^[\udc00-\udfff]/, "");
  return `${excerpt(text, length / 3)} ${excerpt(around, length * 2 / 3)}`;
}

/** Images that were not fetched are only counted, since a turn may have any number. */
function imageNames(images: Image[], files: Layout["files"]): string[] {
  return [...Map.groupBy(images, ({ by }) => by)].flatMap(([by, group]) => {
    const names = group.flatMap((image) => files.get(image) ?? []).map(escapeLine);
    if (names.length < group.length) names.push(`${group.length - names.length} not fetched`);
    return names.map((name) => `${name} (${by === "owner" ? "uploaded" : "generated"})`);
  });
}
