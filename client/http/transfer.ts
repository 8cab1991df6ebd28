import { concatBytes, formatSize } from "../../protocol/bytes.ts";
import { pathPart } from "../../protocol/checks.ts";
import type { Download, LocalFile, Transfer } from "../../protocol/client.ts";
import { TincanError } from "../../protocol/errors.ts";
import { MAX_ATTACHMENT_BYTES } from "../../protocol/limits.ts";
import { declaredType, UNKNOWN_TYPE } from "../../protocol/media_type.ts";
import { ATTACHMENT_ID_HEADER, SHA256_HEADER, type Upload } from "../../protocol/wire.ts";
import type { Progress } from "../../host/cli/terminal.ts";
import { createSha256 } from "../../host/sha256.ts";
import { type Connection, WRITE_TIME_LIMIT_MS } from "./connection.ts";

export async function upload(
  connection: Connection,
  { path, name, mime, size }: LocalFile,
  { progress, ...options }: Transfer,
): Promise<{ id: string }> {
  let sha256: string | undefined;
  async function* read(alive: () => void): AsyncGenerator<Uint8Array> {
    const hash = createSha256(size);
    let sent = 0;
    for await (const chunk of (await Deno.open(path)).readable) {
      hash.update(chunk);
      alive();
      sent += chunk.length;
      progress?.(name, sent, size);
      yield chunk;
    }
    sha256 = hash.digest().toHex();
  }

  const stored = await connection.call<Upload>("POST", "/v1/attachments", {
    query: { name, size },
    headers: { "Content-Type": mime },
    upload: (alive) => ReadableStream.from(read(alive)),
    timeLimitMs: WRITE_TIME_LIMIT_MS,
    ...options,
  });
  if (stored.sha256 !== sha256) throw new Error("it changed on the way (its SHA-256 differs)");
  return { id: stored.id };
}

export function download(
  connection: Connection,
  id: string,
  { progress, signal }: Transfer,
): Promise<Download> {
  return connection.call("GET", `/v1/attachments/${id}`, {
    signal,
    async download(response, alive) {
      const chunks = await Array.fromAsync(verifiedChunks(response, {
        label: `attachment ${id}`,
        sha256: response.headers.get(SHA256_HEADER) ?? "",
        maxBytes: MAX_ATTACHMENT_BYTES,
        progress(...step) {
          alive();
          progress?.(...step);
        },
      }));
      const mime = declaredType(response.headers.get("Content-Type")) ?? UNKNOWN_TYPE;
      // It becomes a file's name.
      const fullId = pathPart(response.headers.get(ATTACHMENT_ID_HEADER) ?? id);
      return { id: fullId, mime, bytes: concatBytes(chunks) };
    },
  });
}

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
  const hash = createSha256(total);
  let size = 0;
  for await (const chunk of response.body ?? []) {
    size += chunk.length;
    if (size > maxBytes) throw new TincanError(`${label} is over ${formatSize(maxBytes)}`);
    hash.update(chunk);
    progress?.(label, size, total);
    yield chunk;
  }
  if (hash.digest().toHex() === sha256.toLowerCase()) return;
  throw new TincanError(`${label} arrived damaged: its SHA-256 checksum does not match`, {
    hint: "it was not kept; try again",
  });
}
