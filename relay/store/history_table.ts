import type { Database } from "./database.ts";

/** Erases finished chains. Only rooms and home do this. */
export class HistoryTable {
  constructor(private readonly db: Database) {}

  /** Exempts a request's chain from erasing. */
  keep(requestId: string): void {
    this.db.run("UPDATE requests SET kept = 1 WHERE id = ?", requestId);
  }

  finishedChains(before: number, evenIfKept: boolean): string[] {
    const oldest = this.db.get<{ created_at: number }>(
      "SELECT created_at FROM requests ORDER BY seq LIMIT 1",
    );
    if (!oldest || oldest.created_at > before) return [];
    return this.db.all<{ trace_id: string }>(
      `SELECT trace_id FROM requests
       WHERE trace_id IN (SELECT trace_id FROM requests WHERE created_at <= ?1) GROUP BY trace_id
       HAVING count(due_at) = 0 AND (?2 OR count(unseen) + sum(kept) = 0)
         AND (SELECT max(at) FROM audit WHERE audit.trace_id = requests.trace_id) <= ?1`,
      before,
      Number(evenIfKept),
    ).map(({ trace_id }) => trace_id);
  }

  /** Gives the number of requests erased. */
  eraseChain(traceId: string): number {
    const inChain = (column: string): string =>
      `(SELECT ${column} FROM requests WHERE trace_id = ?)`;
    this.db.run(
      `UPDATE attachments SET deleted = 1, name = '' WHERE request_id IN ${inChain("id")}`,
      traceId,
    );
    this.db.run(`DELETE FROM messages WHERE request_seq IN ${inChain("seq")}`, traceId);
    // The newest event stays, since cursors count on from it.
    this.db.run(
      "DELETE FROM audit WHERE trace_id = ? AND seq < (SELECT max(seq) FROM audit)",
      traceId,
    );
    return this.db.all("DELETE FROM requests WHERE trace_id = ? RETURNING seq", traceId).length;
  }
}
