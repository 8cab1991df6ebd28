/** Putting the files that come with mail where their reader can see them. */
import type { Download } from "../../protocol/client.ts";
import { SECOND } from "../../protocol/duration.ts";
import { explain } from "../../protocol/errors.ts";
import { KIB, MAX_ATTACHMENTS, MIB } from "../../protocol/limits.ts";
import { sniffType } from "../../protocol/media_type.ts";
import type { AgentRequest, Reply } from "../../protocol/wire.ts";
import { idleTimeout } from "../../host/async.ts";
import { escapeLine } from "../../host/cli/terminal.ts";
import type { AgentContext } from "../context.ts";
import { tryEach } from "../mailboxes.ts";
import { USUAL_LIMIT, weigh } from "../text/fit.ts";
import type { Voice } from "../text/mail.ts";
import { quote } from "../text/phrases.ts";

/** Anthropic's API refuses an image over 5 MB of base64, and that would fail the whole turn. */
const MAX_IMAGE_BYTES = 3.75 * MIB;
/** Keeps a result under the 10 MB at which the SDK's own stdio client gives up. */
const MAX_IMAGES_BYTES = 7 * MIB;
/** With a 20 s wait before it, this still ends inside opencode's 60 s limit on a call. */
const FETCH_TIME_MS = 25 * SECOND;
const MAX_INLINE_BYTES = 8 * KIB;

export interface Image {
  type: "image";
  mimeType: string;
  /** In base64. */
  data: string;
}

export interface Receiving {
  signal?: AbortSignal;
  /** The most that the whole text may weigh. */
  limit?: number;
  /** Given for a reader that can be shown images, which are then put here. */
  images?: Image[];
}

/**
 * Saves the messages' files in the reader's `filesDir`, and gives a voice that shows small texts and
 * names the paths of the rest. A file that cannot be had costs only itself.
 */
export async function withFiles(
  context: AgentContext,
  voice: Voice,
  messages: (AgentRequest | Reply)[],
  { signal, limit = USUAL_LIMIT, images }: Receiving = {},
): Promise<Voice> {
  const { clock, filesDir } = context;
  const wanted = messages.flatMap(({ attachments = [] }) => attachments).filter((file) =>
    !file.deleted &&
    (filesDir || (file.size ?? 0) <= MAX_INLINE_BYTES ||
      (images && file.mime?.startsWith("image/")))
  );
  if (wanted.length === 0) return voice;

  using deadline = idleTimeout(clock, FETCH_TIME_MS, signal);
  const notes = new Map<string, string>();
  let room = limit / 2;
  for (const { id } of wanted.slice(0, MAX_ATTACHMENTS)) {
    let inline = "";
    try {
      const file = await download(context, id, deadline.signal);
      const text = file.bytes.length <= MAX_INLINE_BYTES && textIn(file);
      if (text && weigh(quote(text)) <= room) inline = `\n${quote(text)}`;
      room -= weigh(inline);
      notes.set(id, (await placeFile(context, file, images) ?? voice.attachment(id)) + inline);
    } catch (error) {
      signal?.throwIfAborted();
      const problem = escapeLine(explain(error));
      notes.set(id, `not fetched (${problem}); ${voice.attachment(id)}${inline}`);
    }
  }
  return { ...voice, attachment: (id) => notes.get(id) ?? voice.attachment(id) };
}

/** Adds it to `images` or else saves it, and says where it is. Undefined if it can go nowhere. */
export async function placeFile(
  { filesDir }: AgentContext,
  file: Download,
  images: Image[] | undefined,
): Promise<string | undefined> {
  // Trust the bytes, not the sender's label: a false image would fail the model's turn.
  const mimeType = sniffType(file.bytes);
  if (images && mimeType.startsWith("image/")) {
    const used = images.reduce((sum, { data }) => sum + data.length * 3 / 4, 0);
    if (file.bytes.length <= Math.min(MAX_IMAGE_BYTES, MAX_IMAGES_BYTES - used)) {
      const place = images.push({ type: "image", mimeType, data: file.bytes.toBase64() });
      return `image ${place} of this result`;
    }
  }
  if (!filesDir) return undefined;
  return `saved as ${(await import("./attachments.ts")).saveAttachment(file, filesDir)}`;
}

/** Undefined unless its bytes are text in UTF-8, whatever its sender called it. */
export function textIn({ bytes }: Download): string | undefined {
  if (sniffType(bytes) !== "text/plain" || bytes.includes(0)) return undefined;
  try {
    return new TextDecoder("utf-8", { fatal: true }).decode(bytes);
  } catch {
    // It is in some other encoding.
    return undefined;
  }
}

export function download(
  context: AgentContext,
  id: string,
  signal: AbortSignal,
): Promise<Download> {
  return tryEach(context, id, ({ client }) => client.download(id, { signal }));
}
