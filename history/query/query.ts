/** What a lookup asks for, and how far back it may go. */
import { suggest, TincanError } from "../../protocol/errors.ts";
import { readRestrictions, withPlainKeys } from "../../host/json_file.ts";
import { SOURCE_NAMES } from "../sources.ts";
import { textOf } from "../../extension/loose_json.ts";

export const MODES = ["latest", "list", "search", "conversation"] as const;

/** All that a question can ask for. */
export interface Query {
  /** With none, every source that can be read. */
  sources: string[];
  mode: (typeof MODES)[number];
  terms: string[];
  /**
   * `all`: a turn must hold every term. `best`: those that do, or else the closest.
   * `any`: the closest, as for "Postgres or MySQL".
   */
  match: "all" | "best" | "any";
  /**
   * Set for a plain question, which may have been misread: how telling each term is. Its terms then
   * match in other forms too, and its sources, period and `with_images` are only preferences.
   */
  weights?: number[];
  /** By default, the best matches of a plain question come first, and otherwise the newest. */
  order?: "newest" | "oldest";
  period?: Period;
  conversation_id?: string;
  /** How many turns, or for a list how many conversations. Each mode has a default. */
  count?: number;
  want_images: boolean;
  /** Only turns that have images. */
  with_images: boolean;
}

/** From and to, in Unix milliseconds. */
export interface Period {
  from: number;
  to: number;
}

/** For a term that is a name or an uncommon word, an everyday word after "about", and any other. */
export const WEIGHTS = { rare: 1, topic: 0.6, stray: 0.3 };

/** More would not fit in one reply. */
export const MAX_COUNT = 50;
export const MAX_TERMS = 12;

const KEYS = ["source", "mode", "terms", "conversation_id", "count", "want_images", "with_images"];

function wrong(problem: string, hint?: string): TincanError {
  hint ??= 'for example: {"source":"codex","mode":"search","terms":["lease"]}';
  return new TincanError(`the query's ${problem}`, { hint });
}

/** Checks a query that an agent or a model wrote. A null counts as left out. */
export function checkQuery(written: Record<string, unknown>): Query {
  const given = withPlainKeys(written, "the query");
  const stray = Object.keys(given).find((key) => !KEYS.includes(key));
  if (stray !== undefined) throw wrong(`key "${stray}" is unknown`, suggest(stray, KEYS, "Keys"));

  const choice = <T extends string>(key: string, choices: readonly T[], otherwise?: T): T => {
    const typed = textOf(given[key] ?? otherwise).trim().toLowerCase();
    const chosen = choices.find((choice) => choice === typed);
    if (chosen) return chosen;
    throw wrong(`"${key}" must be one of ${choices.join(", ")}`);
  };
  const flag = (key: string): boolean => {
    const value = given[key] ?? false;
    if (typeof value === "boolean") return value;
    throw wrong(`"${key}" must be true or false`);
  };

  const listed = [given.terms ?? []].flat();
  if (listed.length > MAX_TERMS || !listed.every((term) => typeof term === "string")) {
    throw wrong(`"terms" must be a list of at most ${MAX_TERMS} strings`);
  }
  const terms = listed.map((term) => term.trim()).filter(Boolean);
  const id = given.conversation_id ? conversationIdIn(textOf(given.conversation_id)) : undefined;
  const count = given.count ?? undefined;
  if (count !== undefined && !isWhole(count, MAX_COUNT)) {
    throw wrong(`"count" must be a whole number from 1 to ${MAX_COUNT}`);
  }
  const mode = choice("mode", MODES, id ? "conversation" : terms.length > 0 ? "search" : "latest");
  if (mode === "search" && terms.length === 0) throw wrong('mode "search" needs "terms"');
  if ((mode === "conversation") !== Boolean(id)) {
    throw wrong('mode "conversation" and "conversation_id" go together');
  }
  const with_images = flag("with_images");
  const want_images = flag("want_images") || with_images;
  const sources = (given.source ?? null) === null ? [] : [choice("source", SOURCE_NAMES)];
  const match = "all";
  return { sources, mode, terms, match, conversation_id: id, count, want_images, with_images };
}

export function isWhole(value: unknown, max: number): value is number {
  return typeof value === "number" && Number.isInteger(value) && value >= 1 && value <= max;
}

/** An id as typed, or at the end of a conversation's address. */
export function conversationIdIn(typed: string): string {
  const id = typed.trim().toLowerCase().match(
    /^(?:https:\/\/[^?#]+\/)?([\w-]{1,80})\/?(?:[?#].*)?$/,
  );
  if (id) return id[1]!;
  throw new TincanError("that is not a conversation's id", { hint: "a list shows the ids" });
}

/** How far back a lookup goes: the `max` newest conversations, up to `days` old. */
export interface Window {
  days: number;
  max: number;
}

const DEFAULT_WINDOW: Window = { days: 30, max: 50 };
export const WIDEST_WINDOW: Window = { days: 36_500, max: 100_000 };

/** The owner's window. With no file it is the default, and a wrong file is an error. */
export function readWindow(path: string | undefined): Window {
  if (!path) return DEFAULT_WINDOW;
  const hint = `the owner must correct it, as in ${JSON.stringify(DEFAULT_WINDOW)}`;
  const window = { ...DEFAULT_WINDOW };
  for (const [key, value] of Object.entries(withPlainKeys(readRestrictions(path, hint), path))) {
    if (key !== "days" && key !== "max") {
      throw new TincanError(`${path} has the unknown key "${key}"`, {
        hint: suggest(key, ["days", "max"], "Keys"),
      });
    }
    if (!isWhole(value, WIDEST_WINDOW[key])) {
      const range = `a whole number from 1 to ${WIDEST_WINDOW[key]}`;
      throw new TincanError(`"${key}" in ${path} is not ${range}`, { hint });
    }
    window[key] = value;
  }
  return window;
}
