import { KIB, MIB } from "./limits.ts";

const encoder = new TextEncoder();
// Without ignoreBOM, a body that starts with U+FEFF would lose it.
const decoder = new TextDecoder("utf-8", { ignoreBOM: true });

export function toBytes(text: string): Uint8Array<ArrayBuffer> {
  return encoder.encode(text);
}

export function toText(bytes: Uint8Array): string {
  return decoder.decode(bytes);
}

/** Collects a stream, or gives undefined as soon as it passes `limit` bytes. */
export async function readAtMost(
  stream: ReadableStream<Uint8Array>,
  limit: number,
): Promise<Uint8Array | undefined> {
  const chunks: Uint8Array[] = [];
  let size = 0;
  // Cancelling a request's body would cut the connection before the refusal is read.
  for await (const chunk of stream.values({ preventCancel: true })) {
    size += chunk.length;
    if (size > limit) return undefined;
    chunks.push(chunk);
  }
  return concatBytes(chunks);
}

export function concatBytes(chunks: Uint8Array[]): Uint8Array {
  const whole = new Uint8Array(chunks.reduce((size, { length }) => size + length, 0));
  let offset = 0;
  for (const chunk of chunks) {
    whole.set(chunk, offset);
    offset += chunk.length;
  }
  return whole;
}

/** A size rounded for a reader: `512 B`, `3.4 KB`, `10 MB`. */
export function formatSize(bytes: number): string {
  if (bytes < KIB) return `${bytes} B`;
  const [unit, name] = bytes < MIB ? [KIB, "KB"] : [MIB, "MB"];
  return `${Math.ceil(bytes / unit * 10) / 10} ${name}`;
}

/**
 * Text in Unicode's composed form. Sorting a run of combining marks takes quadratic time, so a run
 * is cut at 30, the limit of Unicode's stream-safe format.
 */
export function composed(text: string): string {
  if (!mayHaveLongRun(text)) return text.normalize();
  return text.replace(/\p{M}{31,}/gu, (marks) => marks.match(/^.{30}/u)![0]).normalize();
}

const FIRST_MARK = 0x300;

/** A full search takes longer than normalizing. Any long run covers one of these sampled places. */
function mayHaveLongRun(text: string): boolean {
  for (let at = 0; at < text.length; at += 27) {
    if (text.charCodeAt(at) < FIRST_MARK) continue;
    if (/^\p{M}{4}/u.test(text.slice(at, at + 8))) return true;
  }
  return false;
}
