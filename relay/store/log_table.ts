import { RELAY_NAME } from "../../protocol/names.ts";
import type { AuditRow } from "./audit_table.ts";
import { type Database, startsWith } from "./database.ts";
import { eventsOfChain, hasPartInChain, requestsOfChains } from "./history_index.ts";
import type { RequestRow } from "./request_row.ts";

/** Which requests to look at. With nothing set, all but pings. */
export interface LogFilter {
  traceIds?: string[];
  /** Its sender or its target. */
  agent?: string;
  workspace?: string;
  /** An agent that must be its sender or target or, given `agent`, have a part in its chain. */
  viewerId?: number;
}

export type LoggedText = RequestRow & { message_id: number; generation: number };
export type LoggedEvent = RequestRow & Pick<AuditRow, "at" | "event"> & {
  event_seq: number;
  /** Of the text that the event stored, if it stored one. */
  generation: number | null;
};

/** Takes `parametersOf` as ?1 to ?4. */
const MATCHES =
  `iif(?1 IS NULL, kind != 'ping', found.trace_id IN (SELECT value FROM json_each(?1)))
  AND (?2 IS NULL OR (sender = ?2 AND (?3 IS NULL OR sender_workspace = ?3))
    OR (target = ?2 AND (?3 IS NULL OR ?3 IN (target_workspace, taker_workspace))))
  AND (?4 IS NULL OR ?1 IS NOT NULL OR ?4 IN (sender_id, target_id)
    OR (?2 IS NOT NULL AND ${hasPartInChain("?4", "found.trace_id")}))`;

function parametersOf(filter: LogFilter): (string | number | null)[] {
  const { traceIds, agent = null, workspace = null, viewerId = null } = filter;
  return [traceIds ? JSON.stringify(traceIds) : null, agent, workspace, viewerId];
}

const TEXTS = "SELECT found.*, messages.id AS message_id, generation";
const LATEST = `messages.id < ?6 AND ${MATCHES} ORDER BY messages.id DESC LIMIT +?7`;
const FEW_REQUESTS = 2000;

/** Reads texts and events in the order that they were stored. */
export class LogTable {
  constructor(private readonly db: Database) {}

  /** The latest text and the latest event, as of one commit. */
  head(): { message: number; event: number } {
    return this.db.get(
      `SELECT (SELECT coalesce(max(id), 0) FROM messages) AS message,
         (SELECT coalesce(max(seq), 0) FROM audit) AS event`,
    )!;
  }

  /**
   * Few enough chains to read at once, which have all that the filter selects. Undefined if it is
   * about busy agents only, whose texts are sooner found by going back through everyone's.
   */
  chainsToRead({ traceIds, agent, viewerId }: LogFilter): string[] | undefined {
    if (traceIds) return traceIds;
    const ofViewer = viewerId === undefined ? undefined : this.#fewChainsOf("id", viewerId);
    return ofViewer ?? (agent === undefined ? undefined : this.#fewChainsOf("name", agent));
  }

  #fewChainsOf(column: "id" | "name", value: number | string): string[] | undefined {
    // The relay's notices come from the id 0, which no agent has.
    const ids = `(SELECT id FROM agents WHERE ${column} = ?1 UNION SELECT 0 WHERE ?1 = ?2)`;
    const rows = this.db.all<{ trace_id: string }>(
      `SELECT trace_id FROM requests WHERE sender_id IN ${ids} UNION ALL
       SELECT trace_id FROM request_keys WHERE target_id IN ${ids} LIMIT ${FEW_REQUESTS + 1}`,
      value,
      RELAY_NAME,
    );
    return rows.length > FEW_REQUESTS ? undefined : rows.map(({ trace_id }) => trace_id);
  }

  /** The newest texts with ids from `from` to just under `before`, newest first. */
  textsBetween(filter: LogFilter, from: number, before: number, limit: number): LoggedText[] {
    return this.db.all(
      `${TEXTS} FROM messages CROSS JOIN requests AS found ON seq = request_seq
       WHERE messages.id >= ?5 AND ${LATEST}`,
      ...parametersOf(filter),
      from,
      before,
      limit,
    );
  }

  /** The same, of those chains. */
  textsIn(filter: LogFilter, traceIds: string[], before: number, limit: number): LoggedText[] {
    return this.db.all(
      `${TEXTS} FROM requests AS found CROSS JOIN messages ON request_seq = seq
       WHERE seq IN ${requestsOfChains("?5")} AND +${LATEST}`,
      ...parametersOf(filter),
      JSON.stringify(traceIds),
      before,
      limit,
    );
  }

  /** The events about requests, from just after `after` up to `upTo`, oldest first. */
  eventsBetween(filter: LogFilter, after: number, upTo: number): LoggedEvent[] {
    return this.db.all(
      `SELECT found.*, audit.seq AS event_seq, at, event,
         iif(detail = '', NULL, (SELECT generation FROM messages
           WHERE request_seq = found.seq AND digest = detail ->> 'digest')) AS generation
       FROM audit CROSS JOIN requests AS found ON found.id = request_id
       WHERE audit.seq > ?5 AND audit.seq <= ?6 AND ${MATCHES} ORDER BY audit.seq`,
      ...parametersOf(filter),
      after,
      upTo,
    );
  }

  /** The name of the request's event before this one, notes aside. */
  eventBefore({ trace_id, id, event_seq }: LoggedEvent): string | undefined {
    return this.db.get<{ event: string }>(
      `SELECT event FROM audit WHERE seq IN ${eventsOfChain("?1")} AND request_id = ?2 AND seq < ?3
         AND event NOT IN ('progress', 'attachment_fetched') ORDER BY seq DESC LIMIT 1`,
      trace_id,
      id,
      event_seq,
    )?.event;
  }

  chainsOfThread(threadId: string): string[] {
    const sql = "SELECT DISTINCT trace_id FROM requests WHERE id = ?1 OR thread_id = ?1";
    return this.db.all<{ trace_id: string }>(sql, threadId).map(({ trace_id }) => trace_id);
  }

  /** Whether any agent has had this name, even one that was removed. */
  knowsAgent(name: string): boolean {
    return this.db.get("SELECT 1 FROM agents WHERE name = ?", name) !== undefined;
  }

  /** The requests whose id, or whose group's id, starts so. */
  startingWith(prefix: string): RequestRow[] {
    return this.db.all(
      `SELECT * FROM requests WHERE ${startsWith("id", "?1")} UNION
       SELECT * FROM requests WHERE sender_id IN (SELECT id FROM agents)
         AND ${startsWith("group_id", "?1")}`,
      prefix,
    );
  }
}
