import type { Database } from "./database.ts";
import { eventsOfChain, requestsOfChain } from "./history_index.ts";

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
      `SELECT trace_id FROM (SELECT DISTINCT trace_id AS chain_id FROM request_keys WHERE created_at <= ?1)
       CROSS JOIN requests ON seq IN ${requestsOfChain("chain_id")} GROUP BY trace_id
       HAVING count(due_at) = 0 AND (?2 OR count(unseen) + sum(kept) = 0)
         AND (SELECT max(at) FROM audit WHERE audit.seq IN ${
        eventsOfChain("requests.trace_id")
      }) <= ?1`,
      before,
      Number(evenIfKept),
    ).map(({ trace_id }) => trace_id);
  }

  /** Gives the number of requests erased. */
  eraseChain(traceId: string): number {
    const inChain = requestsOfChain("?1");
    this.db.run(
      `UPDATE attachments SET deleted = 1, name = ''
       WHERE request_id IN (SELECT id FROM requests WHERE seq IN ${inChain})`,
      traceId,
    );
    this.db.run(`DELETE FROM messages WHERE request_seq IN ${inChain}`, traceId);
    // The newest event stays, since cursors count on from it.
    this.db.run(
      `DELETE FROM audit WHERE seq IN ${
        eventsOfChain("?1")
      } AND seq < (SELECT max(seq) FROM audit)`,
      traceId,
    );
    return this.db.all(`DELETE FROM requests WHERE seq IN ${inChain} RETURNING seq`, traceId)
      .length;
  }
}
