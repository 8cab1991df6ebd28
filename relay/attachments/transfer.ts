import { toBytes } from "../../protocol/bytes.ts";
import { MINUTE } from "../../protocol/duration.ts";
import { explain, TincanError } from "../../protocol/errors.ts";
import { MAX_ATTACHMENT_BYTES, UNSENT_UPLOAD_MS } from "../../protocol/limits.ts";
import { declaredType, sniffType } from "../../protocol/media_type.ts";
import { refuse } from "../../protocol/refusals.ts";
import type { Upload } from "../../protocol/wire.ts";
import type { Clock } from "../../host/async.ts";
import { ifPresent } from "../../host/files.ts";
import { type Mailbox, newId, record } from "../engine.ts";
import { fullAttachmentId } from "../mailbox/short_ids.ts";
import { isKeptFromTarget } from "../mailbox/views.ts";
import type { Agent } from "../store/agent_table.ts";
import type { AttachmentRow } from "../store/attachment_table.ts";
import type { RequestRow } from "../store/request_row.ts";
import { writeAs } from "../team/identify.ts";
import { storeFile } from "./attachment_store.ts";

const MAX_NAME_BYTES = 200;
/** An upload that goes quiet must not keep its share of the quota for ever. */
const STALL_MS = MINUTE;

interface Arriving {
  name: string;
  contentType: string | undefined;
  contentLength: number | undefined;
  body: ReadableStream<Uint8Array<ArrayBuffer>>;
}

/** Stores a file. It is on disk when this resolves, and nothing of it is left when this rejects. */
export async function upload(mailbox: Mailbox, agent: Agent, file: Arriving): Promise<Upload> {
  const { attachmentStore, store, clock } = mailbox;
  const bytes = file.contentLength ?? MAX_ATTACHMENT_BYTES;
  if (bytes > MAX_ATTACHMENT_BYTES) throw refuse.attachmentTooLarge();
  const refusal = spaceRefusal(mailbox, agent, bytes);
  if (refusal) {
    // A sender that is cut off while it writes would see a broken connection, not the reason.
    await ReadableStream.from(chunksOf(file, clock)).pipeTo(new WritableStream());
    throw refusal;
  }

  const id = newId(mailbox);
  attachmentStore.arriving.set(id, { uploaderId: agent.id, bytes });
  try {
    const { size, sha256, start } = await storeFile(
      attachmentStore,
      id,
      chunksOf(file, clock),
    );
    const mime = declaredType(file.contentType) ?? sniffType(start);
    const stored = { id, name: displayName(file.name), mime, size, sha256 };
    await writeAs(mailbox, agent, () => {
      const delete_at = mailbox.runningTime.now() + UNSENT_UPLOAD_MS;
      store.attachments.insert({ ...stored, uploader_id: agent.id, delete_at });
      record(mailbox, "attachment_uploaded", { actor: agent.name, detail: { id, mime, size } });
    });
    return stored;
  } catch (error) {
    attachmentStore.remove(id);
    if (error instanceof TincanError) throw error;
    throw explain(error).includes("No space left")
      ? refuse.diskFull(error)
      : refuse.storeDown(error);
  } finally {
    attachmentStore.arriving.delete(id);
  }
}

function spaceRefusal(mailbox: Mailbox, agent: Agent, bytes: number): TincanError | undefined {
  const { attachmentStore, store, policy } = mailbox;
  const kept = store.attachments.usage(agent.id);
  const reserved = { own: bytes, total: bytes };
  for (const other of attachmentStore.arriving.values()) {
    reserved.total += other.bytes;
    if (other.uploaderId === agent.id) reserved.own += other.bytes;
  }
  if (kept.own + reserved.own > policy.agentQuotaBytes) return refuse.agentQuota();
  if (kept.total + reserved.total > policy.relayQuotaBytes) return refuse.relayQuota();
  // Loaded late, since a download has no use for it.
  const { bavail, bsize } = process.getBuiltinModule("node:fs").statfsSync(attachmentStore.dir);
  return bavail * bsize - reserved.total < policy.spareDiskBytes ? refuse.diskFull() : undefined;
}

/** The body's chunks, each valid until the next. Fails once it is too large, broken or stalled. */
async function* chunksOf(file: Arriving, clock: Clock): AsyncGenerator<Uint8Array> {
  const reader = file.body.getReader();
  let size = 0;
  while (true) {
    const next = Promise.withResolvers<ReadableStreamReadResult<Uint8Array<ArrayBuffer>>>();
    const cancel = clock.after(STALL_MS, () => next.reject(refuse.brokenUpload("it stalled")));
    reader.read()
      .then(next.resolve, (error) => next.reject(refuse.brokenUpload(explain(error))));
    const { done, value: chunk } = await next.promise.finally(cancel);
    if (done) break;
    size += chunk.length;
    if (size > MAX_ATTACHMENT_BYTES) throw refuse.attachmentTooLarge();
    yield chunk;
    // Frees it now: spent chunks pile up much faster than the collector comes for them.
    chunk.buffer.transfer(0);
  }
  if (size !== (file.contentLength ?? size)) {
    throw refuse.brokenUpload("it is not its stated length");
  }
}

/** The sender's name for the file. It is only ever shown, never used as a path. */
function displayName(given: string): string {
  const name = given.split(/[/\\]/).at(-1)!.replace(/\p{Cc}/gu, "").trim();
  if (name === "." || name === "..") return "";
  // Streaming mode leaves out a character that the cut has split.
  return new TextDecoder().decode(toBytes(name).subarray(0, MAX_NAME_BYTES), { stream: true });
}

/** Opens a file for its uploader, for either party to the request that carries it, or an admin. */
export async function download(
  mailbox: Mailbox,
  viewer: Agent | "admin",
  typedId: string,
): Promise<{ attachment: AttachmentRow; body: ReadableStream<Uint8Array> }> {
  const { store, attachmentStore } = mailbox;
  const carrierOf = ({ request_id }: AttachmentRow): RequestRow | undefined =>
    request_id ? store.requests.withId(request_id) : undefined;
  const id = fullAttachmentId(mailbox, typedId, (one) => mayFetch(viewer, one, carrierOf(one)));
  const attachment = store.attachments.withId(id);
  const request = attachment && carrierOf(attachment);
  if (!attachment || !mayFetch(viewer, attachment, request)) throw refuse.noSuchAttachment();
  if (attachment.deleted) throw refuse.attachmentDeleted(id);

  const actor = viewer === "admin" ? viewer : viewer.name;
  await store.db.write(() =>
    record(mailbox, "attachment_fetched", { actor, request, detail: { id } })
  );
  const file = ifPresent(() => attachmentStore.open(id));
  if (!file) throw refuse.attachmentDeleted(id);
  return { attachment, body: file.readable };
}

function mayFetch(viewer: Agent | "admin", file: AttachmentRow, request?: RequestRow): boolean {
  if (viewer === "admin" || viewer.id === file.uploader_id) return true;
  if (!request) return false;
  return viewer.id === request.sender_id ||
    (viewer.id === request.target_id && !isKeptFromTarget(request));
}
