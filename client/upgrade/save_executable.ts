import { MAX_EXECUTABLE_BYTES } from "../../protocol/releases.ts";
import { explain, TincanError } from "../../protocol/tincan_error.ts";
import { writeAll } from "../../host/files.ts";
import { type Expected, verifiedChunks } from "../verified_chunks.ts";

/** Streams a download to `path`. When this resolves it is verified, executable and on disk. */
export async function saveExecutable(
  response: Response,
  path: string,
  expected: Omit<Expected, "maxBytes">,
): Promise<void> {
  const cannotWrite = (cause: unknown): never => {
    throw new TincanError(`cannot write ${path}: ${explain(cause)}`, { cause });
  };
  using file = await Deno.open(path, { create: true, write: true, truncate: true, mode: 0o700 })
    .catch(cannotWrite);
  const chunks = verifiedChunks(response, { ...expected, maxBytes: MAX_EXECUTABLE_BYTES });
  for await (const chunk of chunks) await writeAll(file, chunk).catch(cannotWrite);
  await file.sync().catch(cannotWrite);
  await Deno.chmod(path, 0o755);
}
