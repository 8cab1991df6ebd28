import type { Database } from "./database.ts";
import type { RequestRow } from "./request_row.ts";

/** What stays of a run's record: nothing that an app or a model wrote. */
const PLAIN_RUN = ["id", "app", "machine", "dir", "started_at", "ended_at", "exit_code"]
  .map((key) => `'${key}', extras ->> '$.run.${key}'`).join();

/** Erasing a request's texts, while the request and its audit events stay. */
export class ErasureTable {
  constructor(private readonly db: Database) {}

  /** False if it had no text left. The files are only marked as deleted. */
  erase({ seq, id }: RequestRow): boolean {
    // The digest ties a message to its event, and without its salt it gives nothing away.
    const { changes } = this.db.run(
      `UPDATE messages SET erased = 1, body = x'', salt = NULL, digest = iif(salt = '', NULL, digest),
         extras = iif(extras -> 'run' IS NULL, NULL,
           json_patch('{}', json_object('run', json_object(${PLAIN_RUN}))))
       WHERE request_seq = ? AND NOT erased`,
      seq,
    );
    this.db.run("UPDATE requests SET progress = NULL, fingerprint = NULL WHERE seq = ?", seq);
    this.db.run(
      "UPDATE attachments SET deleted = 1, name = '', sha256 = '' WHERE request_id = ?",
      id,
    );
    this.db.emptyCaches();
    return changes > 0;
  }

  attachmentsOf({ id }: RequestRow): string[] {
    return this.#ids("SELECT id FROM attachments WHERE request_id = ?", id);
  }

  runsOf({ seq }: RequestRow): string[] {
    return this.#ids(
      `SELECT DISTINCT extras ->> '$.run.id' AS id FROM messages
       WHERE request_seq = ? AND extras -> 'run' IS NOT NULL`,
      seq,
    );
  }

  /** When the newest text that it still has was written. Null if it has none. */
  lastWrittenAt(seq: number): number | null {
    const sql = "SELECT max(created_at) AS at FROM messages WHERE request_seq = ? AND NOT erased";
    return this.db.get<{ at: number | null }>(sql, seq)!.at;
  }

  messageAfter(id: number): { id: number; request_seq: number; created_at: number } | undefined {
    const sql = "SELECT id, request_seq, created_at FROM messages WHERE id > ? ORDER BY id LIMIT 1";
    return this.db.get(sql, id);
  }

  #ids(sql: string, key: string | number): string[] {
    return this.db.all<{ id: string }>(sql, key).map(({ id }) => id);
  }
}
