import { join } from "node:path";
import { getExtension } from "hono/utils/mime";
import { MAX_ATTACHMENT_BYTES } from "../../protocol/limits.ts";
import { declaredType, UNKNOWN_TYPE } from "../../protocol/media_type.ts";
import { SHA256_HEADER } from "../../protocol/wire.ts";
import { writePrivateFile } from "../../host/files.ts";
import type { Connection } from "../connection.ts";
import { pathPart } from "../path_part.ts";
import { verifiedChunks } from "../verified_chunks.ts";
import type { TransferOptions } from "./upload_files.ts";

export interface Fetched {
  id: string;
  mime: string;
  bytes: Uint8Array;
}

/** Downloads an attachment. Nothing of it is handed over until all of it has been verified. */
export function fetchAttachment(
  connection: Connection,
  typedId: string,
  { progress, signal }: TransferOptions,
): Promise<Fetched> {
  const id = pathPart(typedId);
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
      return { id, mime, bytes: await new Blob(chunks).bytes() };
    },
  });
}

/** Saves a file privately under its id. The sender chose its name, so that is never used. */
export function saveAttachment({ id, mime, bytes }: Fetched, dir: string): string {
  const path = join(dir, `${id}.${getExtension(mime) ?? "bin"}`);
  writePrivateFile(path, bytes);
  return path;
}
