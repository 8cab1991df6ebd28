/** Reads opencode's history, which is a SQLite database of sessions, messages and their parts. */
import { Buffer } from "node:buffer";
import type { DatabaseSync, SQLInputValue, StatementSync } from "node:sqlite";
import { formatSize } from "../../protocol/bytes.ts";
import { explain, TincanError } from "../../protocol/errors.ts";
import { exists } from "../../host/files.ts";
import { jsonIn } from "../../client/http/failures.ts";
import type { Image } from "../../client/service/images.ts";
import type {
  Candidate,
  Conversation,
  Prospect,
  Reading,
  Skimming,
  Source,
  Stretch,
} from "../conversation.ts";
import { type Fields, fieldsOf, listOf, numberOf, textOf } from "../../extension/loose_json.ts";
import { imageBytes, localSource, MAX_LINE_BYTES, titleMayHold } from "./local_files.ts";
import { wordFinder } from "./plain_file.ts";
import { mailIn, ownersWords, typedAnswers } from "./prompts.ts";
import { TurnLog } from "./turn_log.ts";

type Select = (sql: string, ...values: SQLInputValue[]) => Generator<Fields>;

export function opencodeSource(databases: string[]): Source {
  async function list(): Promise<Candidate[]> {
    const { DatabaseSync } = await import("node:sqlite");
    return databases.filter(exists).flatMap((path) => {
      const select = selecter(path, () => new DatabaseSync(path, { readOnly: true }));
      // A session with a parent is a subagent's. A fork has none.
      return Array.from(select(SESSIONS), (session): Candidate => ({
        id: textOf(session.id),
        changedAt: Number(session.changed_at),
        mayHold: (words) => Promise.resolve(mayHold(select, session, words)),
        read: (reading) => Promise.try(() => readSession(select, session, reading)),
      }));
    });
  }
  return localSource(
    list,
    new TincanError(`there is no opencode history in ${databases[0]}`, {
      hint: "if it is kept elsewhere, set XDG_DATA_HOME or OPENCODE_DB",
    }),
  );
}

/** The database stays open only for as long as one read follows another. */
function selecter(path: string, open: () => DatabaseSync): Select {
  let database: DatabaseSync | undefined;
  const statements = new Map<string, StatementSync>();
  return function* (sql, ...values) {
    try {
      if (!database) {
        const opened = database = open();
        setTimeout(() => {
          database = undefined;
          statements.clear();
          opened.close();
        });
        opened.exec("PRAGMA busy_timeout = 1000");
      }
      yield* statements.getOrInsertComputed(sql, () => database!.prepare(sql)).iterate(...values);
    } catch (cause) {
      throw new TincanError(`could not read ${path}: ${explain(cause)}`, {
        cause,
        hint: "check that opencode can open it; if opencode is newer, run `tincan upgrade`",
      });
    }
  };
}

const SESSIONS = `
  SELECT id, title, directory, revert, permission, time_created,
    max(time_updated, coalesce((SELECT max(time_created) FROM message WHERE session_id = s.id), 0))
      AS changed_at
  FROM session s WHERE parent_id IS NULL`;

/** A part without what may be large and is not shown: images, diffs and files' contents. */
const SHOWN = `CASE WHEN json_valid(p.data) THEN json_remove(p.data, '$.url', '$.state.attachments',
  '$.state.metadata.diff', '$.state.metadata.filediff', '$.state.metadata.output') END`;

const PARTS = `
  SELECT m.id AS message_id, m.time_created AS at, p.id,
    m.data ->> 'role' AS role, m.data ->> 'summary' IS 1 AS is_summary,
    substr(${SHOWN}, 1, ${MAX_LINE_BYTES}) AS data,
    p.data ->> 'url' LIKE 'data:image/%' AS is_image
  FROM message m JOIN part p ON p.message_id = m.id
  WHERE m.session_id = ? AND m.time_created >= ? AND m.time_created < ?
    AND json_valid(m.data) AND json_valid(p.data)
  ORDER BY m.time_created, m.id, p.id`;

const TIME_OF = "SELECT time_created AS at FROM message WHERE id = ?";

/** A fork's messages are copies with new ids, and with their originals' times. */
const ORIGINAL = `
  SELECT 1 FROM session s CROSS JOIN message m ON m.session_id = s.id AND m.time_created = ?
  WHERE s.time_created < ? LIMIT 1`;

/** A stretch has about this many messages. A session with no more is read whole. */
const STRETCH_MESSAGES = 200;
const NEXT_STRETCH = `
  SELECT time_created AS at FROM message
  WHERE session_id = ?1 AND time_created > (
    SELECT time_created FROM message WHERE session_id = ?1 AND time_created >= ?2
    ORDER BY time_created LIMIT 1 OFFSET ${STRETCH_MESSAGES}
  ) AND CASE WHEN json_valid(data) THEN data ->> 'role' END = 'user'
  ORDER BY time_created LIMIT 1`;

const BYTES = `substr(CAST(p.data AS BLOB), 1, ${MAX_LINE_BYTES})`;
const OF_STRETCH = `FROM message m JOIN part p ON p.message_id = m.id
  WHERE m.session_id = ? AND m.time_created >= ? AND m.time_created < ?`;
const IS_SMALL = "octet_length(p.data) < 16384";
const IS_TYPED = `NOT instr(m.data, '"assistant"')`;
const IS_CALL = `p.data NOT LIKE '{"type":"text"%'`;
const joined = (which: string): string =>
  `CAST(group_concat(p.data) FILTER (WHERE ${IS_SMALL} AND ${which}) AS BLOB)`;
/** Fetching a row costs more than searching it, so the small parts come joined. */
const SMALL_PARTS = `
  SELECT ${joined(`NOT ${IS_CALL} AND NOT ${IS_TYPED}`)} AS said, ${joined(IS_TYPED)} AS typed,
    ${joined(IS_CALL)} AS calls, NOT min(${IS_SMALL}) AS has_large ${OF_STRETCH}`;
const LARGE_PARTS = `SELECT ${BYTES} AS calls ${OF_STRETCH} AND NOT ${IS_SMALL}`;

function latin1(blob: unknown): string {
  if (!(blob instanceof Uint8Array)) return "";
  return Buffer.from(blob.buffer, blob.byteOffset, blob.length).toString("latin1");
}

function mayHold(select: Select, { id, title }: Fields, words: string[]): boolean {
  const holdsWord = wordFinder(words);
  const sql = `SELECT ${BYTES} AS data FROM part p WHERE session_id = ?`;
  // A long session is left to be skimmed, so that it is not searched twice.
  return titleMayHold(textOf(title), words) ||
    select(sql, textOf(id)).some((row, index) =>
      index > 10 * STRETCH_MESSAGES || holdsWord(latin1(row.data))
    );
}

/** A stretch starts at a time. Its parts are looked at only if a turn from then could still win. */
function stretchesOf(select: Select, id: string, { words }: Skimming, end: number): Stretch[] {
  const wordsIn = wordFinder(words, { isInPieces: false });
  const starts = [0];
  for (let next; (next = select(NEXT_STRETCH, id, starts.at(-1)!).toArray()[0]);) {
    if (Number(next.at) >= end) break;
    starts.push(Number(next.at));
  }
  return starts.map((from, index) => {
    const to = starts[index + 1] ?? Infinity;
    let prospect: Prospect | undefined;
    function look(): Prospect {
      const seen = { held: 0, typed: 0, edited: 0, from, to };
      function see({ said, typed, calls }: Fields): void {
        // A call may have a path, or the owner's reply.
        seen.edited |= wordsIn(latin1(calls));
        seen.typed |= seen.edited | wordsIn(latin1(typed));
        seen.held |= seen.typed | wordsIn(latin1(said));
      }
      const [small = {}] = select(SMALL_PARTS, id, from, to);
      see(small);
      if (small.has_large) select(LARGE_PARTS, id, from, to).forEach(see);
      return seen;
    }
    const best = { held: ~0, typed: ~0, edited: ~0, from, to };
    return {
      start: from,
      reach: index,
      mayWin: (isRival) => isRival(best) && isRival(prospect ??= look()),
    };
  });
}

interface Message {
  id: unknown;
  at: number;
  isUser: boolean;
  isSummary: boolean;
  /** For the model's message only one at a time, as tools' results may be large. */
  parts: Fields[];
}

/** A user's message whole, and the model's part by part. */
function* messagesOf(
  select: Select,
  id: string,
  times: [number, number],
  note: Reading["note"],
): Generator<Message> {
  let message: Message | undefined;
  for (const row of select(PARTS, id, ...times)) {
    const part = jsonIn<Fields>(textOf(row.data));
    if (!part && row.role === "user") {
      note(`A part over ${formatSize(MAX_LINE_BYTES)} was left out.`);
    }
    if (message && (message.id !== row.message_id || !message.isUser)) {
      yield message;
      message = undefined;
    }
    message ??= {
      id: row.message_id,
      at: Number(row.at),
      isUser: row.role === "user",
      isSummary: row.is_summary === 1,
      parts: [],
    };
    message.parts.push({ ...part, id: row.id, isImage: row.is_image === 1 });
  }
  if (message) yield message;
}

const UNTITLED = /^(?:New|Child) session - \d{4}-/;
const REFUSAL = /^(?:Error: )?The user rejected permission .*? following feedback: ([^]*)/;
const EDITS = /^(?:write|edit|multiedit|patch|apply_patch)$/;

function readSession(select: Select, session: Fields, reading: Reading): Conversation {
  const id = textOf(session.id);
  const log = new TurnLog(reading);
  // Undone messages stay until the next prompt.
  const revert = fieldsOf(jsonIn(textOf(session.revert)));
  // `opencode run` leaves no other mark than that it forbids questions.
  const unattended = listOf(jsonIn(textOf(session.permission)))
    .some(({ permission, action }) => permission === "question" && action === "deny");
  let isCopy = false;
  /** After compacting a conversation that overflowed, opencode sends the last prompt again. */
  let mayRepeat = false;
  let lastText = "";
  let answerId: unknown;
  let markdown = "";

  function takePrompt({ at, parts }: Message): void {
    const texts = parts.filter((part) => part.type === "text" && !part.synthetic && !part.ignored)
      .map(({ text }) => unattended ? unquoted(textOf(text)) : textOf(text));
    const images = parts.filter(({ isImage }) => isImage).map((part) => imageOf(select, part));
    mayRepeat ||= parts.some(({ type, overflow }) => type === "compaction" && overflow);
    const text = texts.join("\n").trim();
    if (!text && images.length === 0) return;
    const isRepeat = mayRepeat && text === lastText;
    [mayRepeat, lastText] = [false, text];
    if (isRepeat) return;

    const createdAt = Number(session.time_created);
    isCopy = at < createdAt && !reading.withInherited &&
      select(ORIGINAL, at, createdAt).toArray().length > 0;
    if (isCopy) return void (log.current = undefined);
    const mail = mailIn(text, unattended);
    const prompt = ownersWords(texts, "keyboard");
    if (mail) log.begin(at, { unattended, ...mail });
    else if (prompt || images.length > 0) log.begin(at, { prompt, images, unattended });
  }

  function takeTool({ tool, state }: Fields, at: number): void {
    const { status, input, output, error, metadata, time } = fieldsOf(state);
    const { filePath, content, questions } = fieldsOf(input);
    const { files, answers } = fieldsOf(metadata);
    const prompt = tool === "question" && Array.isArray(answers)
      ? typedAnswers(questions, answers)
      : textOf(error).match(REFUSAL)?.[1]?.trim();
    if (tool === "plan_exit") log.plan(markdown);
    if (prompt) log.begin(numberOf(fieldsOf(time).end) ?? at, { prompt, unattended });
    if (status !== "completed") return;
    log.toolResult(textOf(output));
    if (!EDITS.test(textOf(tool))) return;
    if (textOf(filePath).endsWith(".md")) markdown = textOf(content);
    for (const file of [{ filePath }, ...listOf(files)]) log.edited(textOf(file.filePath));
  }

  function* messages(): Generator<Message> {
    const { skimming, note } = reading;
    const [undone] = select(TIME_OF, textOf(revert.messageID));
    const end = Number(undone?.at ?? Infinity) + 1;
    const scan = (): Stretch[] => stretchesOf(select, id, skimming!, end);
    for (const [from, to] of skimming?.ranges(id, scan) ?? [[0, Infinity] as const]) {
      yield* messagesOf(select, id, [from, Math.min(to, end)], note);
    }
  }

  for (const message of messages()) {
    const [part = {}] = message.parts;
    if (message.id === revert.messageID && (revert.partID ?? part.id) === part.id) break;
    if (message.isUser) takePrompt(message);
    else if (isCopy || message.isSummary) continue;
    else if (part.type === "tool") takeTool(part, message.at);
    else if (part.type === "patch") [part.files].flat().map(textOf).forEach(log.edited, log);
    else if (part.type === "text" && textOf(part.text).trim()) {
      log.answer(textOf(part.text), message.id === answerId);
      answerId = message.id;
    }
  }
  const title = log.title(UNTITLED.test(textOf(session.title)) ? "" : textOf(session.title));
  return { id, title, cwd: textOf(session.directory) || undefined, turns: log.finish() };
}

/** `opencode run` puts quotes around an argument that has a space. */
function unquoted(text: string): string {
  const isQuoted = text.length > 1 && text.startsWith('"') && text.endsWith('"');
  const inner = text.slice(1, -1);
  return isQuoted && !/(?<!\\)"/.test(inner) ? inner.replaceAll('\\"', '"') : text;
}

function imageOf(select: Select, { id }: Fields): Image {
  const sql = "SELECT data ->> 'url' AS url FROM part WHERE id = ?";
  const encoded = (): string => textOf(select(sql, textOf(id)).toArray()[0]?.url);
  return { by: "owner", load: () => Promise.try(() => imageBytes(encoded())) };
}
