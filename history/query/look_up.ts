import { DAY } from "../../protocol/duration.ts";
import { explain, hasCode, TincanError } from "../../protocol/tincan_error.ts";
import { count as counted } from "../../client/text/phrases.ts";
import {
  type Candidate,
  type Conversation,
  type Reading,
  type Source,
  SOURCE_LABELS,
  type Turn,
} from "../conversation.ts";
import { oneLine } from "../excerpt.ts";
import { matcher } from "./matcher.ts";
import type { Query } from "./query.ts";
import type { Window } from "./window.ts";

/** A conversation with only the turns that answer the query. */
export interface Found extends Conversation {
  /** When the owner last wrote in it. */
  updatedAt: number;
}

export interface Findings {
  /** Newest first. */
  found: Found[];
  /** Each is a reason why there may be more than was found. */
  notes: string[];
}

export interface Scope extends Window {
  now: number;
  /** Counts prompts that scripts gave, too. */
  all?: boolean;
}

const DEFAULT_COUNTS = { latest: 1, list: 10, search: 5, conversation: Infinity };
const TITLE_LENGTH = 80;

const countOf = ({ count, mode }: Query): number => count ?? DEFAULT_COUNTS[mode];

/** Answers a query, opening as few conversations as will prove the answer. */
export async function lookUp(source: Source, query: Query, scope: Scope): Promise<Findings> {
  const notes = new Set<string>();
  const note = (text: string): void => void notes.add(text);
  const found = query.conversation_id
    ? [await byId(source, query, note)]
    : await newest(source, query, scope, note);
  return { found, notes: [...notes] };
}

async function byId(source: Source, query: Query, note: Reading["note"]): Promise<Found> {
  const [only, another] = await source.withId(query.conversation_id!);
  if (!only || another) {
    const how = another ? "more than one conversation" : "no conversation";
    throw new TincanError(`${SOURCE_LABELS[query.source]} has ${how} ${query.conversation_id}`, {
      hint: "a list shows the whole ids",
    });
  }
  const isWanted = matcher(query);
  const count = countOf(query);
  const conversation = await only.read({ isWanted, count, note });
  return narrowed(conversation, conversation.turns.filter(isWanted).slice(-count));
}

async function newest(
  source: Source,
  query: Query,
  { days, max, now, all }: Scope,
  note: Reading["note"],
): Promise<Found[]> {
  const count = countOf(query);
  const limit = Math.min(max, source.readLimit ?? max);
  const oldest = now - days * DAY;
  const tooOld = `The window reaches back only ${counted(days, "day")}.`;
  const tooMany = `The window holds only the newest ${counted(limit, "conversation")}.`;
  const isFiltered = query.terms.length > 0 || query.with_images;
  const matches = matcher(query);
  const perConversation = query.mode === "list" ? 1 : count;
  /** The conversations in the window, newest first. */
  const seen: Found[] = [];
  /** The times of the best `count` results so far, newest first. */
  const times: number[] = [];
  /** Told only if the answer comes out short. */
  const cuts = new Set<string>();

  async function open({ id, title, changedAt, read }: Candidate): Promise<Found | undefined> {
    if (title !== undefined && query.mode === "list" && !isFiltered) {
      return { id, title, updatedAt: changedAt, turns: [] };
    }
    const isCounted = (turn: Turn): boolean => all || !turn.unattended;
    const isWanted = (turn: Turn): boolean => isCounted(turn) && matches(turn);
    const whole = await read({ isWanted, count: perConversation, note });
    const owned = whole.turns.filter(isCounted);
    if (owned.length < whole.turns.length) cuts.add("Unattended runs were left out.");
    if (owned.length === 0) return undefined;
    const turns = owned.filter(matches);
    // A title that matches stands for the newest turn.
    const last = owned.at(-1)!;
    if (turns.length === 0 && matches({ ...last, prompt: whole.title, answer: "" })) {
      turns.push(last);
    }
    return narrowed({ ...whole, turns: owned }, turns.slice(-perConversation));
  }

  const timesIn = ({ turns, updatedAt }: Found): number[] =>
    query.mode === "list" && (turns.length > 0 || !isFiltered)
      ? [updatedAt]
      : turns.map(({ at }) => at);

  const candidates = await source.candidates(limit);
  if (candidates.length === source.readLimit) cuts.add(tooMany);
  for (const candidate of candidates) {
    const { changedAt } = candidate;
    if ((times[count - 1] ?? -Infinity) >= changedAt) break;
    const isFull = seen.length === limit &&
      (source.readLimit || seen.at(-1)!.updatedAt >= changedAt);
    if (changedAt < oldest || isFull) {
      cuts.add(changedAt < oldest ? tooOld : tooMany);
      break;
    }
    if (source.readLimit && query.mode === "search" && !query.count && times.length > 0) {
      note("The search stopped at the newest conversation that matches; give a count for more.");
      break;
    }

    let found: Found | undefined;
    try {
      found = await open(candidate);
    } catch (error) {
      if (hasCode(error, "not_found")) note("A listed conversation could not be opened.");
      else if (error instanceof TincanError && seen.length > 0) {
        note(`Only ${seen.length} of the conversations could be read: ${explain(error)}.`);
        break;
      } else throw error;
    }
    if (found && found.updatedAt < oldest) cuts.add(tooOld);
    if (!found || found.updatedAt < oldest) continue;
    const { updatedAt } = found;
    seen.splice(seen.findLastIndex((other) => other.updatedAt >= updatedAt) + 1, 0, found);
    if (seen.splice(limit).length > 0) cuts.add(tooMany);
    times.push(...timesIn(found));
    times.sort((a, b) => b - a).splice(count);
  }

  const results = query.mode === "list"
    ? seen.filter((found) => timesIn(found).length > 0).slice(0, count)
    : newestTurns(seen, count);
  if (results.flatMap(timesIn).length < count) cuts.forEach(note);
  return results;
}

function newestTurns(seen: Found[], count: number): Found[] {
  const ranked = seen.flatMap(({ turns }) => turns.toReversed()).sort((a, b) => b.at - a.at);
  const best = new Set(ranked.slice(0, count));
  return seen.map((found) => ({ ...found, turns: found.turns.filter((turn) => best.has(turn)) }))
    .filter(({ turns }) => turns.length > 0)
    .sort((a, b) => b.turns.at(-1)!.at - a.turns.at(-1)!.at);
}

function narrowed(conversation: Conversation, turns: Turn[]): Found {
  const title = oneLine(conversation.title || (conversation.turns[0]?.prompt ?? ""), TITLE_LENGTH);
  return { ...conversation, title, turns, updatedAt: conversation.turns.at(-1)?.at ?? 0 };
}
