import { formatSize } from "../protocol/bytes.ts";
import { TincanError } from "../protocol/tincan_error.ts";
import type { Progress } from "../host/cli/progress.ts";

export interface Expected {
  label: string;
  sha256: string;
  maxBytes: number;
  progress?: Progress;
}

/** A download's chunks. After the last one it throws unless they were the expected file. */
export async function* verifiedChunks(
  response: Response,
  { label, sha256, maxBytes, progress }: Expected,
): AsyncGenerator<Uint8Array<ArrayBuffer>> {
  const total = Number(response.headers.get("Content-Length")) || undefined;
  // Slow to load, and most commands move no file.
  const { createHash } = await import("node:crypto");
  const hash = createHash("sha256");
  let size = 0;
  for await (const chunk of response.body ?? []) {
    size += chunk.length;
    if (size > maxBytes) throw new TincanError(`${label} is over ${formatSize(maxBytes)}`);
    hash.update(chunk);
    progress?.(label, size, total);
    yield chunk;
  }
  if (hash.digest("hex") === sha256.toLowerCase()) return;
  throw new TincanError(`${label} arrived damaged: its SHA-256 checksum does not match`, {
    hint: "it was not kept; try again",
  });
}
