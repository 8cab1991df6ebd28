import type { Reading, Turn } from "../conversation.ts";

/** How much of one conversation's text is kept, in characters. */
const MAX_CHARACTERS = 8_000_000;
const TRIM_EVERY = MAX_CHARACTERS / 16;
/** What a turn costs in memory besides its text, in the same unit. */
const TURN_OVERHEAD = 200;
/** Kept beyond what is needed, in case an edit undoes the newest turns. */
const SPARE_TURNS = 50;

interface Entry {
  turn: Turn;
  index: number;
  isWanted?: boolean;
  group?: string;
}

const sizeOf = (turn: Turn): number => turn.prompt.length + turn.answer.length + TURN_OVERHEAD;

/** The turns of one conversation as its file is read, in bounded memory. */
export class TurnLog {
  /** The owner's turn that is being answered. Undefined while someone else's is. */
  current: Turn | undefined;
  /** How many turns there are, counting those that are no longer kept. */
  length = 0;
  #entries: Entry[] = [];
  #opening: Entry | undefined;
  #sizeSinceTrim = 0;
  /** The index of the oldest wanted turn that was dropped. */
  #lostFrom = Infinity;

  constructor(private readonly reading: Reading) {}

  /** The first prompt that the owner typed, which names a conversation that has no title. */
  get opening(): string {
    return this.#opening?.turn.prompt ?? "";
  }

  get newest(): Turn | undefined {
    return this.#entries.at(-1)?.turn;
  }

  begin(turn: Turn): void {
    if (this.newest) this.#sizeSinceTrim += sizeOf(this.newest);
    if (this.#sizeSinceTrim > TRIM_EVERY) this.#trim();
    const entry = { turn, index: this.length };
    this.length++;
    this.#entries.push(entry);
    if (!turn.unattended && turn.at >= (this.reading.since ?? -Infinity)) this.#opening ??= entry;
    this.current = turn;
  }

  /** Forgets all but the first `length` turns, as editing an earlier prompt does. */
  rewindTo(length: number): void {
    this.length = Math.min(length, this.length);
    while ((this.#entries.at(-1)?.index ?? -1) >= this.length) this.#entries.pop();
    if (this.#opening && this.#opening.index >= this.length) this.#opening = undefined;
    if (this.#lostFrom >= this.length) this.#lostFrom = Infinity;
    this.current = undefined;
  }

  /** The turns that are kept, oldest first. It notes if any that were needed are not among them. */
  finish(): Turn[] {
    const { count = Infinity, isWanted, note } = this.reading;
    const turns = this.#entries.map(({ turn }) => turn);
    if (this.#lostFrom < Infinity && turns.filter(isWanted).length < count) {
      note("A very long conversation is without its oldest turns.");
    }
    return turns;
  }

  #trim(): void {
    const { count = Infinity, isWanted, groupOf } = this.reading;
    const kept: Entry[] = [];
    let size = 0;
    const wanted = new Map<string, number>();
    for (const [age, entry] of this.#entries.reverse().entries()) {
      entry.isWanted ??= isWanted(entry.turn);
      const group = entry.group ??= (entry.isWanted && groupOf?.(entry.turn)) || "";
      if (entry.isWanted) wanted.set(group, (wanted.get(group) ?? 0) + 1);
      const isNeeded = entry.isWanted && wanted.get(group)! <= count + SPARE_TURNS;
      const isUseful = isNeeded || age < SPARE_TURNS;
      if (isUseful) size += sizeOf(entry.turn);
      if (isUseful && size <= MAX_CHARACTERS) kept.push(entry);
      else if (entry.isWanted) this.#lostFrom = Math.min(this.#lostFrom, entry.index);
    }
    this.#entries = kept.reverse();
    this.#sizeSinceTrim = 0;
  }
}
