/** Finding the turns that answer a query, in one source or several. */
import { DAY } from "../../protocol/duration.ts";
import { explain, hasCode, TincanError } from "../../protocol/errors.ts";
import { count as counted } from "../../client/text/phrases.ts";
import {
  type Candidate,
  type Conversation,
  oneLine,
  type Reading,
  type Source,
  type Turn,
} from "../conversation.ts";
import { Skimmer } from "../local/skimming.ts";
import { SOURCE_NAMES, sourceNamed } from "../sources.ts";
import { type Query, WEIGHTS, type Window } from "./query.ts";
import { type Found, Ranking } from "./ranking.ts";

export interface Findings {
  /** The query that was answered, which is a wider one if a question found nothing. */
  query: Query;
  /** The sources that were read. */
  sources: string[];
  /** Best first. */
  found: Found[];
  /** How what was found differs from what was asked for. */
  remarks: string[];
  /** Each is a reason why there may be more than was found. */
  notes: string[];
}

export interface Scope extends Window {
  now: number;
  /** Counts prompts that scripts gave, too. */
  all?: boolean;
  /** Counts the turns that other agents began, and those that a fork inherited, too. */
  withMail?: boolean;
  /** For a teammate: nothing outside the window is given, by id or as an old turn of a new chat. */
  isBinding?: boolean;
}

/** One source, as one lookup reads it. */
interface Place {
  name: string;
  source: Source;
  scope: Scope;
  note: Reading["note"];
}

const DEFAULT_COUNTS = { latest: 1, list: 10, search: 5, conversation: Infinity };
const TITLE_LENGTH = 80;

const countOf = ({ count, mode }: Query): number => count ?? DEFAULT_COUNTS[mode];
const limitOf = ({ source, scope: { max } }: Place): number =>
  Math.min(max, source.readLimit ?? max);
const startOf = ({ now, days }: Scope): number => now - days * DAY;
const tooOldText = ({ days }: Scope): string =>
  `The window reaches back only ${counted(days, "day")}.`;
const quoted = (words: string[]): string => words.map((word) => JSON.stringify(word)).join(" or ");

/** Answers a query. A plain question whose telling words are nowhere is read in looser ways. */
export async function lookUp(
  open: (name: string) => Source,
  query: Query,
  scope: Scope,
): Promise<Findings> {
  const first = await lookIn(open, query, scope);
  if (first.isAnswered || !query.weights?.length) return first;
  for (const [remark, change] of looserReadings(query, open)) {
    const looser = { ...query, ...change };
    const next = await lookIn(open, looser, scope, { mayFindNoSource: true });
    if (!next.isAnswered) continue;
    const notes = [...new Set([...first.notes, ...next.notes])];
    return { ...next, remarks: [remark, ...next.remarks], notes };
  }
  return first;
}

function* looserReadings(
  { terms, weights = [], sources, period, order, count }: Query,
  open: (name: string) => Source,
): Generator<[remark: string, change: Partial<Query>]> {
  const heaviest = Math.max(...weights);
  const noneHolds = `None holds ${
    quoted(terms.filter((_, index) => weights[index] === heaviest))
  }.`;
  if (heaviest <= WEIGHTS.stray && (period || order === "newest")) {
    yield [noneHolds, {
      mode: "latest",
      terms: [],
      weights: [],
      count: count ?? DEFAULT_COUNTS.list,
    }];
  }
  // "Postgres/MySQL", or a path or a phrase that is not quite right.
  const parts = terms.flatMap((term, index) =>
    term.split(/[\s/_-]+/).filter((part) => part === term || part.length > 3)
      .map((part) => ({ part, weight: weights[index]! }))
  );
  if (parts.some(({ part }) => !terms.includes(part))) {
    const split = { terms: parts.map(({ part }) => part), weights: parts.map((one) => one.weight) };
    yield [noneHolds, { ...split, match: "any" }];
  }
  // A site is too slow to read on a guess.
  const others = SOURCE_NAMES.filter((name) => !sources.includes(name) && !open(name).readLimit);
  if (sources.length > 0 && others.length > 0) {
    const labels = sources.map((name) => sourceNamed(name).label).join(" or ");
    yield [`Nothing in ${labels} matches, but these do.`, { sources: others }];
  }
}

async function lookIn(
  open: (name: string) => Source,
  query: Query,
  scope: Scope,
  { mayFindNoSource = false } = {},
): Promise<Findings & { isAnswered?: boolean }> {
  const notes = new Set<string>();
  const note: Reading["note"] = (text) => notes.add(text);
  const names = query.sources.length > 0 ? query.sources : SOURCE_NAMES;
  const places = names.map((name) => ({ name, source: open(name), scope, note }));
  if (query.conversation_id) {
    const found = await byIdInAny(places, query);
    return { query, sources: [found.source], found: [found], remarks: [], notes: [...notes] };
  }

  const ranking = new Ranking(query, countOf(query));
  const failures = new Map<Place, TincanError>();
  /** Why results may be missing. Noted only if there are fewer than were asked for. */
  const omissions = new Set<string>();
  const search = async (some: Place[]): Promise<void> => {
    for (const place of some) {
      await searchWindow(place, query, ranking, omissions).catch((error) => {
        if (!(error instanceof TincanError)) throw error;
        failures.set(place, error);
      });
    }
  };
  // The sites are slow, so each is read beside the rest.
  const queues = Map.groupBy(places, ({ name, source }) => source.readLimit ? name : "local");
  await Promise.all([...queues.values()].map(search));

  if (failures.size === places.length && !mayFindNoSource) throw together([...failures.values()]);
  const { found, missing, fits, isAnswered } = ranking.finish();
  for (const [{ source }, error] of failures) {
    // Most people lack some of the apps, and many the extension.
    const isAbsent = !source.readLimit || (hasCode(error, "no_browser") && found.length > 0);
    if (!isAbsent) note(`${error.message}.`);
  }
  const shown = query.mode === "list" ? found : found.flatMap(({ turns }) => turns);
  if (shown.length < countOf(query)) omissions.forEach(note);
  const wishes = [query.period && "is from that time", query.with_images && "has images"];
  const remarks = [
    ...missing.length > 0 && found.length > 0 ? [`None holds ${quoted(missing)}.`] : [],
    ...fits ? [] : [`No match ${wishes.filter(Boolean).join(" and ")}, so these are the others.`],
  ];
  const sources = places.filter((place) => !failures.has(place)).map(({ name }) => name);
  return { query, sources, found, remarks, notes: [...notes], isAnswered };
}

function together(errors: TincanError[]): TincanError {
  if (errors.length === 1) return errors[0]!;
  const message = errors.map(({ message }) => message).join("; ");
  return new TincanError(message, { hint: "name one source to see what it needs" });
}

/** The first source that has the conversation. The sites are asked last. */
async function byIdInAny(places: Place[], query: Query): Promise<Found> {
  const errors = [];
  for (
    const place of places.toSorted((a, b) => (a.source.readLimit ?? 0) - (b.source.readLimit ?? 0))
  ) {
    try {
      return await byId(place, query);
    } catch (error) {
      if (!(error instanceof TincanError)) throw error;
      errors.push(error);
    }
  }
  throw together(errors);
}

async function byId(place: Place, query: Query): Promise<Found> {
  const { name, source, scope, note } = place;
  // The same words whether or not it exists, so that a teammate learns nothing of what is outside.
  const refusal = (how: string): TincanError => {
    const { days, isBinding } = scope;
    const window = `${counted(limitOf(place), "conversation")}, ${counted(days, "day")}`;
    const where = isBinding ? ` within the owner's window (${window})` : "";
    const { label } = sourceNamed(name);
    return new TincanError(`${label} has ${how} ${query.conversation_id}${where}`, {
      hint: "a list shows the whole ids",
    });
  };
  let named = await source.withId(query.conversation_id!);
  const recent = scope.isBinding ? await recentCandidates(place) : undefined;
  if (recent) named = recent.filter(({ id }) => named.some((one) => one.id === id));
  const [only, another] = named;
  if (!only || another) throw refusal(another ? "more than one conversation" : "no conversation");

  const count = countOf(query);
  const ranking = new Ranking({ ...query, match: "all", weights: undefined }, count);
  const isWanted = (turn: Turn): boolean => ranking.groupOf(turn) !== undefined;
  const { conversation, isCut } = await readWithin(scope, only, { isWanted, count, note });
  if (recent && !await isInWindow(place, query, conversation, recent)) {
    throw refusal("no conversation");
  }
  const turns = conversation.turns.filter(isWanted).slice(-count);
  if (isCut && turns.length < count) note(tooOldText(scope));
  return { ...outline(name, conversation), turns };
}

/** Those that may be in the window. Files are not cut to a count: their times can mislead. */
async function recentCandidates(place: Place): Promise<Candidate[]> {
  const { source, scope } = place;
  const candidates = await source.candidates(limitOf(place));
  return candidates.slice(0, source.readLimit ? limitOf(place) : undefined)
    .filter(({ changedAt }) => changedAt >= startOf(scope));
}

async function isInWindow(
  place: Place,
  query: Query,
  { id, turns }: Conversation,
  recent: Candidate[],
): Promise<boolean> {
  const last = turns.findLast(({ unattended }) => !unattended) ?? turns.at(-1);
  if (!last) return false;
  const { max } = place.scope;
  const maybeNewer = recent.filter((other) => other.id !== id && other.changedAt >= last.at);
  if (maybeNewer.length < max) return true;
  // Only opening them tells which have newer prompts, and which were merely touched.
  const everything = { terms: [], with_images: false, period: undefined, order: undefined };
  const list: Query = { ...query, ...everything, mode: "list", count: max };
  const ranking = new Ranking(list, max);
  await searchWindow({ ...place, note() {} }, list, ranking, new Set());
  const listed = ranking.finish().found;
  return listed.length < max || listed.some((one) => one.id === id || one.updatedAt < last.at);
}

/** Reads a conversation, without its turns from before a binding window. */
async function readWithin(
  { withMail, ...scope }: Scope,
  { read }: Pick<Candidate, "read">,
  reading: Reading,
): Promise<{ conversation: Conversation; isCut: boolean }> {
  const since = scope.isBinding ? startOf(scope) : -Infinity;
  const isWanted = (turn: Turn): boolean => turn.at >= since && reading.isWanted(turn);
  const whole = await read({ ...reading, isWanted, since, withMail, withInherited: withMail });
  const turns = whole.turns.filter(({ at }) => at >= since);
  return { conversation: { ...whole, turns }, isCut: turns.length < whole.turns.length };
}

/** Gives the ranking the conversations in a source's window, opening as few as it can. */
async function searchWindow(
  place: Place,
  query: Query,
  ranking: Ranking,
  omissions: Set<string>,
): Promise<void> {
  const { name, source, scope, note } = place;
  const count = countOf(query);
  const limit = limitOf(place);
  const oldest = startOf(scope);
  const tooOld = tooOldText(scope);
  const tooMany = `The window covers only the newest ${counted(limit, "conversation")}.`;
  const isSearch = query.terms.length > 0;
  const isFiltered = isSearch || query.with_images || query.period;
  const oldestFirst = query.order === "oldest";
  /** The conversations in the window, newest first. */
  const seen: Found[] = [];
  /** The times of the newest `count` full matches so far. */
  let times: number[] = [];

  /** Its turns are those that count. Undefined if it has none. */
  async function open({ id, title, changedAt, read }: Candidate): Promise<Found | undefined> {
    if (title !== undefined && query.mode === "list" && !isFiltered) {
      return { source: name, id, title, updatedAt: changedAt, turns: [] };
    }
    const isCounted = (turn: Turn): boolean => scope.all || !turn.unattended;
    const skimming = isSearch ? new Skimmer(ranking.words, oldestFirst) : undefined;
    let conversation: Conversation, turns: Turn[];
    do {
      ranking.beginReading();
      const within = await readWithin(scope, { read }, {
        isWanted: (turn) => isCounted(turn) && ranking.groupOf(turn) !== undefined,
        groupOf: (turn) => ranking.groupOf(turn) ?? "",
        count: query.mode === "list" ? 1 : count,
        oldestFirst,
        skimming,
        note,
      });
      if (within.isCut) omissions.add(tooOld);
      conversation = within.conversation;
      turns = conversation.turns.filter(isCounted);
    } while (skimming?.hasStretches && skimming.widen(ranking.rivalsOf(turns)));
    if (turns.length < conversation.turns.length) omissions.add("Unattended runs were left out.");
    // An accepted plan is nobody's latest prompt.
    if (query.mode === "latest") turns = turns.filter((turn) => turn.prompt || !turn.sender);
    return turns.length > 0 ? { ...outline(name, { ...conversation, turns }), turns } : undefined;
  }

  const candidates = await source.candidates(limit);
  if (candidates.length === source.readLimit) omissions.add(tooMany);
  // Only an opened conversation has a known place in the window, which matters if it can fill up.
  const maySkip = candidates.filter(({ changedAt }) => changedAt >= oldest).length <= limit;
  for (const candidate of candidates) {
    const { changedAt } = candidate;
    if (changedAt < ranking.earliest) break;
    if (ranking.prefersNewest && (times[count - 1] ?? -Infinity) >= changedAt) break;
    const isFull = seen.length === limit &&
      (source.readLimit || seen.at(-1)!.updatedAt >= changedAt);
    if (changedAt < oldest || isFull) {
      omissions.add(changedAt < oldest ? tooOld : tooMany);
      break;
    }
    const hasAMatch = query.mode === "search" && !query.count && !query.order && times.length > 0;
    if (source.readLimit && hasAMatch) {
      note("The search stopped at the newest conversation that matches; give a count for more.");
      break;
    }

    let opened: Found | undefined;
    try {
      const mayLack = isSearch && maySkip;
      if (mayLack && await candidate.mayHold?.(ranking.uncommonWords) === false) ranking.skip();
      else opened = await open(candidate);
    } catch (error) {
      if (hasCode(error, "not_found")) note("A listed conversation could not be opened.");
      else if (error instanceof TincanError && seen.length > 0) {
        note(`Only ${seen.length} of the conversations could be read: ${explain(error)}.`);
        break;
      } else throw error;
    }
    if (opened && opened.updatedAt < oldest) omissions.add(tooOld);
    if (!opened || opened.updatedAt < oldest) continue;
    const found = { ...opened, turns: [] };
    times = [...times, ...ranking.add(found, opened.turns)].sort((a, b) => b - a).slice(0, count);
    seen.splice(seen.findLastIndex((other) => other.updatedAt >= found.updatedAt) + 1, 0, found);
    for (const outside of seen.splice(limit)) {
      ranking.remove(outside);
      omissions.add(tooMany);
    }
  }
}

function outline(source: string, { turns, ...conversation }: Conversation): Omit<Found, "turns"> {
  const title = oneLine(conversation.title || (turns[0]?.prompt ?? ""), TITLE_LENGTH);
  return { ...conversation, source, title, updatedAt: turns.at(-1)?.at ?? 0 };
}
