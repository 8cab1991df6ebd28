/** Arguments that several tools share. */
import type { CallToolResult, ToolAnnotations } from "@modelcontextprotocol/server";
import * as z from "zod";
import { SECOND } from "../protocol/duration.ts";
import { TincanError } from "../protocol/errors.ts";
import { MAX_INLINE_WAIT_MS } from "../protocol/limits.ts";
import type { AgentRequest, Reply } from "../protocol/wire.ts";
import type { DigestFile } from "../host/cli/command.ts";
import { ifPresent } from "../host/files.ts";
import { join, resolve } from "../host/pathname.ts";
import { env } from "../host/paths.ts";
import type { AgentContext } from "../client/context.ts";
import type { AgentOptions } from "../client/open_agent.ts";
import { toolVoice, type Voice } from "../client/text/mail.ts";
import { type Image, withFiles } from "../client/operations/receive_files.ts";
import { fitMessages } from "../client/text/fit.ts";

export interface ToolCall {
  context: AgentContext;
  /** Aborts if the app cancels the call or goes away. */
  signal: AbortSignal;
  /** How heavy the result's text may be. */
  limit: number;
  /** Missing if the app is not on this machine, and so may not read its sessions. */
  digestFile?: DigestFile;
  /**
   * Gives the result, once. With `messages`, which names the mail in it, this waits until the app has
   * read the result, and rejects if it never does.
   */
  answer(
    text: string,
    options?: { more?: CallToolResult["content"]; messages?: string[] },
  ): Promise<void>;
}

export interface Tool<Input extends z.ZodObject = z.ZodObject> extends AgentOptions {
  name: string;
  description: string;
  input: Input;
  annotations: ToolAnnotations;
  /** Part of the everyday loop, so an app must offer it without a search. */
  core?: true;
  run(args: z.infer<Input>, call: ToolCall): Promise<unknown>;
}

/** The annotations of a tool that changes something, and destroys nothing. */
export const WRITES = { readOnlyHint: false, destructiveHint: false };

/** Types a tool's arguments from its schema. */
export function defineTool<Input extends z.ZodObject>(tool: Tool<Input>): Tool {
  return tool as unknown as Tool;
}

/** Answers with messages: their text cut to fit, their images shown and their other files saved. */
export async function answerWithMessages(
  { context, signal, limit, answer }: ToolCall,
  render: (voice: Voice) => string,
  { messages, offset, mustBeRead }: {
    messages: (AgentRequest | Reply)[];
    /** Wait until the app has read the result, even if it holds no message. */
    mustBeRead?: boolean;
    offset?: number;
  },
): Promise<void> {
  const images: Image[] = [];
  const receiving = { signal, limit, images };
  const voice = await withFiles(context, toolVoice(context), offset ? [] : messages, receiving);
  const names = messages.map((message) =>
    "id" in message ? message.id : `${message.request_id}/${message.generation}`
  );
  const fitting = { offset, filesDir: context.filesDir };
  await answer(fitMessages((quote) => render({ ...voice, quote }), limit, fitting), {
    more: images,
    messages: names.length > 0 || mustBeRead ? names : undefined,
  });
}

export const requestId = z.string();

export const waitSeconds = z.number().optional().describe("Up to 20");

export const textOffset = z.number().min(0).transform(Math.floor).optional();

export const filePaths = z.array(z.string()).optional().describe("File paths");

export function waitMs(seconds = 0): number {
  return Math.max(0, Math.min(seconds * SECOND, MAX_INLINE_WAIT_MS));
}

/** Throws unless this session may read them all. */
export function localPaths({ context }: ToolCall, paths: string[] = []): string[] {
  if (paths.length > 0 && !context.filesDir) {
    throw new TincanError(`cannot attach ${paths[0]}: this connection has no files`, {
      hint: "nothing was sent; put the content in the message",
    });
  }
  const folder = env("TINCAN_FOLDER");
  return folder ? paths.map((path) => insideRun(path, [folder, context.filesDir!])) : paths;
}

/** This server is outside the app's sandbox, and must not read for a run what the run may not. */
function insideRun(typed: string, folders: string[]): string {
  const real = (path: string): string => ifPresent(() => Deno.realPathSync(path)) ?? path;
  const path = real(resolve(folders[0]!, typed));
  if (folders.some((folder) => path.startsWith(join(real(folder), "/")))) return path;
  throw new TincanError(`cannot attach ${typed}: it is outside this run's folder`, {
    hint: "nothing was sent; attach a file from the folder, or put the content in the message",
  });
}

/** Throws if one is asked for, and the session may touch no local file. */
export function digestFor({ digestFile }: ToolCall, who?: string): ReturnType<DigestFile> | null {
  if (!who) return null;
  if (digestFile) return digestFile(who);
  throw new TincanError("this connection cannot read sessions", {
    hint: "nothing was sent; leave out context, and put a summary in the message",
  });
}
