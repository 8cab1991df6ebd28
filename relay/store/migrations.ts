import type { DatabaseSync } from "node:sqlite";
import { TincanError } from "../../protocol/errors.ts";
import { type DigestedColumns, digestOf } from "./digest.ts";

/**
 * Format N is what the first N entries build. A released entry never changes: append another.
 * Times are Unix milliseconds. Every partial index covers live rows only, so history is never read.
 */
const MIGRATIONS = [
  `
  -- Mail belongs to an id, never to a name, and a removed agent's id is not used again.
  CREATE TABLE agents (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    name TEXT NOT NULL,
    kind TEXT NOT NULL,
    node_id TEXT NOT NULL,
    machine TEXT NOT NULL,
    login TEXT NOT NULL,
    joined_at INTEGER NOT NULL, -- on this node
    rebuilt_from TEXT, -- the node before it, if it came here by rebinding
    last_active INTEGER,
    version TEXT,
    wake TEXT, -- the method that it last reported with a poll
    about TEXT NOT NULL DEFAULT '',
    pongs_at INTEGER, -- its last poll from a client that answers pings
    deaf_at INTEGER, -- and from one that does not
    removed_at INTEGER
  ) STRICT;
  CREATE UNIQUE INDEX agents_by_name ON agents (name) WHERE removed_at IS NULL;
  CREATE INDEX agents_by_node ON agents (node_id) WHERE removed_at IS NULL;

  -- One row per name. A spent code stays, so that a repeated join can be recognised.
  CREATE TABLE invites (
    name TEXT PRIMARY KEY,
    code_hash TEXT NOT NULL UNIQUE,
    kind TEXT NOT NULL,
    expires_at INTEGER NOT NULL,
    spent_by_node TEXT
  ) STRICT;

  CREATE TABLE requests (
    seq INTEGER PRIMARY KEY,
    id TEXT NOT NULL UNIQUE,
    sender_id INTEGER NOT NULL,
    target_id INTEGER NOT NULL,
    sender TEXT NOT NULL,
    target TEXT NOT NULL,
    kind TEXT NOT NULL,
    urgent INTEGER NOT NULL,
    group_id TEXT,
    about_id TEXT, -- on a notice from the relay: the request that it is about
    parent_id TEXT,
    trace_id TEXT NOT NULL,
    hop INTEGER NOT NULL,
    chain TEXT NOT NULL, -- names, joined by commas
    involved TEXT NOT NULL, -- likewise
    idempotency_key TEXT,
    fingerprint TEXT, -- of what was sent under that key
    asker_session TEXT,
    created_at INTEGER NOT NULL,
    expires_at INTEGER NOT NULL,
    status TEXT NOT NULL,
    withheld INTEGER NOT NULL, -- it was held for approval, and has not been approved
    due_at INTEGER, -- the next lease end or expiry; null once nothing is owed
    overdue_at INTEGER, -- when to tell the sender that it is untaken; null once claimed or told
    deliveries INTEGER NOT NULL DEFAULT 0,
    lapses INTEGER NOT NULL DEFAULT 0, -- of claims
    lapsed_sessions TEXT NOT NULL DEFAULT '', -- whose claims those were, joined by commas
    taker TEXT, -- the poll that last took it
    holder_session TEXT,
    taken_at INTEGER,
    progress TEXT, -- JSON
    questions INTEGER NOT NULL DEFAULT 0,
    kept INTEGER NOT NULL DEFAULT 0, -- in a room: exempt from erasing
    arrival INTEGER NOT NULL, -- audit seq of the event that last queued it
    unseen INTEGER -- audit seq of its latest reply, until the sender has seen that
  ) STRICT;
  CREATE INDEX requests_open ON requests (target_id, status, urgent DESC) WHERE due_at IS NOT NULL;
  CREATE INDEX requests_due ON requests (due_at) WHERE due_at IS NOT NULL;
  CREATE INDEX requests_untaken ON requests (overdue_at) WHERE overdue_at IS NOT NULL;
  CREATE INDEX requests_unseen ON requests (sender_id, unseen) WHERE unseen IS NOT NULL;
  CREATE INDEX requests_sent ON requests (sender_id, created_at);
  CREATE INDEX requests_by_time ON requests (created_at);
  CREATE INDEX requests_by_trace ON requests (trace_id);
  CREATE INDEX requests_first ON requests (hop) WHERE hop = 1;
  CREATE INDEX requests_by_group ON requests (sender_id, group_id) WHERE group_id IS NOT NULL;
  CREATE INDEX requests_about ON requests (about_id) WHERE about_id IS NOT NULL;
  CREATE UNIQUE INDEX requests_by_key ON requests (sender_id, idempotency_key)
    WHERE idempotency_key IS NOT NULL;

  -- Apart from requests, so that a change of status does not rewrite a large body.
  CREATE TABLE messages (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    request_seq INTEGER NOT NULL,
    generation INTEGER NOT NULL, -- 0: the request; from 1: questions, then the reply; -n: answer n
    body BLOB NOT NULL, -- node:sqlite would cut TEXT at a NUL
    attachments TEXT NOT NULL, -- ids, joined by commas
    extras TEXT, -- JSON
    created_at INTEGER NOT NULL,
    UNIQUE (request_seq, generation)
  ) STRICT;

  CREATE VIRTUAL TABLE search USING fts5 (
    words, content = '', contentless_delete = 1, detail = none, tokenize = ascii
  );
  CREATE TABLE search_progress (message INTEGER NOT NULL) STRICT; -- the last one indexed
  INSERT INTO search_progress VALUES (0);

  CREATE TABLE sessions (
    agent_id INTEGER NOT NULL,
    id TEXT NOT NULL,
    seen_at INTEGER NOT NULL,
    PRIMARY KEY (agent_id, id)
  ) STRICT, WITHOUT ROWID;

  CREATE TABLE attachments (
    id TEXT PRIMARY KEY,
    uploader_id INTEGER NOT NULL,
    name TEXT NOT NULL,
    mime TEXT NOT NULL,
    size INTEGER NOT NULL,
    sha256 TEXT NOT NULL,
    request_id TEXT, -- null until a request or its reply carries it
    delete_at INTEGER, -- null while that request is open
    deleted INTEGER NOT NULL DEFAULT 0
  ) STRICT;
  CREATE INDEX attachments_kept ON attachments (delete_at, uploader_id, size) WHERE deleted = 0;
  CREATE INDEX attachments_by_request ON attachments (request_id);

  CREATE TABLE wakes (
    seq INTEGER PRIMARY KEY,
    id TEXT NOT NULL UNIQUE,
    agent_id INTEGER NOT NULL,
    is_test INTEGER NOT NULL,
    text TEXT NOT NULL,
    created_at INTEGER NOT NULL,
    follow_up INTEGER NOT NULL,
    covers INTEGER NOT NULL, -- it is about the mail that came up to this audit seq
    tries INTEGER NOT NULL,
    tried_at INTEGER NOT NULL,
    retry_at INTEGER, -- null once it has succeeded or been given up
    ok INTEGER NOT NULL,
    result TEXT NOT NULL,
    polled INTEGER NOT NULL
  ) STRICT;
  CREATE INDEX wakes_by_agent ON wakes (agent_id);

  CREATE TABLE secrets (
    hash TEXT PRIMARY KEY,
    kind TEXT NOT NULL,
    agent_id INTEGER NOT NULL,
    tied_to TEXT NOT NULL,
    expires_at INTEGER NOT NULL
  ) STRICT;
  CREATE INDEX secrets_by_agent ON secrets (agent_id);

  CREATE TABLE audit (
    seq INTEGER PRIMARY KEY,
    at INTEGER NOT NULL,
    event TEXT NOT NULL,
    request_id TEXT NOT NULL,
    trace_id TEXT NOT NULL,
    actor TEXT NOT NULL,
    detail TEXT NOT NULL,
    prev_hash TEXT NOT NULL,
    hash TEXT NOT NULL
  ) STRICT;
  CREATE INDEX audit_by_trace ON audit (trace_id);
  `,
  `
  ALTER TABLE agents ADD COLUMN hostname TEXT; -- its machine's own, which a rebuild keeps
  CREATE TABLE retired_keys (hash TEXT PRIMARY KEY) STRICT; -- shared keys, never to be used again

  -- From here on, deadlines are in running time: the clock, less the time that the relay was not up.
  CREATE TABLE relay_state (
    running_time INTEGER NOT NULL,
    saved_at INTEGER NOT NULL, -- the clock's time when running_time was saved
    cursor_base INTEGER NOT NULL -- added to a peek's cursor, which thereby grows across a restore
  ) STRICT;
  INSERT INTO relay_state VALUES (0, 0, 0);

  ALTER TABLE requests ADD COLUMN later_replies INTEGER NOT NULL DEFAULT 0; -- after its first
  ALTER TABLE messages ADD COLUMN status TEXT; -- of a reply; null means its request's
  ALTER TABLE messages ADD COLUMN late INTEGER NOT NULL DEFAULT 0;
  ALTER TABLE messages ADD COLUMN salt TEXT; -- so that a digest does not give a short text away
  ALTER TABLE messages ADD COLUMN digest TEXT; -- also in the audit event that stored the message
  UPDATE messages SET status = requests.status FROM requests
    WHERE request_seq = seq AND generation = questions + 1
      AND requests.status IN ('answered', 'failed', 'declined');
  UPDATE messages SET salt = '',
    digest = message_digest('', request_seq, generation, body, attachments, extras, status, late);

  -- taken_at is null unless the target has the request, or had it when it ended.
  UPDATE requests SET taken_at = NULL WHERE due_at IS NOT NULL AND status IN ('queued', 'held');
  UPDATE requests SET deliveries = max(deliveries, questions + lapses + (status = 'claimed'))
    WHERE due_at IS NOT NULL OR lapses > 0;

  -- In target_workspace and reply_workspace, null means any caller, and '' one with no workspace.
  ALTER TABLE requests ADD COLUMN sender_workspace TEXT;
  ALTER TABLE requests ADD COLUMN target_workspace TEXT; -- who may take it
  ALTER TABLE requests ADD COLUMN taker_workspace TEXT;
  ALTER TABLE requests ADD COLUMN reply_workspace TEXT; -- who gets its replies and notices
  ALTER TABLE requests ADD COLUMN chain_addresses TEXT; -- null if the same as chain
  ALTER TABLE requests ADD COLUMN abandoned INTEGER NOT NULL DEFAULT 0; -- so its first reply is ours
  CREATE TABLE workspaces (
    agent_id INTEGER NOT NULL,
    name TEXT NOT NULL,
    seen_at INTEGER NOT NULL,
    PRIMARY KEY (agent_id, name)
  ) STRICT, WITHOUT ROWID;

  DROP INDEX requests_open;
  CREATE INDEX requests_open
    ON requests (target_id, status, urgent DESC, about_id IS NOT NULL, taken_at)
    WHERE due_at IS NOT NULL;
  DROP INDEX requests_untaken;
  CREATE INDEX requests_untaken ON requests (overdue_at)
    WHERE overdue_at IS NOT NULL AND status != 'claimed';
  CREATE INDEX requests_by_taker ON requests (target_id, taker)
    WHERE due_at IS NOT NULL AND taken_at IS NOT NULL;
  CREATE INDEX requests_by_origin
    ON requests (target_id, coalesce(chain_addresses, chain) || ' ' || involved || ' ' || status
      || coalesce(holder_session, '') || ' ' || coalesce(taker_workspace, ''))
    WHERE due_at IS NOT NULL AND taken_at IS NOT NULL;

  -- The replies and notifies that each agent read last.
  CREATE TABLE reads (
    agent_id INTEGER NOT NULL,
    workspace TEXT NOT NULL, -- '' for none
    read_at INTEGER NOT NULL,
    request_id TEXT NOT NULL,
    PRIMARY KEY (agent_id, workspace, read_at, request_id)
  ) STRICT, WITHOUT ROWID;

  -- While only a fault in approval.json holds it: the names behind it, joined by commas.
  ALTER TABLE requests ADD COLUMN undecided TEXT;
  CREATE INDEX requests_undecided ON requests (target)
    WHERE status = 'held' AND undecided IS NOT NULL;

  -- For the log of an agent that has had little mail, where others have had much.
  CREATE INDEX requests_received ON requests (target_id);
  `,
  `
  ALTER TABLE requests ADD COLUMN thread_id TEXT; -- on a follow-up: its thread's first request
  CREATE INDEX requests_by_thread ON requests (thread_id) WHERE thread_id IS NOT NULL;

  ALTER TABLE requests ADD COLUMN for_run INTEGER NOT NULL DEFAULT 0; -- only a listener may take it
  ALTER TABLE requests ADD COLUMN stopped_by TEXT; -- who cancelled it by force, until its run has ended
  CREATE INDEX requests_stopped ON requests (target_id) WHERE stopped_by IS NOT NULL;
  ALTER TABLE requests ADD COLUMN seen_by_run TEXT; -- the session that read its reply, until that run ends
  CREATE INDEX requests_seen_by_run ON requests (sender_id) WHERE seen_by_run IS NOT NULL;
  ALTER TABLE agents ADD COLUMN listener TEXT; -- JSON: what its listener last reported
  ALTER TABLE requests ADD COLUMN deadline INTEGER; -- the end of a lifetime that its sender set
  ALTER TABLE requests ADD COLUMN for_session TEXT; -- on a follow-up: the session that had its thread

  -- The index is rebuilt in the background. It keeps its terms, which erasing them needs, and merges
  -- only when told to, since its own merges are long.
  DROP TABLE search;
  CREATE VIRTUAL TABLE search USING fts5 (
    terms, overflow UNINDEXED, columnsize = 0, detail = none, tokenize = ascii
  );
  INSERT INTO search (search, rank) VALUES ('secure-delete', 1), ('automerge', 0), ('crisismerge', 200);
  UPDATE search_progress SET message = 0;

  -- Each followed by a comma. Its machine may still call it by these.
  ALTER TABLE agents ADD COLUMN former_names TEXT NOT NULL DEFAULT '';

  CREATE INDEX requests_lost ON requests (seq) WHERE status IN ('failed', 'expired');
  -- Every connector used to be recorded as ChatGPT.
  UPDATE agents SET kind = 'claude-ai' WHERE kind = 'chatgpt' AND node_id LIKE 'gateway:%' AND (
    SELECT detail FROM audit WHERE event = 'logged_in' AND actor = name ORDER BY seq DESC LIMIT 1
  ) LIKE '%claude%';

  ALTER TABLE messages ADD COLUMN erased INTEGER NOT NULL DEFAULT 0; -- so it has no body or salt

  -- What the owner is alerted to. The words are made when it is sent, so no text is copied here.
  CREATE TABLE alerts (
    key TEXT PRIMARY KEY, -- the same for the same thing, which is therefore sent once
    kind TEXT NOT NULL,
    request_id TEXT,
    due_at INTEGER NOT NULL,
    sent_at INTEGER
  ) STRICT;
  CREATE INDEX alerts_by_time ON alerts (sent_at, due_at);
  ALTER TABLE relay_state ADD COLUMN last_alert TEXT; -- JSON: how the last try went

  ALTER TABLE agents ADD COLUMN guest TEXT; -- JSON: its terms, if it is a guest
  ALTER TABLE requests ADD COLUMN guests TEXT NOT NULL DEFAULT ''; -- behind it, joined by commas
  ALTER TABLE requests ADD COLUMN context_id TEXT; -- a guest's own name for the thread
  CREATE INDEX requests_by_context ON requests (sender_id, context_id) WHERE context_id IS NOT NULL;
  `,
  `
  -- What only history looks up moves to tables that are filled in batches; see history_index.ts.
  DROP INDEX requests_by_time;
  DROP INDEX requests_by_trace;
  DROP INDEX requests_first;
  DROP INDEX requests_received;
  DROP INDEX audit_by_trace;
  CREATE INDEX requests_by_parent ON requests (parent_id) WHERE parent_id IS NOT NULL;

  CREATE TABLE indexed_requests (
    seq INTEGER PRIMARY KEY,
    trace_id TEXT NOT NULL,
    target_id INTEGER NOT NULL,
    created_at INTEGER NOT NULL,
    hop INTEGER NOT NULL
  ) STRICT;
  INSERT INTO indexed_requests SELECT seq, trace_id, target_id, created_at, hop FROM requests;
  CREATE INDEX indexed_by_trace ON indexed_requests (trace_id);
  CREATE INDEX indexed_by_target ON indexed_requests (target_id);
  CREATE INDEX indexed_by_time ON indexed_requests (created_at);
  CREATE INDEX indexed_first ON indexed_requests (hop) WHERE hop = 1;
  CREATE VIEW request_keys AS SELECT * FROM indexed_requests UNION ALL
    SELECT seq, trace_id, target_id, created_at, hop FROM requests NOT INDEXED
    WHERE seq > (SELECT coalesce(max(seq), 0) FROM indexed_requests);

  CREATE TABLE indexed_events (
    trace_id TEXT NOT NULL,
    seq INTEGER NOT NULL,
    PRIMARY KEY (trace_id, seq)
  ) STRICT, WITHOUT ROWID;
  INSERT INTO indexed_events SELECT trace_id, seq FROM audit ORDER BY trace_id, seq;
  ALTER TABLE relay_state ADD COLUMN last_indexed_event INTEGER NOT NULL DEFAULT 0;
  UPDATE relay_state SET last_indexed_event = (SELECT coalesce(max(seq), 0) FROM audit);
  CREATE VIEW event_keys AS SELECT * FROM indexed_events UNION ALL
    SELECT trace_id, seq FROM audit
    WHERE seq > (SELECT last_indexed_event FROM relay_state WHERE rowid = 1);

  -- A room erases old chains. The seq of a deleted row may be used again.
  CREATE TRIGGER unindex_request AFTER DELETE ON requests BEGIN
    DELETE FROM indexed_requests WHERE seq = old.seq;
  END;
  CREATE TRIGGER unindex_event AFTER DELETE ON audit BEGIN
    DELETE FROM indexed_events WHERE trace_id = old.trace_id AND seq = old.seq;
    UPDATE relay_state
      SET last_indexed_event = min(last_indexed_event, (SELECT coalesce(max(seq), 0) FROM audit));
  END;
  `,
];

export const CURRENT_FORMAT = MIGRATIONS.length;

/** Throws if a newer tincan wrote the database. Reads only. */
export function readFormat(db: DatabaseSync, path: string): number {
  const format = Number(db.prepare("PRAGMA user_version").get()?.user_version);
  if (format <= CURRENT_FORMAT) return format;
  throw new TincanError(
    `${path} has format ${format}, newer than format ${CURRENT_FORMAT} that this tincan knows`,
    { hint: "upgrade tincan; the file was not changed" },
  );
}

/** Brings the database to the current format. Call it inside a write transaction. */
export function migrate(db: DatabaseSync, path: string): void {
  const missing = MIGRATIONS.slice(readFormat(db, path));
  db.function(
    "message_digest",
    (salt, request_seq, generation, body, attachments, extras, status, late) =>
      digestOf(
        {
          salt,
          request_seq,
          generation,
          body,
          attachments,
          extras,
          status,
          late,
        } as DigestedColumns,
      ),
  );
  for (const migration of missing) db.exec(migration);
  if (missing.length > 0) db.exec(`PRAGMA user_version = ${CURRENT_FORMAT}`);
}
