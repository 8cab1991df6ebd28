/** Reading, writing and locking files. */
import { basename, dirname, join } from "node:path";
import { toBytes } from "../protocol/bytes.ts";

/** What `attempt` gives, or undefined if the file that it touches does not exist. */
export function ifPresent<T>(attempt: () => T): T | undefined {
  try {
    return attempt();
  } catch (error) {
    if (error instanceof Deno.errors.NotFound) return undefined;
    throw error;
  }
}

export function exists(path: string): boolean {
  return ifPresent(() => Deno.lstatSync(path)) !== undefined;
}

/** When a file was last written, in Unix milliseconds, or 0 if there is no such file. */
export function modifiedAt(path: string): number {
  return ifPresent(() => Deno.statSync(path))?.mtime?.getTime() ?? 0;
}

/** The names in a folder, or none if there is no such folder. */
export function namesInDir(dir: string): string[] {
  return ifPresent(() => Array.from(Deno.readDirSync(dir), ({ name }) => name)) ?? [];
}

/** The paths of the files in `dir`, and in folders up to `depth` below it. */
export function filesUnder(dir: string, depth = 0): string[] {
  const entries = ifPresent(() => [...Deno.readDirSync(dir)]) ?? [];
  return entries.flatMap((entry) => {
    const path = join(dir, entry.name);
    const info = entry.isSymlink ? ifPresent(() => Deno.statSync(path)) : entry;
    if (info?.isFile) return path;
    return info?.isDirectory && depth > 0 ? filesUnder(path, depth - 1) : [];
  });
}

export function removeIfPresent(path: string): void {
  ifPresent(() => Deno.removeSync(path));
}

export function removeEmptyDir(dir: string): void {
  const isDir = ifPresent(() => Deno.lstatSync(dir))?.isDirectory;
  if (isDir && namesInDir(dir).length === 0) removeIfPresent(dir);
}

/** A file's text without its byte order mark, or undefined if there is no such file. */
export function readTextIfPresent(path: string): string | undefined {
  return ifPresent(() => new TextDecoder().decode(Deno.readFileSync(path)));
}

export function makePrivateDir(path: string): void {
  Deno.mkdirSync(path, { recursive: true, mode: 0o700 });
}

/** A new private folder. Disposing deletes it. */
export function tempFolder(options: Deno.MakeTempOptions): Disposable & { path: string } {
  const path = Deno.makeTempDirSync(options);
  return { path, [Symbol.dispose]: () => Deno.removeSync(path, { recursive: true }) };
}

/** One `write` may take only part of what it is given. */
export async function writeAll(file: Pick<Deno.FsFile, "write">, bytes: Uint8Array): Promise<void> {
  let sent = 0;
  while (sent < bytes.length) sent += await file.write(bytes.subarray(sent));
}

/** Flushes a file, or a folder's list of names, to the disk. */
export function syncPath(path: string): void {
  using file = Deno.openSync(path);
  file.syncSync();
}

/**
 * Writes a file that only its owner can read. After a crash it is wholly old or wholly new.
 * With `createNew` it throws `AlreadyExists` rather than replace a file, even in a race.
 */
export function writePrivateFile(
  path: string,
  content: string | Uint8Array,
  options: { createNew?: boolean } = {},
): void {
  const dir = dirname(path);
  makePrivateDir(dir);
  const draft = Deno.makeTempFileSync({ dir, prefix: ".draft-" });
  try {
    Deno.writeFileSync(draft, typeof content === "string" ? toBytes(content) : content, {
      mode: 0o600,
    });
    syncPath(draft);
    if (options.createNew) Deno.linkSync(draft, path);
    else Deno.renameSync(draft, path);
  } finally {
    removeIfPresent(draft);
  }
  syncPath(dir);
}

/** Opens a private file for locking, and makes it if need be. */
export function openLockFile(path: string): Deno.FsFile {
  makePrivateDir(dirname(path));
  return Deno.openSync(path, { create: true, read: true, write: true, mode: 0o600 });
}

/** Creates an empty file, already locked. The kernel frees the lock if this process dies. */
export function createLocked(path: string): Deno.FsFile {
  makePrivateDir(dirname(path));
  const draft = join(dirname(path), `.${crypto.randomUUID()}`);
  const file = Deno.openSync(draft, { createNew: true, write: true, mode: 0o600 });
  file.lockSync(true);
  Deno.renameSync(draft, path);
  return file;
}

/** Locks a file, or gives undefined if it is locked already, still being created, or gone. */
export function lockIfFree(path: string): Deno.FsFile | undefined {
  if (basename(path).startsWith(".")) return undefined;
  const file = ifPresent(() => Deno.openSync(path, { write: true }));
  if (file?.tryLockSync(true)) return file;
  file?.close();
}
