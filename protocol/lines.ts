import { toBytes } from "./bytes.ts";
import { refuse } from "./refusals.ts";

export function jsonLine(value: object): Uint8Array<ArrayBuffer> {
  return toBytes(`${JSON.stringify(value)}\n`);
}

export type ChunkReader = Pick<ReadableStreamDefaultReader<Uint8Array>, "read" | "cancel">;

/** Reads a stream line by line, as it arrives. */
export class LineReader {
  readonly #decoder: TextDecoder;
  #unread = "";

  /** With `strictUpTo`, a line that is longer, or is not UTF-8, is refused. */
  constructor(private readonly reader: ChunkReader, private readonly strictUpTo = Infinity) {
    // Without ignoreBOM, Deno drops a U+FEFF that starts any read, and not only the first.
    this.#decoder = new TextDecoder("utf-8", { ignoreBOM: true, fatal: strictUpTo < Infinity });
  }

  /** Undefined at the end. A line that was cut short is not given. */
  async next(): Promise<string | undefined> {
    let line = "";
    while (true) {
      const end = this.#unread.indexOf("\n");
      line += end < 0 ? this.#unread : this.#unread.slice(0, end);
      this.#unread = end < 0 ? "" : this.#unread.slice(end + 1);
      if (line.length > this.strictUpTo) {
        throw refuse.malformed(`a line is over ${this.strictUpTo} characters`);
      }
      if (end >= 0) return line;
      const { value, done } = await this.reader.read();
      if (done) return undefined;
      try {
        this.#unread = this.#decoder.decode(value, { stream: true });
      } catch {
        throw refuse.malformed("a line is not UTF-8");
      }
    }
  }

  /** Ends a `next` that is waiting. Cancelling fails only if that read has failed too. */
  cancel(): void {
    Promise.allSettled([this.reader.cancel()]);
  }
}
