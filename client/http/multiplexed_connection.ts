/** A client's end of a multiplexed connection: it numbers the calls, and matches the answers to them. */
import { KIB } from "../../protocol/limits.ts";
import { type ChunkReader, jsonLine, LineReader } from "../../protocol/lines.ts";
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

export type Call = Omit<CallLine, "call">;
export type Answered = Promise<[AnswerLine, AwaitSecond?]>;

/** The lines of one call's answer. Each is an error if the connection ended first. */
type Lines = Record<"first" | "second", PromiseWithResolvers<AnswerLine | Error>>;

export class MultiplexedConnection {
  /** The body to post. */
  readonly calls: ReadableStream<Uint8Array>;
  #calls!: ReadableStreamDefaultController<Uint8Array>;
  #answers: LineReader | undefined;
  /** Empty until the relay has named them, and after the connection has ended. */
  #routes: string[] = [];
  /** A cancelled call stays until its last line, as it does on the relay. */
  readonly #inProgress = new Map<number, Lines>();
  #lastCall = 0;

  constructor(private readonly clock: Clock) {
    this.calls = new ReadableStream({
      start: (controller) => this.#calls = controller,
      cancel: () => this.#hangUp(),
    });
  }

  /** Undefined if it has to be an HTTP call of its own. */
  call(call: Call, limit: Limit): Answered | undefined {
    if (!this.#routes.includes(routeOf(call.method, call.path).route)) return undefined;
    const line = jsonLine({ call: ++this.#lastCall, ...call });
    if (line.length > MAX_CALL_LINE || this.#inProgress.size >= MAX_MULTIPLEXED_CALLS) {
      return undefined;
    }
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
    const answers = this.#answers = new LineReader(intoOneBuffer(body));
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

  closeIfIdle(): void {
    if (this.#routes.length > 0 && this.#inProgress.size === 0) this.#hangUp();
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

/** The default reader allocates 64 KB for every read, which is a third of a busy client's work. */
function intoOneBuffer(body: ReadableStream<Uint8Array>): ChunkReader {
  const reader = body.getReader({ mode: "byob" });
  let buffer = new ArrayBuffer(16 * KIB);
  return {
    async read() {
      const { value, done } = await reader.read(new Uint8Array(buffer));
      if (done) return { value: undefined, done };
      buffer = value.buffer;
      return { value, done };
    },
    cancel: () => reader.cancel(),
  };
}
