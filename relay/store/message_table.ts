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

type MessageRow = Omit<Message, "body" | "extras"> & { body: Uint8Array; extras: string | null };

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
    const row = this.db.get<MessageRow>(
      `SELECT body, attachments, extras, created_at FROM messages
       WHERE request_seq = ? AND generation = ?`,
      ...[requestSeq, generation],
    );
    if (!row) return undefined;
    const { body, attachments, extras, created_at } = row;
    return {
      body: toText(body),
      attachments,
      extras: extras ? JSON.parse(extras) : undefined,
      created_at,
    };
  }
}
