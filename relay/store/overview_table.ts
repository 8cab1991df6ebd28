import type { Database } from "./database.ts";
import { OPEN, type RequestRow } from "./request_table.ts";

/** What the dashboard reads. Nothing here costs more as history grows. */
export class OverviewTable {
  constructor(private readonly db: Database) {}

  /** Held ones first, then oldest first. The relay's own notices are left out. */
  openRequests(limit: number): RequestRow[] {
    return this.db.all(
      `SELECT * FROM requests INDEXED BY requests_due WHERE due_at IS NOT NULL AND about_id IS NULL
       ORDER BY status = 'held' DESC, seq LIMIT ?`,
      limit,
    );
  }

  /** When a request last entered a queue, or paused for a question. */
  waitingSince(seq: number): number {
    return this.db.get<{ since: number }>(
      `SELECT iif(status = 'needs_input',
           (SELECT created_at FROM messages WHERE request_seq = seq AND generation = questions),
           (SELECT at FROM audit WHERE audit.seq = arrival)) AS since
       FROM requests WHERE seq = ?`,
      seq,
    )!.since;
  }

  claimedAsks(agentId: number): number {
    const sql = `SELECT count(*) AS n ${OPEN} AND target_id = ? AND status = 'claimed'`;
    return this.db.get<{ n: number }>(sql, agentId)!.n;
  }

  /** Requests are numbered as they come, so two of these give a period's count without a scan. */
  lastSeqUpTo(time: number): number {
    return this.db.get<{ seq: number }>(
      `SELECT coalesce(
         (SELECT seq FROM requests WHERE created_at <= ? ORDER BY created_at DESC, seq DESC LIMIT 1),
         (SELECT min(seq) - 1 FROM requests), 0) AS seq`,
      time,
    )!.seq;
  }
}
