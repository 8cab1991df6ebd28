/** Reads Gemini CLI's history files. */
import { formatSize } from "../../protocol/bytes.ts";
import { explain, isExpected, TincanError } from "../../protocol/errors.ts";
import { KIB, MIB } from "../../protocol/limits.ts";
import { exists, filesUnder, modifiedAt, readTextIfPresent } from "../../host/files.ts";
import { basename, dirname, join } from "../../host/pathname.ts";
import { jsonIn } from "../../client/http/failures.ts";
import type { Image } from "../../client/service/images.ts";
import type { Candidate, Conversation, Reading, Source } from "../conversation.ts";
import { type Fields, fieldsOf, listOf, textOf, timeOf } from "../../extension/loose_json.ts";
import {
  fileMayHold,
  imageBytes,
  imagesAt,
  keepNewest,
  localSource,
  readRows,
  type Row,
} from "./local_files.ts";
import { chunksOf } from "./plain_file.ts";
import { mailIn, ownersWords, typedAnswers } from "./prompts.ts";
import { filePathsIn, type Layout, matchAt, RecentKeys } from "./skimming.ts";
import { TurnLog } from "./turn_log.ts";

/** A folder per project. A session is a log of JSON lines, or in older versions one JSON object. */
export function geminiSource(home: string): Source {
  function list(): Candidate[] {
    const paths = filesUnder(join(home, "tmp"), 2)
      .filter((path) => /[\\/]chats[\\/]session-[^\\/]*\.jsonl?$/.test(path))
      // Resuming an old session converts its file, and leaves the old one.
      .filter((path) => path.endsWith("l") || !exists(`${path}l`))
      .sort((a, b) => basename(a) < basename(b) ? -1 : 1);
    return Array.from(Map.groupBy(paths, idOf), ([id, paths]) => {
      const changedAt = Math.max(...paths.map(modifiedAt));
      return {
        id,
        changedAt,
        async mayHold(words) {
          for (const path of paths) if (await fileMayHold(path, words)) return true;
          return false;
        },
        read: (reading) => readSession(id, paths, changedAt, reading),
      };
    });
  }
  return localSource(
    list,
    new TincanError(`there is no Gemini CLI history in ${home}`, {
      hint: "if it is kept elsewhere, set GEMINI_CLI_HOME",
    }),
  );
}

/** A file's name has only the start of its id, which must do if the file cannot be read. */
function idOf(path: string): string {
  const start = basename(path).replace(/^.*-|\.jsonl?$/g, "");
  try {
    const [head] = chunksOf(path, 0, KIB);
    return head?.text.match(/"sessionId": ?"([\w-]+)"/)?.[1] ?? start;
  } catch (error) {
    if (!isExpected(error)) throw error;
    return start;
  }
}

const NOISE =
  /^\{"\$(?:patch"|set":\{"lastUpdated":"[^"]*"\}\})|"type":"user","content":\[\{"functionResponse"/;
const TURN_START = /"type": ?"user", ?"content": ?(?:\[\{"text": ?)?"(?![<[])/;
const ID_OR_REWIND = /\{"(id|\$rewindTo)": ?"([^"]*)/y;

function layout(): Layout {
  const stretchOf = new RecentKeys();
  return {
    turnStart: () => TURN_START,
    answer: /^\{"id":[^,]*,[^,]*, ?"type": ?"gemini"/,
    reply: /"name": ?"(?:ask_user|exit_plan_mode)"/,
    pathsIn: filePathsIn,
    landmark: /\{"\$set": ?\{"summary"/y,
    reachOf(text, lineStart, stretch) {
      const found = matchAt(ID_OR_REWIND, text, lineStart);
      const reach = found ? stretchOf.swap(found[2]!, stretch) : undefined;
      return found?.[1] === "id" ? undefined : reach;
    },
  };
}

/** An old session is parsed whole. */
const MAX_OLD_FILE_BYTES = 24 * MIB;

async function readSession(
  id: string,
  paths: string[],
  changedAt: number,
  reading: Reading,
): Promise<Conversation> {
  const turns = new GeminiTurns(reading, changedAt);
  for (const path of paths) {
    if (path.endsWith(".json")) {
      const readWhole = (): Row => readOldSession(path, reading);
      turns.take(readWhole(), (message, index) =>
        encodedImages(message).map((_, at) => ({
          by: "owner",
          load: () =>
            Promise.try(() => imageBytes(encodedImages(listOf(readWhole().messages)[index])[at])),
        })));
      continue;
    }
    await readRows(path, reading, {
      isNoise: (line) => NOISE.test(line.slice(0, 160)),
      layout,
      onGap: () => turns.skip(),
      take: (row, offset) =>
        turns.take(
          row,
          (_, index) =>
            imagesAt(
              { path, offset },
              row,
              "owner",
              (row) => encodedImages(messagesIn(row)[index]),
            ),
        ),
    });
  }
  const cwd = readTextIfPresent(join(dirname(paths[0]!), "..", ".project_root"))?.trim();
  return { id, cwd, ...turns.finish() };
}

function readOldSession(path: string, { note }: Reading): Row {
  try {
    if (Deno.statSync(path).size > MAX_OLD_FILE_BYTES) {
      throw new TincanError(
        `it is over ${formatSize(MAX_OLD_FILE_BYTES)}; resume it in Gemini CLI to convert it`,
      );
    }
    const session = jsonIn<Row>(Deno.readTextFileSync(path).trim());
    if (!session) throw new TincanError("it is not JSON");
    return session;
  } catch (error) {
    if (!isExpected(error)) throw error;
    note(`Could not read ${path}: ${explain(error)}.`);
    return {};
  }
}

/** A row is a message, or the session's fields, which may include all its messages so far. */
const messagesIn = (row: Row): Fields[] =>
  row.id ? [row] : listOf(fieldsOf(row.$set ?? row).messages);

function partsOf(content: unknown): Fields[] {
  return [content].flat().map((part) => typeof part === "string" ? { text: part } : fieldsOf(part));
}

const textsOf = (content: unknown): string[] =>
  partsOf(content).filter(({ thought }) => !thought).map(({ text }) => textOf(text));

function encodedImages({ content }: Fields = {}): string[] {
  return partsOf(content).map(({ inlineData }) => fieldsOf(inlineData))
    .filter(({ mimeType }) => textOf(mimeType).startsWith("image/"))
    .map(({ data }) => textOf(data));
}

const BY_APP =
  /^(?:System: |<state_snapshot>|(?:Please continue\.|Continue\.)$|I ran the following shell command:|Here is (?:the user's editor context|a summary of changes in the user's editor)|This is the Gemini CLI\. We are setting up)/;
const REFERENCED_FILES = /\s*--- Content from referenced files ---[^]*/;
const STEERING = /^User steering update:\n<user_input>\n([^]*?)\n<\/user_input>/;
const HOOK_CONTEXT = /<hook_context>(\[tincan [^]*?)<\/hook_context>/;
const PLAN_FEEDBACK = /^Plan rejected\. User feedback: ([^]*?)(?:\n\nThe plan is stored at|$)/;
/** Copies are written in one go. A model takes longer than this to answer. */
const COPYING_MS = 50;
const MAX_REMEMBERED = 50_000;

interface Prompt {
  message: Fields;
  at: number;
  images: Image[];
}

class GeminiTurns {
  readonly #log: TurnLog;
  #summary = "";
  #isSubagent = false;
  /** How many turns there are if the conversation is rewound to a message, by its id. */
  #lengthAt = new Map<unknown, number>();
  /** A message is written again each time one of its calls moves on. */
  #finishedCalls = new Set<unknown>();
  /** Only the model's next message tells whether these are new, or copies. */
  #pending: Prompt[] = [];
  #answerId: unknown;
  #answerText = "";
  #hasOwnTurn = false;
  #copiedAt = 0;
  /** Messages from before this time were imported from a session that is still there. */
  #importedAt = 0;
  #markdown = "";

  constructor(private readonly reading: Reading, private readonly changedAt: number) {
    this.#log = new TurnLog(reading);
  }

  take(row: Row, imagesOf: (message: Fields, index: number) => Image[]): void {
    if (row.$rewindTo) return this.#rewindTo(row.$rewindTo);
    const { summary, kind } = row.id ? {} as Fields : fieldsOf(row.$set ?? row);
    this.#summary = textOf(summary) || this.#summary;
    this.#isSubagent ||= kind === "subagent";
    // Compression sets the messages that the model still sees, which are no new events.
    if (row.$set && this.#hasOwnTurn) return;
    for (const [index, message] of messagesIn(row).entries()) {
      const at = timeOf(message.timestamp) ?? this.changedAt;
      if (at < this.#importedAt) continue;
      if (message.type === "gemini") this.#takeAnswer(message, at);
      else if (message.type === "user" && !this.#lengthAt.has(message.id)) {
        this.#pending.push({ message, at, images: imagesOf(message, index) });
        if (this.#pending.length > 20) this.#takePrompt(this.#pending.shift()!);
      } else if (message.type === "info" && !this.reading.withInherited) {
        const original = textOf(message.content).match(/^Imported session from (.+)/)?.[1];
        if (original && /[\\/]chats[\\/]/.test(original) && exists(original)) this.#importedAt = at;
      }
    }
  }

  skip(): void {
    this.#takePending();
    this.#log.current = undefined;
  }

  finish(): Pick<Conversation, "title" | "turns"> {
    this.#takePending();
    if (this.#isSubagent) return { title: "", turns: [] };
    return { title: this.#log.title(this.#summary), turns: this.#log.finish() };
  }

  /** Gemini also takes back a prompt that failed, which the owner typed all the same. */
  #rewindTo(id: unknown): void {
    const length = this.#lengthAt.get(id);
    if (length === undefined) return this.#takePending();
    if (length < this.#log.length) this.#log.rewindTo(length);
    this.#pending = [];
  }

  #remember(id: unknown): void {
    if (id !== undefined) this.#lengthAt.set(id, this.#log.length);
    keepNewest(this.#lengthAt, MAX_REMEMBERED);
  }

  #takePending(): void {
    for (const prompt of this.#pending.splice(0)) this.#takePrompt(prompt);
  }

  #takePrompt({ message: { id, content, displayContent }, at, images }: Prompt): void {
    if (this.#lengthAt.has(id)) return;
    this.#remember(id);
    const given = textsOf(content).join("\n").trim();
    const steering = given.match(STEERING)?.[1];
    const shown = textsOf(displayContent).join("").trim();
    const prompt = steering ??
      (shown || ownersWords([given.replace(REFERENCED_FILES, "")], "keyboard"));
    const mail = mailIn(given);
    const { newest } = this.#log;
    // A copy of a prompt that was never answered comes last, with no copied answer to tell by.
    const isCopy = at - this.#copiedAt < COPYING_MS && !newest?.answer && newest?.prompt === prompt;
    // A hook that makes the turn go on sends its own text, and shows the last request again.
    const isByHook = Boolean(displayContent) && images.length === 0 &&
      (!shown || (shown === newest?.prompt && shown[0] !== "/" && !given.includes(shown)));
    if (mail) this.#log.begin(at, mail);
    else if ((prompt || images.length > 0) && !BY_APP.test(prompt) && !isCopy && !isByHook) {
      this.#log.begin(at, { prompt, images });
    }
    this.#takeHookMail(given, at);
  }

  #takeHookMail(text: string, at: number): void {
    const escaped = text.match(HOOK_CONTEXT)?.[1];
    const mail = escaped && mailIn(escaped.replaceAll("&lt;", "<").replaceAll("&gt;", ">"));
    if (mail) this.#log.interject(at, mail);
  }

  #takeAnswer({ id, content, model, toolCalls }: Fields, at: number): void {
    // Compressing, and resuming a saved chat, write the history again with new ids and times.
    const isCopy = Array.isArray(content) && !model && !toolCalls;
    if (isCopy && (this.#hasOwnTurn || !this.reading.withInherited)) {
      this.#pending = this.#pending.filter((prompt) => at - prompt.at > COPYING_MS);
      this.#copiedAt = at;
      return this.#takePending();
    }
    this.#hasOwnTurn ||= !isCopy;
    if (!this.#lengthAt.has(id)) {
      this.#takePending();
      this.#remember(id);
      this.#answerId = id;
      this.#answerText = "";
    }
    if (id !== this.#answerId) return;
    const text = textsOf(content).join("");
    if (text !== this.#answerText) this.#log.answer(text);
    this.#answerText = text;
    for (const call of listOf(toolCalls)) this.#takeCall(call, at);
  }

  #takeCall({ id, name, args, status, result, timestamp }: Fields, at: number): void {
    if (!/^(?:success|error|cancelled)$/.test(textOf(status)) || this.#finishedCalls.has(id)) {
      return;
    }
    if (id !== undefined) this.#finishedCalls.add(id);
    keepNewest(this.#finishedCalls, MAX_REMEMBERED);
    const { file_path, content, questions } = fieldsOf(args);
    const output = partsOf(result).map(({ text, functionResponse }) =>
      textOf(text ?? fieldsOf(fieldsOf(functionResponse).response).output)
    ).join("\n");
    if (status === "success" && (name === "write_file" || name === "replace")) {
      this.#log.edited(textOf(file_path));
      if (textOf(file_path).endsWith(".md") && content) this.#markdown = textOf(content);
    }
    // The plan is a file, which it has just written.
    if (name === "exit_plan_mode") this.#log.plan(this.#markdown);
    this.#log.toolResult(output);
    const endedAt = timeOf(timestamp) ?? at;
    this.#takeHookMail(output, endedAt);
    const prompt = name === "ask_user"
      ? typedAnswers(questions, Object.values(fieldsOf(fieldsOf(jsonIn(output)).answers)))
      : name === "exit_plan_mode" && output.match(PLAN_FEEDBACK)?.[1];
    if (prompt) this.#log.begin(endedAt, { prompt });
  }
}
