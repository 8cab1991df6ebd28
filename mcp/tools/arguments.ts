/** Arguments that several tools share. */
import * as z from "zod";
import { SECOND } from "../../protocol/duration.ts";
import { MAX_INLINE_WAIT_MS } from "../../protocol/limits.ts";
import { TincanError } from "../../protocol/tincan_error.ts";
import { attach } from "../../client/attachments/attach.ts";
import type { ToolCall } from "../tool.ts";

export const requestId = z.string();

export const waitSeconds = z.number().optional().describe("0 to 20");

export const filePaths = z.array(z.string()).optional()
  .describe("Paths of local files to send along: up to 8, 10 MB each");

export function waitMs(seconds = 0): number {
  return Math.max(0, Math.min(seconds * SECOND, MAX_INLINE_WAIT_MS));
}

export function attachFiles(
  { session, signal }: ToolCall,
  paths: string[] = [],
): Promise<{ id: string }[] | undefined> {
  if (paths.length > 0 && !session.filesDir) {
    throw new TincanError(`cannot attach ${paths[0]}: this connection has no files`, {
      hint: "nothing was sent; put the content in the message",
    });
  }
  return attach(session.client, paths, { signal });
}
