import { concatBytes, toBytes } from "../../protocol/bytes.ts";
import { KIB, MIB } from "../../protocol/limits.ts";

/** Room for the largest legal message, escaped, with plenty to spare. */
export const MAX_FRAME_BYTES = 4 * MIB;
const MAX_HEADER_LINE_BYTES = 8 * KIB;
const NEWLINE = 0x0a;

export type Framing = "newline" | "content-length";
export type Frame = { text: string } | { problem: string };

export function encodeFrame(framing: Framing, text: string): Uint8Array {
  if (framing === "newline") return toBytes(`${text}\n`);
  return toBytes(`Content-Length: ${toBytes(text).length}\r\n\r\n${text}`);
}

/**
 * Splits a byte stream into messages, however its reads are cut. The first bytes settle the framing.
 * A frame that is too large is dropped as it arrives, and the next one is read as usual.
 */
export class FrameDecoder {
  framing: Framing | undefined;
  /** The line or body being read. */
  #parts: Uint8Array[] = [];
  #size = 0;
  #headers: { length?: number } | undefined;
  #bodyBytesLeft = 0;

  *push(chunk: Uint8Array): Generator<Frame> {
    if (!this.framing) {
      const start = chunk.findIndex((byte) => byte > 0x20);
      if (start < 0) return;
      this.framing = framingOf(chunk[start]!);
      chunk = chunk.subarray(start);
    }
    while (chunk.length > 0) {
      const inBody = this.#bodyBytesLeft > 0;
      const end = inBody ? this.#bodyBytesLeft : chunk.indexOf(NEWLINE) + 1 || Infinity;
      const isHeader = !inBody && this.framing === "content-length";
      const limit = isHeader ? MAX_HEADER_LINE_BYTES : MAX_FRAME_BYTES;
      const part = chunk.subarray(0, end);
      chunk = chunk.subarray(part.length);
      if (inBody) this.#bodyBytesLeft -= part.length;

      const wasOver = this.#size > limit;
      this.#size += part.length;
      if (this.#size <= limit) this.#parts.push(part);
      else if (!wasOver) yield { problem: `a frame is over ${limit} bytes` };
      if (part.length < end) return;

      const text = this.#size <= limit ? this.#text() : undefined;
      [this.#parts, this.#size] = [[], 0];
      if (text === undefined) continue;
      if (isHeader) yield* this.#header(text.trim());
      else if (inBody || text.trim()) yield { text };
    }
  }

  /** At the end of the stream: a last line needs no newline. */
  end(): Iterable<Frame> {
    return this.framing === "newline" ? this.push(Uint8Array.of(NEWLINE)) : [];
  }

  #text(): string {
    // Whole, since a streaming decoder drops a U+FEFF that starts a later part.
    return new TextDecoder().decode(concatBytes(this.#parts));
  }

  *#header(line: string): Generator<Frame> {
    if (line !== "") {
      const length = line.match(/^content-length\s*:\s*(\d+)$/i)?.[1];
      this.#headers = { length: length ? Number(length) : this.#headers?.length };
    } else if (this.#headers) {
      this.#bodyBytesLeft = this.#headers.length ?? 0;
      this.#headers = undefined;
      if (this.#bodyBytesLeft === 0) yield { problem: "a frame has no valid Content-Length" };
    }
  }
}

/** Both headers that a frame can have start with a C, and no JSON does. */
function framingOf(first: number): Framing {
  return /c/i.test(String.fromCharCode(first)) ? "content-length" : "newline";
}
