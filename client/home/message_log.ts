/** `messages.jsonl`, the hash-chained log that every session's server appends to. */
import * as z from "zod";
import { toBytes, toText } from "../../protocol/bytes.ts";
import { KIB, MIB } from "../../protocol/limits.ts";
import { deadline } from "../../host/async.ts";
import {
  exists,
  ifPresent,
  makePrivateDir,
  namesInDir,
  readTextIfPresent,
  rename,
  writeAll,
} from "../../host/files.ts";
import { isObject } from "../../host/json_file.ts";
import { join } from "../../host/pathname.ts";
import { sha256 } from "../../host/sha256.ts";
import { jsonIn } from "../http/failures.ts";
import { ERASED_TEXT } from "../../protocol/log.ts";
import { rewriteFile } from "../../host/rewrite_file.ts";

export type Line = Record<string, unknown>;

const GENESIS = "genesis";

export interface Integrity {
  ok: false;
  unparseable: number;
  tampered: number;
  broken: number;
  /** Records with no hash, which is no fault. */
  unchained: number;
  detail: string;
}

function canonicalJson(value: unknown): string {
  if (Array.isArray(value)) return `[${value.map(canonicalJson).join(",")}]`;
  if (!isObject(value)) return JSON.stringify(value);
  const keys = Object.keys(value).filter((key) => value[key] !== undefined).sort();
  return `{${keys.map((key) => `${JSON.stringify(key)}:${canonicalJson(value[key])}`).join(",")}}`;
}

export function hashOf({ hash: _hash, sig: _sig, ...record }: Line): string {
  return sha256(canonicalJson(record));
}

function parse(text: string): Line | undefined {
  const line = jsonIn<unknown>(text);
  return isObject(line) ? line : undefined;
}

/** The record, linked to the line before it. */
export function chained(record: object, lastLine: string): Line {
  const last = parse(lastLine)?.hash;
  const linked = { ...record, prev: typeof last === "string" ? last : GENESIS };
  return { ...linked, hash: hashOf(linked) };
}

/** Every record that can be read, and what is wrong with the chain if anything is. */
export function verify(texts: string[]): { lines: Line[]; integrity?: Integrity } {
  const counts = { unparseable: 0, tampered: 0, broken: 0, unchained: 0 };
  const lines: Line[] = [];
  let before: unknown;
  for (const line of texts.map(parse)) {
    if (line) lines.push(line);
    if (!line) counts.unparseable++;
    else if (line.hash === undefined) counts.unchained++;
    else if (line.hash !== hashOf(line)) counts.tampered++;
    else if (before !== undefined && line.prev !== before) counts.broken++;
    before = line?.hash;
  }
  const { unparseable, tampered, broken } = counts;
  if (unparseable + tampered + broken === 0) return { lines };
  const detail = `The log is damaged (unreadable lines: ${unparseable}, edited records: ` +
    `${tampered}, gaps: ${broken}). What can be read is still shown, and sending still works.`;
  return { lines, integrity: { ok: false, ...counts, detail } };
}

/** The log and the archive before it are read whole, so this bounds the cost of reading. */
const ROTATE_BYTES = 5 * MIB;
const LOG = "messages.jsonl";
const ARCHIVE = "messages.archive.jsonl";
const LOCK = "messages.lock";
const OTHER_WRITER = "another tincan that is writing the message log";

/** Resolves once the record is on disk. The chain's head is read under the lock, never cached. */
export async function appendToLog(dir: string, record: object): Promise<void> {
  makePrivateDir(dir);
  using lock = Deno.openSync(join(dir, LOCK), { create: true, write: true, mode: 0o600 });
  await deadline(OTHER_WRITER, lock.lock(true));
  const log = join(dir, LOG);
  const archive = join(dir, ARCHIVE);
  if (sizeOf(log) > ROTATE_BYTES) {
    if (exists(archive)) {
      rename(archive, join(dir, `messages.archive.${Date.now()}.jsonl`));
    }
    rename(log, archive);
  }
  const isEmpty = sizeOf(log) === 0;
  const tail = tailOf(isEmpty ? archive : log);
  const line = JSON.stringify(chained(record, tail.trimEnd().split("\n").at(-1)!));
  using file = Deno.openSync(log, { create: true, append: true, mode: 0o600 });
  // A writer that died mid-line must not take this record with it.
  await writeAll(file, toBytes(`${isEmpty || tail.endsWith("\n") ? "" : "\n"}${line}\n`));
  await file.syncData();
}

/** The lines of the latest archive and of the log, oldest first. It writes nothing. */
export async function readLogLines(dir: string): Promise<string[]> {
  using lock = ifPresent(() => Deno.openSync(join(dir, LOCK)));
  if (lock) await deadline(OTHER_WRITER, lock.lock(false));
  return [ARCHIVE, LOG].flatMap((name) => readTextIfPresent(join(dir, name))?.split("\n") ?? [])
    .filter((line) => line.trim());
}

/**
 * Erases a message's text from the log and every archive, by its own id or its request's. The lines
 * after it are linked anew, and one that was damaged stays so. Undefined if there is no such message.
 */
export async function eraseFromLog(
  dir: string,
  id: string,
): Promise<{ requestId?: string } | undefined> {
  using lock = ifPresent(() => Deno.openSync(join(dir, LOCK)));
  if (lock) await deadline(OTHER_WRITER, lock.lock(true));
  // Oldest first.
  const paths = namesInDir(dir).filter((name) => /^messages\.(archive\.(\d+\.)?)?jsonl$/.test(name))
    .sort().map((name) => join(dir, name));
  const linesOf = (path: string): string[] => Deno.readTextFileSync(path).split("\n");
  const about = paths.flatMap((path) => linesOf(path).filter((text) => text.includes(id)))
    .map(parse).filter((line) => line?.id === id || line?.request_id === id);
  const messageId = about[0]?.id;
  if (typeof messageId !== "string") return undefined;

  const newHashes = new Map<unknown, string>();
  const rewritten = (text: string): string => {
    const line = parse(text);
    // A line that a crash cut short is of no use, but may hold the text.
    if (!line) return text.includes(messageId) ? ERASED_TEXT : text;
    const hasText = line.id === messageId && line.text !== undefined;
    if (!hasText && !newHashes.has(line.prev)) return text;
    const isIntact = line.hash === hashOf(line);
    if (hasText) line.text = ERASED_TEXT;
    line.prev = newHashes.get(line.prev) ?? line.prev;
    if (isIntact) line.hash = newHashes.getOrInsert(line.hash, hashOf(line));
    return JSON.stringify(line);
  };
  for (const path of paths) rewriteFile(path, linesOf(path).map(rewritten).join("\n"));
  return { requestId: about.find((line) => line?.request_id)?.request_id as string | undefined };
}

function sizeOf(path: string): number {
  return ifPresent(() => Deno.statSync(path).size) ?? 0;
}

/** Enough of a file's end to contain all of its last line. */
function tailOf(path: string): string {
  const size = sizeOf(path);
  if (size === 0) return "";
  using file = Deno.openSync(path);
  for (let length = 4 * KIB;; length *= 8) {
    const bytes = new Uint8Array(Math.min(length, size));
    file.seekSync(size - bytes.length, Deno.SeekMode.Start);
    file.readSync(bytes);
    const tail = toText(bytes);
    if (length >= size || tail.trimEnd().includes("\n")) return tail;
  }
}

// A damaged log can leave out any field, and one of the wrong type counts as left out.
const text = z.string().optional().catch(undefined);
const flag = z.boolean().optional().catch(undefined);
const party = z.looseObject({ name: text, id: text }).optional().catch(undefined);
const logLine = z.looseObject({
  id: text,
  at: text,
  /** None for a message; `dropped`, with `reason`, for a send that a limit refused. */
  kind: text,
  reason: text,
  from: party,
  to: party,
  text,
  in_reply_to: text,
  answers: flag,
  delivered: flag,
  held: flag,
  detail: text,
  /** `home`, if it was to be stored there; and then the request that carries it. */
  via: text,
  request_id: text,
});

/** A message with what became of it. */
export type LoggedMessage = z.infer<typeof logLine> & {
  answered?: true;
  /** No outcome was recorded: the sender is still trying, or has died. */
  indeterminate?: true;
  notice?: string;
};

export interface MessageQuery {
  peer?: string;
  /** A message's id: that message and every reply below it. */
  thread?: string;
  last?: number;
}

export interface Messages {
  records: LoggedMessage[];
  integrity?: Integrity;
}

/** The last messages that match, oldest first. */
export async function readMessages(dir: string, query: MessageQuery = {}): Promise<Messages> {
  const { lines, integrity } = verify(await readLogLines(dir));
  const byId = messagesIn(lines);
  const thread = query.thread
    ? threadOf(query.thread.trim().toLowerCase(), byId.values())
    : undefined;
  const peer = query.peer?.trim().toLowerCase();
  const records = [...byId.values()].filter(({ id, from, to }) => {
    const parties = [from?.name, from?.id, to?.name, to?.id].map((form) => form?.toLowerCase());
    return (!peer || parties.includes(peer)) && (!thread || thread.has(id));
  });
  return { records: records.slice(-(query.last ?? Infinity)), integrity };
}

/** Each message by its id, with the later lines about it folded in. */
function messagesIn(lines: Line[]): Map<string | undefined, LoggedMessage> {
  const byId = new Map<string | undefined, LoggedMessage>();
  for (const { prev: _prev, hash: _hash, ...fields } of lines) {
    const line = logLine.parse(fields);
    const { id, kind, delivered, held, request_id, detail: notice } = line;
    const message = byId.get(id);
    if (kind === undefined) byId.set(id, { ...line, notice, indeterminate: true });
    if (kind === "dropped") byId.set(id, { ...line, notice, delivered: false });
    if (message && kind === "notice") message.notice = notice;
    if (message && kind === "outcome") {
      Object.assign(message, { delivered, held, notice, indeterminate: undefined });
      if (request_id) message.request_id = request_id;
    }
  }
  for (const { in_reply_to, answers, delivered } of byId.values()) {
    const question = in_reply_to && byId.get(in_reply_to);
    if (!question || !answers || !delivered) continue;
    question.answered = true;
    // An answer proves the delivery, and can be logged before the sender has noted that.
    if (question.indeterminate) Object.assign(question, { delivered, indeterminate: undefined });
  }
  return byId;
}

/** The ids of a message and of every reply below it. A reply is logged after what it answers. */
export function threadOf(
  first: string,
  messages: Iterable<LoggedMessage>,
): Set<string | undefined> {
  const ids = new Set<string | undefined>([first]);
  for (const { id, in_reply_to } of messages) if (in_reply_to && ids.has(in_reply_to)) ids.add(id);
  return ids;
}

/** What became of a message, in a word or two. */
export function outcomeOf(
  { delivered, answered, held, indeterminate, reason }: LoggedMessage,
): string {
  if (delivered) return answered ? "answered" : "delivered";
  if (indeterminate) return "outcome unknown";
  return held ? "held" : reason ? `dropped (${reason})` : "not delivered";
}
