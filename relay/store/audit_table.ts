import type { Database } from "./database.ts";
import { sha256 } from "./sha256.ts";

export interface AuditRow {
  seq: number;
  at: number;
  event: string;
  request_id: string;
  trace_id: string;
  actor: string;
  detail: string;
  prev_hash: string;
  hash: string;
}

export type AuditLink = Pick<AuditRow, "seq" | "hash">;

export function auditHash(row: Omit<AuditRow, "seq" | "hash">): string {
  const { prev_hash, at, event, request_id, trace_id, actor, detail } = row;
  const fields = [prev_hash, at, event, request_id, trace_id, actor, detail];
  return sha256(fields.join("\n"));
}

/** The append-only log in which each row's hash covers the row before it. */
export class AuditTable {
  constructor(private readonly db: Database) {}

  head(): AuditLink {
    return this.db.get("SELECT seq, hash FROM audit ORDER BY seq DESC LIMIT 1") ??
      { seq: 0, hash: "" };
  }

  append(entry: Omit<AuditRow, "seq" | "prev_hash" | "hash">): number {
    const head = this.head();
    this.db.run(
      "INSERT INTO audit VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?)",
      ...[head.seq + 1, entry.at, entry.event, entry.request_id, entry.trace_id, entry.actor],
      ...[entry.detail, head.hash, auditHash({ ...entry, prev_hash: head.hash })],
    );
    return head.seq + 1;
  }

  has(link: AuditLink): boolean {
    return !!this.db.get("SELECT 1 FROM audit WHERE seq = ? AND hash = ?", link.seq, link.hash);
  }

  after(seq: number, limit: number): AuditRow[] {
    return this.db.all("SELECT * FROM audit WHERE seq > ? ORDER BY seq LIMIT ?", seq, limit);
  }

  inTrace(traceId: string): AuditRow[] {
    return this.db.all("SELECT * FROM audit WHERE trace_id = ? ORDER BY seq", traceId);
  }
}
