/** Small history files in the shapes that Codex and Claude Code write. */
import assert from "node:assert/strict";
import { dirname } from "node:path";
import { DatabaseSync } from "node:sqlite";
import { zstdCompressSync } from "node:zlib";
import { lookUp } from "../../../history/query/look_up.ts";
import { checkQuery } from "../../../history/query/query.ts";

export const NOW = Date.UTC(2026, 0, 1);
export const uuid = (n) => `00000000-0000-4000-8000-${String(n).padStart(12, "0")}`;
export const minutesAgo = (minutes, now = NOW) => new Date(now - minutes * 60_000).toISOString();

/** A row that is a string is written as it is. */
export const textOf = (rows) =>
  rows.map((row) => typeof row === "string" ? row : `${JSON.stringify(row)}\n`).join("");

/** The file's time is that of its last dated row. */
export function writeRows(path, rows, modified = rows.findLast((row) => row.timestamp)?.timestamp) {
  Deno.mkdirSync(dirname(path), { recursive: true });
  const text = textOf(rows);
  Deno.writeFileSync(path, path.endsWith(".zst") ? zstdCompressSync(text) : Buffer.from(text));
  const time = new Date(modified ?? minutesAgo(1));
  Deno.utimeSync(path, time, time);
}

export const dataUrl = (bytes) => `data:image/png;base64,${bytes.toBase64()}`;

export const codex = {
  path: (home, name) => `${home}/sessions/2025/12/31/rollout-2025-12-31T10-00-00-${name}.jsonl`,
  row: (type, payload, timestamp = minutesAgo(5)) => ({ timestamp, type, payload }),
  meta: (more) => codex.row("session_meta", { cwd: "/src/kiln", source: "cli", ...more }),
  event: (type, more, at) => codex.row("event_msg", { type, ...more }, at),
  message: (role, content, at) =>
    codex.row("response_item", { type: "message", role, content }, at),
  input: (text) => ({ type: "input_text", text }),
  typed: (text, at) =>
    codex.event("item_completed", {
      item: { type: "UserMessage", content: [{ type: "text", text }] },
    }, at),
  said: (text, phase, at) =>
    codex.event("item_completed", {
      item: { type: "AgentMessage", phase, content: [{ type: "Text", text }] },
    }, at),
  toolOutput: (output, at) =>
    codex.row("response_item", { type: "function_call_output", output }, at),
  turn: (prompt, answer, { at, trigger = "user", images = [] } = {}) => [
    codex.event("task_started", { turn_attribution: { turn_trigger: trigger } }, at),
    codex.message("user", [
      ...images.map((bytes) => ({ type: "input_image", image_url: dataUrl(bytes) })),
      codex.input(prompt),
    ], at),
    codex.typed(prompt, at),
    codex.said(answer, "final_answer", at),
    codex.event("task_complete", { last_agent_message: answer }, at),
  ],
};

export const claude = {
  path: (home, id) => `${home}/projects/-src-kiln/${id}.jsonl`,
  row: (type, fields) => ({
    parentUuid: crypto.randomUUID(),
    isSidechain: false,
    type,
    ...fields,
    timestamp: fields.timestamp ?? minutesAgo(5),
    entrypoint: fields.entrypoint ?? "cli",
    cwd: "/src/kiln",
  }),
  user: (content, more) => claude.row("user", { message: { role: "user", content }, ...more }),
  said: (text, id = crypto.randomUUID(), more = {}) =>
    claude.row("assistant", { message: { id, content: [{ type: "text", text }] }, ...more }),
  queued: (prompt, kind) =>
    claude.row("attachment", {
      attachment: { type: "queued_command", commandMode: "prompt", origin: { kind }, prompt },
    }),
  image: (bytes) => ({ type: "image", source: { type: "base64", data: bytes.toBase64() } }),
};

/**
 * Each session is `[columns, ...messages]`, and each message `[role, ...parts]`, a second apart.
 * In place of its role, a message may have `{ role, at }`.
 */
export function writeOpencode(path, ...sessions) {
  using database = new DatabaseSync(path);
  database.exec(`
    CREATE TABLE session (id, parent_id, title, directory, revert, permission, time_created,
      time_updated DEFAULT 0);
    CREATE TABLE message (id PRIMARY KEY, session_id, time_created, data);
    CREATE TABLE part (id PRIMARY KEY, message_id, session_id, data);
    CREATE INDEX message_session ON message (session_id, time_created, id);
    CREATE INDEX part_message ON part (message_id, id);
    CREATE INDEX part_session ON part (session_id);
    BEGIN`);
  const statements = new Map();
  const insert = (table, row) =>
    statements.getOrInsertComputed(
      `INSERT INTO ${table} (${Object.keys(row)}) VALUES (${Object.keys(row).map(() => "?")})`,
      (sql) => database.prepare(sql),
    ).run(...Object.values(row));
  for (const [session, ...messages] of sessions) {
    insert("session", { title: "New session - 2025-12-31", time_created: 0, ...session });
    const session_id = session.id;
    for (const [n, [head, ...parts]] of messages.entries()) {
      const { role = head, at: time_created = 1000 * (n + 1) } = head.role ? head : {};
      const message_id = `${session_id}_${n}`;
      const data = JSON.stringify(
        role === "summary" ? { role: "assistant", summary: true } : { role },
      );
      insert("message", { id: message_id, session_id, time_created, data });
      for (const [at, part] of parts.entries()) {
        const data = JSON.stringify(part);
        insert("part", { id: `${message_id}_${at}`, message_id, session_id, data });
      }
    }
  }
  database.exec("COMMIT");
}

export function ask(source, query = {}, scope = {}) {
  const window = { days: 30, max: 50, now: NOW, ...scope };
  return lookUp(() => source, checkQuery({ source: "codex", ...query }), window);
}

/** Each turn found, as `[prompt, answer]`. */
export const exchanges = ({ found }) =>
  found.flatMap(({ turns }) => turns).map(({ prompt, answer }) => [prompt, answer]);

export const imagesIn = ({ found }) =>
  Promise.all(
    found.flatMap(({ turns }) => turns).flatMap(({ images }) => images).map((image) =>
      image.load()
    ),
  );

/** One conversation as its reader gives it. */
export async function readWhole(source, id, reading = {}) {
  const [candidate] = await source.withId(id);
  return candidate.read({ isWanted: () => true, note: assert.fail, ...reading });
}

export const exchangesIn = (conversation) => exchanges({ found: [conversation] });
export const promptsIn = ({ turns }) => turns.map(({ prompt }) => prompt);

/** What `check_inbox` shows of one request. */
export const inbox = (body) =>
  `worker has 1 request.\n\nRequest 0a1b2c3d from muse, just now\n> ${body}\nAnswer with: reply`;
