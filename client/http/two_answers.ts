import { KIB } from "../../protocol/limits.ts";
import type { SecondAnswer } from "../../protocol/wire.ts";
import { type Clock, onAbort } from "../../host/async.ts";
import { jsonIn } from "./failures.ts";

/** Reads an answer in two lines: to a write, and then to the long poll that followed it. */
export class TwoAnswers {
  /** The default reader would allocate 64 KB for every read. */
  readonly #reader: ReadableStreamBYOBReader;
  #buffer = new ArrayBuffer(4 * KIB);
  readonly #decoder = new TextDecoder();
  #unread = "";

  constructor(response: Response) {
    this.#reader = response.body!.getReader({ mode: "byob" });
  }

  async first(): Promise<string> {
    let end: number;
    while ((end = this.#unread.indexOf("\n")) < 0) {
      if (!await this.#readMore()) throw new Error("the answer was cut short");
    }
    const line = this.#unread.slice(0, end);
    this.#unread = this.#unread.slice(end + 1);
    return line;
  }

  /** Undefined if it does not come. Its caller then makes the long poll anew, and hears why. */
  async second<T>(
    clock: Clock,
    timeLimitMs: number,
    signal?: AbortSignal,
  ): Promise<SecondAnswer<T> | undefined> {
    // Cancelling ends the read below, and fails only if that has failed too.
    const giveUp = (): unknown => Promise.allSettled([this.#reader.cancel()]);
    const cancels = [clock.after(timeLimitMs, giveUp), signal && onAbort(signal, giveUp)];
    if (signal?.aborted) giveUp();
    try {
      while (await this.#readMore());
      const second = jsonIn<SecondAnswer<T>>(this.#unread);
      return second?.held && second;
    } catch {
      return undefined;
    } finally {
      for (const cancel of cancels) cancel?.();
    }
  }

  async #readMore(): Promise<boolean> {
    const { value, done } = await this.#reader.read(new Uint8Array(this.#buffer));
    if (done) return false;
    this.#unread += this.#decoder.decode(value, { stream: true });
    const { buffer, length } = value;
    this.#buffer = length < buffer.byteLength ? buffer : new ArrayBuffer(4 * length);
    return true;
  }
}
