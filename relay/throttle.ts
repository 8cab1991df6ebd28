import { MINUTE, SECOND } from "../protocol/duration.ts";

/** Whole seconds until a use made at `usedAt` leaves the rolling minute. */
export function secondsUntilFree(usedAt: number, now: number): number {
  return Math.ceil((usedAt + MINUTE - now) / SECOND);
}

/** Counts uses per key in a rolling minute, in memory. Keys must come from a bounded set. */
export class Throttle {
  readonly #uses = new Map<string, number[]>();

  constructor(private readonly perMinute: number) {}

  /** Seconds until the key may be used again; 0 if it may be now. */
  wait(key: string, now: number): number {
    const uses = this.#recent(key, now);
    return uses.length < this.perMinute ? 0 : secondsUntilFree(uses[0]!, now);
  }

  count(key: string, now: number): void {
    this.#uses.set(key, [...this.#recent(key, now), now]);
  }

  #recent(key: string, now: number): number[] {
    return this.#uses.get(key)?.filter((at) => at > now - MINUTE && at <= now) ?? [];
  }
}
