import { requestOfRun } from "../../protocol/runs.ts";
import { type Ack, isWithTarget, type Status } from "../../protocol/wire.ts";
import { type Database, startsWith } from "./database.ts";
import { latestChainStartsWith, requestsOfChain } from "./history_index.ts";
import type { RequestCache } from "./request_cache.ts";
import {
  type Claimant,
  DEFAULTS,
  IN_ORDER,
  type NewRequest,
  NO_WORKSPACE,
  OPEN,
  type Reader,
  repliesAreFor,
  type RequestRow,
  TAKEN,
} from "./request_row.ts";

const NEW_COLUMNS: (keyof NewRequest)[] = [
  "seq",
  "id",
  "sender_id",
  "target_id",
  "sender",
  "target",
  "sender_workspace",
  "target_workspace",
  "reply_workspace",
  "kind",
  "urgent",
  "group_id",
  "about_id",
  "parent_id",
  "thread_id",
  "for_run",
  "for_session",
  "trace_id",
  "hop",
  "chain",
  "chain_addresses",
  "involved",
  "guests",
  "context_id",
  "idempotency_key",
  "fingerprint",
  "asker_session",
  "created_at",
  "expires_at",
  "deadline",
  "due_at",
  "overdue_at",
  "status",
  "withheld",
  "arrival",
];
const INSERT = `INSERT INTO requests (${NEW_COLUMNS.join()})
  VALUES (${NEW_COLUMNS.map(() => "?").join()})`;

/** Every answer to an agent lists its claims, so only these are read. */
const CLAIM_COLUMNS = [
  "id",
  "sender",
  "sender_workspace",
  "urgent",
  "taken_at",
  "progress",
  "guests",
] as const;
type ClaimRow = Pick<RequestRow, (typeof CLAIM_COLUMNS)[number]> & { has_open_child: 0 | 1 };

/** `IN_ORDER`, backwards. */
const IN_REVERSE = "ORDER BY urgent, about_id IS NOT NULL DESC, taken_at DESC, seq DESC";
const ORIGIN = `coalesce(chain_addresses, chain) || ' ' || involved || ' ' || status
  || coalesce(holder_session, '') || ' ' || coalesce(taker_workspace, '')`;
/** The claimed asks of agent ?1. With a session ?2, those of its other sessions are left out. */
const CLAIMED_ASKS = `${OPEN} AND target_id = ?1 AND status = 'claimed' AND kind = 'ask'
  AND (?2 IS NULL OR holder_session IS NULL OR holder_session = ?2)`;

const UNDECIDED = "FROM requests WHERE status = 'held' AND undecided IS NOT NULL";
const SENT_BETWEEN = "FROM requests WHERE sender_id = ? AND created_at > ? AND created_at <= ?";

/** Finding requests, and each change that one can go through. */
export class RequestTable {
  constructor(private readonly db: Database, private readonly cache: RequestCache) {}

  withId(id: string): RequestRow | undefined {
    return this.cache.withId(id) ?? this.db.get("SELECT * FROM requests WHERE id = ?", id);
  }

  withSeq(seq: number): RequestRow | undefined {
    return this.cache.withSeq(seq) ?? this.db.get("SELECT * FROM requests WHERE seq = ?", seq);
  }

  startingWith(prefix: string): RequestRow[] {
    return this.db.all(`SELECT * FROM requests WHERE ${startsWith("id", "?1")}`, prefix);
  }

  withKey(senderId: number, key: string): RequestRow | undefined {
    return this.db.get(
      "SELECT * FROM requests WHERE sender_id = ? AND idempotency_key = ?",
      senderId,
      key,
    );
  }

  inTrace(traceId: string): RequestRow[] {
    const sql = `SELECT * FROM requests WHERE seq IN ${requestsOfChain("?1")} ORDER BY seq`;
    return this.db.all(sql, traceId);
  }

  /** The requests of a chain that the agent sent or was sent. */
  inTraceWith(traceId: string, agentId: number): RequestRow[] {
    const sql = `SELECT * FROM requests
      WHERE seq IN ${requestsOfChain("?1")} AND ?2 IN (sender_id, target_id)`;
    return this.db.all(sql, traceId, agentId);
  }

  /** A thread's first request and its latest follow-ups before `seq`, oldest first. */
  inThread(threadId: string, latest: number, seq = Number.MAX_SAFE_INTEGER): RequestRow[] {
    return this.db.all(
      `SELECT * FROM requests WHERE id = ?1 UNION ALL SELECT * FROM (
         SELECT * FROM requests WHERE thread_id = ?1 AND seq < ?2 ORDER BY seq DESC LIMIT +?3
       ) ORDER BY seq`,
      threadId,
      seq,
      latest,
    );
  }

  /** How many of a thread's requests came before `seq`. */
  countInThread(threadId: string, seq: number): number {
    const sql = "SELECT count(*) + 1 AS n FROM requests WHERE thread_id = ? AND seq < ?";
    return this.db.get<{ n: number }>(sql, threadId, seq)!.n;
  }

  /** Those whose replies would come to the reader, newest first. */
  openAsksOf({ id, session, workspace = NO_WORKSPACE }: Reader, limit: number): RequestRow[] {
    // The pluses keep SQLite from reading the sender's whole history.
    return this.db.all(
      `SELECT * ${OPEN} AND +sender_id = ?1 AND kind = 'ask' AND ${repliesAreFor("?2")}
       AND (?4 IS NULL OR asker_session = ?4) ORDER BY +seq DESC LIMIT +?3`,
      id,
      workspace,
      limit,
      requestOfRun(session) ? session! : null,
    );
  }

  /** Newest first. */
  latestBetween(senderId: number, targetId: number, limit: number): RequestRow[] {
    return this.db.all(
      "SELECT * FROM requests WHERE sender_id = ? AND +target_id = ? ORDER BY created_at DESC LIMIT +?",
      senderId,
      targetId,
      limit,
    );
  }

  /** A request of the thread that has this id, or that its sender calls so. */
  inContext(senderId: number, targetId: number, contextId: string): RequestRow | undefined {
    return this.db.get(
      `SELECT * FROM requests WHERE sender_id = ?1 AND +target_id = ?2 AND context_id = ?3
       UNION ALL SELECT * FROM requests WHERE id = ?3 AND sender_id = ?1 AND target_id = ?2 LIMIT 1`,
      senderId,
      targetId,
      contextId,
    );
  }

  inGroup(senderId: number, group: string): RequestRow[] {
    return this.db.all(
      "SELECT * FROM requests WHERE sender_id = ? AND group_id = ? ORDER BY seq",
      senderId,
      group,
    );
  }

  /** `prefix` is in lower case. */
  groupsStartingWith(senderId: number, prefix: string): string[] {
    return this.db.all<{ group_id: string }>(
      `SELECT DISTINCT group_id FROM requests
       WHERE sender_id = ?1 AND group_id IS NOT NULL AND ${startsWith("lower(group_id)", "?2")}`,
      senderId,
      prefix,
    ).map(({ group_id }) => group_id);
  }

  /** The relay's own notices about a request, oldest first. */
  noticesAbout(id: string): RequestRow[] {
    return this.db.all("SELECT * FROM requests WHERE about_id = ? ORDER BY seq", id);
  }

  latestChainStarts(limit: number): RequestRow[] {
    return this.db.all(
      latestChainStartsWith("about_id IS NULL"),
      limit,
    );
  }

  /** When the sender made its `n`th latest request in the period, if it made that many. */
  nthLatestSend(
    senderId: number,
    n: number,
    after: number,
    until: number,
    { urgentOnly = false } = {},
  ): number | undefined {
    return this.db.get<{ created_at: number }>(
      `SELECT created_at ${SENT_BETWEEN} AND urgent >= ? ORDER BY created_at DESC LIMIT 1 OFFSET ?`,
      senderId,
      after,
      until,
      Number(urgentOnly),
      n - 1,
    )?.created_at;
  }

  /**
   * The asks that an agent has taken, but only the oldest of those with the same chain, involved
   * agents, status, session and workspace. A new request's chain depends on no more, and this stays fast.
   */
  sampleOfTakenAsks(targetId: number): RequestRow[] {
    if (this.cache.hasNo(targetId, "delivered", "claimed")) return [];
    const sql = `SELECT *, ${ORIGIN} AS origin ${TAKEN} AND kind = 'ask' AND ${ORIGIN} > ?2
      ORDER BY ${ORIGIN}, seq LIMIT 1`;
    type Row = RequestRow & { origin: string };
    const sample: Row[] = [];
    while (true) {
      const next = this.db.get<Row>(sql, targetId, sample.at(-1)?.origin ?? "");
      if (!next) return sample;
      sample.push(next);
    }
  }

  hasClaim(agentId: number): boolean {
    return !!this.db.get(`SELECT 1 ${OPEN} AND target_id = ? AND status = 'claimed'`, agentId);
  }

  /** Urgent first, then longest claimed. Those of other sessions and workspaces are left out. */
  claimedAsks({ id, session, workspace }: Reader, limit: number): ClaimRow[] {
    if (this.cache.hasNo(id, "claimed")) return [];
    return this.db.all(
      `SELECT ${CLAIM_COLUMNS}, EXISTS (
         SELECT 1 FROM requests AS child
         WHERE child.parent_id = requests.id AND child.kind = 'ask' AND +child.due_at IS NOT NULL
       ) AS has_open_child
       ${CLAIMED_ASKS} AND (?3 IS NULL OR taker_workspace IS NULL OR taker_workspace = ?3)
       ${IN_ORDER} LIMIT +?4`,
      id,
      session ?? null,
      workspace ?? null,
      limit,
    );
  }

  /** The asks that were claimed in exactly the reader's workspace, last first. */
  latestClaimedAsks({ id, session, workspace }: Reader, limit: number): RequestRow[] {
    return this.db.all(
      `SELECT * ${CLAIMED_ASKS} AND taker_workspace IS ?3 ${IN_REVERSE} LIMIT +?4`,
      id,
      session ?? null,
      workspace ?? null,
      limit,
    );
  }

  /** Every agent's delivered and claimed requests that a named session has. */
  takenBySessions(): RequestRow[] {
    return this.db.all(
      `SELECT * FROM requests INDEXED BY requests_by_taker
       WHERE due_at IS NOT NULL AND taken_at IS NOT NULL
         AND status IN ('delivered', 'claimed') AND holder_session IS NOT NULL`,
    );
  }

  takenBy(targetId: number, taker: string): RequestRow[] {
    if (this.cache.hasNo(targetId, "delivered", "claimed")) return [];
    return this.db.all(
      `SELECT * ${TAKEN} AND taker = ? ORDER BY urgent DESC, seq`,
      targetId,
      taker,
    );
  }

  /** What a poll took and has not claimed. */
  unclaimedBy(targetId: number, taker: string): RequestRow[] {
    return this.takenBy(targetId, taker).filter(({ status }) => status === "delivered");
  }

  /** The relay's own notices are left out. */
  openFromOrTo(agentId: number, limit: number): RequestRow[] {
    return this.db.all(
      `SELECT * ${OPEN} AND ? IN (sender_id, target_id) AND about_id IS NULL
       ORDER BY due_at LIMIT +?`,
      agentId,
      limit,
    );
  }

  held(): RequestRow[] {
    return this.db.all(`SELECT * ${OPEN} AND status = 'held' ORDER BY due_at`);
  }

  /** The targets of requests that only a fault in approval.json holds. */
  undecidedTargets(): string[] {
    return this.db.all<{ target: string }>(`SELECT DISTINCT target ${UNDECIDED}`)
      .map(({ target }) => target);
  }

  undecidedTo(target: string, limit: number): RequestRow[] {
    return this.db.all(`SELECT * ${UNDECIDED} AND target = ? ORDER BY seq LIMIT +?`, target, limit);
  }

  pastDeadline(now: number, limit: number): RequestRow[] {
    return this.db.all(`SELECT * ${OPEN} AND due_at <= ? ORDER BY due_at LIMIT +?`, now, limit);
  }

  /** Asks that have waited too long to be claimed, and whose sender has not been told so. */
  untaken(now: number, limit: number): RequestRow[] {
    return this.db.all(
      "SELECT * FROM requests WHERE overdue_at <= ? AND status != 'claimed' ORDER BY overdue_at LIMIT +?",
      now,
      limit,
    );
  }

  /** The next request's `seq`, or undefined if an id already starts with `idPrefix`. */
  nextSeq(idPrefix: string): number | undefined {
    return this.db.get<{ seq: number }>(
      `SELECT (SELECT coalesce(max(seq), 0) + 1 FROM requests) AS seq
       WHERE NOT EXISTS (SELECT 1 FROM requests WHERE ${startsWith("id", "?1")})`,
      idPrefix,
    )?.seq;
  }

  insert(request: NewRequest): RequestRow {
    this.db.run(INSERT, ...NEW_COLUMNS.map((column) => request[column]));
    const row = { ...request, ...DEFAULTS };
    this.cache.wrote(row);
    return row;
  }

  #update(seq: number, changes: Partial<RequestRow>): void {
    const before = this.cache.isOn ? this.withSeq(seq) : undefined;
    const sql = `UPDATE requests SET ${Object.keys(changes).join(" = ?, ")} = ? WHERE seq = ?`;
    this.db.run(sql, ...Object.values(changes), seq);
    if (before) this.cache.wrote({ ...before, ...changes }, before);
  }

  /** A delivery's lease ends with the request's lifetime, and a claim's outlasts it. */
  deliver(
    request: RequestRow,
    status: "delivered" | "claimed",
    claimant: Claimant,
    now: number,
    leaseEnd: number,
  ): void {
    const due_at = status === "claimed" ? leaseEnd : Math.min(leaseEnd, request.expires_at);
    this.#update(request.seq, { status, due_at, ...takenNow(request, claimant, now) });
  }

  /** Moves the lease end of what a poll took and has not claimed, and gives those ids. */
  renew(targetId: number, taker: string, leaseEnd: number): string[] {
    const delivered = this.unclaimedBy(targetId, taker);
    for (const { seq, expires_at } of delivered) {
      this.setLeaseEnd(seq, Math.min(leaseEnd, expires_at));
    }
    return delivered.map(({ id }) => id);
  }

  /**
   * False if the request cannot be claimed, or if `taker` is not the poll that last took it.
   * A claim with no taker wins over a poll that has yet to claim. A renewal keeps the taker and the session.
   */
  claim(seq: number, claimant: Claimant, now: number, leaseEnd: number): boolean {
    const request = this.withSeq(seq)!;
    const { taker, as } = claimant;
    if (!isWithTarget(request.status)) return false;
    if (taker !== undefined && taker !== request.taker) return false;
    this.#update(seq, {
      status: "claimed",
      due_at: request.kind === "notify" ? null : leaseEnd,
      ...request.status !== "claimed" &&
        takenNow(request, { ...claimant, taker: taker ?? as }, now),
    });
    return true;
  }

  setLeaseEnd(seq: number, leaseEnd: number): void {
    this.#update(seq, { due_at: leaseEnd });
  }

  /** From now on only a run in that workspace may take it. */
  reserveForRun(seq: number, workspace: string): void {
    this.#update(seq, { for_run: 1, target_workspace: workspace });
  }

  /** `progress` is JSON. A claimed notify has no lease to renew. */
  setProgress(seq: number, progress: string, leaseEnd: number): void {
    this.#update(seq, { progress, due_at: this.withSeq(seq)!.due_at === null ? null : leaseEnd });
  }

  requeue(seq: number, arrival: number): void {
    this.#update(seq, {
      status: "queued",
      due_at: this.withSeq(seq)!.expires_at,
      arrival,
      taken_at: null,
      taker_workspace: null,
      progress: null,
      unseen: null,
    });
  }

  countLapse(seq: number): void {
    const { lapses, lapsed_sessions, holder_session } = this.withSeq(seq)!;
    this.#update(seq, {
      lapses: lapses + 1,
      overdue_at: null,
      lapsed_sessions: lapsed_sessions + (holder_session === null ? "" : `${holder_session},`),
    });
  }

  setOverdueAt(seq: number, time: number | null): void {
    this.#update(seq, { overdue_at: time });
  }

  /** Stops the lease while the sender is asked a question. */
  pauseForInput(seq: number, unseen: number): void {
    const { expires_at, questions } = this.withSeq(seq)!;
    this.#update(seq, {
      status: "needs_input",
      due_at: expires_at,
      questions: questions + 1,
      progress: null,
      taker: null,
      overdue_at: null,
      unseen,
    });
  }

  /** From now on only the workspace that has it may take it. */
  bindToTaker(seq: number): void {
    const { target_workspace, taker_workspace } = this.withSeq(seq)!;
    this.#update(seq, { target_workspace: target_workspace ?? taker_workspace });
  }

  markAbandoned(seq: number): void {
    this.#update(seq, { abandoned: 1 });
  }

  /** Hides it from its target until `until`, when it expires unless it has been approved. */
  hold(seq: number, until: number, undecided: string | null = null): void {
    const times = { due_at: until, expires_at: until };
    this.#update(seq, { status: "held", withheld: 1, ...times, unseen: null, undecided });
  }

  approve(seq: number, expiresAt: number): void {
    this.#update(seq, { withheld: 0, expires_at: this.withSeq(seq)!.deadline ?? expiresAt });
  }

  finish(seq: number, status: Status, unseen: number | null): void {
    this.#update(seq, { status, due_at: null, overdue_at: null, progress: null, unseen });
  }

  countLaterReply(seq: number): void {
    this.#update(seq, { later_replies: this.withSeq(seq)!.later_replies + 1 });
  }

  /** Whether a reply was unseen and now is not. With a generation, only if that is still the latest. */
  markSeen(sender: Reader, { id, generation }: Ack): boolean {
    const before = this.cache.isOn ? this.withId(id) : undefined;
    const { changes } = this.db.run(
      `UPDATE requests SET unseen = NULL WHERE id = ?1 AND sender_id = ?2 AND unseen IS NOT NULL
         AND (?3 IS NULL OR ?3 = questions + (status != 'needs_input') + later_replies)
         AND ${repliesAreFor("?4")}`,
      id,
      sender.id,
      generation || null,
      sender.workspace ?? NO_WORKSPACE,
    );
    if (before && changes > 0) this.cache.wrote({ ...before, unseen: null }, before);
    return changes > 0;
  }

  markUnseen(seq: number, event: number): void {
    this.#update(seq, { unseen: event });
  }

  /** Lets any of the agent's sessions carry on the claims of one that has ended. */
  shareClaims(targetId: number, session: string): void {
    const sql = `SELECT seq ${TAKEN} AND holder_session = ?`;
    for (const { seq } of this.db.all<{ seq: number }>(sql, targetId, session)) {
      this.#update(seq, { holder_session: null });
    }
  }
}

/** The columns that say who has a request from now on. */
function takenNow(
  { status, deliveries }: RequestRow,
  { taker, session, workspace }: Claimant,
  now: number,
): Partial<RequestRow> {
  return {
    taker: taker ?? null,
    holder_session: session ?? null,
    taker_workspace: workspace ?? null,
    taken_at: now,
    deliveries: deliveries + Number(status === "queued"),
  };
}
