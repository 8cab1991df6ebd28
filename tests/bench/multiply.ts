import { DatabaseSync } from "node:sqlite";
import { auditHash } from "../../relay/store/audit_table.ts";
import { digestOf } from "../../relay/store/digest.ts";
import { HistoryIndex } from "../../relay/store/history_index.ts";
import { REQUESTS_PER_BLOCK, ROWS_PER_REQUEST } from "../../relay/store/search_table.ts";

/** Repeats the team's one finished exchange, spread over the last day. */
export function multiply(
  dir,
  total,
  now,
  { withAudit = false, withIndex = false, file = "relay.db" } = {},
) {
  using db = new DatabaseSync(`${dir}/${file}`);
  // Scattered like real ids, which is what makes a large index costly to add to.
  const id = "printf('%08x%012x', n * 2654435761 % 4294967296, n)";
  const copy = (table, changed, where = "") => {
    const columns = db.prepare("SELECT name FROM pragma_table_info(?)").all(table);
    db.exec(
      `WITH RECURSIVE copies(n) AS (SELECT 2 UNION ALL SELECT n + 1 FROM copies WHERE n < ${total}),
         originals AS MATERIALIZED (SELECT * FROM ${table} ${where})
       INSERT INTO ${table} SELECT ${columns.map(({ name }) => changed[name] ?? `"${name}"`)}
       FROM copies CROSS JOIN originals`,
    );
  };
  const created_at = `${now} - (${total} - n) * ${Math.floor(86_400_000 / total)}`;
  db.exec("PRAGMA journal_mode = OFF; PRAGMA synchronous = OFF; PRAGMA cache_size = -500000");
  copy("requests", { seq: "n", id, trace_id: id, created_at, idempotency_key: id });
  db.function(
    "digest",
    (request_seq, salt, generation, body, status, late) =>
      digestOf({
        salt,
        request_seq,
        generation,
        body,
        attachments: "",
        extras: null,
        status,
        late,
      }),
  );
  copy("messages", {
    id: "NULL",
    request_seq: "n",
    digest: "digest(n, salt, generation, body, status, late)",
  });
  if (withAudit) {
    let { hash } = db.prepare("SELECT hash FROM audit ORDER BY seq DESC").get();
    db.function("last_hash", () => hash);
    db.function(
      "next_hash",
      (at, event, request_id, actor, detail) =>
        hash = auditHash(hash, { at, event, request_id, trace_id: request_id, actor, detail }),
    );
    const detail = `iif(detail LIKE '%"digest"%', json_set(detail, '$.digest', (
      SELECT digest FROM messages WHERE request_seq = n AND generation = (event = 'replied')
    )), detail)`;
    copy("audit", {
      seq: "NULL",
      request_id: id,
      trace_id: id,
      detail,
      prev_hash: "last_hash()",
      hash: `next_hash(at, event, ${id}, actor, ${detail})`,
    }, "WHERE trace_id != ''");
  }
  if (withIndex) {
    // The exchange must have been indexed. Its terms start with the number of their block, 0.
    const terms = `replace(' ' || terms, ' 0', ' ' || (seq / ${REQUESTS_PER_BLOCK}))`;
    // FTS5's own merges leave segments of all sizes, as the relay's would have over time.
    db.exec(
      `INSERT INTO search (search, rank) VALUES ('automerge', 4);
       WITH originals AS MATERIALIZED (SELECT rowid AS first, terms FROM search)
       INSERT INTO search (rowid, terms, overflow)
       SELECT first + (seq - 1) * ${ROWS_PER_REQUEST}, ${terms}, ''
       FROM requests CROSS JOIN originals WHERE seq > 1;
       INSERT INTO search (search, rank) VALUES ('automerge', 0)`,
    );
  }
  // Building the search index would compete with what is measured.
  db.exec("UPDATE search_progress SET message = (SELECT max(id) FROM messages)");
  db.exec(`UPDATE requests SET created_at = ${now - 86_399_999} WHERE seq = 1`);
  db.exec("DELETE FROM indexed_requests");
  new HistoryIndex({ run: (sql) => db.exec(sql) }).catchUp();
}
