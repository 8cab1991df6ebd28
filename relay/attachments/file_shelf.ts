import { createHash } from "node:crypto";
import { statfsSync } from "node:fs";
import { join } from "node:path";
import { SNIFF_BYTES } from "../../protocol/media_type.ts";
import {
  ifPresent,
  makePrivateDir,
  removeIfPresent,
  syncPath,
  writeAll,
} from "../../host/files.ts";

export interface Shelved {
  size: number;
  sha256: string;
  /** The first bytes, to tell the file's type by. */
  start: Uint8Array;
}

/** The folder that holds attachments' bytes, each in a file named by its id. */
export class FileShelf {
  /** Uploads in progress, by id, with the room that each has been promised. */
  readonly arriving = new Map<string, { uploaderId: number; bytes: number }>();

  constructor(private readonly dir: string) {
    makePrivateDir(dir);
  }

  /** Streams a new file to the disk, and resolves once it would survive a power cut. */
  async put(id: string, chunks: AsyncIterable<Uint8Array>): Promise<Shelved> {
    const hash = createHash("sha256");
    const start = new Uint8Array(SNIFF_BYTES);
    let size = 0;
    using file = await Deno.open(join(this.dir, id), { createNew: true, write: true, mode: 0o600 });
    for await (const chunk of chunks) {
      if (size < SNIFF_BYTES) start.set(chunk.subarray(0, SNIFF_BYTES - size), size);
      size += chunk.length;
      hash.update(chunk);
      await writeAll(file, chunk);
    }
    await file.sync();
    syncPath(this.dir);
    return { size, sha256: hash.digest("hex"), start: start.subarray(0, size) };
  }

  open(id: string): Deno.FsFile {
    return Deno.openSync(join(this.dir, id));
  }

  remove(id: string): void {
    removeIfPresent(join(this.dir, id));
  }

  ids(): string[] {
    return [...Deno.readDirSync(this.dir)].map(({ name }) => name)
      .filter((name) => /^[0-9a-f]{20,}$/.test(name));
  }

  ageMs(id: string): number {
    return Math.abs(
      Date.now() - (ifPresent(() => Deno.statSync(join(this.dir, id)))?.mtime?.getTime() ?? 0),
    );
  }

  freeBytes(): number {
    const { bavail, bsize } = statfsSync(this.dir);
    return bavail * bsize;
  }
}
