/** Reading, writing and locking files. */
import { toBytes } from "../protocol/bytes.ts";
import { IS_WINDOWS } from "./build.ts";
import { basename, dirname, join } from "./pathname.ts";
import { accessTo, createPrivateDir, setPrivate } from "./windows/access_lists.ts";

const BUSY_PAUSES_MS = [1, 2, 5, 10, 20, 50, 100, 200, 400, 800];

/** For the moment in which another program is using a file, where the caller cannot await. */
export function blockFor(ms: number): void {
  Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, ms);
}

/**
 * Windows refuses to replace or delete a file that another program has open, and to open one that
 * is being deleted. A reader or a virus scanner is soon done, so there this tries again.
 */
function whenFree<T>(attempt: () => T): T {
  if (!IS_WINDOWS) return attempt();
  for (const ms of BUSY_PAUSES_MS) {
    try {
      return attempt();
    } catch (error) {
      if (!/^(EPERM|EACCES|EBUSY|ENOTEMPTY)$/.test((error as { code: string }).code)) throw error;
      blockFor(ms);
    }
  }
  return attempt();
}

export function rename(from: string, to: string): void {
  whenFree(() => Deno.renameSync(from, to));
}

/** What `attempt` gives, or undefined if the file that it touches does not exist. */
export function ifPresent<T>(attempt: () => T): T | undefined {
  try {
    return whenFree(attempt);
  } catch (error) {
    if (error instanceof Deno.errors.NotFound) return undefined;
    // No file can have a name that Windows forbids.
    if (IS_WINDOWS && (error as { code?: string }).code === "ENOENT") return undefined;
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
  if (IS_WINDOWS && !exists(path) && dirname(path) !== path) {
    makePrivateDir(dirname(path));
    if (createPrivateDir(path)) return;
  }
  Deno.mkdirSync(path, { recursive: true, mode: 0o700 });
}

/** Shuts other users out of a folder that is there already. */
export function closeDirToOthers(path: string): void {
  if (IS_WINDOWS) setPrivate(path);
  else Deno.chmodSync(path, 0o700);
}

/**
 * Whether a file is this user's, and whether others may use it. On Windows it may also be private
 * only because it `inherits` that, as whatever is unpacked in the user's own folders does.
 */
export function accessOf(path: string, { uid, mode }: Deno.FileInfo): ReturnType<typeof accessTo> {
  if (IS_WINDOWS) return accessTo(path);
  return { isOwn: uid === Deno.uid(), isShared: (mode! & 0o077) !== 0, inherits: false };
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
  // Windows flushes only what is open for writing, which a folder cannot be. NTFS journals names.
  if (IS_WINDOWS && Deno.statSync(path).isDirectory) return;
  using file = whenFree(() => Deno.openSync(path, { read: true, write: IS_WINDOWS }));
  file.syncSync();
}

/**
 * Writes a file that only its owner can read. After a crash it is wholly old or wholly new.
 * With `createNew` it throws `AlreadyExists` rather than replace a file, even in a race.
 * With `flush: false` it does not wait for the disk, and a power cut may leave the file empty.
 */
export function writePrivateFile(
  path: string,
  content: string | Uint8Array,
  { createNew = false, flush = true } = {},
): void {
  const dir = dirname(path);
  makePrivateDir(dir);
  const draft = Deno.makeTempFileSync({ dir, prefix: ".draft-" });
  try {
    if (IS_WINDOWS && accessTo(draft).isShared) setPrivate(draft);
    Deno.writeFileSync(draft, typeof content === "string" ? toBytes(content) : content, {
      mode: 0o600,
    });
    if (flush) syncPath(draft);
    if (createNew) Deno.linkSync(draft, path);
    else rename(draft, path);
  } finally {
    removeIfPresent(draft);
  }
  if (flush) syncPath(dir);
}

/** Opens a private file for locking, and makes it if need be. */
export function openLockFile(path: string): Deno.FsFile {
  makePrivateDir(dirname(path));
  return whenFree(() =>
    Deno.openSync(path, { create: true, read: true, write: true, mode: 0o600 })
  );
}

/** Creates an empty file, already locked. The kernel frees the lock if this process dies. */
export function createLocked(path: string): Deno.FsFile {
  makePrivateDir(dirname(path));
  const draft = join(dirname(path), `.${crypto.randomUUID()}`);
  const file = Deno.openSync(draft, { createNew: true, write: true, mode: 0o600 });
  file.lockSync(true);
  rename(draft, path);
  return file;
}

/** Locks a file, or gives undefined if it is locked already, still being created, or gone. */
export function lockIfFree(path: string): Deno.FsFile | undefined {
  if (basename(path).startsWith(".")) return undefined;
  const file = ifPresent(() => Deno.openSync(path, { read: true, write: true }));
  if (file?.tryLockSync(true)) return file;
  file?.close();
}

/** The text of a file that this process has locked, which on Windows no other handle may read. */
export function readLocked(file: Deno.FsFile): string {
  const bytes = new Uint8Array(file.statSync().size);
  return new TextDecoder().decode(bytes.subarray(0, file.readSync(bytes) ?? 0));
}
