/** Makes turns of a Codex thread's rows, in any of its three generations of format. */
import { SECOND } from "../../protocol/duration.ts";
import type { Image } from "../../client/service/images.ts";
import { jsonIn } from "../../client/http/failures.ts";
import type { Conversation, Reading, Turn } from "../conversation.ts";
import {
  type Fields,
  fieldsOf,
  listOf,
  numberOf,
  textOf,
  timeOf,
} from "../../extension/loose_json.ts";
import { imagesAt, type Place, type Row } from "./local_files.ts";
import { HEAD_BYTES } from "./plain_file.ts";
import { type Layout, matchAt, MAX_REWIND } from "./skimming.ts";
import { mailIn, ownersWords, UNNAMED } from "./prompts.ts";
import { TurnLog } from "./turn_log.ts";

/** Rows to skip unparsed. No prompt can match, since quotes in a JSON string are escaped. */
const NOISE = new RegExp(
  [
    /"type":"(?:compacted|turn_context|world_state)","payload"/,
    /"type":"response_item","payload":\{"type":"(?!message"|image_generation_call")/,
    /"type":"event_msg","payload":\{"type":"(?!item_completed"|(?:user|agent)_message"|task_|turn_started"|thread_rolled_back"|image_generation_end"|patch_apply_end")/,
    /"item":\{"type":"(?!(?:User|Agent)Message"|ImageGeneration"|Plan"|FileChange")/,
    /"role":"developer"/,
  ].map(({ source }) => source).join("|"),
);

/** A patch, which older versions record only as a call, or the owner's answers to questions. */
const OF_NOTE = /"name":"apply_patch"|\\"apply_patch\\"|"output":"\{\\"answers\\"/;
const PATCHED = /^\*\*\* (?:(?:Add|Update|Delete) File|Move to): (.+)$/gm;

/** What marks a turn's start in each generation, from the newest. */
const TURN_STARTS = [
  /"type": ?"(?:task|turn)_started"/,
  /"type": ?"(?:user_message|UserMessage)"/,
  /"role": ?"user"/,
];
/** A user's message, or a rollback, with how many of them it takes back. */
const MESSAGE_OR_ROLLBACK =
  /[^{\n]*\{[^{\n]*\{"type": ?"(?:user_message"|item_completed"[^{\n]*\{"type": ?"UserMessage"|thread_rolled_back"[^\n]*?"num_turns": ?(\d+))/y;

export function codexLayout(): Layout {
  let generation = TURN_STARTS.length - 1;
  /** The stretch of each message that still stands. */
  const messages: number[] = [];
  return {
    turnStart(text) {
      const newer = TURN_STARTS.slice(0, generation).findIndex((one) => one.test(text));
      if (newer >= 0) generation = newer;
      return TURN_STARTS[generation]!;
    },
    answer:
      /^\{[^{]*\{"type": ?"(?:agent_message"|task_complete"|message"[^{]*"assistant"|item_completed"[^{]*\{"type": ?"AgentMessage")/,
    pathsIn: (text) =>
      [text.match(/"changes": ?\{.*/g), text.includes("*** ") ? text.match(/\*\*\* .*/g) : []]
        .join(),
    reachOf(text, lineStart, stretch) {
      const found = matchAt(MESSAGE_OR_ROLLBACK, text, lineStart);
      const count = found?.[1];
      if (count) return messages.splice(Math.max(0, messages.length - Number(count)))[0];
      if (found && messages.push(stretch) > 2 * MAX_REWIND) messages.splice(0, MAX_REWIND);
    },
  };
}

/** What stands around an image's bytes. */
const IMAGE_TAG = /^<\/?image\b[^<>]*>$/;
/** The editor and desktop apps put the open files first, and the owner's words after this. */
const REQUEST_HEADING = /^## My request(?: for Codex)?:/m;
const ACCEPTED_PLAN =
  /^(?:PLEASE IMPLEMENT THIS PLAN:|A previous agent produced the plan below.*)\s*/;
/** What the terminal sends when the owner accepts a plan. */
const IMPLEMENT = "Implement the plan.";
const PROPOSED_PLAN = /<proposed_plan>([^]*?)<\/proposed_plan>/;
/** A fork's copies are all stamped as it is made. */
const COPYING_MS = 10 * SECOND;

/** A generated image that Codex saved as a file, and when. */
export interface SavedImage {
  at: number;
  image: Image;
}

export class CodexTurns {
  isSubagent = false;
  readonly #log: TurnLog;
  /** The thread's own. A fork goes on to repeat its parent's. */
  #meta: { cwd?: string; branch?: string; at: number } | undefined;
  #inherited = new Set<string>();
  /** The files of a patch whose outcome is not known yet. */
  #patched: string[] = [];
  /** Prompt events say what was typed. In a file without them, the model's input is used. */
  #hasPromptEvents = false;
  #isExec = false;
  #isTerminal = false;
  #trigger: unknown;
  #hasFinalAnswer = false;
  /** The bytes are only in the input item that comes just before a prompt's event. */
  #inputImages: Image[] = [];
  /** The number of turns before each user message. A rollback counts peers' messages too. */
  #turnsBefore: number[] = [];
  #generated = new Set<unknown>();

  /** `saved` is oldest first, and is used up. */
  constructor(
    reading: Reading,
    private readonly changedAt: number,
    private readonly saved: SavedImage[],
  ) {
    this.#log = new TurnLog(reading);
  }

  /** These turns are the parent's, and their copies are not this thread's. */
  inherit(turns: Turn[]): void {
    this.#inherited = new Set(turns.map(({ prompt }) => prompt));
  }

  isNoise(line: string): boolean {
    const head = line.slice(0, HEAD_BYTES);
    const awaitsOutput = this.#log.awaitsInbox || this.#patched.length > 0;
    if (awaitsOutput && head.includes('_call_output"')) return false;
    return NOISE.test(head) && !OF_NOTE.test(head);
  }

  take(row: Row, place: Place): void {
    const payload = payloadOf(row);
    if (row.type === "session_meta") return this.#takeMeta(payload, row);
    const item = payload.type === "item_completed" ? fieldsOf(payload.item) : payload;
    switch (item.type) {
      case "message":
        return this.#takeModelMessage(row, place);
      case "task_started":
      case "turn_started":
        this.#settlePatch();
        this.#trigger = fieldsOf(item.turn_attribution).turn_trigger;
        if (this.#trigger) this.#log.current = undefined;
        return;
      case "UserMessage":
      case "user_message":
        return this.#takePromptEvent(item, row, place);
      case "AgentMessage":
      case "agent_message":
        return this.#answer(textOf(item.message) || textsOf(item).join("\n"), item.phase);
      case "Plan":
        return this.#log.plan(textOf(item.text));
      case "FileChange":
      case "patch_apply_end":
        return this.#takeChanges(item);
      case "function_call":
      case "custom_tool_call":
        return this.#takeCall(item);
      case "function_call_output":
      case "custom_tool_call_output":
        return this.#takeOutput(item, row);
      case "task_complete":
        return this.#answer(textOf(item.last_agent_message), "final_answer");
      case "ImageGeneration":
      case "image_generation_call":
      case "image_generation_end":
        return this.#takeGenerated(item.call_id ?? item.id, row, place);
      case "thread_rolled_back":
        return this.#rollBack(numberOf(item.num_turns) ?? 0);
    }
  }

  /** Some turns were passed over. */
  skip(): void {
    this.#settlePatch();
    this.#log.current = undefined;
  }

  finish(name?: string): Omit<Conversation, "id"> {
    const { cwd, branch } = this.#meta ?? {};
    if (this.isSubagent) return { title: "", cwd, turns: [] };
    this.#settlePatch();
    this.#takeSavedBefore(Infinity);
    return { title: this.#log.title(name), cwd, branch, turns: this.#log.finish() };
  }

  #takeMeta({ cwd, git, source, originator, thread_source }: Fields, { timestamp }: Row): void {
    if (this.#meta) return;
    this.#meta = {
      cwd: textOf(cwd) || undefined,
      branch: textOf(fieldsOf(git).branch) || undefined,
      at: timeOf(timestamp) ?? this.changedAt,
    };
    this.#isTerminal = originator === "codex-tui";
    this.#isExec = source === "exec" || originator === "codex_exec";
    this.isSubagent = "subagent" in fieldsOf(source) || thread_source === "subagent";
  }

  #takeChanges({ changes, status, success }: Fields): void {
    this.#patched = [];
    if (success === false || (status ?? "completed") !== "completed") return;
    for (const [path, change] of Object.entries(fieldsOf(changes))) {
      this.#log.edited(path);
      this.#log.edited(textOf(fieldsOf(change).move_path));
    }
  }

  #takeCall({ input, arguments: json }: Fields): void {
    this.#settlePatch();
    const args = Object.values(fieldsOf(jsonIn(textOf(json))));
    const text = [input, ...args].flat().map(textOf).join("\n");
    this.#patched = Array.from(text.matchAll(PATCHED), ([, path]) => path!.trim());
  }

  #settlePatch(): void {
    for (const path of this.#patched.splice(0)) this.#log.edited(path);
  }

  #takeOutput({ output }: Fields, row: Row): void {
    const text = textOf(output) || textsOf({ content: output }).join("\n");
    if (/^(?:apply_patch verification failed|patch rejected|aborted)|"exit_code":[^0]/.test(text)) {
      this.#patched = [];
    }
    this.#settlePatch();
    // Some versions record a tool's result as the JSON of its blocks.
    const json = jsonIn<unknown>(text.replace(/^Wall time: .*\nOutput:\n/, ""));
    this.#log.toolResult(textsOf({ content: json }).join("\n") || text);
    const notes = Object.values(fieldsOf(fieldsOf(json).answers))
      .flatMap((one) => fieldsOf(one).answers)
      .flatMap((answer) => textOf(answer).match(/^user_note: ([^]+)/)?.[1] ?? []);
    if (notes.length > 0) this.#prompt(notes, [], row, false);
  }

  #takeModelMessage(row: Row, place: Place): void {
    const message = payloadOf(row);
    if (message.role === "user") this.#inputImages = imagesAt(place, row, "owner", inputImages);
    if (fieldsOf(row.metadata ?? message.metadata).compaction_output) return;
    const texts = textsOf(message);
    if (message.role === "assistant") {
      const text = texts.join("\n");
      if (!this.#hasPromptEvents) this.#answer(text, message.phase);
      // Some versions record a plan only here.
      else if (!this.#log.hasPlan) this.#log.plan(text.match(PROPOSED_PLAN)?.[1] ?? "");
    }
    if (message.role !== "user" || this.#hasPromptEvents) return;
    this.#prompt(texts.filter((text) => !IMAGE_TAG.test(text)), this.#inputImages, row);
  }

  #takePromptEvent(item: Fields, row: Row, place: Place): void {
    if (!this.#hasPromptEvents) this.#rollBack(Infinity);
    this.#hasPromptEvents = true;
    const images = this.#inputImages.splice(0);
    if (images.length === 0) images.push(...imagesAt(place, row, "owner", eventImages));
    this.#prompt([textOf(item.message), ...textsOf(item)], images, row);
    // Only the message that set off a queued turn was queued. Any further one was typed.
    if (this.#trigger === "queue") this.#trigger = undefined;
  }

  #prompt(texts: string[], images: Image[], { timestamp }: Row, isMessage = true): void {
    const at = timeOf(timestamp) ?? this.changedAt;
    const unattended = this.#trigger ? this.#trigger === "exec" : this.#isExec;
    const given = texts.join("\n").trim();
    const heading = /^[#<]/.test(given) ? REQUEST_HEADING.exec(given) : null;
    const blocks = heading ? [given.slice(heading.index + heading[0].length)] : texts;
    // The model's input has Codex's context mixed in. A prompt's event does only if an app added it.
    const from = unattended ? "script" : this.#isTerminal ? "keyboard" : undefined;
    const text = ownersWords(blocks, this.#hasPromptEvents ? from : undefined);
    const mail = mailIn(given, unattended) ??
      (this.#trigger === "queue" ? { sender: UNNAMED, prompt: given } : undefined);
    // Context that Codex gives the model is no message of the thread's, unless it has an event.
    const isEmpty = !mail && !text && images.length === 0;
    if (isMessage && (this.#hasPromptEvents || !isEmpty)) this.#turnsBefore.push(this.#log.length);
    if (isEmpty) return;

    this.#settlePatch();
    this.#takeSavedBefore(at);
    this.#hasFinalAnswer = false;
    const isCopyTime = this.#inherited.size > 0 && at <= this.#meta!.at + COPYING_MS;
    const [accepted] = text.match(ACCEPTED_PLAN) ?? [];
    if (
      isCopyTime && (accepted || text === IMPLEMENT || this.#inherited.has(mail?.prompt ?? text))
    ) {
      this.#log.current = undefined;
    } else if (mail) this.#log.begin(at, { unattended, ...mail });
    else if (accepted || (text === IMPLEMENT && this.#log.hasPlan)) {
      this.#log.acceptPlan(at, text.slice(accepted?.length));
    } else this.#log.begin(at, { prompt: text, images: [...images], unattended });
  }

  #rollBack(messages: number): void {
    if (messages < 1) return;
    this.#log.rewindTo(this.#turnsBefore.splice(-messages)[0] ?? this.#log.length);
  }

  /** A progress note stands as the answer only for as long as there is no other. */
  #answer(text: string, phase: unknown): void {
    if (!text || (phase === "commentary" && this.#hasFinalAnswer)) return;
    const [block, plan] = text.match(PROPOSED_PLAN) ?? [];
    if (plan) this.#log.plan(plan);
    this.#log.answer(block ? text.replace(block, "").trim() : text);
    this.#hasFinalAnswer = phase !== "commentary";
  }

  /** One image may be recorded both as the model's item and as an event. */
  #takeGenerated(id: unknown, row: Row, place: Place): void {
    const images = imagesAt(place, row, "assistant", generatedImages);
    if (images.length === 0 || (id !== undefined && this.#generated.has(id))) return;
    this.#generated.add(id);
    this.#log.current?.images.push(...images);
  }

  /** Some versions save a generated image only as a file. It goes with the turn that was running. */
  #takeSavedBefore(time: number): void {
    while (this.saved[0] && this.saved[0].at < time) {
      const { image } = this.saved.shift()!;
      if (this.#generated.size === 0) this.#log.newest?.images.push(image);
    }
  }
}

/** The oldest generation has no envelope around its items. */
function payloadOf(row: Row): Fields {
  return fieldsOf(row.payload ?? row);
}

function textsOf({ content }: Fields): string[] {
  return listOf(content).map(({ text }) => textOf(text).trim()).filter(Boolean);
}

const isDataUrl = (url: unknown): url is string => textOf(url).startsWith("data:");

function inputImages(row: Row): string[] {
  return listOf(payloadOf(row).content).map(({ image_url }) => image_url).filter(isDataUrl);
}

function eventImages(row: Row): string[] {
  const { images, item } = payloadOf(row);
  return Array.isArray(images) ? images.filter(isDataUrl) : inputImages(fieldsOf(item));
}

function generatedImages(row: Row): string[] {
  const payload = payloadOf(row);
  return [textOf(fieldsOf(payload.item ?? payload).result)].filter(Boolean);
}
