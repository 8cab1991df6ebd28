import { readAtMost } from "../../protocol/bytes.ts";
import { MAX_BODY_BYTES } from "../../protocol/limits.ts";
import { refuse } from "../../protocol/refusals.ts";
import { TincanError } from "../../protocol/tincan_error.ts";

/** Exactly the text in a stream. `source` names it in errors. */
export async function readMessage(
  stream: ReadableStream<Uint8Array>,
  source: string,
): Promise<string> {
  const bytes = await readAtMost(stream, MAX_BODY_BYTES);
  if (!bytes) throw refuse.bodyTooLarge();
  try {
    return new TextDecoder("utf-8", { fatal: true, ignoreBOM: true }).decode(bytes);
  } catch (cause) {
    const hint = "convert it, or send it as an attachment";
    throw new TincanError(`the message in ${source} is not UTF-8 text`, { hint, cause });
  }
}
