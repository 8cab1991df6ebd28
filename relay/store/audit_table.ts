import { sha256 } from "../../host/sha256.ts";
import type { Database } from "./database.ts";
import { eventsOfChain } from "./history_index.ts";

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

type Entry = Omit<AuditRow, "seq" | "prev_hash" | "hash">;

export function auditHash(previous: string, entry: Entry): string {
  const { at, event, request_id, trace_id, actor, detail } = entry;
  return sha256([previous, at, event, request_id, trace_id, actor, detail].join("\n"));
}

/** The append-only log in which each row's hash covers the row before it. */
export class AuditTable {
  readonly #cache: Map<"last", AuditLink> | undefined;

  constructor(private readonly db: Database) {
    this.#cache = db.cache();
  }

  head(): AuditLink {
    return this.db.get("SELECT seq, hash FROM audit ORDER BY seq DESC LIMIT 1") ??
      { seq: 0, hash: "" };
  }

  append(entry: Entry): number {
    const { at, event, request_id, trace_id, actor, detail } = entry;
    const head = this.#cache?.get("last") ?? this.head();
    const seq = head.seq + 1;
    const hash = auditHash(head.hash, entry);
    const sql = "INSERT INTO audit VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?)";
    this.db.run(sql, seq, at, event, request_id, trace_id, actor, detail, head.hash, hash);
    this.#cache?.set("last", { seq, hash });
    return seq;
  }

  has(link: AuditLink): boolean {
    return !!this.db.get("SELECT 1 FROM audit WHERE seq = ? AND hash = ?", link.seq, link.hash);
  }

  after(seq: number, limit: number): AuditRow[] {
    return this.db.all("SELECT * FROM audit WHERE seq > ? ORDER BY seq LIMIT ?", seq, limit);
  }

  /** When the request was last stored, moved on or given a note. */
  lastChangeOf({ id, trace_id }: { id: string; trace_id: string }): number {
    return this.db.get<{ at: number }>(
      `SELECT coalesce(max(at), 0) AS at FROM audit
       WHERE seq IN ${eventsOfChain("?1")} AND request_id = ?2 AND event != 'attachment_fetched'`,
      trace_id,
      id,
    )!.at;
  }

  inTrace(traceId: string): AuditRow[] {
    const sql = `SELECT * FROM audit WHERE seq IN ${eventsOfChain("?1")} ORDER BY seq`;
    return this.db.all(sql, traceId);
  }
}
