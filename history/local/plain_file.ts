/** Reading a plain file of JSON lines in pieces, and finding words in it without parsing it. */
import { Buffer } from "node:buffer";
import { KIB } from "../../protocol/limits.ts";

/** Latin-1, one character per byte: V8 searches a string five times as fast as it does bytes. */
export interface Chunk {
  text: string;
  offset: number;
}

export const CHUNK_BYTES = 64 * KIB;
/** A row shows its kind within this many bytes. */
export const HEAD_BYTES = 420;
const scratch = Buffer.allocUnsafe(CHUNK_BYTES);

/** A chunk ends with a whole line, unless a line is longer than a chunk. */
export function* chunksOf(path: string, from = 0, to = Infinity): Generator<Chunk> {
  using file = Deno.openSync(path);
  for (let offset = from, position = 0; offset < to;) {
    if (position !== offset) file.seekSync(offset, Deno.SeekMode.Start);
    const size = file.readSync(scratch.subarray(0, Math.min(CHUNK_BYTES, to - offset)));
    if (!size) return;
    const text = scratch.toString("latin1", 0, size);
    // Searching forwards is much the faster way to learn that there is no line end.
    const length = size === CHUNK_BYTES && text.includes("\n") ? text.lastIndexOf("\n") + 1 : size;
    position = offset + size;
    yield { text: text.slice(0, length), offset };
    offset += length;
  }
}

const LONGEST_WORD = 24;
/** Room for the longest word, with every letter decomposed and escaped. */
const SEAM_BYTES = 24 * LONGEST_WORD;

/**
 * Tells which of the words JSON, given as Latin-1, may hold in any case: a bit for each. Only those
 * `among` are looked for.
 */
export function wordFinder(
  words: string[],
  { isInPieces = true } = {},
): (piece: string, among?: number) => number {
  // One pattern for each word, since V8 skips ahead much less in a list of alternatives.
  const patterns = words.map(patternFor);
  let unfinished = "";
  return (piece, among = ~0) => {
    const seam = unfinished && unfinished + piece.slice(0, SEAM_BYTES);
    if (isInPieces) unfinished = piece.endsWith("\n") ? "" : piece.slice(-SEAM_BYTES);
    let held = 0;
    for (let index = 0; index < patterns.length; index++) {
      const pattern = patterns[index]!;
      const bit = 1 << index;
      if (among & bit && (pattern.test(piece) || (seam && pattern.test(seam)))) held |= bit;
    }
    return held;
  };
}

/** Follows a word. Every row has its keys, folder and branch, which are no part of a turn. */
const NOT_BOOKKEEPING =
  /(?!(?<="\w*)\w*":)(?<!"(?:cwd|gitBranch|slug|type|role|model|phase|entrypoint|userType|\w*uuid|sessionId|timestamp)": ?"[^"]{0,80})/;

const patterns = new Map<string, RegExp>();
const REMEMBERED_PATTERNS = 100;

function patternFor(word: string): RegExp {
  if (patterns.size > REMEMBERED_PATTERNS) patterns.clear();
  if (!patterns.has(word)) {
    // JSON has several ways to write what separates a phrase or a path, so one part stands for it.
    const parts = word.normalize("NFC").replace(/[ßẞ]/g, "ss").split(/[\s"\\/<>&'\p{Cc}]/u);
    const longest = parts.reduce((a, b) => b.length > a.length ? b : a);
    const letters = longest.match(/ss|./giu)?.slice(0, LONGEST_WORD) ?? [];
    patterns.set(word, new RegExp(letters.map(spellingsOf).join("") + NOT_BOOKKEEPING.source, "i"));
  }
  return patterns.get(word)!;
}

const ALSO_WRITTEN: Record<string, string[]> = { SS: ["ß", "ẞ"], Σ: ["σ", "ς"] };

function spellingsOf(letter: string): string {
  const upper = letter.toUpperCase();
  const forms = [letter, upper, letter.toLowerCase(), ...ALSO_WRITTEN[upper] ?? []]
    .flatMap((form) => [form, form.normalize("NFD")]);
  const escaped = (text: string): string =>
    text.replace(/[^ -~]/g, (unit) => `\\u${unit.charCodeAt(0).toString(16).padStart(4, "0")}`);
  const spellings = forms.flatMap((form) => [Buffer.from(form).toString("latin1"), escaped(form)])
    .map((spelling) => RegExp.escape(spelling.replace(/[A-Z]/g, (one) => one.toLowerCase())));
  const distinct = [...new Set(spellings)];
  return distinct.length === 1 ? distinct[0]! : `(?:${distinct.join("|")})`;
}
