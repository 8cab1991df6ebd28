/** Makes turns of a Claude Code session's rows. */
import { exists } from "../../host/files.ts";
import type { Reading, Turn } from "../conversation.ts";
import { type Fields, fieldsOf, listOf, textOf, timeOf } from "../../extension/loose_json.ts";
import { PromptQueue, type Queued } from "./claude_queue.ts";
import { imagesAt, keepNewest, type Row } from "./local_files.ts";
import { mailIn, ownersWords, typedAnswers, UNNAMED } from "./prompts.ts";
import { HEAD_BYTES } from "./plain_file.ts";
import { MAX_REWIND } from "./skimming.ts";
import { TurnLog } from "./turn_log.ts";

/** Not part of NOISE, because its `^` would make that search twice as slow. */
const OTHER_TYPE =
  /^\{"type":"(?!(?:user|assistant|attachment|queue-operation|summary|ai-title|custom-title)")/;
/** No prompt can match, since quotes in a JSON string are escaped. A tool's row is captured. */
const NOISE = new RegExp(
  [
    /"isSidechain":true/,
    /"content":\[\{("tool_use_id"|"type":"tool_(?:use|result)")/,
    /"attachment":\{"type":"(?!queued_command"|hook_additional_context")/,
    /"type":"progress"/,
  ].map(({ source }) => source).join("|"),
);
const FOLLOWED = /^(?:Write|\w*Edit|ExitPlanMode|AskUserQuestion)$/;
/** The start of a call of one of those tools, or of a refusal. */
const OF_NOTE = /"name":"(?:Write|\w*Edit|ExitPlanMode|AskUserQuestion)"|The user d|Permission for/;

const REFUSAL =
  /^(?:<tool_use_error>)?(?:The user doesn't want|Permission for this tool use was denied)[^\n]*?\b[Tt]he user (?:said|provided the following reason for the rejection):\s*([^]*?)(?:\n+Note: The user's next message[^]*|<\/tool_use_error>)?$/;
/** What the app gives as the reason when the owner chooses to talk about its questions. */
const CANNED_REASON = /^The user (?:wants to clarify these|has indicated they have provided)/;
const ACCEPTED_PLAN = /^Implement the following plan:[ \t]*\r?\n/;
const PLAN_FOOTER = /\n\n(?:If you need specific details from|User feedback on this plan:)/;
const COMMAND = /^\s*<command-(?:name|message)>/;
/** A turn that the app began, even if its row says that the owner did. */
const BY_APP = /^\s*<(?:task-notification|scheduled-task|create-pr-command)/;

type Start = Parameters<TurnLog["begin"]>[1];

export class ClaudeTurns {
  readonly #log: TurnLog;
  #queue = this.#newQueue();
  /** Each prompt's index by its parent. An edit has the parent of the prompt that it replaces. */
  #indexByParent = new Map<unknown, number>();
  #isLinked = false;
  #cwd: string | undefined;
  #branch: string | undefined;
  #isUnattended = false;
  #at: number;
  #answerId: unknown;
  /** A slash command is a prompt only if the model answers it. It never answers built-in ones. */
  #beginCommand: (() => void) | undefined;
  /** The calls whose results matter, by id. */
  #calls = new Map<unknown, Fields>();

  constructor(reading: Reading, private readonly path: string, changedAt: number) {
    this.#log = new TurnLog(reading);
    this.#at = changedAt;
  }

  isNoise(line: string): boolean {
    const head = line.slice(0, HEAD_BYTES);
    if (OTHER_TYPE.test(head)) return true;
    const noise = NOISE.exec(head);
    if (!noise?.[1]) return noise !== null;
    if (this.#calls.size > 0 || this.#log.awaitsInbox) return false;
    if (OF_NOTE.test(line.slice(noise.index, noise.index + 200))) return false;
    // A further block, such as words typed while allowing the tool.
    return !/\},\{"t(?:ype|ext|ool_use_id)":/.test(line);
  }

  take(row: Row, offset: number): void {
    const attachment = fieldsOf(row.attachment);
    this.#at = timeOf(row.timestamp) ?? this.#at;
    if (row.type === "queue-operation") return this.#queue.operate(row, rawText(row.content));
    this.#cwd ??= textOf(row.cwd) || undefined;
    // Outside a repository it records HEAD.
    if (row.gitBranch) this.#branch = row.gitBranch === "HEAD" ? undefined : textOf(row.gitBranch);
    if (row.entrypoint) this.#isUnattended = textOf(row.entrypoint).startsWith("sdk-");
    if (row.type === "assistant") this.#takeAnswer(row);
    else if (row.type === "user") this.#takeUser(row, offset);
    else if (attachment.type === "queued_command") {
      if (this.#queue.attached(rawText(attachment.prompt))) {
        this.#takeMessage({ ...row, ...attachment }, offset, true);
      }
    } else if (attachment.type === "hook_additional_context") {
      const mail = mailIn([attachment.content].flat().map(textOf).join("\n"));
      if (mail) this.#log.interject(this.#at, mail);
    }
  }

  /** Some turns were passed over. */
  skip(): void {
    this.#settleCalls();
    this.#queue.answered();
    this.#queue = this.#newQueue();
    this.#log.current = this.#beginCommand = undefined;
  }

  finish(): { log: TurnLog; cwd?: string; branch?: string; lastAt: number } {
    this.#settleCalls();
    this.#queue.finish();
    return { log: this.#log, cwd: this.#cwd, branch: this.#branch, lastAt: this.#at };
  }

  #newQueue(): PromptQueue {
    return new PromptQueue(({ text, at = this.#at }: Queued) => {
      const mail = mailIn(text);
      if (mail) return this.#log.interject(at, mail);
      const name = text.match(/^\/[\w:-]+(?=\s|$)/)?.[0];
      // "/tmp is full" starts with a folder, and is a prompt.
      const isCommand = text.startsWith("!") || (name !== undefined && !exists(name));
      if (!isCommand && !BY_APP.test(text)) this.#beginTyped(ownersWords([text]), at);
    });
  }

  #takeUser(row: Row, offset: number): void {
    if (row.isCompactSummary || row.isVisibleInTranscriptOnly) return;
    const blocks = promptBlocks(row);
    const results = blocks.filter(({ type }) => type === "tool_result");
    if (results.length === 0) {
      const text = rawText(blocks);
      const isAside = row.isMeta === true || (!ownersWords([text]) && !COMMAND.test(text));
      this.#queue.sent(text, this.#at, isAside);
      return this.#takeMessage(row, offset, false);
    }
    const typed = results.map((result) => this.#takeResult(result, row));
    if (row.isMeta) return;
    const beside = ownersWords(textsOf(blocks));
    const isNew = beside && this.#queue.attached(beside);
    const prompt = [ownersWords(typed, "keyboard"), isNew && beside].filter(Boolean).join("\n")
      .trim();
    this.#beginTyped(prompt, this.#at, this.#imagesAt(row, offset));
  }

  /** Returns what the owner typed in refusing the call, or in answer to its questions. */
  #takeResult({ tool_use_id, content, is_error }: Fields, row: Row): string {
    const { name, input } = this.#calls.get(tool_use_id) ?? {};
    this.#calls.delete(tool_use_id);
    const text = rawText(content);
    if (is_error) {
      const reason = text.match(REFUSAL)?.[1] ?? "";
      return CANNED_REASON.test(reason) ? "" : reason;
    }
    this.#log.toolResult(text);
    const { plan, answers, annotations, questions } = fieldsOf(row.toolUseResult);
    this.#log.edited(pathIn(input));
    if (name === "ExitPlanMode") this.#log.plan(textOf(plan));
    if (name !== "AskUserQuestion") return "";
    const notes = Object.values(fieldsOf(annotations)).map((one) => fieldsOf(one).notes);
    const given = [...Object.values(fieldsOf(answers)), ...notes];
    return typedAnswers(questions ?? fieldsOf(input).questions, given);
  }

  /** `joins` is set for a message that came while a turn ran. */
  #takeMessage(row: Row, offset: number, joins: boolean): void {
    const texts = textsOf(promptBlocks(row));
    const text = texts.join("\n").trim();
    const origin = fieldsOf(row.origin).kind ?? "human";
    const isTyped = row.promptSource === "typed";
    const unattended = this.#isUnattended;
    const isAccepted = row.planContent || (!isTyped && ACCEPTED_PLAN.test(text));
    if (isAccepted) return this.#takeAcceptedPlan(text);

    const mail = mailIn(text, unattended);
    const isForeign = origin !== "human" || row.promptSource === "system" || BY_APP.test(text) ||
      (row.commandMode ?? "prompt") !== "prompt";
    if (joins && (mail || isForeign)) return mail && this.#log.interject(this.#at, mail);
    if (mail) return this.#begin({ unattended, ...mail }, row);
    if (isForeign) {
      const sender = origin === "peer" ? UNNAMED : "Claude Code";
      return this.#begin({ sender, prompt: text }, row);
    }
    if (row.isMeta) return;

    const [at, images] = [this.#at, this.#imagesAt(row, offset)];
    const prompt = ownersWords(texts, isTyped ? "keyboard" : unattended ? "script" : undefined);
    const command = texts.find((one) => COMMAND.test(one));
    this.#beginCommand = undefined;
    if (command) {
      const start = { at, prompt: commandLine(command), images, unattended };
      this.#beginCommand = () => this.#begin(start, row);
    } else if (prompt || images.length > 0) {
      this.#begin({ prompt, images, unattended }, joins ? {} : row);
    }
  }

  #takeAcceptedPlan(text: string): void {
    const feedback = text.split("\n\nUser feedback on this plan:")[1]?.trim();
    const plan = text.replace(ACCEPTED_PLAN, "").split(PLAN_FOOTER)[0]!;
    this.#log.acceptPlan(this.#at, plan);
    if (feedback) this.#beginTyped(feedback, this.#at);
  }

  #imagesAt(row: Row, offset: number): Turn["images"] {
    return imagesAt({ path: this.path, offset }, row, "owner", encodedImages);
  }

  #beginTyped(prompt: string, at: number, images: Turn["images"] = []): void {
    if (prompt) this.#begin({ at, prompt, images, unattended: this.#isUnattended });
  }

  /** `parentUuid` is given for a prompt that the owner could have edited. */
  #begin(start: Start, { parentUuid }: Row = {}): void {
    if (parentUuid !== undefined) this.#settleCalls();
    if (parentUuid !== undefined && !start.sender) {
      const replaced = this.#indexByParent.get(parentUuid);
      if (replaced !== undefined && this.#isLinked) this.#log.rewindTo(replaced);
      this.#indexByParent.set(parentUuid, this.#log.length);
      keepNewest(this.#indexByParent, MAX_REWIND);
    }
    this.#beginCommand = undefined;
    this.#log.begin(this.#at, start);
  }

  #takeAnswer(row: Row): void {
    const { id, model, content } = fieldsOf(row.message);
    if (model === "<synthetic>") return;
    this.#isLinked ||= Boolean(row.parentUuid);
    this.#beginCommand?.();
    this.#queue.answered(this.#at);
    const blocks = blocksOf(content);
    const text = textsOf(blocks).filter(Boolean).join("\n");
    // Each block of a message has a row of its own.
    this.#log.answer(text, id !== undefined && id === this.#answerId);
    if (text) this.#answerId = id;
    for (const { id, name, input } of blocks.filter(({ type }) => type === "tool_use")) {
      if (name === "ExitPlanMode") this.#log.plan(textOf(fieldsOf(input).plan));
      if (!FOLLOWED.test(textOf(name))) continue;
      const { file_path, notebook_path, questions } = fieldsOf(input);
      this.#calls.set(id, { name, input: { file_path, notebook_path, questions } });
      if (this.#calls.size > MAX_REWIND) this.#settleCalls();
    }
  }

  /** An edit with no result on record may well have been made. */
  #settleCalls(): void {
    for (const { input } of this.#calls.values()) this.#log.edited(pathIn(input));
    this.#calls.clear();
  }
}

function pathIn(input: unknown): string {
  const { file_path, notebook_path } = fieldsOf(input);
  return textOf(file_path ?? notebook_path);
}

function blocksOf(content: unknown): Fields[] {
  return typeof content === "string" ? [{ text: content }] : listOf(content);
}

const textsOf = (blocks: Fields[]): string[] => blocks.map(({ text }) => textOf(text));
const rawText = (content: unknown): string => textsOf(blocksOf(content)).join("\n").trim();

function promptBlocks(row: Row): Fields[] {
  return blocksOf(fieldsOf(row.attachment).prompt ?? fieldsOf(row.message).content);
}

function encodedImages(row: Row): string[] {
  return promptBlocks(row).filter(({ type }) => type === "image")
    .map(({ source }) => textOf(fieldsOf(source).data)).filter(Boolean);
}

function commandLine(text: string): string {
  const part = (tag: string): string => text.match(`<${tag}>([^]*?)</${tag}>`)?.[1] ?? "";
  return `${part("command-name")} ${part("command-args")}`.trim();
}
