import {
  type Fields,
  fieldsOf,
  listOf,
  numberOf,
  textOf,
  timeOf,
} from "../../extension/loose_json.ts";
import type { Image, Reading, Turn } from "../conversation.ts";
import type { Row } from "./json_lines.ts";
import { imagesAt, type Place, readRows } from "./local_files.ts";
import { TurnLog } from "./turn_log.ts";

/** Quotes inside a JSON string are escaped, so no text can pass for one of these. */
const NOISE = new RegExp(
  [
    /"type":"(?:compacted|turn_context|world_state)","payload"/,
    /"type":"response_item","payload":\{"type":"(?!message"|image_generation_call")/,
    /"type":"event_msg","payload":\{"type":"(?!item_completed"|(?:user|agent)_message"|task_|turn_started"|thread_rolled_back"|image_generation_end")/,
    /"item":\{"type":"(?!(?:User|Agent)Message"|ImageGeneration")/,
    /"role":"developer"/,
  ].map(({ source }) => source).join("|"),
);

const INJECTED =
  /^(?:# AGENTS\.md instructions|<(?:environment_context|user_instructions|turn_aborted|user_shell_command|subagent_notification|skill|\/?image)\b)/;
const FROM_PEER = /^<peer_message\b/;
/** The editor and desktop apps put the open files first, and the owner's words after this. */
const REQUEST_HEADING = /^## My request(?: for Codex)?:/m;

export interface ThreadFiles {
  path: string;
  changedAt: number;
  /** Every rollout's path by its id, for finding the one that an edit continues. */
  rollouts: Map<string, string>;
}

/** Reads a thread as it stands after its edits, in any of Codex's three generations of format. */
export async function readThread(
  { path, changedAt, rollouts }: ThreadFiles,
  reading: Reading,
): Promise<{ cwd?: string; turns: Turn[] }> {
  const thread = new Thread(reading, changedAt);
  const opened = new Set<string>();

  /** `end` is the `history_base` of the rollout that continues this one. */
  async function readRollout(path: string, end: Fields = {}): Promise<void> {
    opened.add(path);
    let base: Fields | undefined;
    const isPastEnd = ({ ordinal }: Row, offset: number): boolean =>
      typeof ordinal === "number" && typeof end.end_ordinal_exclusive === "number"
        ? ordinal >= end.end_ordinal_exclusive
        : offset >= (numberOf(end.end_byte_offset) ?? Infinity);
    const read = (): Promise<void> =>
      readRows(path, reading, {
        isNoise: (head) => NOISE.test(head),
        take(row, offset) {
          const { history_base } = fieldsOf(row.payload);
          if (offset === 0 && history_base && !base) return Boolean(base = fieldsOf(history_base));
          if (isPastEnd(row, offset)) return true;
          thread.take(row, { path, offset });
          return thread.isSubagent;
        },
      });

    await read();
    if (!base) return;
    const basePath = rollouts.get(textOf(base.thread_id));
    if (basePath && !opened.has(basePath)) await readRollout(basePath, base);
    else reading.note("An edited Codex thread is without its start, whose file is gone.");
    await read();
  }

  await readRollout(path);
  return { cwd: thread.cwd, turns: thread.isSubagent ? [] : thread.log.turns };
}

class Thread {
  log: TurnLog;
  cwd: string | undefined;
  isSubagent = false;
  /** Events say what was typed. Until one is seen, the model's own input has to stand in. */
  #hasPromptEvents = false;
  #isExec = false;
  #trigger: unknown;
  #hasFinalAnswer = false;
  /** The bytes are only in the input item that comes just before a prompt's event. */
  #inputImages: Image[] = [];
  /** The owner's turns before each user message, since a rollback counts others' messages too. */
  #turnsBefore: number[] = [];
  #generated = new Set<unknown>();

  constructor(private readonly reading: Reading, private readonly changedAt: number) {
    this.log = new TurnLog(reading);
  }

  take(row: Row, place: Place): void {
    const payload = payloadOf(row);
    if (row.type === "session_meta") return this.#takeMeta(payload);
    const item = payload.type === "item_completed" ? fieldsOf(payload.item) : payload;
    switch (item.type) {
      case "message":
        return this.#takeModelMessage(row, place);
      case "task_started":
      case "turn_started":
        this.#trigger = fieldsOf(item.turn_attribution).turn_trigger;
        if (this.#trigger) this.log.current = undefined;
        return;
      case "UserMessage":
      case "user_message":
        return this.#takePromptEvent(item, row, place);
      case "AgentMessage":
      case "agent_message":
        return this.#answer(textOf(item.message) || textsOf(item).join("\n"), item.phase);
      case "task_complete":
        return this.#answer(textOf(item.last_agent_message), "final_answer");
      case "ImageGeneration":
      case "image_generation_call":
      case "image_generation_end":
        return this.#takeGenerated(item.call_id ?? item.id, row, place);
      case "thread_rolled_back": {
        const undone = numberOf(item.num_turns) ?? 0;
        if (undone >= 1) this.log.rewindTo(this.#turnsBefore.splice(-undone)[0] ?? 0);
      }
    }
  }

  #takeMeta({ cwd, source, originator, thread_source }: Fields): void {
    this.cwd = textOf(cwd) || this.cwd;
    this.#isExec = source === "exec" || originator === "codex_exec";
    this.isSubagent = "subagent" in fieldsOf(source) || thread_source === "subagent";
  }

  #takeModelMessage(row: Row, place: Place): void {
    const message = payloadOf(row);
    if (message.role === "user") this.#inputImages = imagesAt(place, row, "owner", inputImages);
    if (this.#hasPromptEvents || fieldsOf(row.metadata ?? message.metadata).compaction_output) {
      return;
    }
    const texts = textsOf(message);
    if (message.role === "assistant") this.#answer(texts.join("\n"), message.phase);
    if (message.role !== "user") return;
    this.#prompt(texts.filter((text) => !INJECTED.test(text)), this.#inputImages, row);
  }

  #takePromptEvent(item: Fields, row: Row, place: Place): void {
    if (!this.#hasPromptEvents) [this.log, this.#turnsBefore] = [new TurnLog(this.reading), []];
    this.#hasPromptEvents = true;
    const images = this.#inputImages.splice(0);
    if (images.length === 0) images.push(...imagesAt(place, row, "owner", eventImages));
    this.#prompt([textOf(item.message), ...textsOf(item)], images, row);
    // Only the message that set off a queued turn was queued. Any further one was typed.
    if (this.#trigger === "queue") this.#trigger = undefined;
  }

  #prompt(texts: string[], images: Image[], { timestamp }: Row): void {
    const text = texts.join("\n").trim();
    if (!text && images.length === 0) return;
    this.#turnsBefore.push(this.log.length);
    if (this.#trigger === "queue" || FROM_PEER.test(text)) {
      return void (this.log.current = undefined);
    }
    const heading = text.startsWith("#") ? REQUEST_HEADING.exec(text) : null;
    this.#hasFinalAnswer = false;
    this.log.begin({
      at: timeOf(timestamp) ?? this.changedAt,
      prompt: heading ? text.slice(heading.index + heading[0].length).trim() : text,
      answer: "",
      images: [...images],
      unattended: this.#trigger ? this.#trigger === "exec" : this.#isExec,
    });
  }

  /** A progress note stands as the answer only for as long as there is no other. */
  #answer(text: string, phase: unknown): void {
    if (!text || !this.log.current || (phase === "commentary" && this.#hasFinalAnswer)) return;
    this.log.current.answer = text;
    this.#hasFinalAnswer = phase !== "commentary";
  }

  /** One image may be recorded both as the model's item and as an event. */
  #takeGenerated(id: unknown, row: Row, place: Place): void {
    const images = imagesAt(place, row, "assistant", generatedImages);
    if (images.length === 0 || (id !== undefined && this.#generated.has(id))) return;
    this.#generated.add(id);
    this.log.current?.images.push(...images);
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
