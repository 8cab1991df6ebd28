import type { RequestKind, Status } from "../../protocol/wire.ts";
import type { Waiting } from "../../wake/push/schedule.ts";
import type { Database } from "./database.ts";

/** A request without its text. migrations.ts explains the columns. */
export interface RequestRow {
  seq: number;
  id: string;
  sender_id: number;
  target_id: number;
  sender: string;
  target: string;
  kind: RequestKind;
  parent_id: string | null;
  trace_id: string;
  hop: number;
  chain: string;
  involved: string;
  idempotency_key: string | null;
  fingerprint: string | null;
  created_at: number;
  expires_at: number;
  status: Status;
  due_at: number | null;
  deliveries: number;
  lapses: number;
  taker: string | null;
  arrival: number;
  unseen: number | null;
}

export type NewRequest = Omit<
  RequestRow,
  "seq" | "status" | "due_at" | "deliveries" | "lapses" | "taker" | "unseen"
>;

export interface Claimant {
  /** The poll that must have been the last to take the request. */
  taker?: string;
  /** The taker to record for a claim that follows no poll. */
  as?: string;
}

export interface MailSummary extends Waiting {
  /** The audit seq of the latest arrival, or 0. */
  newest: number;
  oldestSentAt: number | null;
}

/** Saying `due_at IS NOT NULL` is what lets SQLite use the partial indexes. */
const OPEN = "FROM requests WHERE due_at IS NOT NULL";
const QUEUED = `${OPEN} AND target_id = ? AND status = 'queued' AND expires_at > ?`;
const IN_HAND = `${OPEN} AND target_id = ? AND status IN ('delivered', 'claimed')`;
const UNSEEN = "FROM requests WHERE unseen IS NOT NULL AND sender_id = ?";

export class RequestTable {
  constructor(private readonly db: Database) {}

  withId(id: string): RequestRow | undefined {
    return this.db.get("SELECT * FROM requests WHERE id = ?", id);
  }

  withKey(senderId: number, key: string): RequestRow | undefined {
    return this.db.get(
      "SELECT * FROM requests WHERE sender_id = ? AND idempotency_key = ?",
      ...[senderId, key],
    );
  }

  inTrace(traceId: string): RequestRow[] {
    return this.db.all("SELECT * FROM requests WHERE trace_id = ? ORDER BY seq", traceId);
  }

  latestChainStarts(limit: number): RequestRow[] {
    return this.db.all("SELECT * FROM requests WHERE hop = 1 ORDER BY seq DESC LIMIT ?", limit);
  }

  /** When the sender made its `n`th latest request in the period, if it made that many. */
  nthLatestSend(senderId: number, n: number, after: number, until: number): number | undefined {
    return this.db.get<{ created_at: number }>(
      `SELECT created_at FROM requests WHERE sender_id = ? AND created_at > ? AND created_at <= ?
       ORDER BY created_at DESC LIMIT 1 OFFSET ?`,
      ...[senderId, after, until, n - 1],
    )?.created_at;
  }

  /** Oldest first. */
  queued(targetId: number, now: number, limit: number): RequestRow[] {
    return this.db.all(`SELECT * ${QUEUED} ORDER BY seq LIMIT ?`, targetId, now, limit);
  }

  countQueued(targetId: number, now: number): number {
    return this.db.get<{ n: number }>(`SELECT count(*) AS n ${QUEUED}`, targetId, now)!.n;
  }

  asksInHand(targetId: number): RequestRow[] {
    return this.db.all(`SELECT * ${IN_HAND} AND kind = 'ask'`, targetId);
  }

  takenBy(targetId: number, taker: string): RequestRow[] {
    return this.db.all(`SELECT * ${IN_HAND} AND taker = ? ORDER BY seq`, targetId, taker);
  }

  openFromOrTo(agentId: number): RequestRow[] {
    return this.db.all(`SELECT * ${OPEN} AND ? IN (sender_id, target_id) ORDER BY due_at`, agentId);
  }

  overdue(now: number, limit: number): RequestRow[] {
    return this.db.all(`SELECT * ${OPEN} AND due_at <= ? ORDER BY due_at LIMIT ?`, now, limit);
  }

  /** Oldest reply first. */
  withUnseenReply(senderId: number, limit: number): RequestRow[] {
    return this.db.all(`SELECT * ${UNSEEN} ORDER BY unseen LIMIT ?`, senderId, limit);
  }

  countUnseen(senderId: number): number {
    return this.db.get<{ n: number }>(`SELECT count(*) AS n ${UNSEEN}`, senderId)!.n;
  }

  /** The agent's queued requests and unseen replies. What came after audit event `seq` is new. */
  waiting(agentId: number, now: number, seq: number): Record<"requests" | "replies", MailSummary> {
    const summary = (arrival: string): string => {
      const newAt = `(SELECT at FROM audit WHERE audit.seq = ${arrival} AND audit.seq > ?1)`;
      return `SELECT count(*) AS count, coalesce(max(${arrival}), 0) AS newest,
        min(created_at) AS oldestSentAt, min(${newAt}) AS firstNewAt, max(${newAt}) AS lastNewAt`;
    };
    return {
      requests: this.db.get(`${summary("arrival")} ${QUEUED}`, seq, agentId, now)!,
      replies: this.db.get(`${summary("unseen")} ${UNSEEN}`, seq, agentId)!,
    };
  }

  insert(row: NewRequest): RequestRow {
    return this.db.get<RequestRow>(
      `INSERT INTO requests (id, sender_id, target_id, sender, target, kind, parent_id, trace_id,
         hop, chain, involved, idempotency_key, fingerprint, created_at, arrival, expires_at,
         due_at, status)
       VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, 'queued') RETURNING *`,
      ...[row.id, row.sender_id, row.target_id, row.sender, row.target, row.kind, row.parent_id],
      ...[row.trace_id, row.hop, row.chain, row.involved, row.idempotency_key, row.fingerprint],
      ...[row.created_at, row.arrival, row.expires_at, row.expires_at],
    )!;
  }

  deliver(seq: number, taker: string, leaseEnd: number): void {
    this.db.run(
      `UPDATE requests SET status = 'delivered', taker = ?, due_at = min(?, expires_at),
         deliveries = deliveries + (status = 'queued')
       WHERE seq = ?`,
      ...[taker, leaseEnd, seq],
    );
  }

  /**
   * Undefined if the request has ended, or if `taker` is not the poll that last took it.
   * A claim with no taker wins over a poll that has yet to claim. A renewal keeps the holder.
   */
  claim(
    seq: number,
    { taker, as }: Claimant,
    now: number,
    leaseEnd: number,
  ): RequestRow | undefined {
    return this.db.get(
      `UPDATE requests SET status = 'claimed', due_at = iif(kind = 'ask', ?4, NULL),
         taker = iif(status = 'claimed', taker, coalesce(?2, ?5))
       WHERE seq = ?1 AND status IN ('queued', 'delivered', 'claimed') AND expires_at > ?3
         AND (?2 IS NULL OR taker = ?2)
       RETURNING *`,
      ...[seq, taker ?? null, now, leaseEnd, as ?? null],
    );
  }

  requeue(seq: number, arrival: number): void {
    this.db.run(
      "UPDATE requests SET status = 'queued', due_at = expires_at, arrival = ? WHERE seq = ?",
      ...[arrival, seq],
    );
  }

  countLapse(seq: number): void {
    this.db.run("UPDATE requests SET lapses = lapses + 1 WHERE seq = ?", seq);
  }

  finish(seq: number, status: Status, unseen: number | null): void {
    this.db.run(
      "UPDATE requests SET status = ?, due_at = NULL, unseen = ? WHERE seq = ?",
      ...[status, unseen, seq],
    );
  }

  markSeen(senderId: number, id: string): void {
    this.db.run("UPDATE requests SET unseen = NULL WHERE id = ? AND sender_id = ?", id, senderId);
  }
}
