/** Cutting text to the size that an app will pass on to its model. */
import { toBytes } from "../../protocol/bytes.ts";
import { explain } from "../../protocol/errors.ts";
import { ENDED_ATTACHMENT_MS } from "../../protocol/limits.ts";
import { ifPresent, namesInDir, removeIfPresent, writePrivateFile } from "../../host/files.ts";
import { join } from "../../host/pathname.ts";
import { sha256 } from "../../host/sha256.ts";
import type { App } from "../apps/app.ts";
import type { Voice } from "./mail.ts";
import { quote } from "./phrases.ts";
import { appOfClient } from "../apps/lookup.ts";

/** Claude Code refuses a result over 25,000 tokens, and dense text can cost a token a byte. */
export const USUAL_LIMIT = 24_000;
/** opencode cuts a result at 2,000 lines. With this weight for each, the usual limit allows fewer. */
const LINE_WEIGHT = 13;
/** Kept free for the note that says how to get the rest. */
const NOTE_WEIGHT = 180;

/** The most that a tool's text may weigh, for the MCP client of that name. */
export function resultLimit(clientName: string | undefined): number {
  return appResultLimit(appOfClient(clientName));
}

export function appResultLimit(app: App | undefined): number {
  return app?.resultLimit ?? USUAL_LIMIT;
}

/** Roughly bytes, counted as JSON because some apps hand a result to their model that way. */
export function weigh(text: string): number {
  return toBytes(JSON.stringify(text)).length + text.split("\n").length * (LINE_WEIGHT - 2);
}

export interface Fitting {
  /** Quoting starts this many characters into each message. */
  offset?: number;
  /** Where a message that is cut is saved whole. */
  filesDir?: string;
}

/**
 * Renders text within `limit`. Short messages stay whole, and long ones share what is left, each
 * ending with the ways to get the rest. A thread's earlier texts give way to the new ones.
 */
export function fitMessages(
  render: (quote: Voice["quote"]) => string,
  limit: number,
  { offset = 0, filesDir }: Fitting = {},
): string {
  const weights: number[] = [];
  const earlierWeights: number[] = [];
  const frame = render((body, requestId) => {
    if (requestId) weights.push(weigh(quote(body.slice(offset, offset + limit))));
    else if (offset === 0) earlierWeights.push(weigh(quote(body)));
    return "";
  });
  const room = limit - weigh(frame);
  const earlierRoom = Math.min(sum(earlierWeights), Math.max(room / 4, room - sum(weights)));
  const earlierShare = fairShare(earlierWeights, earlierRoom);
  const share = fairShare(weights, room - earlierRoom);
  return render((body, requestId) => {
    if (requestId) {
      const call = (next: number): string => `get_reply(request_id="${requestId}", offset=${next})`;
      return fitText(body, share, call, { offset, filesDir });
    }
    if (weigh(quote(body)) <= earlierShare) return quote(body);
    return quote(`${pageOf(body, earlierShare - 3, quote)}…`);
  });
}

/** One text within `room`. If it is cut, it ends with the `call` that gives the next part. */
export function fitText(
  text: string,
  room: number,
  call: (offset: number) => string,
  { offset = 0, filesDir }: Fitting,
  show = quote,
): string {
  const rest = text.slice(offset);
  if (rest === "" || (rest.length <= room && weigh(show(rest)) <= room)) return show(rest);
  const file = filesDir && offset === 0 ? `${offerAsFile(text, filesDir)}\n` : "";
  const page = pageOf(rest, room - NOTE_WEIGHT - (file ? weigh(file) : 0), show);
  const next = offset + page.length;
  return `${show(page)}\n${file}[Cut at ${next} of ${text.length} characters. ` +
    `For the rest: ${call(next)}]`;
}

/** These are only copies, so old ones are cleared away. */
function offerAsFile(text: string, filesDir: string): string {
  const dir = join(filesDir, "texts");
  const path = join(dir, `${sha256(text).slice(0, 16)}.txt`);
  try {
    for (const old of namesInDir(dir).map((name) => join(dir, name))) {
      const savedAt = ifPresent(() => Deno.statSync(old))?.mtime?.getTime() ?? Infinity;
      if (Date.now() - savedAt > ENDED_ATTACHMENT_MS) removeIfPresent(old);
    }
    writePrivateFile(path, text);
    return `[All of it is in the file ${path} ]`;
  } catch (error) {
    return `[It could not be saved as a file: ${explain(error)}]`;
  }
}

const sum = (numbers: number[]): number => numbers.reduce((a, b) => a + b, 0);

/** Renders text that has no messages to shorten within `limit`, saying `rest` if it was cut. */
export function fitLines(text: string, limit: number, rest: string): string {
  if (weigh(text) <= limit) return text;
  const page = longestStart(text, (start) => weigh(start) <= limit - NOTE_WEIGHT);
  return `${page.slice(0, page.lastIndexOf("\n"))}\n[Cut. ${rest}]`;
}

/** The most that any one item may take, so that all together fit in `room`. */
function fairShare(weights: number[], room: number): number {
  const waiting = weights.toSorted((a, b) => a - b);
  while (waiting.length > 1 && waiting[0]! <= room / waiting.length) room -= waiting.shift()!;
  return room / Math.max(1, waiting.length);
}

function pageOf(text: string, room: number, show: typeof quote): string {
  const candidate = text.slice(0, Math.max(0, room));
  const page = longestStart(candidate, (start) => weigh(show(start)) <= room);
  // End on a whole line if one ends nearby, and never between the halves of a character.
  const lineEnd = page.lastIndexOf("\n") + 1;
  return lineEnd > page.length * 0.8
    ? page.slice(0, lineEnd)
    : page.replace(/[\ud800-\udbff]$/, "");
}

function longestStart(text: string, fits: (start: string) => boolean): string {
  let low = 0;
  let high = text.length;
  while (low < high) {
    const middle = Math.ceil((low + high) / 2);
    if (fits(text.slice(0, middle))) low = middle;
    else high = middle - 1;
  }
  return text.slice(0, low);
}
