import type { Database } from "./database.ts";
import { eventsOfChain, latestChainStartsWith } from "./history_index.ts";
import type { RequestRow } from "./request_row.ts";

/** Neither a ping nor one of the relay's notices. */
const IS_MESSAGE = "kind != 'ping' AND about_id IS NULL";

/** What the dashboard reads. Its first page costs no more as history grows. */
export class OverviewTable {
  constructor(private readonly db: Database) {}

  /** Each `seq`, from the index alone: held ones first, then oldest first, without the relay's notices. */
  openRequests(limit: number): number[] {
    return this.db.all<{ seq: number }>(
      `SELECT seq FROM requests INDEXED BY requests_open
       WHERE due_at IS NOT NULL AND (about_id IS NOT NULL) = 0
       ORDER BY status = 'held' DESC, seq LIMIT +?`,
      limit,
    ).map(({ seq }) => seq);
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

  /** An agent's open requests, then the replies that it has not seen and the questions put to it. */
  mailFor(agentId: number, limit: number): RequestRow[] {
    return this.db.all(
      `SELECT * FROM (
         SELECT * FROM requests INDEXED BY requests_due WHERE due_at IS NOT NULL
           AND status != 'held' AND ?1 = iif(status = 'needs_input', sender_id, target_id) UNION
         SELECT * FROM requests WHERE unseen IS NOT NULL AND sender_id = ?1
       ) WHERE kind != 'ping' ORDER BY kind = 'ask' AND due_at IS NOT NULL DESC, seq DESC LIMIT ?2`,
      agentId,
      limit,
    );
  }

  /** Of the latest `limit` that ended so, those that did after `time`, newest first. */
  failedOrExpired(time: number, limit: number): (RequestRow & { ended_at: number })[] {
    return this.db.all(
      `SELECT * FROM (
         SELECT *, (SELECT max(at) FROM audit WHERE audit.seq IN ${
        eventsOfChain("requests.trace_id")
      }
           AND request_id = id AND event IN ('replied', 'expired')) AS ended_at
         FROM requests WHERE status IN ('failed', 'expired') AND ${IS_MESSAGE}
         ORDER BY seq DESC LIMIT ?
       ) WHERE ended_at > ? ORDER BY ended_at DESC`,
      limit,
      time,
    );
  }

  latestChainStarts(limit: number): RequestRow[] {
    return this.db.all(latestChainStartsWith(IS_MESSAGE), limit);
  }

  /** The newest from `from` to just under `before`. An empty `agent` or `status` means any. */
  between(
    from: number,
    before: number,
    { agent, status }: { agent: string; status: string },
    limit: number,
  ): RequestRow[] {
    return this.db.all(
      `SELECT * FROM requests NOT INDEXED WHERE seq >= ?1 AND seq < ?2 AND ${IS_MESSAGE}
         AND (?3 = '' OR ?3 IN (sender, target)
           OR ?3 IN (sender || '/' || sender_workspace,
             target || '/' || coalesce(target_workspace, taker_workspace)))
         AND (?4 IN ('', status) OR (?4 = 'open' AND due_at IS NOT NULL))
       ORDER BY seq DESC LIMIT ?5`,
      from,
      before,
      agent,
      status,
      limit,
    );
  }

  lastSeq(): number {
    return this.db.get<{ seq: number }>("SELECT coalesce(max(seq), 0) AS seq FROM requests")!.seq;
  }

  /** With those of agents that were removed. */
  allNames(): string[] {
    return this.db.all<{ name: string }>("SELECT DISTINCT name FROM agents ORDER BY name")
      .map(({ name }) => name);
  }

  /** A label for each invite that can still be used, or for only the one to `name`. */
  liveInvites(now: number, name?: string): string[] {
    return this.db.all<{ label: string }>(
      `SELECT name || ':' || expires_at AS label FROM invites
       WHERE spent_by_node IS NULL AND expires_at > ? AND name = coalesce(?, name)`,
      now,
      name ?? null,
    ).map(({ label }) => label);
  }

  /** Requests are numbered as they come, so two of these give a period's count without a scan. */
  lastSeqUpTo(time: number): number {
    return this.db.get<{ seq: number }>(
      `SELECT coalesce(
         (SELECT seq FROM (SELECT seq, created_at FROM request_keys WHERE created_at <= ?
           ORDER BY created_at DESC, seq DESC LIMIT 1)),
         (SELECT min(seq) - 1 FROM requests), 0) AS seq`,
      time,
    )!.seq;
  }
}
