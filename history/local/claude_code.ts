/** Finds Claude Code's sessions, and settles what belongs to which: copied rows, and titles. */
import { isExpected, TincanError } from "../../protocol/errors.ts";
import { filesUnder, modifiedAt } from "../../host/files.ts";
import { basename, dirname, join } from "../../host/pathname.ts";
import type { Conversation, Reading, Source } from "../conversation.ts";
import { fieldsOf, textOf } from "../../extension/loose_json.ts";
import { ClaudeTurns } from "./claude_turns.ts";
import {
  fileMayHold,
  keepNewest,
  localSource,
  readRows,
  type Row,
  titleMayHold,
} from "./local_files.ts";
import { CHUNK_BYTES, chunksOf, HEAD_BYTES } from "./plain_file.ts";
import { filePathsIn, hashOf, type Layout, matchAt, RecentKeys } from "./skimming.ts";

interface Session {
  id: string;
  path: string;
  changedAt: number;
}

/** Claude Code keeps one file per session, in a folder per project. */
export function claudeCodeSource(homes: string[]): Source {
  const sessionIn = (path: string): Session[] => {
    // Older versions kept a subagent's transcript beside the sessions, as agent-<id>.jsonl.
    const id = basename(path).match(/^(?!agent-)(.+)\.jsonl$/)?.[1];
    return id ? [{ id, path, changedAt: modifiedAt(path) }] : [];
  };
  return localSource(
    () => {
      const all = homes.flatMap((home) => filesUnder(join(home, "projects"), 1)).flatMap(sessionIn);
      const paths = new Map(all.map(({ id, path }) => [id, path]));
      return [...Map.groupBy(all, ({ path }) => dirname(path)).values()].flatMap((sessions) => {
        const titles = new Titles(sessions);
        return sessions.map((session) => ({
          ...session,
          read: (reading: Reading) => readSession(session, reading, paths, titles),
          async mayHold(words: string[]) {
            if (!await fileMayHold(session.path, words)) return titles.mayHold(words);
            await titles.takeFrom(session);
            return true;
          },
        }));
      });
    },
    new TincanError(`there is no Claude Code history in ${homes[0]}`, {
      hint: "if it is kept elsewhere, set CLAUDE_CONFIG_DIR",
    }),
  );
}

const TURN_START =
  /"role": ?"user", ?"content": ?(?:\[\{"type": ?"text", ?"text": ?)?"(?![<[])(?!.*"is(?:Meta|CompactSummary)": ?true)/;
/** An edit has the parent of the prompt that it replaces, and so has a copy. */
const PROMPTS_PARENT =
  /\{(?=[^{\n]*\{"role": ?"user"(?!, ?"content": ?\[\{"(?:tool_use_id|type": ?"tool_result)))[^{]*?"parentUuid": ?("[^"]*"|null)/y;
const ROW_ID = /"uuid": ?"([^"]*)|\n/g;

function layout(): Layout {
  const stretchOf = new RecentKeys();
  const repeaterOf = new RecentKeys();
  let isLinked = false;
  return {
    turnStart: () => TURN_START,
    answer: /^\{[^{]*\{(?<="message": ?\{)(?!"role": ?"user")/,
    pathsIn: filePathsIn,
    landmark: /\{"type": ?"(?:summary|ai-title|custom-title)"/y,
    reachOf(text, lineStart, stretch) {
      isLinked ||= /"parentUuid": ?"/.test(text.slice(lineStart, lineStart + HEAD_BYTES));
      const parent = matchAt(PROMPTS_PARENT, text, lineStart)?.[1];
      const reach = parent === undefined ? undefined : stretchOf.swap(parent, stretch);
      if (reach === undefined || !isLinked) return;
      // A row that is written over and over must not tie the whole file together.
      const id = matchAt(ROW_ID, text, lineStart)?.[1];
      return id && repeaterOf.swap(parent!, hashOf(id)) === hashOf(id) ? undefined : reach;
    },
  };
}

const MAX_INHERITED_ROWS = 100_000;
const MAX_ANCESTORS = 10;

/** `paths` has every session's file by its id. */
export async function readSession(
  session: Session,
  reading: Reading,
  paths = new Map<string, string>(),
  titles = new Titles([session]),
): Promise<Conversation> {
  const { id, path, changedAt } = session;
  const ancestors: string[] = [];
  const inherited = new Set<unknown>();
  const isUnread = (other: unknown): boolean =>
    typeof other === "string" && other !== id && paths.has(other) && !ancestors.includes(other);
  // A fork's copies keep their ids, and some name their session. The file is then read again.
  for (;;) {
    const turns = new ClaudeTurns(reading, path, changedAt);
    const seen = new SeenRows();
    const own: Record<string, string> = {};
    const known = ancestors.length;
    /** A file that was renamed still has its first id in its rows. */
    let idInRows: unknown;
    await readRows(path, reading, {
      isNoise: (line) => turns.isNoise(line),
      layout,
      onGap: () => turns.skip(),
      take(row, offset) {
        const title = titleIn(row);
        if (title) {
          const isOwn = !row.leafUuid && [undefined, id, idInRows].includes(row.sessionId);
          if (isOwn && (row.sessionId === id || !paths.has(textOf(row.sessionId)))) {
            own[textOf(row.type)] = title;
          } else titles.add(row);
          return;
        }
        if (row.isSidechain || inherited.has(row.uuid) || seen.isCopy(row)) return;
        const parent = !reading.withInherited && known < MAX_ANCESTORS &&
          [fieldsOf(row.forkedFrom).sessionId, row.requestSessionId, row.sessionId].find(isUnread);
        if (parent) return ancestors.push(textOf(parent)) > 0;
        idInRows = row.sessionId ?? idInRows;
        turns.take(row, offset);
      },
    });
    if (ancestors.length > known) {
      for (const rowId of rowIdsIn(paths.get(ancestors.at(-1)!)!)) {
        keepNewest(inherited.add(rowId), MAX_INHERITED_ROWS);
      }
      continue;
    }

    const { log, cwd, branch, lastAt } = turns.finish();
    const byApp = own["ai-title"] ?? own.summary ?? await titles.of(session, lastAt, seen.recent);
    return { id, title: own["custom-title"] ?? log.title(byApp), cwd, branch, turns: log.finish() };
  }
}

const GENERATION = 5000;

/** Knows a row that is written again: by its id, or if that is long forgotten, by its age. */
class SeenRows {
  recent = new Set<unknown>();
  #earlier = new Set<unknown>();
  /** When each of the two generations began. ISO timestamps sort as text. */
  #recentSince = "";
  #earlierSince = "";

  isCopy({ type, uuid, timestamp, operation, content }: Row): boolean {
    const isQueue = type === "queue-operation";
    // Several may leave the queue in one millisecond, with nothing to tell their rows apart.
    const key = isQueue
      ? content && `${timestamp} ${operation} ${textOf(content).slice(0, 40)}`
      : uuid;
    if (!key) return false;
    if (this.recent.has(key) || this.#earlier.has(key)) return true;
    if (typeof timestamp === "string" && timestamp < this.#earlierSince) return true;
    if (this.recent.size >= GENERATION) {
      [this.#earlier, this.#earlierSince] = [this.recent, this.#recentSince];
      [this.recent, this.#recentSince] = [new Set(), textOf(timestamp)];
    }
    this.recent.add(key);
    return false;
  }
}

const titleIn = ({ type, customTitle, aiTitle, summary }: Row): string =>
  textOf(type === "summary" ? summary : type === "ai-title" ? aiTitle : customTitle);

/** The ids of a file's rows, as far as it can be read. Reading it as a session notes why not. */
function* rowIdsIn(path: string): Generator<unknown> {
  try {
    for (const { text } of chunksOf(path)) {
      // Parsing makes a copy. A slice would keep its whole chunk in memory.
      for (const [, quoted] of text.matchAll(/"uuid": ?("[\w-]+")/g)) yield JSON.parse(quoted!);
    }
  } catch (error) {
    if (!isExpected(error)) throw error;
  }
}

const MAX_TITLES = 20_000;

/**
 * A project's titles that name a row or a session. Older versions wrote the summaries of earlier
 * sessions at the top of a new one's file.
 */
class Titles {
  #byTarget = new Map<unknown, string>();
  /** Oldest first. */
  readonly #unread: Session[];
  #searched: { words: string[]; size: number; isHeld: boolean } | undefined;

  constructor(sessions: Session[]) {
    this.#unread = sessions.toSorted((a, b) => a.changedAt - b.changedAt);
  }

  add(row: Row): void {
    this.#byTarget.set(row.leafUuid ?? row.sessionId, titleIn(row));
    keepNewest(this.#byTarget, MAX_TITLES);
  }

  async takeFrom({ id, path }: Session): Promise<void> {
    // What cannot be read is noted when its own session is.
    await readRows(path, { note() {} }, {
      to: CHUNK_BYTES / 4,
      isNoise: (line) => !/"(?:summary|ai-title|custom-title)"/.test(line.slice(0, 24)),
      take: (row) => {
        if (titleIn(row) && (row.leafUuid || (row.sessionId ?? id) !== id)) this.add(row);
      },
    });
  }

  /** Searches go from the newest file back, so a title is known before the session that it names. */
  mayHold(words: string[]): boolean {
    const { size } = this.#byTarget;
    if (this.#searched?.words !== words || this.#searched.size !== size) {
      const isHeld = titleMayHold([...this.#byTarget.values()].join("\n"), words);
      this.#searched = { words, size, isHeld };
    }
    return this.#searched.isHeld;
  }

  /** `parsed` has the ids of the rows that were read, which are the likeliest to be named. */
  async of(session: Session, lastAt: number, parsed: Set<unknown>): Promise<string | undefined> {
    while ((this.#unread.at(-1)?.changedAt ?? -Infinity) >= lastAt) {
      const newer = this.#unread.pop()!;
      if (newer !== session) await this.takeFrom(newer);
    }
    if (this.#byTarget.size === 0) return undefined;
    const latest = (ids: Iterable<unknown>): string | undefined => {
      let title: string | undefined;
      for (const rowId of ids) if (rowId) title = this.#byTarget.get(rowId) ?? title;
      return title;
    };
    return this.#byTarget.get(session.id) ?? latest(parsed) ?? latest(rowIdsIn(session.path));
  }
}
