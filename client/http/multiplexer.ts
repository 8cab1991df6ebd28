import { HOUR, SECOND } from "../../protocol/duration.ts";
import { TincanError } from "../../protocol/errors.ts";
import type { Clock } from "../../host/async.ts";
import { type Answered, type Call, MultiplexedConnection } from "./multiplexed_connection.ts";
import type { Limit } from "./two_answers.ts";

/** An agent is busy after this many calls with no quiet between them. Opening costs two more. */
const BUSY_CALLS = 8;
const QUIET_MS = 10 * SECOND;
/** A relay that cannot multiplex may be upgraded. */
const ASK_AGAIN_MS = HOUR;

/** Posts `calls` to the relay, and gives its answer. Undefined if it cannot multiplex. */
type Open = (calls: ReadableStream<Uint8Array>) => Promise<Response | undefined>;

/**
 * Keeps a multiplexed connection for as long as its agent is busy. A quiet agent would gain nothing,
 * and cost the relay a second connection.
 */
export class Multiplexer {
  #connection: MultiplexedConnection | undefined;
  #lastCallAt = -Infinity;
  #callsInBurst = 0;
  #opensFrom = -Infinity;

  constructor(private readonly clock: Clock) {}

  /** Undefined if it has to be an HTTP call of its own. No call waits for `open`. */
  call(call: Call, limit: Limit, open: Open): Answered | undefined {
    const now = this.clock.now();
    if (Math.abs(now - this.#lastCallAt) > QUIET_MS) {
      this.#callsInBurst = 0;
      this.#connection?.closeIfIdle();
    }
    this.#lastCallAt = now;
    if (++this.#callsInBurst >= BUSY_CALLS && !this.#connection && now >= this.#opensFrom) {
      this.#run(open);
    }
    return this.#connection?.call(call, limit);
  }

  async #run(open: Open): Promise<void> {
    const connection = this.#connection = new MultiplexedConnection(this.clock);
    try {
      const response = await open(connection.calls);
      if (response) await connection.readAnswers(response.body!);
      else this.#opensFrom = this.clock.now() + ASK_AGAIN_MS;
    } catch (error) {
      // The agent's calls go on over HTTP, and report whatever is wrong.
      if (!(error instanceof TincanError)) throw error;
    }
    this.#connection = undefined;
    this.#callsInBurst = 0;
  }
}
