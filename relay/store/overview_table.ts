import type { Database } from "./database.ts";
import type { RequestRow } from "./request_table.ts";

/** What the dashboard reads. Nothing here costs more as history grows. */
export class OverviewTable {
  constructor(private readonly db: Database) {}

  /** Held ones first, then oldest first. */
  openRequests(limit: number): RequestRow[] {
    return this.db.all(
      `SELECT * FROM requests INDEXED BY requests_due WHERE due_at IS NOT NULL
       ORDER BY status = 'held' DESC, seq LIMIT ?`,
      limit,
    );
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
