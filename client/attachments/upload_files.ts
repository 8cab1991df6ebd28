import { createHash } from "node:crypto";
import { basename } from "node:path";
import { getMimeType } from "hono/utils/mime";
import { formatSize } from "../../protocol/bytes.ts";
import { MAX_ATTACHMENT_BYTES, MAX_ATTACHMENTS } from "../../protocol/limits.ts";
import { UNKNOWN_TYPE } from "../../protocol/media_type.ts";
import { explain, TincanError } from "../../protocol/tincan_error.ts";
import type { Upload } from "../../protocol/wire.ts";
import type { Progress } from "../../host/cli/progress.ts";
import { expandPath } from "../../host/paths.ts";
import type { AgentClient } from "../agent_client.ts";
import { WRITE_PATIENCE_MS } from "../connection.ts";

export interface TransferOptions {
  progress?: Progress;
  signal?: AbortSignal;
}

/** Uploads the files of one message. All are checked before any is sent; an error names its file. */
export async function uploadFiles(
  client: AgentClient,
  paths: string[],
  options: TransferOptions,
): Promise<{ id: string }[]> {
  const capabilities = await client.capabilities(WRITE_PATIENCE_MS);
  const { max_attachments = MAX_ATTACHMENTS, max_attachment_bytes } = capabilities;
  if (!capabilities.attachments) {
    throw notSent(paths[0]!, new Error("this relay does not take attachments; upgrade it"));
  }
  if (paths.length > max_attachments) {
    const limit = `a message takes ${max_attachments} files at most`;
    throw notSent(paths[max_attachments]!, new Error(limit));
  }

  const sizes = await eachFile(paths, (path) => sizeOf(path, max_attachment_bytes));
  return await eachFile(paths, (path, i) => uploadFile(client, path, sizes[i]!, options));
}

async function eachFile<T>(
  paths: string[],
  work: (path: string, index: number) => Promise<T>,
): Promise<T[]> {
  const results: T[] = [];
  for (const [index, path] of paths.entries()) {
    try {
      results.push(await work(expandPath(path), index));
    } catch (error) {
      throw notSent(path, error);
    }
  }
  return results;
}

function notSent(path: string, cause: unknown): TincanError {
  const why = cause instanceof Deno.errors.NotFound ? "no such file" : explain(cause);
  return new TincanError(`cannot attach ${path}: ${why}`, { hint: "nothing was sent", cause });
}

async function sizeOf(path: string, limit = MAX_ATTACHMENT_BYTES): Promise<number> {
  const { isFile, size } = await Deno.stat(path);
  if (!isFile) throw new Error("it is not a regular file");
  if (size > limit) {
    throw new Error(`it is ${formatSize(size)}, over the limit of ${formatSize(limit)}`);
  }
  (await Deno.open(path)).close();
  return size;
}

async function uploadFile(
  client: AgentClient,
  path: string,
  size: number,
  { progress, signal }: TransferOptions,
): Promise<{ id: string }> {
  const name = basename(path);
  let sha256: string | undefined;
  async function* read(alive: () => void): AsyncGenerator<Uint8Array> {
    const hash = createHash("sha256");
    let sent = 0;
    for await (const chunk of (await Deno.open(path)).readable) {
      hash.update(chunk);
      alive();
      sent += chunk.length;
      progress?.(name, sent, size);
      yield chunk;
    }
    sha256 = hash.digest("hex");
  }

  const stored = await client.connection.call<Upload>("POST", "/v1/attachments", {
    query: { name, size },
    headers: { "Content-Type": getMimeType(name) ?? UNKNOWN_TYPE },
    upload: (alive) => ReadableStream.from(read(alive)),
    patienceMs: WRITE_PATIENCE_MS,
    signal,
  });
  if (stored.sha256 !== sha256) throw new Error("it changed on the way (its SHA-256 differs)");
  return { id: stored.id };
}
