import type { Database } from "./database.ts";

/** The columns of a request that list names or addresses, joined by commas. */
const LISTS = ["chain", "chain_addresses", "involved", "guests", "undecided"];

export interface Renaming {
  agentId: number;
  from: string;
  to: string;
  /** Before this time, the old name was another agent's. */
  since: number;
}

/** Puts an agent's new name on its requests, which keep names for display and for gates. */
export class RenameTable {
  constructor(private readonly db: Database) {}

  lastSeq(): number {
    return this.db.get<{ seq: number }>("SELECT coalesce(max(seq), 0) AS seq FROM requests")!.seq;
  }

  /** When the last agent of that name was removed, or 0. */
  freedAt(name: string): number {
    const sql = "SELECT coalesce(max(removed_at), 0) AS at FROM agents WHERE name = ?";
    return this.db.get<{ at: number }>(sql, name)!.at;
  }

  /** In the oldest `limit` after `seq`. Gives the last of them, if there may be more. */
  inOpenRequests(renaming: Renaming, seq: number, limit: number): number | undefined {
    const page = this.db.all<{ seq: number }>(
      `SELECT seq FROM requests INDEXED BY requests_due WHERE due_at IS NOT NULL AND seq > ?
       ORDER BY seq LIMIT +?`,
      seq,
      limit,
    );
    for (const { seq } of page) this.inRequests(renaming, seq, seq);
    return page[limit - 1]?.seq;
  }

  inRequests({ agentId, from, to, since }: Renaming, firstSeq: number, lastSeq: number): void {
    // Each item gets commas of its own, so that two neighbours are both replaced.
    const renamed = (list: string): string =>
      `replace(trim(replace(replace(',' || replace(${list}, ',', ',,') || ',',
         ',' || ?2 || ',', ',' || ?3 || ','), ',' || ?2 || '/', ',' || ?3 || '/'), ','), ',,', ',')`;
    this.db.run(
      `UPDATE requests SET sender = iif(sender_id = ?1, ?3, sender),
         target = iif(target_id = ?1, ?3, target),
         ${LISTS.map((list) => `${list} = ${renamed(list)}`).join()}
       WHERE seq BETWEEN ?5 AND ?6 AND (?1 IN (sender_id, target_id)
         OR created_at >= ?4 AND instr(concat_ws(',', ${LISTS.join()}), ?2))`,
      agentId,
      from,
      to,
      since,
      firstSeq,
      lastSeq,
    );
    this.db.emptyCaches();
  }
}
