import type { Database } from "./database.ts";
import { IN_ORDER, OPEN, type RequestRow, TAKEN } from "./request_row.ts";

/** What requests have to do with runs. A run is known by its agent's id and its session. */
export class RunTable {
  constructor(private readonly db: Database) {}

  /** The queued asks and pings of all the agent's workspaces, then those of none. */
  waiters(agentId: number, now: number, limit: number): RequestRow[] {
    const sql = (which: string): string =>
      `SELECT * ${OPEN} AND target_id = ? AND status = 'queued' AND expires_at > ?
       AND kind != 'notify' AND target_workspace IS ${which} ${IN_ORDER} LIMIT +?`;
    return ["NOT NULL", "NULL"].flatMap((which) => this.db.all(sql(which), agentId, now, limit));
  }

  taken(agentId: number, session: string): RequestRow[] {
    return this.db.all(`SELECT * ${TAKEN} AND holder_session = ?2`, agentId, session);
  }

  isBusy(agentId: number, workspace: string): boolean {
    const sql = `SELECT 1 ${TAKEN} AND for_run AND taker_workspace = ?2 LIMIT 1`;
    return this.db.get(sql, agentId, workspace) !== undefined;
  }

  /** Whether an ask that was made to serve it is still open, or has an unseen reply. */
  waitsOnAsk({ id }: RequestRow): boolean {
    const sql = `SELECT 1 FROM requests WHERE parent_id = ? AND kind = 'ask'
      AND coalesce(+due_at, +unseen) IS NOT NULL`;
    return this.db.get(sql, id) !== undefined;
  }

  requestStop(seq: number, by: string): void {
    this.db.run("UPDATE requests SET stopped_by = ? WHERE seq = ?", by, seq);
  }

  stoppedBy(agentId: number, session: string): string | undefined {
    return this.db.get<{ stopped_by: string }>(
      `SELECT stopped_by FROM requests INDEXED BY requests_stopped
       WHERE stopped_by IS NOT NULL AND target_id = ? AND holder_session = ?`,
      agentId,
      session,
    )?.stopped_by;
  }

  clearStops(agentId: number, session: string): void {
    this.db.run(
      `UPDATE requests INDEXED BY requests_stopped SET stopped_by = NULL
       WHERE stopped_by IS NOT NULL AND target_id = ? AND holder_session = ?`,
      agentId,
      session,
    );
  }

  noteSeen(requestId: string, session: string): void {
    this.db.run("UPDATE requests SET seen_by_run = ? WHERE id = ?", session, requestId);
  }

  /** Gives the asks whose replies the run has read, and forgets that it was the reader. */
  takeSeen(agentId: number, session: string): RequestRow[] {
    return this.db.all(
      `UPDATE requests INDEXED BY requests_seen_by_run SET seen_by_run = NULL
       WHERE seen_by_run IS NOT NULL AND sender_id = ? AND seen_by_run = ? RETURNING *`,
      agentId,
      session,
    );
  }
}
