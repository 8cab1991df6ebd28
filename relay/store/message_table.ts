import { toBytes, toText } from "../../protocol/bytes.ts";
import type { Extras } from "../../protocol/wire.ts";
import type { Database } from "./database.ts";

export const REQUEST_TEXT = 0;
/** Questions and the final reply count up from 1, and this is where the answer to each is. */
export const answerTo = (question: number): number => -question;

export interface Message {
  body: string;
  /** Ids, joined by commas. */
  attachments: string;
  extras?: Extras;
  created_at: number;
}

/** The texts of requests and replies, by the request's `seq` and a generation. */
export class MessageTable {
  constructor(private readonly db: Database) {}

  put(requestSeq: number, generation: number, message: Message): void {
    this.db.run(
      `INSERT INTO messages (request_seq, generation, body, attachments, created_at, extras)
       VALUES (?, ?, ?, ?, ?, ?)`,
      ...[requestSeq, generation, toBytes(message.body), message.attachments, message.created_at],
      message.extras ? JSON.stringify(message.extras) : null,
    );
  }

  get(requestSeq: number, generation: number): Message | undefined {
    const row = this.db.get<
      Omit<Message, "body" | "extras"> & { body: Uint8Array; extras: string | null }
    >(
      "SELECT * FROM messages WHERE request_seq = ? AND generation = ?",
      ...[requestSeq, generation],
    );
    return row &&
      { ...row, body: toText(row.body), extras: row.extras ? JSON.parse(row.extras) : undefined };
  }
}
