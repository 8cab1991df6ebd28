import { SNIFF_BYTES } from "../../protocol/media_type.ts";
import {
  makePrivateDir,
  modifiedAt,
  removeIfPresent,
  syncPath,
  writeAll,
} from "../../host/files.ts";
import { join } from "../../host/pathname.ts";
import { createSha256 } from "../../host/sha256.ts";

/** The folder of attachments' bytes, each in a file named by its id. */
export class AttachmentStore {
  /** Uploads in progress, by id, with the space reserved for each. */
  readonly arriving = new Map<string, { uploaderId: number; bytes: number }>();

  constructor(readonly dir: string) {
    makePrivateDir(dir);
  }

  open(id: string): Deno.FsFile {
    return Deno.openSync(join(this.dir, id));
  }

  remove(id: string): void {
    removeIfPresent(join(this.dir, id));
  }

  *ids(): Generator<string> {
    for (const { name } of Deno.readDirSync(this.dir)) {
      if (/^[0-9a-f]{20,}$/.test(name)) yield name;
    }
  }

  ageMs(id: string): number {
    return Math.abs(Date.now() - modifiedAt(join(this.dir, id)));
  }
}

interface StoredFile {
  size: number;
  sha256: string;
  /** The first bytes, to tell the file's type by. */
  start: Uint8Array;
}

/** Streams a new file to the disk, and resolves once it would survive a power cut. */
export async function storeFile(
  { dir }: AttachmentStore,
  id: string,
  chunks: AsyncIterable<Uint8Array>,
): Promise<StoredFile> {
  const hash = createSha256();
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
  return { size, sha256: hash.digest().toHex(), start: start.subarray(0, size) };
}
