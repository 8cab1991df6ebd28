/** Files that go with messages. Only commands that move one load this. */
import { getExtension, getMimeType } from "hono/utils/mime";
import { formatSize } from "../../protocol/bytes.ts";
import type { Download, LocalFile, MailboxClient, Transfer } from "../../protocol/client.ts";
import { explain, TincanError } from "../../protocol/errors.ts";
import { MAX_ATTACHMENT_BYTES, MAX_ATTACHMENTS } from "../../protocol/limits.ts";
import { UNKNOWN_TYPE } from "../../protocol/media_type.ts";
import { writePrivateFile } from "../../host/files.ts";
import { basename, dirname, join } from "../../host/pathname.ts";
import { expandPath } from "../../host/paths.ts";
import { shellLine } from "../../host/programs.ts";

/** Throws, naming the file, unless each can be read and one message can carry them all. */
export async function checkFiles(paths: string[]): Promise<LocalFile[]> {
  if (paths.length > MAX_ATTACHMENTS) {
    const limit = `a message takes ${MAX_ATTACHMENTS} files at most`;
    throw notSent(paths[MAX_ATTACHMENTS]!, new Error(limit));
  }
  const files = [];
  for (const path of paths) {
    files.push(
      await checkFile(expandPath(path)).catch((error) => Promise.reject(notSent(path, error))),
    );
  }
  return files;
}

async function checkFile(path: string): Promise<LocalFile> {
  const { isFile, isDirectory, size } = await Deno.stat(path);
  if (isDirectory) throw new Error(`it is a folder. ${await howToArchive(path)}`);
  if (!isFile) throw new Error("it is not a regular file");
  if (size > MAX_ATTACHMENT_BYTES) {
    const limit = formatSize(MAX_ATTACHMENT_BYTES);
    throw new Error(`it is ${formatSize(size)}, over the limit of ${limit}`);
  }
  (await Deno.open(path)).close();
  const name = basename(path);
  return { path, name, size, mime: getMimeType(name) ?? UNKNOWN_TYPE };
}

/** The archive goes in a new private folder, so that it replaces nothing and nobody else reads it. */
async function howToArchive(path: string): Promise<string> {
  const dir = await Deno.realPath(path);
  const archive = join(await Deno.makeTempDir({ prefix: "tincan-" }), `${basename(dir)}.tar.gz`);
  const command = shellLine(["tar", "-czf", archive, "-C", dirname(dir), `./${basename(dir)}`]);
  return `Run \`${command}\`, then attach that archive`;
}

/** Uploads the files of one message. All are checked before any is sent. */
export async function uploadFiles(
  client: MailboxClient,
  paths: string[],
  options: Transfer,
): Promise<{ id: string }[]> {
  const uploads = [];
  for (const [index, file] of (await checkFiles(paths)).entries()) {
    try {
      uploads.push(await client.upload(file, options));
    } catch (error) {
      throw notSent(paths[index]!, error);
    }
  }
  return uploads;
}

function notSent(path: string, cause: unknown): TincanError {
  const why = cause instanceof Deno.errors.NotFound ? "no such file" : explain(cause);
  return new TincanError(`cannot attach ${path}: ${why}`, { hint: "nothing was sent", cause });
}

/** Saves a file privately under its id. The sender chose its name, so that is never used. */
export function saveAttachment({ id, mime, bytes }: Download, dir: string): string {
  const path = join(dir, `${id}.${getExtension(mime) ?? "bin"}`);
  writePrivateFile(path, bytes);
  return path;
}
