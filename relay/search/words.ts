/** What search takes for a word, and how it shows a match. */
import { composed } from "../../protocol/bytes.ts";
import type { Slices } from "../slices.ts";

const UNSPACED = String.raw`[\p{Script=Han}\p{Script=Hiragana}\p{Script=Katakana}]`;

/** Runs of letters and digits. In scripts that use no spaces, each character counts as a word. */
const WORD = new RegExp(String.raw`${UNSPACED}|[[\p{L}\p{N}\p{M}]--${UNSPACED}]+`, "gv");

const BETWEEN_WORDS = new RegExp(String.raw`${UNSPACED}|[^\p{L}\p{N}\p{M}]`, "gv");

/** Accents, Hebrew's and Arabic's optional vowels, and emoji styles. Other marks are part of a spelling. */
const ACCENTS = /[\p{M}&&[\u0300-\u06ff\u1ab0-\u1aff\u1dc0-\u1dff\u20d0-\u20ff\ufe00-\ufe2f]]/gv;

/** Letters that Unicode does not take apart, as they are typed on a keyboard that lacks them. */
const PLAIN_LETTERS: Record<string, string> = {
  ß: "ss",
  æ: "ae",
  œ: "oe",
  ø: "o",
  ł: "l",
  đ: "d",
  ð: "d",
  þ: "th",
  ħ: "h",
  ı: "i",
  ς: "σ",
};
const SPECIAL_LETTERS = new RegExp(`[${Object.keys(PLAIN_LETTERS).join("")}]`, "g");

/** A longer word is known by its beginning. */
const MAX_WORD_LENGTH = 128;
/** A millisecond or two of finding words. */
export const PART_LENGTH = 4096;
/** The characters that a snippet shows around its first match. */
const BEFORE = 40;
const AFTER = 120;

function plain(text: string): string {
  return composed(text.toLowerCase()).normalize("NFD").replace(ACCENTS, "").normalize()
    .replace(SPECIAL_LETTERS, (letter) => PLAIN_LETTERS[letter]!);
}

/** The distinct words of a text, as the index has them. None can contain FTS5's syntax. */
export function wordsIn(text: string): string[] {
  const words = plain(text).match(WORD) ?? [];
  return [...new Set(words.map((word) => word.slice(0, MAX_WORD_LENGTH).toWellFormed()))];
}

/** The same, for a text of any length. */
export async function wordsInLong(text: string, slices: Slices): Promise<string[]> {
  const words = new Set<string>();
  for (const part of partsOf(text)) {
    for (const word of wordsIn(part)) words.add(word);
    await slices.step();
  }
  return [...words];
}

/** Cuts between words. */
function* partsOf(text: string): Generator<string> {
  for (let start = 0; start < text.length;) {
    BETWEEN_WORDS.lastIndex = start + PART_LENGTH;
    const end = BETWEEN_WORDS.exec(text)?.index ?? text.length;
    yield text.slice(start, end);
    start = end;
  }
}

/** The text around its first match, with each match in brackets, or undefined if it has none. */
export async function snippetOf(
  text: string,
  beginnings: string[],
  slices: Slices,
): Promise<string | undefined> {
  const isMatch = (typed: string): boolean =>
    wordsIn(typed).some((word) => beginnings.some((beginning) => word.startsWith(beginning)));
  let offset = 0;
  for (const part of partsOf(text)) {
    const first = isMatch(part) && part.matchAll(WORD).find(([word]) => isMatch(word));
    if (first) return around(text, offset + first.index, first[0].length, isMatch);
    offset += part.length;
    await slices.step();
  }
  return undefined;
}

/** The snippet of a text that has no match. */
export function openingOf(text: string): string | undefined {
  return around(text, 0, 0, () => false) || undefined;
}

function around(
  text: string,
  index: number,
  length: number,
  isMatch: (word: string) => boolean,
): string {
  const start = Math.max(0, index - BEFORE);
  const end = index + Math.min(length, AFTER) + AFTER;
  const marked = text.slice(start, end).toWellFormed()
    .replace(WORD, (word) => isMatch(word) ? `[${word}]` : word);
  return `${start > 0 ? "…" : ""}${marked}${end < text.length ? "…" : ""}`;
}
