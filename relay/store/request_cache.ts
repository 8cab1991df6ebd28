import type { Database } from "./database.ts";
import { OPEN, type RequestRow } from "./request_row.ts";

/** An agent's open requests in three statuses, and the replies that it has not seen. */
type MailCounts = Record<"queued" | "delivered" | "claimed" | "unseen", number>;

const withStatus = (status: string): string =>
  `(SELECT count(*) ${OPEN} AND target_id = ?1 AND status = '${status}') AS ${status}`;
const COUNTS = `SELECT ${["queued", "delivered", "claimed"].map(withStatus).join()},
  (SELECT count(*) FROM requests WHERE unseen IS NOT NULL AND sender_id = ?1) AS unseen`;

const MAX_ROWS = 256;

/**
 * The requests that a relay wrote last, and how much mail each agent has, so that a call does not
 * read back what the one before it wrote. It stays empty in a room, where other processes write too.
 */
export class RequestCache {
  /** By `seq`, oldest first. */
  readonly #rows: Map<number, RequestRow> | undefined;
  readonly #seqs: Map<string, number> | undefined;
  readonly #counts: Map<number, MailCounts> | undefined;

  constructor(private readonly db: Database) {
    this.#rows = db.cache();
    this.#seqs = db.cache();
    this.#counts = db.cache();
  }

  get isOn(): boolean {
    return this.#rows !== undefined;
  }

  withSeq(seq: number): RequestRow | undefined {
    return this.#rows?.get(seq);
  }

  withId(id: string): RequestRow | undefined {
    const seq = this.#seqs?.get(id);
    return seq === undefined ? undefined : this.withSeq(seq);
  }

  /** Undefined in a room. */
  countsOf(agentId: number): MailCounts | undefined {
    return this.#counts?.getOrInsertComputed(agentId, () => this.db.get(COUNTS, agentId)!);
  }

  /** Whether the agent is known to have no mail of these kinds, so that looking would find none. */
  hasNo(agentId: number, ...kinds: (keyof MailCounts)[]): boolean {
    const counts = this.countsOf(agentId);
    return counts !== undefined && kinds.every((kind) => counts[kind] === 0);
  }

  /** Call it with every insert and update. */
  wrote(row: RequestRow, before?: RequestRow): void {
    if (!this.#rows || !this.#seqs) return;
    if (before) this.#count(before, -1);
    this.#count(row, 1);
    this.#rows.set(row.seq, row);
    this.#seqs.set(row.id, row.seq);
    if (this.#rows.size <= MAX_ROWS) return;
    const oldest = this.#rows.values().next().value!;
    this.#rows.delete(oldest.seq);
    this.#seqs.delete(oldest.id);
  }

  #count({ sender_id, target_id, status, due_at, unseen }: RequestRow, by: 1 | -1): void {
    const ofTarget = this.#counts?.get(target_id);
    if (ofTarget && due_at !== null && status in ofTarget) {
      ofTarget[status as keyof MailCounts] += by;
    }
    const ofSender = this.#counts?.get(sender_id);
    if (ofSender && unseen !== null) ofSender.unseen += by;
  }
}
