/**
 * Searching a long conversation without parsing most of it. A scan of its bytes cuts it into
 * stretches of whole turns, and notes the best that each could offer. The app's reader then reads
 * the few that can still win, and only what it finds there counts.
 */
import { timeOf } from "../../extension/loose_json.ts";
import type { Prospect, Skimming, Stretch } from "../conversation.ts";
import { type Chunk, chunksOf, wordFinder } from "./plain_file.ts";

/** One conversation's stretches. It is read again and again, with more of them each time. */
export class Skimmer implements Skimming {
  #parts = new Map<string, { stretches: Stretch[]; chosen: Set<number> }>();
  #batch = 1;

  constructor(readonly words: string[], private readonly oldestFirst = false) {}

  get hasStretches(): boolean {
    return this.#parts.size > 0;
  }

  ranges(file: string, scan: () => Stretch[], from = 0): [start: number, end: number][] {
    const { stretches, chosen } = this.#parts.getOrInsertComputed(
      file,
      () => ({ stretches: scan(), chosen: new Set() }),
    );
    const startOf = (index: number): number => stretches[index]?.start ?? Infinity;
    // A turn may lean on the one before it, and go on after the next prompt.
    const isWanted = (index: number): boolean =>
      [index - 1, index, index + 1].some((near) => chosen.has(near)) ||
      stretches[index]!.isPinned || startOf(index) <= from || index >= stretches.length - 2;
    const ranges: [number, number][] = [];
    // All from a prompt to its edit is read or none, so the reader sees which turns are gone.
    for (let end = stretches.length, first = end; end > 0; end = first) {
      let isRead = false;
      for (let index = --first; index >= first; index--) {
        first = Math.min(first, stretches[index]!.reach);
        isRead ||= isWanted(index);
      }
      if (!isRead || startOf(end) <= from) continue;
      const last = ranges[0]?.[0] === startOf(end) ? ranges.shift()![1] : startOf(end);
      ranges.unshift([Math.max(from, startOf(first)), last]);
    }
    return ranges;
  }

  /** Chooses more of the stretches that can beat what has been found. False if there are none. */
  widen(isRival: (prospect: Prospect) => boolean): boolean {
    let hasGrown = false;
    for (const { stretches, chosen } of this.#parts.values()) {
      const rivals = (this.oldestFirst ? [...stretches.keys()] : [...stretches.keys()].reverse())
        .values().filter((index) => !chosen.has(index) && stretches[index]!.mayWin(isRival));
      for (const index of rivals.take(this.#batch)) hasGrown = Boolean(chosen.add(index));
    }
    // All the readings together then cost little more than the last.
    this.#batch *= 4;
    return hasGrown;
  }
}

/** What can be told of an app's file without parsing it. */
export interface Layout {
  /** Matches inside a line that begins a turn. It may depend on the text, which comes in order. */
  turnStart(text: string): RegExp;
  /** Matches the start of a line that has none of the owner's words. */
  answer: RegExp;
  /** Matches where such a line has some after all, in reply to a call. */
  reply?: RegExp;
  /** The parts of some lines in which the path of an edited file may stand. */
  pathsIn(text: string): string;
  /** Sticky. Matches the start of a line whose last of its kind must be read, such as a title. */
  landmark?: RegExp;
  /** Is given each line, in order. Returns the earliest stretch that the line undoes or repeats. */
  reachOf(text: string, lineStart: number, stretch: number): number | undefined;
}

/** `pathsIn` for an app whose tools take a `file_path` or the like. */
export const filePathsIn = (text: string): string =>
  text.includes("_path") ? text.match(/_path": ?"(?:[^"\\]|\\.)*/g)?.join("\n") ?? "" : "";

/** Nobody edits a prompt thousands of turns back. */
export const MAX_REWIND = 10_000;
/** An earlier one counts if the last turns out to be another session's. */
const LANDMARKS_OF_A_KIND = 5;

const BUCKETS = 1 << 14;
const BUCKET_SIZE = 8;

/** A number for each of the last few times `MAX_REWIND` keys. A Map takes 80 MB more to churn. */
export class RecentKeys {
  #hashes = new Float64Array(BUCKETS * BUCKET_SIZE);
  #values = new Float64Array(BUCKETS * BUCKET_SIZE);
  #added = new Uint8Array(BUCKETS);

  /** Returns the value that it replaces. */
  swap(key: string, value: number): number | undefined {
    const hash = hashOf(key);
    const bucket = hash & (BUCKETS - 1);
    const first = bucket * BUCKET_SIZE;
    let slot = first;
    while (slot < first + BUCKET_SIZE && this.#hashes[slot] !== hash) slot++;
    const known = slot < first + BUCKET_SIZE ? this.#values[slot] : undefined;
    if (known === undefined) slot = first + this.#added[bucket]!++ % BUCKET_SIZE;
    this.#hashes[slot] = hash;
    this.#values[slot] = value;
    return known;
  }
}

/** 52 bits, from FNV-1a with two multipliers. */
export function hashOf(text: string): number {
  let low = 0x811c9dc5 | 0;
  let high = 1;
  for (let at = 0; at < text.length; at++) {
    const code = text.charCodeAt(at);
    low = Math.imul(low ^ code, 0x01000193);
    high = Math.imul(high ^ code, 0x5bd1e995);
  }
  return (high >>> 12) * 2 ** 32 + (low >>> 0);
}

/** Matches a sticky or global pattern from a place in a text. */
export function matchAt(pattern: RegExp, text: string, at: number): RegExpExecArray | null {
  pattern.lastIndex = at;
  return pattern.exec(text);
}

const TIMESTAMP = /"timestamp": ?"([^"]+)"/;

/** The stretches of a file of JSON lines. Each is about a chunk long, or else one long turn. */
export function stretchesOf(path: string, words: string[], layout: Layout): Stretch[] {
  const scan = new Scan(words, layout);
  for (const chunk of chunksOf(path)) scan.take(chunk);
  return scan.finish();
}

/** Sets of words, as in a `Prospect`. */
type Sighting = Pick<Prospect, "held" | "typed" | "edited">;

class Scan {
  readonly #stretches: (Omit<Stretch, "mayWin"> & { at?: number; turns: Sighting[] })[] = [];
  readonly #inFile: (piece: string) => number;
  readonly #inLine: (line: string, among: number) => number;
  readonly #landmarks = new Map<string, number[]>();
  #turn: Sighting = { held: 0, typed: 0, edited: 0 };
  #isAtLineStart = true;
  #nextSearch = 0;

  constructor(words: string[], private readonly layout: Layout) {
    this.#inFile = wordFinder(words);
    this.#inLine = wordFinder(words, { isInPieces: false });
    this.#stretches.push({ start: 0, reach: 0, turns: [] });
  }

  take({ text, offset }: Chunk): void {
    const firstLine = this.#isAtLineStart ? 0 : text.indexOf("\n") + 1 || text.length;
    const turnStart = this.layout.turnStart(text);
    const isDue = offset >= this.#nextSearch;
    const found = isDue ? text.slice(firstLine).search(turnStart) : -1;
    // Where turns are long, looking for each one's start would cost as much as the search itself.
    if (isDue) this.#nextSearch = offset + 5 * (found < 0 ? text.length : found);
    const cut = found < 0 ? 0 : text.lastIndexOf("\n", firstLine + found) + 1;
    if (cut > 0) this.#look(text.slice(0, cut), turnStart);
    if (found >= 0) {
      this.#endTurn();
      const at = timeOf(TIMESTAMP.exec(text.slice(cut))?.[1]);
      this.#stretches.push({ start: offset + cut, reach: this.#stretches.length, at, turns: [] });
    }
    this.#look(text.slice(cut), turnStart);
  }

  finish(): Stretch[] {
    this.#endTurn();
    const stretches = this.#stretches;
    for (const index of [...this.#landmarks.values()].flat()) stretches[index]!.isPinned = true;
    let latest = -Infinity;
    return stretches.map(({ turns, at = -Infinity, ...stretch }, index) => {
      // Rows that were written again have their old times, so the next start may be no bound.
      latest = Math.max(latest, at);
      const next = stretches[index + 1]?.at ?? Infinity;
      const times = { from: at, to: next >= at ? Math.max(next, latest) : latest };
      return {
        ...stretch,
        mayWin: (isRival) => turns.some((one) => isRival({ ...one, ...times })),
      };
    });
  }

  #look(text: string, turnStart: RegExp): void {
    const isWhole = this.#isAtLineStart && text.endsWith("\n");
    this.#followLines(text);
    const present = this.#inFile(text);
    if (!present) return;
    const { pathsIn, answer, reply } = this.layout;
    const edited = isWhole ? this.#inLine(pathsIn(text), present) : present;
    const hasReply = reply?.test(text);
    // No turn here can do better than one whose prompt has every word that is here.
    for (let at = 0; isWhole && (this.#turn.typed & present) !== present;) {
      if (at === text.length) return;
      const line = text.slice(at, at = text.indexOf("\n", at) + 1);
      const isAnswer = answer.test(line) && !(hasReply && reply?.test(line));
      const hasAll = (this.#turn.held & present) === present;
      if (!isAnswer && !hasAll && turnStart.test(line)) this.#endTurn();
      const sought = present & ~(isAnswer ? this.#turn.held : this.#turn.typed);
      const held = sought && this.#inLine(line, sought);
      this.#see(held, isAnswer ? 0 : held, edited & (held | this.#turn.held));
    }
    this.#see(present, present, edited);
  }

  #followLines(text: string): void {
    const { landmark, reachOf } = this.layout;
    const index = this.#stretches.length - 1;
    const stretch = this.#stretches[index]!;
    let at = this.#isAtLineStart ? 0 : text.indexOf("\n") + 1 || Infinity;
    for (; at < text.length; at = text.indexOf("\n", at) + 1 || Infinity) {
      stretch.reach = Math.min(stretch.reach, reachOf(text, at, index) ?? index);
      const kind = landmark && matchAt(landmark, text, at)?.[0];
      const known = kind && this.#landmarks.getOrInsert(kind, []);
      if (known && known.push(index) > LANDMARKS_OF_A_KIND) known.shift();
    }
    this.#isAtLineStart = text.endsWith("\n");
  }

  #see(held: number, typed: number, edited: number): void {
    this.#turn.held |= held;
    this.#turn.typed |= typed;
    this.#turn.edited |= edited;
  }

  #endTurn(): void {
    const { held, typed, edited } = this.#turn;
    if (!held) return;
    const { turns } = this.#stretches.at(-1)!;
    const alike = turns.find((one) => one.held === held);
    if (alike) [alike.typed, alike.edited] = [alike.typed | typed, alike.edited | edited];
    else turns.push(this.#turn);
    this.#turn = { held: 0, typed: 0, edited: 0 };
  }
}
