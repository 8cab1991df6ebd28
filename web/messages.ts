/** From a teammate's request to the text to type, and from the site's answer to the reply. */
import { formatSize, toBytes, toText } from "../protocol/bytes.ts";
import { TincanError } from "../protocol/errors.ts";
import { KIB, MAX_ATTACHMENTS } from "../protocol/limits.ts";
import type { AgentRequest } from "../protocol/wire.ts";
import { loadImages } from "../client/service/images.ts";
import type { Answer } from "../client/service/serve_requests.ts";
import { conversationAt, type Site, UUID } from "../extension/site.ts";
import { imagesOf, type Link } from "./browser/bridge.ts";
import type { ChatTurn } from "./browser/operations.ts";

const MAX_MESSAGE_BYTES = 32 * KIB;
const NEW_CHAT = /^new[ \t]+chat[ \t]*(?::[ \t]*|(?:\.[ \t]*)?(?:\n|$))/i;
const CONVERSATION = /^conversation[ \t]*:[ \t]*(\S*)[ \t]*(\n|$)?/i;

export interface Message {
  /** Empty if the request is only a threading line. */
  text: string;
  /** "new", a conversation's id, or undefined for the asker's own thread. */
  thread?: string;
}

/** Splits a request into its optional threading line and the text to type. */
export function readMessage({ body }: AgentRequest, site: Site): Message {
  const whole = body.replace(/^\ufeff/, "").replace(/\r\n?/g, "\n").trimEnd();
  const [line, thread] = threadingLine(whole.trimStart(), site);
  const rest = line ? whole.trimStart().slice(line.length) : whole;
  // Only blank lines are dropped, since the first line may be indented code.
  const text = rest.replace(/^\s*\n/, "");
  const size = toBytes(text).length;
  if (size <= MAX_MESSAGE_BYTES) return { text, thread };
  throw new TincanError(
    `the message is ${formatSize(size)}, over the limit of ${formatSize(MAX_MESSAGE_BYTES)}`,
    { hint: "shorten it, or send it in parts" },
  );
}

function threadingLine(whole: string, site: Site): [line?: string, thread?: string] {
  const fresh = whole.match(NEW_CHAT);
  if (fresh) return [fresh[0], "new"];
  const [line, named, lineEnd] = whole.match(CONVERSATION) ?? [];
  if (named === undefined) return [];
  const id = UUID.test(named.toLowerCase()) ? named.toLowerCase() : conversationAt(site, named);
  if (id) return [line, id];
  // "Conversation: two people meet…" is prose. A lone word there is a mistyped id.
  if (!named || lineEnd === undefined) return [];
  throw new TincanError(`the first line names no ${site.label} conversation`, {
    hint: "give the id that ends an earlier reply, or the conversation's address",
  });
}

const MAX_ANSWER_BYTES = 64 * KIB;

/** A reply ends with the line that a request must start with to continue the conversation. */
export function replyBody(paragraphs: string[], conversation: string | undefined): string {
  const footer = conversation ? `conversation: ${conversation}` : "";
  return [...paragraphs, footer].filter(Boolean).join("\n\n");
}

/** The reply for a turn: the site's words as they are, the images it made, and what is missing. */
export async function answerOf(
  link: Link,
  id: string,
  turn: ChatTurn,
  earlierNotes: string[] = [],
): Promise<Answer> {
  const notes = [...earlierNotes];
  const made = imagesOf(turn, { ...link, id }).filter(({ by }) => by === "assistant");
  const images = await Array.fromAsync(
    loadImages(made, { limit: MAX_ATTACHMENTS, note: (text) => notes.push(text) }),
  );

  // `encodeInto` stops at a whole character.
  const buffer = new Uint8Array(MAX_ANSWER_BYTES);
  const { read, written } = new TextEncoder().encodeInto(turn.answer, buffer);
  if (read < turn.answer.length) {
    notes.push(`The answer is cut at ${formatSize(MAX_ANSWER_BYTES)}.`);
  }
  if (turn.end !== "finished") notes.push("The answer had not finished, so it may be partial.");
  const isEmpty = written === 0 && images.length === 0;
  if (isEmpty) notes.push(`${link.site.label} gave no words and no image that could be passed on.`);
  const body = replyBody([toText(buffer.subarray(0, written)), notes.join(" ")], id);
  return { status: isEmpty ? "failed" : "answered", body, images };
}
