import { toBytes } from "../protocol/bytes.ts";
import { explain, TincanError } from "../protocol/errors.ts";
import { KIB, MAX_ATTACHMENTS, MAX_BODY_BYTES } from "../protocol/limits.ts";
import type { Clock } from "../host/async.ts";
import { escapeLine } from "../host/cli/terminal.ts";
import { type Image, loadImages } from "../client/service/images.ts";
import type { Responder } from "../client/service/serve_requests.ts";
import type { ServiceFiles } from "../client/service/service_files.ts";
import type { Reading, Source } from "./conversation.ts";
import { findingsText } from "./findings_text.ts";
import { type Findings, lookUp } from "./query/look_up.ts";
import { parseQuestion, unclear } from "./query/parse_question.ts";
import { checkQuery, type Query, readWindow } from "./query/query.ts";

const MAX_QUESTION_LENGTH = 2000;
const EXCERPTS = { prompt: 4000, answer: 600 };
/** Leaves room for the notes. */
const MAX_TEXT_BYTES = MAX_BODY_BYTES - 32 * KIB;
const MAX_NOTES = 12;

interface HistoryParts {
  files: ServiceFiles;
  clock: Clock;
  open(source: string): Source;
  /** Reads a plain question in place of the built-in parser. It is never given retrieved text. */
  planner?(question: string): Promise<Query>;
}

/** Answers a question about the owner's history from a fixed template. */
export function historyResponder({ files, clock, open, planner }: HistoryParts): Responder {
  async function understand(question: string, note: (text: string) => void): Promise<Query> {
    if (question.length > MAX_QUESTION_LENGTH) {
      throw unclear(`keep it under ${MAX_QUESTION_LENGTH} characters`);
    }
    const json = question.trim().match(/^(?:```(?:json)?\s*)?(\{.*?)(?:```)?$/s)?.[1];
    if (json) return checkQuery(parseObject(json));
    try {
      if (planner) return await planner(question);
    } catch (error) {
      if (!(error instanceof TincanError)) throw error;
      note(`The built-in parser read the question, since the planner failed: ${explain(error)}.`);
    }
    return parseQuestion(question, clock.now());
  }

  return {
    async answer({ body, kind }) {
      if (kind !== "ask") {
        return { status: "declined", body: "a notify cannot be answered; use ask" };
      }
      const notes: string[] = [];
      const note: Reading["note"] = (text) => notes.push(text);
      const window = readWindow(files.written("window.json")[0]);
      const query = await understand(body, note);
      const scope = { ...window, now: clock.now(), isBinding: true };
      const findings = await lookUp(open, query, scope);

      const shown = findings.found.flatMap(({ turns }) => turns.toReversed());
      const wanted = query.want_images && query.mode !== "list" ? shown : [];
      const images = await Array.fromAsync(
        loadImages(wanted.flatMap(({ images }) => images), { limit: MAX_ATTACHMENTS, note }),
      );
      const names = new Map(images.map(({ image, name }) => [image, name]));
      const text = fittedText(findings, names, note);
      const partial = findings.notes.slice(0, MAX_NOTES).join(" ");
      if (partial) note(`This may be partial. ${partial}`);
      return { status: "answered", body: [text, ...notes.map(escapeLine)].join("\n\n"), images };
    },
  };
}

function parseObject(json: string): Record<string, unknown> {
  try {
    return JSON.parse(json);
  } catch (cause) {
    throw unclear(`this starts like a JSON query, but is not valid JSON (${explain(cause)})`);
  }
}

/** Shortens the excerpts, and only then drops the oldest turns, until the text fits one reply. */
function fittedText(
  { found, ...findings }: Findings,
  files: Map<Image, string>,
  note: (text: string) => void,
): string {
  let lengths = EXCERPTS;
  const all = Math.max(0, ...found.map(({ turns }) => turns.length));
  let kept = all;
  while (true) {
    const shown = found.map((one) => ({ ...one, turns: one.turns.slice(-kept) }));
    const text = [...findingsText({ ...findings, found: shown }, { lengths, files })].join("\n");
    if (toBytes(text).length <= MAX_TEXT_BYTES) {
      if (kept < all) note(`This is partial: only the newest ${kept} of ${all} turns fit.`);
      return text;
    }
    if (lengths.prompt > 250) lengths = { prompt: lengths.prompt / 4, answer: lengths.answer / 2 };
    else kept = Math.ceil(kept / 2);
  }
}
