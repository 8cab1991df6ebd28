import { RECENTLY_READ_MS, SESSION_SILENCE_MS } from "../../protocol/limits.ts";
import { isRunSession, requestOfRun } from "../../protocol/runs.ts";
import type { Waiting } from "../wakes/schedule.ts";
import type { Database } from "./database.ts";
import type { RequestCache } from "./request_cache.ts";
import {
  IN_ORDER,
  NO_WORKSPACE,
  OPEN,
  type Reader,
  repliesAreFor,
  type RequestRow,
  TAKEN,
} from "./request_row.ts";

export interface MailSummary extends Waiting {
  /** The audit seq of the latest arrival, or 0. */
  newest: number;
  oldestSentAt: number | null;
  urgent: number;
  pings: number;
}

/** With `inAllWorkspaces`, it is all of the agent's mail, as the roster counts it. */
type InboxReader = Reader & { inAllWorkspaces?: true };

/** Parameters ?1 to ?3 of `QUEUED` and `UNSEEN`. */
function whoAndWhen(reader: InboxReader, now: number): [number, number, string | null] {
  return [reader.id, now, reader.inAllWorkspaces ? null : reader.workspace ?? NO_WORKSPACE];
}

const IN_QUEUE = `${OPEN} AND target_id = ?1 AND status = 'queued'`;
const QUEUED = `${IN_QUEUE} AND expires_at > ?2
  AND (?3 IS NULL OR target_workspace IS NULL OR (target_workspace = ?3 AND NOT for_run))`;
/** The run of request ?3 gets only notifies: those in its thread, and its asker's others to its workspace. */
const QUEUED_FOR_RUN = `${IN_QUEUE} AND expires_at > ?2 AND kind = 'notify' AND EXISTS (
  SELECT 1 FROM requests AS own WHERE own.id = ?3 AND iif(requests.thread_id IS NULL,
    requests.sender_id = own.sender_id AND requests.target_workspace = own.target_workspace,
    requests.thread_id = coalesce(own.thread_id, own.id)))`;

/**
 * Whether the row is for session ?4, unless the one in `column` is another and is alive. That can
 * have been seen a little after `now`, since a crash sets running time back.
 */
const isForSession = (column: string): string =>
  `(?4 IS NULL OR ${column} IS NULL OR ${column} = ?4 OR NOT EXISTS (
    SELECT 1 FROM sessions WHERE agent_id = ?1 AND sessions.id = ${column}
      AND seen_at BETWEEN ?2 - ${SESSION_SILENCE_MS} AND ?2 + ${SESSION_SILENCE_MS}))`;

/** The clause for the requests that a reader may take, and its parameters ?1 to ?4. */
function queueOf(reader: InboxReader, now: number): [string, ...(string | number | null)[]] {
  // A listener has no session, so it starts a run for a follow-up, which the run must then find.
  const session = isRunSession(reader.session) ? null : reader.session ?? null;
  const forSession = ` AND ${isForSession("for_session")}`;
  const ownRequest = requestOfRun(reader.session);
  if (ownRequest) return [QUEUED_FOR_RUN + forSession, reader.id, now, ownRequest, session];
  return [QUEUED + forSession, ...whoAndWhen(reader, now), session];
}

/** A reply is kept from the agent's other sessions while the session that asked is alive. */
const UNSEEN = `FROM requests WHERE unseen IS NOT NULL AND sender_id = ?1
  AND (?3 IS NULL OR ${repliesAreFor("?3")})
  AND ${isForSession("asker_session")}`;
/** A workspace's run gets only the replies to its own asks. */
const unseenBy = ({ session }: Reader): string =>
  requestOfRun(session) ? `${UNSEEN} AND asker_session = ?4` : UNSEEN;

/** What waits for an agent: queued requests, and replies that it has not seen. `now` is running time. */
export class InboxTable {
  constructor(private readonly db: Database, private readonly cache: RequestCache) {}

  queued(reader: Reader, now: number, limit: number, { urgentOnly = false } = {}): RequestRow[] {
    const [queued, ...who] = queueOf(reader, now);
    const sql = `SELECT * ${queued} AND urgent >= ?5 ${IN_ORDER} LIMIT +?6`;
    return this.db.all(sql, ...who, Number(urgentOnly), limit);
  }

  /** Whether a poll would get anything: a queued request, or one that it has taken already. */
  hasFor(reader: Reader, taker: string, now: number, { urgentOnly = false } = {}): boolean {
    if (this.cache.hasNo(reader.id, "queued", "delivered", "claimed")) return false;
    const [queued, ...who] = queueOf(reader, now);
    const sql =
      `SELECT 1 ${queued} AND urgent >= ?5 UNION ALL SELECT 1 ${TAKEN} AND taker = ?6 LIMIT 1`;
    return !!this.db.get(sql, ...who, Number(urgentOnly), taker);
  }

  pings(reader: Reader, now: number, limit: number): RequestRow[] {
    const sql = `SELECT * ${QUEUED} AND kind = 'ping' ${IN_ORDER} LIMIT +?4`;
    return this.db.all(sql, ...whoAndWhen(reader, now), limit);
  }

  countQueued(reader: InboxReader, now: number): number {
    if (this.cache.hasNo(reader.id, "queued")) return 0;
    const [queued, ...who] = queueOf(reader, now);
    return this.db.get<{ n: number }>(`SELECT count(*) AS n ${queued}`, ...who)!.n;
  }

  /** Every send asks, so it reads no row, and may count one that has just expired. */
  queueLength(agentId: number): number {
    return this.cache.countsOf(agentId)?.queued ??
      this.db.get<{ n: number }>(`SELECT count(*) AS n ${IN_QUEUE}`, agentId)!.n;
  }

  queuedBy(senderId: number, agentId: number): number {
    // The plus keeps SQLite from reading the sender's whole history instead.
    const sql = `SELECT count(*) AS n ${IN_QUEUE} AND +sender_id = ?2`;
    return this.db.get<{ n: number }>(sql, agentId, senderId)!.n;
  }

  /** Oldest reply first. */
  withUnseenReply(reader: Reader, now: number, limit: number): RequestRow[] {
    const sql = `SELECT * ${unseenBy(reader)} ORDER BY unseen LIMIT +?5`;
    return this.db.all(sql, ...whoAndWhen(reader, now), reader.session ?? null, limit);
  }

  countUnseen(reader: Reader, now: number): number {
    if (this.cache.hasNo(reader.id, "unseen")) return 0;
    const sql = `SELECT count(*) AS n ${unseenBy(reader)}`;
    return this.db.get<{ n: number }>(sql, ...whoAndWhen(reader, now), reader.session ?? null)!.n;
  }

  /** Counts and times. Mail is new if it came after audit event `seq`. Pings are counted apart. */
  waiting(
    reader: InboxReader,
    now: number,
    seq: number,
  ): Record<"requests" | "replies", MailSummary> {
    const summary = (arrival: string, rows: string, after: string): string => {
      const ifNew = `iif(${arrival} > ${after} AND kind != 'ping', ${arrival}, NULL)`;
      return `SELECT *, (SELECT at FROM audit WHERE seq = firstNew) AS firstNewAt,
          (SELECT at FROM audit WHERE seq = lastNew) AS lastNewAt
        FROM (SELECT total(kind != 'ping') AS count, total(kind = 'ping') AS pings,
          total(urgent) AS urgent, total(urgent AND ${arrival} > ${after}) AS urgentNew,
          coalesce(max(${arrival}), 0) AS newest, min(iif(kind = 'ping', NULL, created_at)) AS oldestSentAt,
          min(${ifNew}) AS firstNew, max(${ifNew}) AS lastNew ${rows})`;
    };
    const who = whoAndWhen(reader, now);
    const [queued, ...whose] = queueOf(reader, now);
    return {
      requests: this.db.get(summary("arrival", queued, "?5"), ...whose, seq)!,
      replies: this.db.get(
        summary("unseen", unseenBy(reader), "?5"),
        ...who,
        reader.session ?? null,
        seq,
      )!,
    };
  }
}

/** The replies and notifies that each workspace read last, kept so that they can be shown again. */
export class ReadTable {
  constructor(private readonly db: Database) {}

  add({ id, workspace = NO_WORKSPACE }: Reader, requestId: string, now: number): void {
    const forget = "DELETE FROM reads WHERE agent_id = ? AND workspace = ? AND read_at < ?";
    this.db.run(forget, id, workspace, now - RECENTLY_READ_MS);
    this.db.run("INSERT OR IGNORE INTO reads VALUES (?, ?, ?, ?)", id, workspace, now, requestId);
  }

  /** Newest first. */
  latest(
    { id, workspace = NO_WORKSPACE }: Reader,
    limit: number,
  ): (RequestRow & { read_at: number })[] {
    return this.db.all(
      `SELECT requests.*, read_at FROM reads JOIN requests ON id = request_id
       WHERE agent_id = ? AND workspace = ? ORDER BY read_at DESC LIMIT +?`,
      id,
      workspace,
      limit,
    );
  }
}
