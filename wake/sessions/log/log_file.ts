/** `messages.jsonl`, which every session's server appends to. */
import { join } from "node:path";
import { toBytes, toText } from "../../../protocol/bytes.ts";
import { KIB, MIB } from "../../../protocol/limits.ts";
import {
  exists,
  ifPresent,
  makePrivateDir,
  readTextIfPresent,
  writeAll,
} from "../../../host/files.ts";
import { inTime } from "../in_time.ts";
import { chained } from "./chain.ts";

/** The log and the archive before it are read whole, so this bounds the cost of a look. */
const ROTATE_BYTES = 5 * MIB;
const LOG = "messages.jsonl";
const ARCHIVE = "messages.archive.jsonl";
const LOCK = "messages.lock";
const LOCK_HOLDER = "another tincan that is writing the message log";

/** Resolves once the record is on disk. The chain's head is read under the lock, never cached. */
export async function appendToLog(dir: string, record: object): Promise<void> {
  makePrivateDir(dir);
  using lock = Deno.openSync(join(dir, LOCK), { create: true, write: true, mode: 0o600 });
  await inTime(LOCK_HOLDER, lock.lock(true));
  const [log, archive] = [join(dir, LOG), join(dir, ARCHIVE)];
  if (sizeOf(log) > ROTATE_BYTES) {
    if (exists(archive)) {
      Deno.renameSync(archive, join(dir, `messages.archive.${Date.now()}.jsonl`));
    }
    Deno.renameSync(log, archive);
  }
  const isEmpty = sizeOf(log) === 0;
  const tail = tailOf(isEmpty ? archive : log);
  const line = JSON.stringify(chained(record, tail.trimEnd().split("\n").at(-1)!));
  using file = Deno.openSync(log, { create: true, append: true, mode: 0o600 });
  // A writer that died mid-line must not take this record with it.
  await writeAll(file, toBytes(`${isEmpty || tail.endsWith("\n") ? "" : "\n"}${line}\n`));
  await file.syncData();
}

/** The lines of the latest archive and of the log, oldest first. It writes nothing. */
export async function readLogLines(dir: string): Promise<string[]> {
  using lock = ifPresent(() => Deno.openSync(join(dir, LOCK)));
  if (lock) await inTime(LOCK_HOLDER, lock.lock(false));
  return [ARCHIVE, LOG].flatMap((name) => readTextIfPresent(join(dir, name))?.split("\n") ?? [])
    .filter((line) => line.trim());
}

function sizeOf(path: string): number {
  return ifPresent(() => Deno.statSync(path).size) ?? 0;
}

/** Enough of a file's end to hold all of its last line. */
function tailOf(path: string): string {
  const size = sizeOf(path);
  if (size === 0) return "";
  using file = Deno.openSync(path);
  for (let length = 4 * KIB;; length *= 8) {
    const bytes = new Uint8Array(Math.min(length, size));
    file.seekSync(size - bytes.length, Deno.SeekMode.Start);
    file.readSync(bytes);
    const tail = toText(bytes);
    if (length >= size || tail.trimEnd().includes("\n")) return tail;
  }
}
