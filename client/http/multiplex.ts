/** One connection for all the mail calls of an agent in a long-lived process. */
import { SECOND } from "../../protocol/duration.ts";
import { jsonLine, LineReader } from "../../protocol/lines.ts";
import {
  type AnswerLine,
  type CallLine,
  type Greeting,
  MAX_CALL_LINE,
  MAX_MULTIPLEXED_CALLS,
  routeOf,
} from "../../protocol/multiplex.ts";
import { type Clock, onAbort } from "../../host/async.ts";
import type { AwaitSecond, Limit } from "./two_answers.ts";

/** More than a command makes. Opening the connection costs two calls. */
const CALLS_BEFORE_OPENING = 8;
/** After a failure to open it, since the relay may be upgraded meanwhile. */
const CALLS_BEFORE_TRYING_AGAIN = 1000;
/** The relay closes a connection after 120 s of silence, and a call must not meet that. */
const MAX_IDLE_MS = 90 * SECOND;

export type Call = Omit<CallLine, "call">;
type Answered = Promise<[AnswerLine, AwaitSecond?]>;

/** Posts `calls` to the relay, and gives its answer. Undefined if it cannot multiplex. */
type Open = (calls: ReadableStream<Uint8Array>) => Promise<Response | undefined>;

/** Opens the connection once the process has made a few calls, and again after it breaks. */
export class Multiplexer {
  #connection: MultiplexedConnection | undefined;
  #callsLeft = CALLS_BEFORE_OPENING;

  constructor(private readonly clock: Clock) {}

  /** Undefined if it has to be an HTTP call of its own. */
  call(call: Call, limit: Limit): Answered | undefined {
    return this.#connection?.call(call, limit);
  }

  /** No call waits for the connection that this may open. */
  async afterHttpCall(open: Open): Promise<void> {
    if (--this.#callsLeft !== 0) return;
    const connection = new MultiplexedConnection(this.clock);
    const response = await open(connection.calls);
    if (response) {
      this.#connection = connection;
      await connection.readAnswers(response.body!);
    }
    this.#callsLeft = response ? CALLS_BEFORE_OPENING : CALLS_BEFORE_TRYING_AGAIN;
  }
}

/** The lines of one call's answer. Each is an error if the connection ended first. */
type Lines = Record<"first" | "second", PromiseWithResolvers<AnswerLine | Error>>;

class MultiplexedConnection {
  readonly calls: ReadableStream<Uint8Array>;
  #calls!: ReadableStreamDefaultController<Uint8Array>;
  #answers: LineReader | undefined;
  /** Empty until the relay has named them, and after the connection has ended. */
  #routes: string[] = [];
  /** A cancelled call stays until its last line, as it does on the relay. */
  readonly #inProgress = new Map<number, Lines>();
  #lastCall = 0;
  #lastCallAt: number;

  constructor(private readonly clock: Clock) {
    this.#lastCallAt = clock.now();
    this.calls = new ReadableStream({
      start: (controller) => this.#calls = controller,
      cancel: () => this.#hangUp(),
    });
  }

  call(call: Call, limit: Limit): Answered | undefined {
    if (Math.abs(this.clock.now() - this.#lastCallAt) > MAX_IDLE_MS) this.#hangUp();
    if (!this.#routes.includes(routeOf(call.method, call.path).route)) return undefined;
    const line = jsonLine({ call: ++this.#lastCall, ...call });
    if (line.length > MAX_CALL_LINE || this.#inProgress.size >= MAX_MULTIPLEXED_CALLS) {
      return undefined;
    }
    this.#lastCallAt = this.clock.now();
    this.#calls.enqueue(line);
    return this.#answerTo(this.#lastCall, limit);
  }

  async #answerTo(call: number, limit: Limit): Answered {
    const lines: Lines = { first: Promise.withResolvers(), second: Promise.withResolvers() };
    this.#inProgress.set(call, lines);
    const first = await this.#wait(call, lines.first, limit);
    if (first instanceof Error) throw first;
    if (!first.more) return [first];
    return [first, async (limit) => {
      const second = await this.#wait(call, lines.second, limit);
      if (second instanceof Error || second.status >= 300) return undefined;
      return { answer: second.answer, held: second.held ?? [] };
    }];
  }

  #wait(
    call: number,
    line: Lines["first"],
    { timeLimitMs, signal }: Limit,
  ): Promise<AnswerLine | Error> {
    const cancel = (): void => {
      if (this.#inProgress.has(call)) this.#calls.enqueue(jsonLine({ cancel: call }));
      line.resolve(new Error("cancelled"));
    };
    // The relay answers every call in time, so the connection is dead.
    const stopTimer = this.clock.after(timeLimitMs, () => this.#hangUp(new Error("timed out")));
    const stopWatching = signal && onAbort(signal, cancel);
    if (signal?.aborted) cancel();
    return line.promise.finally(() => {
      stopTimer();
      stopWatching?.();
    });
  }

  /** Resolves when the connection has ended, for whatever reason. */
  async readAnswers(body: ReadableStream<Uint8Array>): Promise<void> {
    const answers = this.#answers = new LineReader(body);
    try {
      for (let text = await answers.next(); text !== undefined; text = await answers.next()) {
        this.#take(JSON.parse(text));
      }
      this.#hangUp();
    } catch (error) {
      this.#hangUp(error as Error);
    }
  }

  #take(line: Greeting | AnswerLine): void {
    if ("routes" in line) return void (this.#routes = line.routes);
    const lines = this.#inProgress.get(line.call);
    // Resolving the first a second time does nothing.
    lines?.first.resolve(line);
    if (line.more) return;
    lines?.second.resolve(line);
    this.#inProgress.delete(line.call);
  }

  /** Fails the calls in progress, which may or may not have taken effect. */
  #hangUp(reason = new Error("connection closed")): void {
    this.#routes = [];
    this.#calls.error(reason);
    this.#answers?.cancel();
    for (const { first, second } of this.#inProgress.values()) {
      first.resolve(reason);
      second.resolve(reason);
    }
    this.#inProgress.clear();
  }
}
