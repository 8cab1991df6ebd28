/** Finds and reads Codex's history files. */
import { TincanError } from "../../protocol/errors.ts";
import { exists, filesUnder, modifiedAt } from "../../host/files.ts";
import { basename, join } from "../../host/pathname.ts";
import type { Candidate, Conversation, Reading, Source } from "../conversation.ts";
import { type Fields, fieldsOf, numberOf, textOf } from "../../extension/loose_json.ts";
import { codexLayout, CodexTurns, type SavedImage } from "./codex_turns.ts";
import { fileMayHold, localSource, readRows, type Row, titleMayHold } from "./local_files.ts";

/** Captures the thread's id, and the rollout's own if an edit made it. */
const ROLLOUT = /^rollout-\d{4}-\d\d-\d\d(?:T\d\d-\d\d-\d\d)?-([^_]+?)(?:_(.+))?\.jsonl(?:\.zst)?$/;

/** Codex keeps a thread in a rollout file, and starts another each time a prompt is edited. */
export function codexSource(home: string): Source {
  function list(): Candidate[] {
    const rollouts = new Map<string, Rollout>();
    const threads = new Map<string, { path: string; rank: string }>();
    const paths = ["archived_sessions", "sessions"].flatMap((dir) =>
      filesUnder(join(home, dir), 3)
    );
    const present = new Set(paths);
    for (const path of paths) {
      const [name, thread, edit] = basename(path).match(ROLLOUT) ?? [];
      if (!thread || (path.endsWith(".zst") && present.has(path.slice(0, -4)))) continue;
      rollouts.set(edit ?? thread, { path, thread });
      // The latest edit counts. It is found by name, since compressing a file changes its time.
      const rank = edit ? name! : "";
      if (rank >= (threads.get(thread)?.rank ?? "")) threads.set(thread, { path, rank });
    }

    let titles: Promise<Map<unknown, string>> | undefined;
    const titleOf = async (id: string, note: Reading["note"]): Promise<string> =>
      (await (titles ??= readTitles(join(home, "session_index.jsonl"), note))).get(id) ?? "";
    return [...threads].map(([id, { path, rank }]) => {
      const changedAt = modifiedAt(path);
      return {
        id,
        changedAt,
        // An edited thread has its start in other files.
        mayHold: async (words) =>
          rank !== "" || titleMayHold(await titleOf(id, () => {}), words) ||
          await fileMayHold(path, words),
        async read(reading) {
          const savedImages = imagesIn(join(home, "generated_images", id));
          const title = await titleOf(id, reading.note);
          return readThread({ id, title, path, changedAt, rollouts, savedImages }, reading);
        },
      };
    });
  }
  return localSource(
    list,
    new TincanError(`there is no Codex history in ${home}`, {
      hint: "if it is kept elsewhere, set CODEX_HOME",
    }),
  );
}

async function readTitles(path: string, note: Reading["note"]): Promise<Map<unknown, string>> {
  const titles = new Map<unknown, string>();
  if (!exists(path)) return titles;
  await readRows(path, { note }, {
    isNoise: () => false,
    take({ id, thread_name }) {
      titles.set(id, textOf(thread_name));
    },
  });
  return titles;
}

function imagesIn(dir: string): SavedImage[] {
  return filesUnder(dir).filter((path) => path.endsWith(".png")).sort().map((path) => ({
    at: modifiedAt(path),
    image: { by: "assistant", load: () => Deno.readFile(path) },
  }));
}

interface Rollout {
  path: string;
  thread: string;
}

interface ThreadFiles {
  id: string;
  /** Its name in Codex's index. */
  title?: string;
  path: string;
  changedAt: number;
  /** Every rollout by its id, for finding the one that an edit or a fork continues. */
  rollouts: Map<string, Rollout>;
  savedImages?: SavedImage[];
}

/** Reads a thread as it stands after its edits. */
export async function readThread(files: ThreadFiles, reading: Reading): Promise<Conversation> {
  const { id, title, path, changedAt, rollouts, savedImages = [] } = files;
  const turns = new CodexTurns(reading, changedAt, savedImages.toSorted((a, b) => a.at - b.at));
  const opened = new Set<string>();

  /** `end` is the `history_base` of the rollout that continues this one. */
  async function readRollout(path: string, end: Fields = {}): Promise<void> {
    opened.add(path);
    let meta: Fields | undefined;
    const read = (): Promise<void> =>
      readRows(path, reading, {
        isNoise: (line) => turns.isNoise(line),
        layout: codexLayout,
        onGap: () => turns.skip(),
        take(row, offset) {
          if (isPast(end, row, offset)) return true;
          turns.take(row, { path, offset });
          const payload = fieldsOf(row.payload);
          if (offset === 0 && !meta && (payload.history_base || payload.forked_from_id)) {
            // What it continues comes first, so this file is left here and read again after that.
            meta = payload;
            return true;
          }
          return turns.isSubagent;
        },
      });

    await read();
    if (!meta || turns.isSubagent) return;
    if (meta.history_base) await readBase(fieldsOf(meta.history_base));
    else await learnCopies(textOf(meta.forked_from_id));
    await read();
  }

  async function readBase(base: Fields): Promise<void> {
    const rollout = rollouts.get(textOf(base.thread_id));
    if (!rollout || opened.has(rollout.path)) {
      reading.note("An edited or forked Codex thread is without its start, whose file is gone.");
    } else if (rollout.thread === id || reading.withInherited) {
      await readRollout(rollout.path, base);
    }
  }

  /** An older fork starts with a copy of its parent's rows, which nothing marks as such. */
  async function learnCopies(parentId: string): Promise<void> {
    const parent = rollouts.get(parentId);
    if (!parent || reading.withInherited) return;
    const { turns: inherited } = await readThread(
      { id: parentId, path: parent.path, changedAt, rollouts },
      { isWanted: () => true, note() {}, withMail: true, withInherited: true },
    );
    turns.inherit(inherited);
  }

  await readRollout(path);
  return { id, ...turns.finish(title) };
}

function isPast(end: Fields, { ordinal }: Row, offset: number): boolean {
  return typeof ordinal === "number" && typeof end.end_ordinal_exclusive === "number"
    ? ordinal >= end.end_ordinal_exclusive
    : offset >= (numberOf(end.end_byte_offset) ?? Infinity);
}
