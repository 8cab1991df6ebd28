import type { Database } from "./database.ts";
import type { RequestRow } from "./request_table.ts";

const UNINDEXED = `SELECT id, request_seq FROM messages
  WHERE id > (SELECT max(message) FROM search_progress) ORDER BY id LIMIT +?`;

/** The full-text index: one document per request, by its `seq`. It is filled after the fact. */
export class SearchTable {
  constructor(private readonly db: Database) {}

  isBehind(): boolean {
    return !!this.db.get(UNINDEXED, 1);
  }

  /** The requests that have one of the `count` oldest messages that the index has not seen. */
  unindexed(count: number): RequestRow[] {
    return this.db.all(
      `SELECT * FROM requests WHERE seq IN (SELECT request_seq FROM (${UNINDEXED})) ORDER BY seq`,
      count,
    );
  }

  put(seq: number, words: string[]): void {
    this.db.run(
      "INSERT OR REPLACE INTO search (rowid, words) VALUES (CAST(? AS INTEGER), ?)",
      seq,
      words.join(" "),
    );
  }

  markIndexed(count: number): void {
    this.db.run(
      `UPDATE search_progress SET message = coalesce((SELECT max(id) FROM (${UNINDEXED})), message)
       WHERE rowid = 1`,
      count,
    );
  }

  /** Newest first. An agent gets only what it could read in a trace; null is an admin. */
  matching(words: string[], viewerId: number | null, limit: number): RequestRow[] {
    return this.db.all(
      `SELECT found.* FROM search JOIN requests AS found ON found.seq = search.rowid
       WHERE search MATCH ?1 AND (?2 IS NULL OR found.sender_id = ?2 OR NOT found.withheld AND EXISTS (
         SELECT 1 FROM requests WHERE trace_id = found.trace_id
           AND (sender_id = ?2 OR target_id = ?2 AND NOT withheld)))
       ORDER BY search.rowid DESC LIMIT +?3`,
      ...[words.map((word) => `"${word}"`).join(" "), viewerId, limit],
    );
  }
}
