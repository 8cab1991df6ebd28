import type { Reading, Turn } from "../conversation.ts";

/** How much of one conversation's text is held, in characters. */
const MAX_CHARACTERS = 8_000_000;
const TRIM_EVERY = MAX_CHARACTERS / 16;
/** What a turn costs in memory besides its text, in the same unit. */
const TURN_OVERHEAD = 200;
/** Kept though unwanted, so that the newest turn is still known after an edit undoes some. */
const NEWEST_KEPT = 50;

const sizeOf = (turn: Turn): number => turn.prompt.length + turn.answer.length + TURN_OVERHEAD;

/** The turns of one conversation as its file is read, in bounded memory. */
export class TurnLog {
  /** The owner's turn that is being answered. Undefined while someone else's is. */
  current: Turn | undefined;
  /** How many turns there are, counting those that are no longer held. */
  length = 0;
  #held: { turn: Turn; place: number; isWanted?: boolean }[] = [];
  #sizeSinceTrim = 0;

  constructor(private readonly reading: Reading) {}

  get turns(): Turn[] {
    return this.#held.map(({ turn }) => turn);
  }

  begin(turn: Turn): void {
    const previous = this.#held.at(-1);
    if (previous && (this.#sizeSinceTrim += sizeOf(previous.turn)) > TRIM_EVERY) this.#trim();
    this.#held.push({ turn, place: this.length++ });
    this.current = turn;
  }

  /** Forgets all but the first `length` turns, as editing an earlier prompt does. */
  rewindTo(length: number): void {
    this.length = Math.max(0, Math.min(length, this.length));
    while ((this.#held.at(-1)?.place ?? -1) >= this.length) this.#held.pop();
    this.current = undefined;
  }

  #trim(): void {
    let size = 0;
    this.#held = this.#held.reverse().filter((held, age) => {
      held.isWanted ??= this.reading.isWanted(held.turn);
      if (!held.isWanted && age >= NEWEST_KEPT) return false;
      if ((size += sizeOf(held.turn)) <= MAX_CHARACTERS) return true;
      if (held.isWanted) this.reading.note("A very long conversation is without its oldest turns.");
      return false;
    }).reverse();
    this.#sizeSinceTrim = 0;
  }
}
