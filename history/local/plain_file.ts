/** Reading a plain file of JSON lines in pieces, and finding words in it without parsing it. */
import { Buffer } from "node:buffer";
import { KIB } from "../../protocol/limits.ts";

/** Latin-1, one character per byte: V8 searches a string five times as fast as it does bytes. */
export interface Chunk {
  text: string;
  offset: number;
}

export const CHUNK_BYTES = 64 * KIB;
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

/** Tells whether JSON, given piece by piece as Latin-1, may hold one of the words in any case. */
export function wordFinder(words: string[]): (piece: string) => boolean {
  // One pattern for each word, since V8 skips ahead much less in a list of alternatives.
  const patterns = words.map(patternFor);
  let unfinished = "";
  return (piece) => {
    const seam = unfinished && unfinished + piece.slice(0, SEAM_BYTES);
    unfinished = piece.endsWith("\n") ? "" : piece.slice(-SEAM_BYTES);
    return patterns.some((pattern) => pattern.test(piece) || pattern.test(seam));
  };
}

const patterns = new Map<string, RegExp>();
const REMEMBERED_PATTERNS = 100;

function patternFor(word: string): RegExp {
  if (patterns.size > REMEMBERED_PATTERNS) patterns.clear();
  if (!patterns.has(word)) {
    // JSON has several ways to write what separates a phrase or a path, so one part stands for it.
    const parts = word.normalize("NFC").replace(/[ßẞ]/g, "ss").split(/[\s"\\/<>&'\p{Cc}]/u);
    const longest = parts.reduce((a, b) => b.length > a.length ? b : a);
    const letters = longest.match(/ss|./giu)?.slice(0, LONGEST_WORD) ?? [];
    patterns.set(word, new RegExp(letters.map(spellingsOf).join(""), "i"));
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

/** How a search may pass over the turns that hold none of its words. */
export interface Skim {
  /** Matches inside a line that begins a turn. */
  turnStart(): RegExp;
  /** Sticky. Matches a whole line that must be read wherever it stands, such as a title. */
  landmark?: RegExp;
  /** Called where turns were passed over. */
  onGap(): void;
}

/**
 * The file from `from` on, without the stretches of turns that hold none of the words. The stretch
 * after one that does is kept, as it may undo that turn, and so are the last two.
 */
export function* skimmed(
  path: string,
  from: number,
  words: string[],
  { turnStart, landmark, onGap }: Skim,
): Generator<Chunk> {
  const holdsWord = wordFinder(words);
  const landmarks = new Set<string>();
  let readTo = from;
  let previous = from;
  let start = from;
  let isWanted = true;
  let followsWanted = false;
  let isAtLineStart = true;
  let nextSearch = from;

  function* read(from: number, to?: number): Generator<Chunk> {
    if (from > readTo) onGap();
    yield* chunksOf(path, Math.max(from, readTo), to);
    readTo = to ?? Infinity;
  }

  function look(text: string): void {
    isWanted ||= holdsWord(text);
    for (let at = 0; landmark && at < text.length; at = text.indexOf("\n", at) + 1 || Infinity) {
      landmark.lastIndex = at;
      const line = landmark.exec(text)?.[0];
      if (!line || landmarks.has(line)) continue;
      // Each keeps its whole chunk in memory.
      if (landmarks.size > 20) landmarks.clear();
      landmarks.add(line);
      isWanted = true;
    }
  }

  for (const { text, offset } of chunksOf(path, from)) {
    const searchFrom: number = isAtLineStart ? 0 : text.indexOf("\n") + 1 || text.length;
    const isDue = offset >= nextSearch;
    const found = isDue ? text.slice(searchFrom).search(turnStart()) : -1;
    // Where turns are long, looking for each one's start would cost as much as the search itself.
    if (isDue) nextSearch = offset + 5 * (found < 0 ? text.length : found);
    const cut = found < 0 ? 0 : text.lastIndexOf("\n", searchFrom + found) + 1;
    isAtLineStart = text.endsWith("\n");
    if (found >= 0) {
      if (cut > 0) look(text.slice(0, cut));
      if (isWanted || followsWanted) yield* read(start, offset + cut);
      [previous, start, followsWanted, isWanted] = [start, offset + cut, isWanted, false];
    }
    look(text.slice(cut));
  }
  yield* read(previous);
}
