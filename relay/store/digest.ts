import type { ReplyStatus } from "../../protocol/wire.ts";
import { sha256 } from "../../host/sha256.ts";

/** The columns that a message's digest covers. */
export interface DigestedColumns {
  salt: string | null;
  request_seq: number;
  generation: number;
  body: Uint8Array | string;
  attachments: string;
  extras: string | null;
  status: ReplyStatus | null;
  late: number;
}

/** Stored with each message, so that damage is noticed. A migration uses it, so it cannot change. */
export function digestOf(row: DigestedColumns): string {
  const { salt, request_seq, generation, attachments, extras, status, late } = row;
  const columns = [salt, request_seq, generation, attachments, extras, status, late];
  return sha256(JSON.stringify(columns), row.body);
}
