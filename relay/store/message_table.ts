import { toBytes, toText } from "../../protocol/bytes.ts";
import type { Database } from "./database.ts";

export const REQUEST_TEXT = 0;
export const REPLY_TEXT = 1;

export interface Message {
  body: string;
  created_at: number;
}

/** The texts of requests and replies, by the request's `seq` and a generation. */
export class MessageTable {
  constructor(private readonly db: Database) {}

  put(requestSeq: number, generation: number, message: Message): void {
    this.db.run(
      "INSERT INTO messages (request_seq, generation, body, created_at) VALUES (?, ?, ?, ?)",
      ...[requestSeq, generation, toBytes(message.body), message.created_at],
    );
  }

  get(requestSeq: number, generation: number): Message | undefined {
    const row = this.db.get<{ body: Uint8Array; created_at: number }>(
      "SELECT body, created_at FROM messages WHERE request_seq = ? AND generation = ?",
      ...[requestSeq, generation],
    );
    return row && { body: toText(row.body), created_at: row.created_at };
  }
}
