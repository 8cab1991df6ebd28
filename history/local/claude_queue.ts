/** Claude Code's queue of what was sent while it worked. Some of that has no row but the queue's. */
import { textOf, timeOf } from "../../extension/loose_json.ts";
import type { Row } from "./local_files.ts";

export interface Queued {
  text: string;
  at?: number;
  /** It has become a prompt by a row of its own, and only keeps its place in the queue. */
  hasRow?: boolean;
}

/** Far more than ever wait at once. */
const MAX_WAITING = 20;

/** Gives `record` each message that leaves the queue, or stays in it, and gets no other row. */
export class PromptQueue {
  #waiting: Queued[] = [];
  /** Given to the running turn. An attachment may still follow. */
  #absorbed: Queued[] = [];
  /** How many have left to begin a turn. Such rows do not say which. */
  #dequeued = 0;
  /** Recorded from the queue's rows, in case an attachment comes late. */
  #recorded: Queued[] = [];

  constructor(private readonly record: (queued: Queued) => void) {}

  operate({ operation, reason, timestamp }: Row, text: string): void {
    const index = this.#waiting.findIndex((one) => one.text === text);
    if (operation === "enqueue") {
      this.#waiting.push({ text, at: timeOf(timestamp) });
      this.#recorded = this.#recorded.filter((one) => one.text !== text);
      this.#flush(this.#waiting.splice(0, this.#waiting.length - MAX_WAITING));
    } else if (operation === "dequeue") this.#dequeued++;
    // These go back to the prompt line, from where the owner may send them again.
    else if (operation === "popAll") this.#waiting = [];
    else if (operation === "popOne") this.#waiting.splice(text ? index : -1, 1);
    else if (operation === "remove" && (index >= 0 || !text)) {
      const removed = this.#waiting.splice(text ? index : 0, 1).filter(({ hasRow }) => !hasRow);
      if (!/pull|cancel/.test(textOf(reason))) this.#absorbed.push(...removed);
      this.#flush(this.#absorbed.splice(0, this.#absorbed.length - MAX_WAITING));
    }
  }

  /** A message that joined the running turn has a row. Returns false if it is already recorded. */
  attached(text: string): boolean {
    const isSame = (one: Queued): boolean => one.text === text && !one.hasRow;
    const absorbed = this.#absorbed.findIndex(isSame);
    const waiting = this.#waiting.find(isSame);
    const recorded = this.#recorded.find(isSame);
    if (absorbed >= 0) this.#flush(this.#absorbed.splice(0, absorbed + 1).slice(0, -1));
    else if (waiting) waiting.hasRow = true;
    else if (recorded) return !(recorded.hasRow = true);
    // The queue has a placeholder where the row has what was pasted.
    else this.#absorbed.shift();
    return true;
  }

  /** A fork writes its first prompt's queue rows above the older rows that it copies. */
  #isCopy(at: number): boolean {
    return this.#dequeued > 0 && at < (this.#waiting[0]?.at ?? 0);
  }

  /** A user row. It may join several messages, or reword one. A meta row rewords none. */
  sent(text: string, at: number, isMeta: boolean): void {
    const absorbed = this.#absorbed.findIndex((one) => one.text === text);
    if (absorbed >= 0) return void this.#absorbed.splice(absorbed, 1);
    const same = this.#waiting.find((one) => one.text === text && !one.hasRow);
    let sent = same ? [same] : this.#waiting.filter((one) => one.text && text.includes(one.text))
      .slice(0, this.#dequeued);
    if (sent.length === 0 && (isMeta || this.#isCopy(at))) return;
    this.#flush(this.#absorbed.splice(0));
    if (sent.length === 0) sent = this.#waiting.slice(0, Math.min(this.#dequeued, 1));
    // Typed at an idle prompt, so whatever still waits was never sent.
    if (sent.length === 0) this.#flush(this.#waiting.splice(0));
    this.#waiting = this.#waiting.filter((one) => !sent.includes(one));
    this.#dequeued = Math.max(0, this.#dequeued - sent.length);
  }

  /** The model speaks, so every row about what it was given has been written. */
  answered(at = Infinity): void {
    if (this.#isCopy(at)) return;
    this.#flush([...this.#absorbed.splice(0), ...this.#waiting.splice(0, this.#dequeued)]);
    this.#dequeued = 0;
  }

  finish(): void {
    this.#flush([...this.#absorbed.splice(0), ...this.#waiting.splice(0)]);
  }

  #flush(messages: Queued[]): void {
    for (const message of messages.filter(({ hasRow }) => !hasRow)) {
      this.#recorded = [...this.#recorded.slice(-MAX_WAITING), message];
      this.record(message);
    }
  }
}
