import { toBytes, toText } from "../../protocol/bytes.ts";
import { MIB } from "../../protocol/limits.ts";
import { ERASED_TEXT, MAX_KEPT_NOTES } from "../../protocol/log.ts";
import type { Run } from "../../protocol/runs.ts";
import type { Extras, ReplyStatus } from "../../protocol/wire.ts";
import { systemRandom } from "../../host/random.ts";
import type { Database } from "./database.ts";
import { type DigestedColumns, digestOf } from "./digest.ts";
import { eventsOfChain } from "./history_index.ts";

export const REQUEST_TEXT = 0;
/** Questions, and then replies, have generations from 1. The answer to question n has -n. */
export const answerTo = (question: number): number => -question;
/** Progress notes count down from here, far below any answer. */
const FIRST_NOTE = -1000;
export const nthNote = (n: number): number => FIRST_NOTE - n;
export const isNote = (generation: number): boolean => generation <= FIRST_NOTE;

export interface Message {
  body: string;
  /** Ids, joined by commas. */
  attachments: string;
  extras?: Extras;
  created_at: number;
  /** Of a reply. */
  status?: ReplyStatus;
  late?: boolean;
  /** What is stored is not what was sent, so `body` only says that. */
  damaged?: true;
}

interface MessageRow extends DigestedColumns {
  id: number;
  created_at: number;
  erased: 0 | 1;
  /** Null only if a process of an earlier release, still running in a room, stored the message. */
  digest: string | null;
}

/**
 * A body comes as a string, unless that would cut it at a NUL. A job that reads a great many as
 * buffers makes long pauses for garbage collection.
 */
const MESSAGES = `SELECT id, request_seq, generation, attachments, extras, created_at, status, late,
  erased, salt, digest, iif(instr(body, x'00'), body, CAST(body AS TEXT)) AS body FROM messages`;

const DAMAGED_TEXT = "[tincan: this text was damaged on the relay's disk, so it is withheld. " +
  "Have it sent again, and tell the owner to run `tincan audit-verify`.]";

const isIntact = (row: MessageRow): boolean =>
  row.erased ? row.body.length === 0 : row.digest === null || row.digest === digestOf(row);

/** How much of the latest messages a relay keeps in memory, since most are read again at once. */
const MAX_CACHED = { messages: 256, characters: 2 * MIB };

/** The texts of requests and replies, by the request's `seq` and a generation. */
export class MessageTable {
  /** Oldest first. */
  readonly #cache: Map<string, Message> | undefined;
  #cachedCharacters = 0;

  constructor(
    private readonly db: Database,
    private readonly onDamage: (requestId: string | undefined) => void,
  ) {
    this.#cache = db.cache();
  }

  /** Gives the message's digest. */
  put(request_seq: number, generation: number, message: Message): string {
    const { attachments, created_at, status = null } = message;
    const late = message.late ? 1 : 0;
    const salt = systemRandom(8).toHex();
    const body = toBytes(message.body);
    const extras = message.extras ? JSON.stringify(message.extras) : null;
    const digest = digestOf({
      salt,
      request_seq,
      generation,
      body,
      attachments,
      extras,
      status,
      late,
    });
    this.db.run(
      `INSERT INTO messages
         (created_at, status, late, request_seq, generation, body, attachments, extras, salt, digest)
       VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?)`,
      created_at,
      status,
      late,
      request_seq,
      generation,
      body,
      attachments,
      extras,
      salt,
      digest,
    );
    this.#remember(`${request_seq} ${generation}`, {
      body: message.body.toWellFormed(),
      attachments,
      extras: message.extras,
      created_at,
      status: message.status,
      late: late === 1,
    });
    return digest;
  }

  #remember(key: string, message: Message): void {
    const cache = this.#cache;
    if (!cache) return;
    if (cache.size === 0) this.#cachedCharacters = 0;
    cache.set(key, message);
    this.#cachedCharacters += message.body.length;
    for (const [oldest, { body }] of cache) {
      if (cache.size <= MAX_CACHED.messages && this.#cachedCharacters <= MAX_CACHED.characters) {
        break;
      }
      cache.delete(oldest);
      this.#cachedCharacters -= body.length;
    }
  }

  /** Gives the note's digest, unless it repeats the last one or the request has had too many. */
  putNote(
    requestSeq: number,
    body: string,
    created_at: number,
    extras?: Extras,
  ): string | undefined {
    const latest = this.db.get<{ generation: number }>(
      `SELECT generation FROM messages WHERE request_seq = ? AND generation <= ?
       ORDER BY generation LIMIT 1`,
      requestSeq,
      FIRST_NOTE,
    )?.generation;
    if (latest !== undefined && this.get(requestSeq, latest).body === body) return undefined;
    const generation = latest === undefined ? FIRST_NOTE : latest - 1;
    // A talkative run must leave room for the record of its end.
    if (FIRST_NOTE - generation >= MAX_KEPT_NOTES * (extras?.run ? 2 : 1)) return undefined;
    return this.put(requestSeq, generation, { body, attachments: "", created_at, extras });
  }

  latestRun(requestSeq: number): Run | undefined {
    const sql = `SELECT generation FROM messages
      WHERE request_seq = ? AND generation <= ? AND extras IS NOT NULL ORDER BY generation LIMIT 1`;
    const note = this.db.get<{ generation: number }>(sql, requestSeq, FIRST_NOTE);
    return note && this.get(requestSeq, note.generation).extras?.run;
  }

  /** For a message that must be there, so that a missing one is damage too. */
  get(requestSeq: number, generation: number): Message {
    return this.find(requestSeq, generation) ?? this.#damaged(requestSeq, 0);
  }

  find(requestSeq: number, generation: number): Message | undefined {
    const cached = this.#cache?.get(`${requestSeq} ${generation}`);
    if (cached) return cached;
    const sql = `${MESSAGES} WHERE request_seq = ? AND generation = ?`;
    const row = this.db.get<MessageRow>(sql, requestSeq, generation);
    if (!row) return undefined;
    if (!isIntact(row)) return this.#damaged(requestSeq, row.created_at);
    const body = typeof row.body === "string" ? row.body : toText(row.body);
    return {
      body: row.erased ? ERASED_TEXT : body,
      attachments: row.attachments,
      extras: row.extras ? JSON.parse(row.extras) : undefined,
      created_at: row.created_at,
      status: row.status ?? undefined,
      late: row.late === 1,
    };
  }

  /** A reply that an earlier release stored has only its request's status. Call this before that changes. */
  pinStatus(requestSeq: number, generation: number, status: ReplyStatus): void {
    this.db.run(
      `UPDATE messages SET status = coalesce(status, ?)
       WHERE request_seq = ? AND generation = ? AND digest IS NULL`,
      status,
      requestSeq,
      generation,
    );
  }

  hasDigest(requestId: string, digest: string): boolean {
    const sql = `SELECT 1 FROM requests JOIN messages ON request_seq = seq
      WHERE requests.id = ? AND digest = ?`;
    return this.db.get(sql, requestId, digest) !== undefined;
  }

  /** Checks the next stored message after `id`. Undefined if there is none. */
  checkNext(id: number): { id: number; damagedRequest: string | undefined } | undefined {
    const row = this.db.get<MessageRow>(
      `${MESSAGES} WHERE id > ? ORDER BY id LIMIT 1`,
      id,
    );
    if (!row) return undefined;
    const isRight = isIntact(row) && (!row.erased || this.#wasForgotten(row.request_seq));
    const damagedRequest = isRight ? undefined : this.#requestId(row.request_seq) ?? "?";
    return { id: row.id, damagedRequest };
  }

  /** Whether the audit log has the erasure, which is otherwise a way to remove a text unnoticed. */
  #wasForgotten(seq: number): boolean {
    const sql = `SELECT 1 FROM requests JOIN audit ON audit.seq IN ${
      eventsOfChain("requests.trace_id")
    }
      WHERE requests.seq = ? AND request_id = id AND event = 'forgotten'`;
    return this.db.get(sql, seq) !== undefined;
  }

  #damaged(requestSeq: number, created_at: number): Message {
    this.onDamage(this.#requestId(requestSeq));
    return { body: DAMAGED_TEXT, attachments: "", created_at, status: "failed", damaged: true };
  }

  #requestId(seq: number): string | undefined {
    return this.db.get<{ id: string }>("SELECT id FROM requests WHERE seq = ?", seq)?.id;
  }
}
