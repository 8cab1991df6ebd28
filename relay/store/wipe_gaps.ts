/**
 * When SQLite moves a row to another page, it can leave a copy in the old page's unused middle.
 * `secure_delete` never reaches that copy, and `VACUUM` would stop the relay for as long as it takes.
 * So those gaps are zeroed in the file. See "B-tree Pages" in https://sqlite.org/fileformat.html.
 */
import { MIB } from "../../protocol/limits.ts";
import { Slices } from "../slices.ts";
import type { Database } from "./database.ts";
import { TincanError } from "../../protocol/errors.ts";
import { refuse } from "../../protocol/refusals.ts";

const TABLE_LEAF = 0x0d;
const LEAF_HEADER_BYTES = 8;
/** Other kinds of page start with a page number. From this one on, its first byte is a leaf's. */
const MAX_PAGES = TABLE_LEAF << 24;

/** After this, the file has no copy of a row that was erased before. */
export async function wipeGaps(db: Database, stopping: AbortSignal): Promise<void> {
  const { page_size } = db.get<{ page_size: number }>("PRAGMA page_size")!;
  const buffer = new Uint8Array(MIB);
  const zeros = new Uint8Array(page_size);
  const slices = new Slices();

  /** Where the gaps that are not blank are, in the part of the file from `start`. */
  function gapsFrom(file: Deno.FsFile, start: number): { at: number; length: number }[] {
    file.seekSync(start, Deno.SeekMode.Start);
    const size = file.readSync(buffer) ?? 0;
    const gaps = [];
    for (let page = 0; page + page_size <= size; page += page_size) {
      if (buffer[page] !== TABLE_LEAF) continue;
      const header = new DataView(buffer.buffer, page);
      const [cells, contentStart] = [header.getUint16(3), header.getUint16(5)];
      const at = page + LEAF_HEADER_BYTES + 2 * cells;
      const gap = buffer.subarray(at, page + Math.min(contentStart, page_size));
      if (Buffer.compare(gap, zeros.subarray(0, gap.length)) === 0) continue;
      gaps.push({ at: start + at, length: gap.length });
    }
    return gaps;
  }

  const file = await db.withFileAtRest((file) => file);
  const end = file.statSync().size;
  if (end >= MAX_PAGES * page_size) throw new TincanError("the database is too large to wipe");
  for (let start = 0; start < end; start += buffer.length) {
    await slices.step();
    if (stopping.aborted) throw refuse.stopping();
    if (gapsFrom(file, start).length === 0) continue;
    await db.withFileAtRest(() => {
      for (const { at, length } of gapsFrom(file, start)) {
        file.seekSync(at, Deno.SeekMode.Start);
        file.writeSync(zeros.subarray(0, length));
      }
    });
  }
  await file.syncData();
}
