import { checkBodySize, pathPart } from "../../protocol/checks.ts";
import type { Transfer } from "../../protocol/client.ts";
import { explain, TincanError } from "../../protocol/errors.ts";
import type { Extras, Reply } from "../../protocol/wire.ts";
import type { AgentContext } from "../context.ts";
import { isOutage } from "../http/failures.ts";
import type { Kept, Outgoing } from "../outbox.ts";
import { repliedText } from "../text/mail.ts";
import { attach } from "./ask.ts";

/** A relay that hangs gives no error to act on, so a reply that takes this long is kept too. */
const SLOW_MS = 250;

/** A reply that the relay does not have yet. */
export interface KeptReply {
  outcome: "kept";
  request_id: string;
  reason: string;
  path: string;
}

/** Sends a reply. At the first sign of trouble it goes into the outbox, and stays there if need be. */
export async function sendReply(
  { client, clock, outbox }: AgentContext,
  { id, status, body, extras, further, paths }: Omit<Outgoing, "files"> & {
    paths: string[];
    extras?: Extras;
    further?: boolean;
  },
  { progress }: Pick<Transfer, "progress"> = {},
): Promise<Reply | KeptReply> {
  checkBodySize(body);
  const files = paths.length > 0 ? await (await import("./attachments.ts")).checkFiles(paths) : [];
  using cleanup = new DisposableStack();
  let kept: Kept | undefined;
  let whyNotKept: unknown;
  function keep(): void {
    if (kept || whyNotKept) return;
    try {
      const copies = files.map(({ name, path }) => ({
        name,
        bytes: Deno.readFileSync(path),
      }));
      kept = cleanup.use(outbox?.keep({ id, status, body, files: copies }));
    } catch (error) {
      // The relay may still take it.
      whyNotKept = error;
    }
  }
  cleanup.defer(clock.after(SLOW_MS, keep));

  try {
    // The last reply counts, so this one must not overtake one that was kept.
    if (outbox?.hasReplyTo(id)) await outbox.flush({});
    const attachments = await attach(client, paths, { progress, onFailure: keep });
    const reply = await client.reply(id, { body, status, attachments, extras, further }, {
      onFailure: keep,
    });
    kept?.remove();
    return reply;
  } catch (error) {
    // An upload's error wraps the relay's.
    const cause = error instanceof Error && isOutage(error.cause) ? error.cause : error;
    if (!isOutage(cause) || cause.details.code === "relay_quota") {
      kept?.remove();
      throw error;
    }
    keep();
    if (kept) {
      return {
        outcome: "kept",
        request_id: pathPart(id),
        reason: cause.message,
        path: kept.folder,
      };
    }
    if (!whyNotKept) throw error;
    throw new TincanError(
      `${cause.message}, and the reply cannot be kept: ${explain(whyNotKept)}`,
      {
        hint: "send the same reply again later",
      },
    );
  }
}

export function sentReplyText(reply: Reply | KeptReply): string {
  if (!("outcome" in reply)) return repliedText(reply);
  const { request_id, reason, path } = reply;
  return `The reply to request ${request_id} is not delivered yet: ${reason}. ` +
    `It is kept in ${path}, and is sent with your next tincan call, or by any tincan process ` +
    "that is running. Do not send it again.";
}
