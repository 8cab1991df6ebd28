import type { Database } from "./database.ts";

/** Past the index, a look-up reads every row. This bounds how many there are. */
export const MAX_UNINDEXED_EVENTS = 256;

/** SQL for the `seq` of each request in a chain. `traceId` may name a column of an outer query. */
export const requestsOfChain = (traceId: string): string =>
  `(SELECT key.seq FROM request_keys AS key WHERE key.trace_id = ${traceId})`;

/** Likewise, in any chain of a JSON array. */
export const requestsOfChains = (traceIds: string): string =>
  `(SELECT seq FROM request_keys WHERE trace_id IN (SELECT value FROM json_each(${traceIds})))`;

/** Likewise, of each audit event of a chain. */
export const eventsOfChain = (traceId: string): string =>
  `(SELECT key.seq FROM event_keys AS key WHERE key.trace_id = ${traceId})`;

/** SQL for whether the agent sent or was sent a request of the chain. */
export const hasPartInChain = (agentId: string, traceId: string): string =>
  `EXISTS (SELECT 1 FROM request_keys AS key CROSS JOIN requests AS part USING (seq)
    WHERE key.trace_id = ${traceId} AND ${agentId} IN (part.sender_id, part.target_id))`;

/** A query for the first requests of the latest chains, of those that match. It takes a limit. */
export const latestChainStartsWith = (condition: string): string =>
  `SELECT key.seq AS place, requests.* FROM request_keys AS key CROSS JOIN requests USING (seq)
   WHERE key.hop = 1 AND ${condition} ORDER BY place DESC LIMIT +?`;

/**
 * The indexes that only history needs: requests by chain, target, time and hop, and events by chain.
 * They are filled in batches, so that a delivery does not write them. The views `request_keys` and
 * `event_keys` add the rows that have come since, so a look-up is never out of date.
 */
export class HistoryIndex {
  constructor(private readonly db: Database) {}

  catchUp(): void {
    this.db.run(
      `INSERT INTO indexed_requests SELECT seq, trace_id, target_id, created_at, hop FROM requests
       WHERE seq > (SELECT coalesce(max(seq), 0) FROM indexed_requests)`,
    );
    this.db.run(
      `INSERT INTO indexed_events SELECT trace_id, seq FROM audit
       WHERE seq > (SELECT last_indexed_event FROM relay_state WHERE rowid = 1)`,
    );
    this.db.run(
      `UPDATE relay_state SET last_indexed_event = (SELECT coalesce(max(seq), 0) FROM audit)
       WHERE rowid = 1`,
    );
  }
}
