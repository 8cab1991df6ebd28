import { toBytes } from "./bytes.ts";
import { refuse } from "./refusals.ts";

export function jsonLine(value: object): Uint8Array<ArrayBuffer> {
  return toBytes(`${JSON.stringify(value)}\n`);
}

export type ChunkReader = Pick<ReadableStreamDefaultReader<Uint8Array>, "read" | "cancel">;

/** Reads an HTTP body line by line, as it arrives. */
export class LineReader {
  readonly #decoder = new TextDecoder();
  #unread = "";

  constructor(private readonly reader: ChunkReader, private readonly maxLength = Infinity) {}

  /** Undefined at the end. A line that was cut short is not given. */
  async next(): Promise<string | undefined> {
    let line = "";
    while (true) {
      const end = this.#unread.indexOf("\n");
      line += end < 0 ? this.#unread : this.#unread.slice(0, end);
      this.#unread = end < 0 ? "" : this.#unread.slice(end + 1);
      if (line.length > this.maxLength) {
        throw refuse.malformed(`a line is over ${this.maxLength} characters`);
      }
      if (end >= 0) return line;
      const { value, done } = await this.reader.read();
      if (done) return undefined;
      this.#unread = this.#decoder.decode(value, { stream: true });
    }
  }

  /** Ends a `next` that is waiting. Cancelling fails only if that read has failed too. */
  cancel(): void {
    Promise.allSettled([this.reader.cancel()]);
  }
}
