import type { Database } from "./database.ts";

export type AlertKind =
  | "held"
  | "ask"
  | "message"
  | "reply"
  | "late_reply"
  | "failed"
  | "expired"
  | "stuck"
  | "failing_listener"
  | "key_expiry";

/** migrations.ts explains the columns. */
export interface AlertRow {
  key: string;
  kind: AlertKind;
  request_id: string | null;
}

const UNSENT = "FROM alerts WHERE sent_at IS NULL";
const DUE = `${UNSENT} AND due_at <= ?`;

/** What the owner is yet to be alerted to, and what they have been. `now` is running time. */
export class AlertTable {
  constructor(private readonly db: Database) {}

  has(key: string): boolean {
    return !!this.db.get("SELECT 1 FROM alerts WHERE key = ?", key);
  }

  add({ key, kind, request_id }: AlertRow, dueAt: number): void {
    const sql = "INSERT OR IGNORE INTO alerts VALUES (?, ?, ?, ?, NULL)";
    this.db.run(sql, key, kind, request_id, dueAt);
  }

  countUnsent(): number {
    return this.db.get<{ n: number }>(`SELECT count(*) AS n ${UNSENT}`)!.n;
  }

  /** When the first and the last of those that are due became so. */
  dueSpan(now: number): { first: number; last: number } | undefined {
    const sql = `SELECT min(due_at) AS first, max(due_at) AS last ${DUE} HAVING count(*) > 0`;
    return this.db.get(sql, now);
  }

  due(now: number, limit: number): AlertRow[] {
    return this.db.all(`SELECT key, kind, request_id ${DUE} ORDER BY due_at LIMIT +?`, now, limit);
  }

  unsentKeys(kind: AlertKind, requestId: string): string[] {
    const sql = `SELECT key ${UNSENT} AND kind = ? AND request_id = ?`;
    return this.db.all<{ key: string }>(sql, kind, requestId).map(({ key }) => key);
  }

  markSent(key: string, now: number): void {
    this.db.run("UPDATE alerts SET sent_at = ? WHERE key = ?", now, key);
  }

  drop(key: string): void {
    this.db.run(`DELETE ${UNSENT} AND key = ?`, key);
  }

  dropUnsent(): void {
    this.db.run(`DELETE ${UNSENT}`);
  }

  /** Keeps those about listeners and keys, which are few, and may stay true for ever. */
  forgetSentBefore(time: number): void {
    this.db.run("DELETE FROM alerts WHERE sent_at < ? AND request_id IS NOT NULL", time);
  }

  lastTry(): AlertTry | undefined {
    const sql = "SELECT last_alert FROM relay_state WHERE rowid = 1";
    const json = this.db.get<{ last_alert: string | null }>(sql)!.last_alert;
    return json ? JSON.parse(json) : undefined;
  }

  setLastTry(tried: AlertTry | undefined): void {
    const sql = "UPDATE relay_state SET last_alert = ? WHERE rowid = 1";
    this.db.run(sql, tried ? JSON.stringify(tried) : null);
  }
}

export interface AlertTry {
  at: string;
  ok: boolean;
  result: string;
  hint?: string;
}
