/** A message's text and files, as they are given on a command line. */
import { TincanError } from "../../protocol/tincan_error.ts";
import type { Options } from "../../host/cli/command.ts";
import { progressBar } from "../../host/cli/progress.ts";
import { readMessage } from "../../host/cli/read_message.ts";
import { attach } from "../attachments/attach.ts";
import type { Session } from "../session.ts";

/** The words joined by spaces, or for a lone `-` exactly what stdin holds. */
export async function messageOf(words: string[], flags: { attach: string[] }): Promise<string> {
  if (words.length + flags.attach.length === 0) {
    throw new TincanError("missing the message", {
      hint: "type it, or give - to read it from stdin",
    });
  }
  if (words.length !== 1 || words[0] !== "-") return words.join(" ");
  return await readMessage(Deno.stdin.readable, "stdin");
}

export const ATTACH_OPTION = {
  attach: { value: "PATH", repeats: true, help: "a file to send along (up to 8, 10 MB each)" },
} as const satisfies Options;

export async function attachWithProgress(
  { client }: Session,
  paths: string[],
): Promise<{ id: string }[] | undefined> {
  using progress = progressBar();
  return await attach(client, paths, { progress });
}
