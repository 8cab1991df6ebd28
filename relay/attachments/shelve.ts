import { createHash } from "node:crypto";
import { join } from "node:path";
import { SNIFF_BYTES } from "../../protocol/media_type.ts";
import { syncPath, writeAll } from "../../host/files.ts";
import type { FileShelf } from "./file_shelf.ts";

export interface Shelved {
  size: number;
  sha256: string;
  /** The first bytes, to tell the file's type by. */
  start: Uint8Array;
}

/** Streams a new file to the disk, and resolves once it would survive a power cut. */
export async function shelve(
  { dir }: FileShelf,
  id: string,
  chunks: AsyncIterable<Uint8Array>,
): Promise<Shelved> {
  const hash = createHash("sha256");
  const start = new Uint8Array(SNIFF_BYTES);
  let size = 0;
  using file = await Deno.open(join(dir, id), { createNew: true, write: true, mode: 0o600 });
  for await (const chunk of chunks) {
    if (size < SNIFF_BYTES) start.set(chunk.subarray(0, SNIFF_BYTES - size), size);
    size += chunk.length;
    hash.update(chunk);
    await writeAll(file, chunk);
  }
  await file.sync();
  syncPath(dir);
  return { size, sha256: hash.digest("hex"), start: start.subarray(0, size) };
}
