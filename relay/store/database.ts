import {
  DatabaseSync,
  type SQLInputValue,
  type StatementResultingChanges,
  type StatementSync,
} from "node:sqlite";
import { SECOND } from "../../protocol/duration.ts";
import { explain, hasCode, TincanError } from "../../protocol/errors.ts";
import { MIB } from "../../protocol/limits.ts";
import { refuse } from "../../protocol/refusals.ts";
import { retry, systemClock } from "../../host/async.ts";
import { exists, ifPresent } from "../../host/files.ts";
import { dirname } from "../../host/pathname.ts";
import { CURRENT_FORMAT, migrate, readFormat } from "./migrations.ts";

/** SQLite's own busy wait blocks the process, so we wait for another writer asynchronously. */
const LOCK_RETRY_MS = 5;
const LOCK_TIME_LIMIT_MS = { alone: 2 * SECOND, shared: 30 * SECOND };
const WAIT_FOR_READERS_MS = 5 * SECOND;
/** For a room: even a read can briefly meet another process's lock. */
const SHARED_SETTINGS = "PRAGMA busy_timeout = 50";
/** For a relay: rarer checkpoints write less in all. */
const ALONE_SETTINGS = "PRAGMA wal_autocheckpoint = 2000";
/** A savepoint's copies of pages would otherwise go to a file outside the mailbox's folder. */
const NO_TEMPORARY_FILES = "PRAGMA temp_store = MEMORY";

export interface OpenOptions {
  /** Other processes are expected to be writing to it too. */
  isShared?: boolean;
  /** A file that is written only after a commit. If it has content, a blank database is an error. */
  markerFile?: string;
}

interface PendingWrite {
  change(): unknown;
  resolve(value: unknown): void;
  reject(error: unknown): void;
}

/**
 * One SQLite file. Reads see only what is on disk, because a transaction opens and commits without
 * yielding. Failures of the file itself surface as 503 or 507 refusals.
 */
export class Database implements Disposable {
  readonly #path: string;
  readonly #db: DatabaseSync;
  readonly #inode: number | null;
  readonly #statements = new Map<string, StatementSync>();
  readonly #queries = new Map<string, Query>();
  #waiting: PendingWrite[] = [];
  #file: Deno.FsFile | undefined;
  #effects: (() => void)[] = [];
  readonly #caches: Map<unknown, unknown>[] = [];
  #dataVersion: number | undefined;
  readonly #timeLimitMs: number;

  private constructor(path: string, private readonly isShared: boolean) {
    this.#timeLimitMs = LOCK_TIME_LIMIT_MS[isShared ? "shared" : "alone"];
    // SQLite gives its WAL the mode of the main file.
    if (!exists(path)) Deno.writeFileSync(path, new Uint8Array(), { append: true, mode: 0o600 });
    this.#inode = Deno.statSync(path).ino;
    this.#path = path;
    this.#db = new DatabaseSync(path);
  }

  static async open(
    path: string,
    { isShared = false, markerFile }: OpenOptions = {},
  ): Promise<Database> {
    const wasUsed = markerFile !== undefined && sizeOf(markerFile) > 0;
    // Before SQLite sees it, which would delete the write-ahead log of an empty file.
    if (wasUsed && sizeOf(path) === 0) throw emptied(path, markerFile);
    const database = new Database(path, isShared);
    const db = database.#db;
    try {
      const format = await whenUnlocked(database.#timeLimitMs, () => {
        db.exec(`${NO_TEMPORARY_FILES}; ${isShared ? SHARED_SETTINGS : ALONE_SETTINGS}`);
        // Always, since each merge of the search index frees pages that have words on them.
        db.exec("PRAGMA secure_delete = ON");
        const format = readFormat(db, path);
        if (wasUsed && format === 0) throw emptied(path, markerFile);
        db.exec("PRAGMA journal_mode = WAL; PRAGMA synchronous = FULL; PRAGMA fullfsync = ON");
        return format;
      });
      if (format === 0) await database.write(() => migrate(db, path));
      else if (format < CURRENT_FORMAT) await database.#upgrade(format);
      return database;
    } catch (error) {
      db.close();
      const cause = error instanceof TincanError ? error.cause : error;
      if (!cause) throw error;
      const [why, hint] = isDiskFull(cause, path)
        ? ["the disk is full", "free some space, then try again"]
        : [explain(cause), "if it is damaged, restore the state folder from a backup"];
      throw new TincanError(`cannot open ${path}: ${why}`, { hint, cause });
    }
  }

  /** The copies that this makes can be as large as the file, so they go beside it and not into memory. */
  async #upgrade(format: number): Promise<void> {
    const [db, path] = [this.#db, this.#path];
    const dir = dirname(path).replaceAll("'", "''");
    db.exec(`PRAGMA temp_store = FILE; PRAGMA temp_store_directory = '${dir}'`);
    try {
      // A relay before format 3 left old texts in free space, where erasing would not reach them.
      if (!this.isShared && format < 3) {
        await whenUnlocked(this.#timeLimitMs, () => db.exec("VACUUM"));
      }
      await this.write(() => migrate(db, path));
    } finally {
      db.exec(`PRAGMA temp_store_directory = ''; ${NO_TEMPORARY_FILES}`);
    }
  }

  get<Row>(sql: string, ...values: SQLInputValue[]): Row | undefined {
    return this.#guard(() => this.#query(sql).get(values)) as Row | undefined;
  }

  all<Row>(sql: string, ...values: SQLInputValue[]): Row[] {
    return this.#guard(() => this.#query(sql).all(values)) as Row[];
  }

  /** For use inside `write`. */
  run(sql: string, ...values: SQLInputValue[]): StatementResultingChanges {
    return this.#guard(() => this.#prepare(sql).run(...values));
  }

  /**
   * Applies `change` atomically and resolves once it is on disk. Changes that arrive together share
   * one commit; one that throws is undone alone.
   */
  write<T>(change: () => T): Promise<T> {
    return new Promise((resolve, reject) => {
      this.#waiting.push({ change, resolve, reject });
      // A relay first lets its other callers in. A room has none, and its commands then load no timers.
      const later = this.isShared ? queueMicrotask : setImmediate;
      if (this.#waiting.length === 1) later(() => this.#flush());
    });
  }

  /** From inside `write`: runs `effect` after the commit, or never if the change is undone. */
  afterCommit(effect: () => void): void {
    this.#effects.push(effect);
  }

  /**
   * A cache of rows, which is emptied whenever a change is undone. Its owner must update it with
   * each change. A shared database has none, since other processes write to it.
   */
  cache<Key, Row>(): Map<Key, Row> | undefined {
    if (this.isShared) return undefined;
    const cache = new Map<Key, Row>();
    this.#caches.push(cache);
    return cache;
  }

  emptyCaches(): void {
    for (const cache of this.#caches) cache.clear();
  }

  /**
   * Empties the caches if another process, such as an SQLite shell, has written since the last
   * check. Each commit starts with this, and so should each call from outside.
   */
  checkCaches(): void {
    if (this.isShared) return;
    const { data_version } = this.get<{ data_version: number }>("PRAGMA data_version")!;
    if (data_version !== this.#dataVersion) this.emptyCaches();
    this.#dataVersion = data_version;
  }

  isReplaced(): boolean {
    return ifPresent(() => Deno.statSync(this.#path))?.ino !== this.#inode;
  }

  /** Copies the write-ahead log into the file now, while that is still little work. */
  checkpoint(): void {
    this.get("PRAGMA wal_checkpoint(PASSIVE)");
  }

  /** Empties the write-ahead log, which still contains deleted text. False if another process is using it. */
  truncateLog(): boolean {
    return this.get<{ busy: number }>("PRAGMA wal_checkpoint(TRUNCATE)")!.busy === 0;
  }

  /**
   * Calls `use` while the file has every commit and nobody can write to it: the write-ahead log is
   * empty, and the write lock is held. `use` may change only bytes that SQLite does not use.
   */
  withFileAtRest<T>(use: (file: Deno.FsFile) => T): Promise<T> {
    const attempt = (): T => {
      if (!this.truncateLog()) throw refuse.logInUse();
      this.#db.exec("BEGIN IMMEDIATE");
      try {
        if (sizeOf(`${this.#path}-wal`) > 0) throw refuse.logInUse();
        // It stays open, since closing any descriptor of a file drops this process's locks on it.
        this.#file ??= Deno.openSync(this.#path, { read: true, write: true });
        if (this.isReplaced()) {
          throw refuse.storeDown(new Error("the file was deleted or replaced"));
        }
        return use(this.#file);
      } finally {
        // A cached page would bring its old bytes back with its next change.
        this.#db.exec("ROLLBACK; PRAGMA shrink_memory");
      }
    };
    return retry(attempt, {
      clock: systemClock,
      maxPauseMs: 10 * LOCK_RETRY_MS,
      shouldRetry: (error, failingForMs) =>
        failingForMs < WAIT_FOR_READERS_MS &&
        (hasCode(error, "log_in_use") || explain(error).includes("database is locked")),
    });
  }

  async #flush(): Promise<void> {
    try {
      await whenUnlocked(this.#timeLimitMs, () => this.#commitWaiting());
    } catch (error) {
      for (const write of this.#waiting.splice(0)) write.reject(asRefusal(error, this.#path));
    }
  }

  #commitWaiting(): void {
    this.#prepare("BEGIN IMMEDIATE").run();
    const batch = this.#waiting;
    try {
      this.checkCaches();
      const outcomes = batch.map((write) => this.#apply(write));
      this.#prepare("COMMIT").run();
      // A commit succeeds even into a file that has been deleted.
      if (this.isReplaced()) throw new Error("the file was deleted or replaced");
      for (const settle of outcomes) settle();
    } catch (error) {
      this.#forget(0);
      for (const write of batch) write.reject(asRefusal(error, this.#path));
      if (this.#db.isTransaction) this.#db.exec("ROLLBACK");
    } finally {
      this.#waiting = [];
    }
    for (const effect of this.#effects.splice(0)) effect();
  }

  /** Returns the function that tells the writer, to be called once the batch is on disk. */
  #apply({ change, resolve, reject }: PendingWrite): () => void {
    const earlierEffects = this.#effects.length;
    this.#prepare("SAVEPOINT change").run();
    try {
      const value = change();
      this.#prepare("RELEASE change").run();
      return () => resolve(value);
    } catch (error) {
      // A full disk can undo the whole transaction, and the earlier changes with it.
      if (!this.#db.isTransaction) throw error;
      this.#db.exec("ROLLBACK TO change; RELEASE change");
      this.#forget(earlierEffects);
      return () => reject(error);
    }
  }

  /** Drops what an undone change has left in memory. */
  #forget(earlierEffects: number): void {
    this.#effects.length = earlierEffects;
    this.emptyCaches();
  }

  #prepare(sql: string): StatementSync {
    return this.#statements.getOrInsertComputed(sql, () => this.#db.prepare(sql));
  }

  #query(sql: string): Query {
    return this.#queries.getOrInsertComputed(sql, () => new Query(this.#db.prepare(sql)));
  }

  #guard<T>(use: () => T): T {
    try {
      return use();
    } catch (error) {
      throw asRefusal(error, this.#path);
    }
  }

  [Symbol.dispose](): void {
    this.#db.close();
    this.#file?.close();
  }
}

/** SQL that finds ids by their start, through the column's index. No id has a `~`, which sorts last. */
export function startsWith(column: string, prefix: string): string {
  return `${column} >= ${prefix} AND ${column} < ${prefix} || '~'`;
}

function whenUnlocked<T>(timeLimitMs: number, attempt: () => T): Promise<T> {
  return retry(attempt, {
    clock: systemClock,
    maxPauseMs: LOCK_RETRY_MS,
    shouldRetry: (error, failingForMs) =>
      failingForMs <= timeLimitMs && explain(error).includes("database is locked"),
  });
}

function sizeOf(path: string): number {
  return ifPresent(() => Deno.statSync(path))?.size ?? 0;
}

function emptied(path: string, markerFile: string): TincanError {
  return new TincanError(`${path} is missing or empty, but it has been in use`, {
    hint: `restore it from a backup, or delete ${markerFile} to start again with nothing`,
  });
}

function asRefusal(error: unknown, path: string): TincanError {
  if (error instanceof TincanError) return error;
  return isDiskFull(error, path) ? refuse.diskFull(error) : refuse.storeDown(error);
}

/** Deno's node:sqlite reports no result code, only SQLite's fixed message for it. */
function isDiskFull(error: unknown, path: string): boolean {
  if (explain(error).includes("disk is full")) return true;
  // When a full disk stops it from growing the log's index, SQLite gives only one of these.
  if (!/disk I\/O error|unable to open/.test(explain(error)) || !exists(dirname(path))) {
    return false;
  }
  // Loaded late, to keep it off the start of every room command.
  const { bavail, bsize } = process.getBuiltinModule("node:fs").statfsSync(dirname(path));
  return bavail * bsize < MIB;
}

type Row = Record<string, unknown>;

/**
 * A statement that gives rows. They are built here, since node:sqlite's own objects take twice as
 * long to make and are slow to read. Write `LIMIT +?` in it: with a bare `LIMIT ?`, SQLite compiles
 * the statement again on every use.
 */
class Query {
  readonly #names: string[];
  readonly #blank: Row;

  constructor(private readonly statement: StatementSync) {
    // Deno has this method, but its types lack it.
    (statement as StatementSync & { setReturnArrays(on: boolean): void }).setReturnArrays(true);
    this.#names = statement.columns().map(({ name }) => name);
    this.#blank = Object.fromEntries(this.#names.map((name) => [name, null]));
  }

  get(values: SQLInputValue[]): Row | undefined {
    const cells = this.statement.get(...values);
    return cells && this.#rowOf(cells);
  }

  all(values: SQLInputValue[]): Row[] {
    return this.statement.all(...values).map((cells) => this.#rowOf(cells));
  }

  #rowOf(cells: Record<number, unknown>): Row {
    const row = { ...this.#blank };
    for (let at = 0; at < this.#names.length; at++) {
      if (cells[at] !== null) row[this.#names[at]!] = cells[at];
    }
    return row;
  }
}
