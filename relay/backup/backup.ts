/** Saving a relay's state in a file, and making a state folder from one. */
import { create, extract } from "tar";
import { explain, TincanError } from "../../protocol/errors.ts";
import {
  exists,
  ifPresent,
  makePrivateDir,
  namesInDir,
  readTextIfPresent,
  syncPath,
  tempFolder,
} from "../../host/files.ts";
import { dirname, join } from "../../host/pathname.ts";
import { sha256OfFile } from "../../host/sha256.ts";
import { Checkpoint, verifyAudit } from "../audit.ts";
import { occupyStateDir } from "../serve/state_dir.ts";
import { BackupTable, type Contents, snapshot } from "../store/backup_table.ts";
import { Database } from "../store/database.ts";
import { createStore } from "../store/store.ts";
import {
  ATTACHMENTS,
  CHECKPOINT,
  DATABASE,
  isSmallFile,
  isStateFile,
  REQUIRED_FILES,
} from "./state_files.ts";

/**
 * Saves the state in `dir`, in use or not. The file appears only once it has been read back. One
 * with damaged texts is saved beside an older backup, which may be the last to have them whole.
 */
export async function backUp(dir: string, file: string): Promise<Inspection & { file: string }> {
  const lacking = REQUIRED_FILES.find((name) => !exists(join(dir, name)));
  if (lacking) {
    throw new TincanError(`${dir} holds no ${lacking}`, {
      hint: "run this on the relay's host, with the relay's --state-dir",
    });
  }
  makePrivateDir(dirname(file));
  using work = workFolder(dirname(file));
  const draft = join(work.path, "backup");
  const warnings = await copyAndPack(dir, draft);

  using trial = workFolder(work.path);
  await unpack(draft, trial.path);
  const found = await inspect(trial.path);
  const saved = found.damaged && exists(file) ? `${file}.damaged` : file;
  Deno.renameSync(draft, saved);
  syncPath(dirname(file));
  return { file: saved, ...found, warnings: [...warnings, ...found.warnings] };
}

/** Gives a warning for each attachment that had to be left out. */
async function copyAndPack(dir: string, archive: string): Promise<string[]> {
  using copy = workFolder(dirname(archive));
  const take = (name: string): void => Deno.copyFileSync(join(dir, name), join(copy.path, name));
  // Before the database, so that the checkpoint names an event which the copy has.
  const names = namesInDir(dir).filter(isSmallFile);
  names.forEach(take);
  await snapshot(join(dir, DATABASE), join(copy.path, DATABASE));
  Deno.chmodSync(join(copy.path, DATABASE), 0o600);

  const warnings = [];
  makePrivateDir(join(copy.path, ATTACHMENTS));
  {
    using db = await Database.open(join(copy.path, DATABASE));
    const table = new BackupTable(db);
    for (const { id, sha256 } of table.keptAttachments()) {
      const name = join(ATTACHMENTS, id);
      ifPresent(() => take(name));
      const path = join(copy.path, name);
      if (exists(path) && await sha256OfFile(path) === sha256) names.push(name);
      else {
        await db.write(() => table.markDeleted(id));
        warnings.push(`attachment ${id} is gone or damaged, so the backup lists it as deleted`);
      }
    }
    db.truncateLog();
  }
  await pack(copy.path, [DATABASE, ...names], archive);
  return warnings;
}

/** What a failed restore, or a new file system, leaves in a folder that is still unused. */
const NOT_STATE = ["relay.lock", "lost+found"];

/** Makes a new or empty `dir` the state folder that `file` was made from. */
export async function restore(file: string, dir: string): Promise<Inspection> {
  if (!ifPresent(() => Deno.statSync(file))?.isFile) {
    throw new TincanError(`${file} is not a file`, { hint: "name one that `tincan backup` wrote" });
  }
  // Before the lock, since taking it changes the folder; and after, since a relay may have run.
  refuseIfUsed(dir);
  using _lock = occupyStateDir(dir);
  refuseIfUsed(dir);

  using work = workFolder(dir);
  await unpack(file, work.path);
  const found = await inspect(work.path);
  await markRestored(work.path);
  // The database goes last, so that no crash leaves a team without its approval gates.
  const others = namesInDir(work.path).filter((name) => name !== DATABASE);
  for (const names of [others, [DATABASE]]) {
    for (const name of names) Deno.renameSync(join(work.path, name), join(dir, name));
    syncPath(dir);
  }
  return found;
}

async function markRestored(dir: string): Promise<void> {
  using db = await Database.open(join(dir, DATABASE));
  await db.write(() => new BackupTable(db).markRestored(Date.now()));
  db.truncateLog();
}

function refuseIfUsed(dir: string): void {
  if (namesInDir(dir).every((name) => NOT_STATE.includes(name) || name.startsWith(WORK_PREFIX))) {
    return;
  }
  throw new TincanError(`${dir} is not empty, and restore overwrites nothing`, {
    hint: "stop its relay and move the folder aside, or choose another --state-dir",
  });
}

interface Inspection extends Contents {
  /** Faults that do not stop a backup or a restore. */
  warnings: string[];
  /** Requests whose stored texts are not what was sent. */
  damaged?: string[];
}

/** Opens unpacked state as a relay would, and throws if its database is unsound. */
async function inspect(dir: string): Promise<Inspection> {
  using db = await Database.open(join(dir, DATABASE));
  const table = new BackupTable(db);
  const damage = table.damage();
  if (damage) {
    throw new TincanError(`the database is damaged: ${damage}`, {
      hint: "restore an earlier backup",
    });
  }
  const store = createStore(db);
  const checkpoint = new Checkpoint(join(dir, CHECKPOINT), store.audit);
  const stopping = new AbortController().signal;
  const { error, damaged } = await verifyAudit({ store, checkpoint, stopping });
  const warnings = error ? [`the audit check failed: ${error}`] : [];
  return { ...table.contents(), damaged, warnings };
}

const WORK_PREFIX = ".tincan-work-";

/** It is inside `dir`, so that a file can be renamed out of it. */
function workFolder(dir: string): Disposable & { path: string } {
  return tempFolder({ dir, prefix: WORK_PREFIX });
}

/** A backup is a plain .tar.gz with this file in it, so that standard tools can open and check it. */
const SUMS = "SHA256SUMS";

/** Writes the named files of `dir` to a new private archive. */
export async function pack(dir: string, names: string[], archive: string): Promise<void> {
  Deno.writeTextFileSync(join(dir, SUMS), await sumsOf(dir, names), { mode: 0o600 });
  const options = { cwd: dir, file: archive, mode: 0o600, gzip: { level: 1 }, strict: true };
  await create(options, [SUMS, ...names]);
  syncPath(archive);
}

/** Fills the empty, private `dir` from an archive. Throws unless every byte is as it was packed. */
export async function unpack(archive: string, dir: string): Promise<void> {
  Deno.mkdirSync(join(dir, ATTACHMENTS), { mode: 0o700 });
  const names: string[] = [];
  await extract({
    file: archive,
    cwd: dir,
    strict: true,
    preserveOwner: false,
    // An idle database is nearly all zeros, which the default would take for a bomb.
    maxDecompressionRatio: Infinity,
    filter(name, entry) {
      if (!("type" in entry) || entry.type !== "File") return false;
      if (name === SUMS) return true;
      if (!isStateFile(name)) return false;
      names.push(name);
      return true;
    },
  }).catch((cause) => {
    // The system's errors, such as a full disk, are not the archive's fault.
    throw "syscall" in cause ? cause : unusable(archive, explain(cause));
  });

  const lacking = [SUMS, ...REQUIRED_FILES].find((name) => !exists(join(dir, name)));
  if (lacking) throw unusable(archive, `it holds no ${lacking}`);
  for (const name of [SUMS, ...names]) {
    Deno.chmodSync(join(dir, name), 0o600);
    syncPath(join(dir, name));
  }
  syncPath(join(dir, ATTACHMENTS));
  if (readTextIfPresent(join(dir, SUMS)) !== await sumsOf(dir, names)) {
    throw unusable(archive, `its files do not match its ${SUMS}`);
  }
  Deno.removeSync(join(dir, SUMS));
}

async function sumsOf(dir: string, names: string[]): Promise<string> {
  let sums = "";
  for (const name of names.toSorted()) sums += `${await sha256OfFile(join(dir, name))}  ${name}\n`;
  return sums;
}

function unusable(archive: string, why: string): TincanError {
  return new TincanError(`${archive} is damaged, or is not a tincan backup: ${why}`, {
    hint: "nothing was changed; use another copy",
  });
}
