/** Reading the JSON Lines files in which coding apps keep their history. */
import { Buffer } from "node:buffer";
import { createReadStream } from "node:fs";
import { formatSize } from "../../protocol/bytes.ts";
import { explain, isExpected, TincanError } from "../../protocol/errors.ts";
import { KIB, MIB } from "../../protocol/limits.ts";
import { isObject } from "../../host/json_file.ts";
import { jsonIn } from "../../client/http/failures.ts";
import type { Image } from "../../client/service/images.ts";
import type { Candidate, Reading, Source, Stretch } from "../conversation.ts";
import { type Chunk, chunksOf, wordFinder } from "./plain_file.ts";
import { type Layout, stretchesOf } from "./skimming.ts";

/** A source whose conversations can all be listed without opening any. */
export function localSource(
  list: () => Candidate[] | Promise<Candidate[]>,
  ifNone: TincanError,
): Source {
  async function all(): Promise<Candidate[]> {
    const candidates = (await list()).sort((a, b) => b.changedAt - a.changedAt);
    if (candidates.length === 0) throw ifNone;
    return candidates;
  }
  return {
    candidates: all,
    async withId(given) {
      const typed = given.toLowerCase();
      const near = (await all()).filter(({ id }) =>
        id.toLowerCase().startsWith(typed) || id.toLowerCase().endsWith(typed)
      );
      const exact = near.find(({ id }) => id.length === typed.length);
      return exact ? [exact] : near;
    },
  };
}

/** A longer file is left to be skimmed, so that it is not searched twice. */
const MAX_SEARCHED_BYTES = 8 * MIB;

/** False only if the file has none of the words. One that cannot be read is for `readRows` to note. */
export async function fileMayHold(path: string, words: string[]): Promise<boolean> {
  const holdsWord = wordFinder(words);
  try {
    for await (const { text, offset } of isCompressed(path) ? decompressed(path) : chunksOf(path)) {
      if (offset > MAX_SEARCHED_BYTES || holdsWord(text)) return true;
    }
    return false;
  } catch (error) {
    if (!isExpected(error)) throw error;
    return true;
  }
}

export function titleMayHold(title: string, words: string[]): boolean {
  return title !== "" && wordFinder(words)(Buffer.from(title).toString("latin1")) !== 0;
}

/** Reads what it can. A file that is unreadable or cut short gets a note, not an error. */
export async function readRows(
  path: string,
  { note, skimming }: Pick<Reading, "note" | "skimming">,
  reader: Pick<LineReader, "isNoise" | "take" | "layout" | "onGap" | "to">,
): Promise<void> {
  const tooLong = (): void => note(`A line over ${formatSize(MAX_LINE_BYTES)} was left out.`);
  try {
    await readJsonLines(path, { ...reader, skimming, tooLong });
  } catch (error) {
    if (!isExpected(error)) throw error;
    note(`Could not read all of ${path}: ${explain(error)}.`);
  }
}

/** Forgets the older half of a collection that has outgrown `limit`. */
export function keepNewest<T>(collection: Set<T> | Map<T, unknown>, limit: number): void {
  if (collection.size <= limit) return;
  for (const key of collection.keys()) {
    if (collection.size <= limit / 2) return;
    collection.delete(key);
  }
}

export interface Place {
  path: string;
  offset: number;
}

/** The images that `encodedIn` finds in a row. Only their place is kept, not their bytes. */
export function imagesAt(
  { path, offset }: Place,
  row: Row,
  by: Image["by"],
  encodedIn: (row: Row) => string[],
): Image[] {
  return encodedIn(row).map((_, index) => ({
    by,
    load: async () => imageBytes(encodedIn(await rowAt(path, offset))[index]),
  }));
}

/** From base64 or a data URL, which was read again just now. */
export function imageBytes(encoded: string | undefined): Uint8Array {
  if (!encoded) throw new TincanError("its file has changed");
  try {
    return Uint8Array.fromBase64(encoded.replace(/^data:[^,]*,/, ""));
  } catch (cause) {
    throw new TincanError("its data is damaged", { cause });
  }
}

/** The limit on a line without its images. No model takes so long a prompt. */
export const MAX_LINE_BYTES = 4 * MIB;
/** The limit with images, which are read only when one of them is asked for. */
const MAX_IMAGE_LINE_BYTES = 48 * MIB;
/** A search parses this much of a file whatever it holds, and skims the rest. */
export const SKIM_AFTER_BYTES = 256 * KIB;

export type Row = Record<string, unknown>;

interface LineReader {
  /** Whether to skip a line unparsed. Most of a file is tool output. A long line comes cut. */
  isNoise(latin1: string, offset: number): boolean;
  /** Returns true to stop. `offset` is where the line starts, in uncompressed bytes. */
  take(row: Row, offset: number): boolean | void;
  tooLong(): void;
  skimming?: Reading["skimming"];
  layout?(): Layout;
  /** Called where turns were passed over. */
  onGap?(): void;
  /** Without this, most of a large image is cut out of its line as it streams by. */
  keepsImages?: boolean;
  /** A plain file is read only between these offsets. */
  from?: number;
  to?: number;
}

const isCompressed = (path: string): boolean => path.endsWith(".zst");

/** Streams a file of JSON objects, plain or zstd. A line that is not one is skipped. */
async function readJsonLines(path: string, reader: LineReader): Promise<void> {
  let line = "";
  let lineOffset: number | undefined;
  let isDropped = false;
  let isInImage = false;
  let lastPiece = "";
  let parsedBytes = 0;
  const limit = reader.keepsImages ? MAX_IMAGE_LINE_BYTES : MAX_LINE_BYTES;

  function extend(piece: string, offset: number, isWhole: boolean): void {
    lineOffset ??= offset;
    if (isDropped || lineOffset < (reader.from ?? 0)) return;
    if (!isWhole && !reader.keepsImages) {
      if (isInImage && !piece.includes('"') && !piece.includes("\\")) return;
      isInImage = endsInImage(lastPiece.slice(-IMAGE_START_BYTES) + piece);
      lastPiece = piece;
    }
    line += piece;
    if (line.length <= limit) return;
    if (!reader.isNoise(line, lineOffset)) reader.tooLong();
    isDropped = true;
    line = "";
  }

  function finish(): boolean | void {
    const offset = lineOffset!;
    const row = line && !reader.isNoise(line, offset) && parseRow(line);
    if (row) parsedBytes += line.length;
    line = lastPiece = "";
    lineOffset = undefined;
    isDropped = isInImage = false;
    if (row) return reader.take(row, offset);
  }

  function* plainChunks({ from, to, skimming, layout, onGap }: LineReader): Generator<Chunk> {
    for (const chunk of chunksOf(path, from, to)) {
      if (!skimming || !layout || parsedBytes <= SKIM_AFTER_BYTES || lineOffset !== undefined) {
        yield chunk;
        continue;
      }
      const scan = (): Stretch[] => stretchesOf(path, skimming.words, layout());
      for (const [start, end] of skimming.ranges(path, scan, chunk.offset)) {
        if (start > chunk.offset) onGap?.();
        yield* chunksOf(path, start, end);
      }
      return;
    }
  }

  for await (
    const { text, offset } of isCompressed(path) ? decompressed(path) : plainChunks(reader)
  ) {
    let start = 0;
    for (let end = text.indexOf("\n"); end >= 0; end = text.indexOf("\n", start)) {
      extend(text.slice(start, end), offset + start, true);
      if (finish()) return;
      start = end + 1;
    }
    if (start < text.length) extend(text.slice(start), offset + start, false);
  }
  finish();
}

/** The record that starts at `offset`, or an empty one if the file has since been rewritten. */
async function rowAt(path: string, offset: number): Promise<Row> {
  let found: Row = {};
  await readJsonLines(path, {
    from: offset,
    isNoise: (_, at) => at !== offset,
    take(row) {
      found = row;
      return true;
    },
    keepsImages: true,
    tooLong() {
      const limit = formatSize(MAX_IMAGE_LINE_BYTES);
      throw new TincanError(`its prompt's images are over ${limit} in all`);
    },
  });
  return found;
}

const IMAGE_START = /"(?:data|result|image_url)":"[^"]*$|[[,]"data:image\/[^"]*$/;
const IMAGE_START_BYTES = 16;

/** Whether the text stops inside the string of an encoded image. */
function endsInImage(text: string): boolean {
  const quote = text.lastIndexOf('"');
  const around = text.slice(Math.max(0, quote - IMAGE_START_BYTES), quote + IMAGE_START_BYTES);
  return quote >= 0 && IMAGE_START.test(around) && !text.includes("\\", quote);
}

async function* decompressed(path: string): AsyncGenerator<Chunk> {
  const { createZstdDecompress } = await import("node:zlib");
  const file = createReadStream(path);
  const stream = createZstdDecompress();
  file.on("error", (error) => stream.destroy(error));
  let offset = 0;
  try {
    for await (const bytes of file.pipe(stream)) {
      yield { text: bytes.toString("latin1"), offset };
      offset += bytes.length;
    }
  } catch (cause) {
    throw new TincanError(explain(cause), { cause });
  } finally {
    file.destroy();
  }
}

const utf8 = new TextDecoder();

function parseRow(latin1: string): Row | undefined {
  const isAscii = Buffer.byteLength(latin1) === latin1.length;
  const text = isAscii ? latin1 : utf8.decode(Buffer.from(latin1, "latin1"));
  const value = jsonIn<unknown>(text);
  return isObject(value) ? value : undefined;
}
