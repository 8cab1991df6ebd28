import { MAX_HELD_CALLS } from "../protocol/limits.ts";
import { refuse } from "../protocol/refusals.ts";
import type { Hold } from "./mailbox/hold.ts";

/** Counts each agent's waiting calls, so that a runaway one cannot take all the connections. */
export class HeldCalls {
  readonly #counts = new Map<number, number>();

  /** Takes a place until it is disposed of. A call that does not wait needs none. */
  enter(agentId: number, { seconds }: Hold): Disposable | undefined {
    if (seconds === 0) return undefined;
    const count = this.#counts.get(agentId) ?? 0;
    if (count >= MAX_HELD_CALLS) throw refuse.tooManyHeld(MAX_HELD_CALLS);
    this.#counts.set(agentId, count + 1);
    return { [Symbol.dispose]: () => this.#counts.set(agentId, this.#counts.get(agentId)! - 1) };
  }
}
