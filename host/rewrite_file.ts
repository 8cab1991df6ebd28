/** Changing a file that belongs to the user or to another program. */
import { toBytes } from "../protocol/bytes.ts";
import { explain, TincanError } from "../protocol/errors.ts";
import { exists, ifPresent, removeIfPresent, rename, syncPath, writePrivateFile } from "./files.ts";
import { IS_WINDOWS } from "./build.ts";
import { basename, dirname, join, resolve } from "./pathname.ts";
import { copyAccessList } from "./windows/access_lists.ts";

/** A read-only folder, an owner that we may not set, or a file that is itself a mount. */
const CANNOT_REPLACE = ["EACCES", "EPERM", "EINVAL", "EROFS", "EBUSY", "EXDEV"];

/**
 * Gives a file new text, and keeps its links, owner and mode. A new file is private.
 * Where it can be, the file is replaced in one step, so that a crash leaves it whole.
 */
export function rewriteFile(path: string, text: string): void {
  try {
    const target = followLinks(path);
    const bytes = toBytes(text);
    const info = ifPresent(() => Deno.statSync(target));
    if (!info) return writePrivateFile(target, bytes);
    if (!info.isFile) throw new Error("it is not a regular file");
    const old = Deno.readFileSync(target);
    if (Buffer.compare(old, bytes) === 0) return;
    // Opened first, so that a file which is marked read-only is not replaced either.
    Deno.openSync(target, { write: true }).close();
    if ((info.nlink ?? 1) === 1 && replace(target, bytes, info)) return;
    using file = Deno.openSync(target, { write: true });
    overwrite(file, bytes, old);
  } catch (cause) {
    const reason = explain(cause).replace(/ \(os error \d+\).*/s, "");
    throw new TincanError(`cannot write ${path}: ${reason}`, { cause });
  }
}

/** Like `realPath`, but what a link points to need not exist yet. */
function followLinks(path: string): string {
  const real = ifPresent(() => Deno.realPathSync(path));
  if (real) return real;
  const dir = followLinks(dirname(path));
  const here = join(dir, basename(path));
  return exists(here) ? followLinks(resolve(dir, Deno.readLinkSync(here))) : here;
}

function replace(path: string, bytes: Uint8Array, { uid, gid, mode }: Deno.FileInfo): boolean {
  let draft: string | undefined;
  try {
    draft = Deno.makeTempFileSync({ dir: dirname(path), prefix: ".draft-" });
    if (IS_WINDOWS) copyAccessList(path, draft);
    Deno.writeFileSync(draft, bytes);
    syncPath(draft);
    if (uid !== null) Deno.chownSync(draft, uid, gid);
    if (mode !== null) Deno.chmodSync(draft, mode & 0o7777);
    rename(draft, path);
  } catch (error) {
    if (draft) removeIfPresent(draft);
    if (CANNOT_REPLACE.includes((error as { code?: string }).code ?? "")) return false;
    throw error;
  }
  syncPath(dirname(path));
  return true;
}

function overwrite(file: Deno.FsFile, bytes: Uint8Array, old: Uint8Array): void {
  const writeFrom = (start: number, content: Uint8Array): void => {
    file.seekSync(start, Deno.SeekMode.Start);
    let at = start;
    while (at < content.length) at += file.writeSync(content.subarray(at));
  };
  try {
    // The file grows first, so that a full disk shows before any old byte is lost.
    writeFrom(old.length, bytes);
  } catch (error) {
    file.truncateSync(old.length);
    throw error;
  }
  writeFrom(0, bytes);
  file.truncateSync(bytes.length);
  file.syncSync();
}
