import { SECOND } from "../../protocol/duration.ts";
import { MAX_LONG_POLLS } from "../../protocol/limits.ts";
import { refuse } from "../../protocol/refusals.ts";
import { type Clock, onAbort } from "../../host/async.ts";
import type { Bell } from "../bell.ts";

export interface LongPoll {
  seconds: number;
  /** Aborts when the caller has left. */
  signal?: AbortSignal;
}

/**
 * Calls `look` now and after each ring of `topic`, until it finds something. Gives undefined when
 * the time is up, the caller leaves or the relay stops.
 */
export async function longPoll<T>(
  { bell, clock, stopping }: { bell: Bell; clock: Clock; stopping: AbortSignal },
  topic: string,
  { seconds, signal }: LongPoll,
  look: () => T | undefined | Promise<T | undefined>,
): Promise<T | undefined> {
  if (seconds === 0 || signal?.aborted || stopping.aborted) return await look();

  let isOver = false;
  let wakeUp = Promise.withResolvers<void>();
  const finish = (): void => {
    isOver = true;
    wakeUp.resolve();
  };
  // Listening starts before the first look, so no ring can fall between the two.
  const cancels: ((() => void) | undefined)[] = [bell.listen(topic, () => wakeUp.resolve())];
  try {
    let found = await look();
    // A call that need not wait sets no timer.
    if (found !== undefined || signal?.aborted || stopping.aborted) return found;
    cancels.push(
      clock.after(seconds * SECOND, finish),
      onAbort(stopping, finish),
      signal && onAbort(signal, finish),
    );
    while (found === undefined && !isOver) {
      await wakeUp.promise;
      wakeUp = Promise.withResolvers();
      if (!isOver) found = await look();
    }
    return found;
  } finally {
    for (const cancel of cancels) cancel?.();
  }
}

/** Counts each agent's long polls, so that a runaway one cannot take all the connections. */
export class LongPollCounter {
  readonly #counts = new Map<number, number>();

  /** Takes a place until it is disposed of. A call that does not wait needs none. */
  enter(agentId: number, { seconds }: LongPoll): Disposable | undefined {
    if (seconds === 0) return undefined;
    const count = this.#counts.get(agentId) ?? 0;
    if (count >= MAX_LONG_POLLS) throw refuse.tooManyLongPolls(MAX_LONG_POLLS);
    this.#counts.set(agentId, count + 1);
    return { [Symbol.dispose]: () => this.#counts.set(agentId, this.#counts.get(agentId)! - 1) };
  }
}
