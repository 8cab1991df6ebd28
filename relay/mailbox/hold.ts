import { SECOND } from "../../protocol/duration.ts";
import type { Mailbox } from "../engine.ts";

export interface Hold {
  seconds: number;
  /** Aborts when the caller has left. */
  signal: AbortSignal;
}

/**
 * Calls `look` now and after each ring of `topic`, until it finds something. Gives undefined when
 * the time is up, the caller leaves or the relay stops.
 */
export async function holdFor<T>(
  { bell, clock, stopping }: Mailbox,
  topic: string,
  { seconds, signal }: Hold,
  look: () => T | undefined | Promise<T | undefined>,
): Promise<T | undefined> {
  if (seconds === 0 || signal.aborted || stopping.aborted) return await look();

  let over = false;
  let stirred = Promise.withResolvers<void>();
  const finish = (): void => {
    over = true;
    stirred.resolve();
  };
  using cleanup = new DisposableStack();
  // Listening starts before the first look, so no ring can fall between the two.
  cleanup.defer(bell.listen(topic, () => stirred.resolve()));
  cleanup.defer(clock.after(seconds * SECOND, finish));
  for (const ender of [signal, stopping]) {
    ender.addEventListener("abort", finish);
    cleanup.defer(() => ender.removeEventListener("abort", finish));
  }

  while (!over) {
    stirred = Promise.withResolvers();
    const found = await look();
    if (found !== undefined) return found;
    await stirred.promise;
  }
  return undefined;
}
