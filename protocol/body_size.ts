import { toBytes } from "./bytes.ts";
import { MAX_BODY_BYTES } from "./limits.ts";
import { refuse } from "./refusals.ts";

export function checkBodySize(body: string): void {
  if (toBytes(body).length > MAX_BODY_BYTES) throw refuse.bodyTooLarge();
}

/** For a note, a question or an answer, which must say something, and briefly. */
export function checkShortText(text: string, maxBytes: number, tooLongStatus: 400 | 413): void {
  if (text.trim() === "") throw refuse.emptyBody();
  if (toBytes(text).length > maxBytes) throw refuse.textTooLong(tooLongStatus, maxBytes);
}
