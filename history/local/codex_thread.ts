import { type Fields, fieldsOf, numberOf, textOf } from "../../extension/loose_json.ts";
import type { Conversation, Reading } from "../conversation.ts";
import { CodexTurns, type SavedImage } from "./codex_turns.ts";
import type { Row } from "./json_lines.ts";
import { readRows } from "./local_files.ts";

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

export interface ThreadFiles {
  path: string;
  changedAt: number;
  /** Every rollout's path by its id, for finding the one that an edit continues. */
  rollouts: Map<string, string>;
  savedImages?: SavedImage[];
}

/** Reads a thread as it stands after its edits. Its title is its first prompt. */
export async function readThread(
  { path, changedAt, rollouts, savedImages = [] }: ThreadFiles,
  reading: Reading,
): Promise<Omit<Conversation, "id">> {
  const turns = new CodexTurns(reading, changedAt, savedImages.toSorted((a, b) => a.at - b.at));
  const opened = new Set<string>();

  /** `end` is the `history_base` of the rollout that continues this one. */
  async function readRollout(path: string, end: Fields = {}): Promise<void> {
    opened.add(path);
    let base: Fields | undefined;
    const read = (): Promise<void> =>
      readRows(path, reading, {
        isNoise: (head) => NOISE.test(head),
        take(row, offset) {
          const { history_base } = fieldsOf(row.payload);
          if (offset === 0 && history_base && !base) {
            // The base comes first, so this file is left here and read again after it.
            base = fieldsOf(history_base);
            return true;
          }
          if (isPast(end, row, offset)) return true;
          turns.take(row, { path, offset });
          return turns.isSubagent;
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
  return turns.finish();
}

function isPast(end: Fields, { ordinal }: Row, offset: number): boolean {
  return typeof ordinal === "number" && typeof end.end_ordinal_exclusive === "number"
    ? ordinal >= end.end_ordinal_exclusive
    : offset >= (numberOf(end.end_byte_offset) ?? Infinity);
}
