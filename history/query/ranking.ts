/** Which turns answer a query best. A term counts for more, the fewer conversations hold it. */
import { composed } from "../../protocol/bytes.ts";
import type { Conversation, Prospect, Turn } from "../conversation.ts";
import { type Query, WEIGHTS } from "./query.ts";

/** A conversation with only the turns that answer the query. */
export interface Found extends Conversation {
  source: string;
  /** When the owner last wrote in it. */
  updatedAt: number;
  /** Each with the query's terms that it holds. */
  turns: (Turn & { matched?: string[] })[];
}

interface Term {
  text: string;
  weight: number;
  /** Any text that holds the term holds this. */
  stem: string;
  /** Takes folded text. */
  isIn(text: string): boolean;
  /** How many of the conversations so far hold it. */
  holders: number;
  /** How many turns that fit have held it: in the conversations so far, and in the one being read. */
  sightings: number;
  fresh: number;
  /** Met so often that it is no longer looked for by itself. */
  isCommon?: boolean;
}

/** A turn that may be shown. A list's entry needs none. */
interface Hit {
  found: Found;
  turn?: Turn;
  /** Its place among the conversation's turns. */
  index: number;
  at: number;
  held: Term[];
  /** The terms that only the title or other turns hold. */
  nearby: Term[];
  /** Over 1 if the owner typed a term, or a file of that name was edited. */
  emphasis: number;
  /** It is from the period, and has images if it is to. */
  fits: boolean;
}

/** How many hits are kept while the weights are still settling. */
const POOL = 100;
/** After this many sightings, more turns that hold only that term would change nothing. */
const COMMON = 200;
/** A weaker match than this share of the best one is noise. */
const CLOSE_ENOUGH = 1 / 3;
/** The same, when some turn holds every telling term. */
const NEARLY_AS_CLOSE = 1 / 2;

export class Ranking {
  /** What a reader is to look for, one for each term. */
  readonly words: string[];
  /** Only a conversation with one of these is worth opening. A common word is not among them. */
  uncommonWords: string[];
  readonly #terms: Term[];
  /** The terms that weigh the most. A turn that holds them all is a full match. */
  readonly #telling: Term[];
  readonly #mustFit: boolean;
  #hits: Hit[] = [];
  #conversations = 0;
  #sighted = new WeakSet<Turn>();

  constructor(private readonly query: Query, private readonly count: number) {
    const { terms, weights } = query;
    this.#terms = terms.map((text, index) => termOf(text, weights?.[index]));
    this.words = this.uncommonWords = this.#terms.map(({ stem }) => stem);
    const heaviest = Math.max(0, ...this.#terms.map(({ weight }) => weight));
    this.#telling = this.#terms.filter(({ weight }) => weight === heaviest);
    this.#mustFit = !weights || heaviest <= WEIGHTS.stray;
  }

  /** Whether an older turn can never beat enough full matches. */
  get prefersNewest(): boolean {
    const { order, weights } = this.query;
    return order ? order === "newest" : !weights?.length;
  }

  /** No turn from before this time is wanted. */
  get earliest(): number {
    return (this.#mustFit && this.query.period?.from) || -Infinity;
  }

  /** Undefined for a turn that is not wanted. Turns of one group rank by time alone. */
  groupOf(turn: Turn): string | undefined {
    const match = this.#match(turn);
    if (!this.#isEnough(match)) return undefined;
    return [match.fits, match.emphasis, ...match.held.map(({ text }) => text)].join();
  }

  /** A conversation is about to be read, perhaps not for the first time. */
  beginReading(): void {
    for (const term of this.#terms) term.fresh = 0;
  }

  /** Given the turns read so far of a conversation, tells if another of its turns could matter. */
  rivalsOf(turns: Turn[]): (prospect: Prospect) => boolean {
    const { period, order, mode } = this.query;
    const read = turns.map((turn) => ({ at: turn.at, ...this.#match(turn) }))
      .filter((match) => this.#isEnough(match));
    const needed = mode === "list" ? 1 : this.count;
    /** For a kind of match, the time of the last of the `needed` best that are at least as good. */
    const bars = new Map<string, number | undefined>();
    const barFor = ({ held, emphasis, fits }: Match): number | undefined =>
      read.filter((one) => holds(one, held) && one.emphasis >= emphasis && one.fits >= fits)
        .sort((a, b) => this.#byTime(a, b))[needed - 1]?.at;
    // A term's weight depends on whether it is common, which only reading on can show.
    const isUnsettled = ({ sightings, fresh }: Term): boolean =>
      this.#terms.length > 1 && sightings + fresh < COMMON;

    return ({ from, to, ...words }) => {
      const termsIn = (bits: number): Term[] => this.#terms.filter((_, at) => bits & 1 << at);
      const match = {
        held: termsIn(words.held),
        emphasis: this.#emphasis(termsIn(words.typed), termsIn(words.edited)),
        fits: !period || (to >= period.from && from <= period.to),
      };
      if (!this.#isEnough(match)) return false;
      if (match.fits && match.held.some(isUnsettled)) return true;
      const key = `${words.held} ${match.emphasis} ${match.fits}`;
      const bar = bars.getOrInsertComputed(key, () => barFor(match));
      return bar === undefined || (order === "oldest" ? from < bar : to > bar);
    };
  }

  /** Takes in a conversation, and gives the times of its full matches. */
  add(found: Found, turns: Turn[]): number[] {
    this.#conversations++;
    const hits = this.#hitsIn(found, turns);
    for (const term of this.#terms) term.sightings += term.fresh;
    this.beginReading();
    for (const term of this.#terms.toSorted((a, b) => b.sightings - a.sightings)) {
      if (term.sightings >= COMMON) this.#retire(term);
    }
    const inTitle = this.#heldBy(found.title);
    const present = new Set([...inTitle, ...hits.flatMap(({ held }) => held)]);
    for (const term of present) term.holders++;
    for (const hit of hits) hit.nearby = [...present].filter((term) => !hit.held.includes(term));

    const size = Math.max(POOL, 2 * this.count);
    const best = this.#sorted(hits).slice(0, this.query.mode === "list" ? 1 : size);
    this.#hits = this.#hits.concat(best);
    if (this.#hits.length > 2 * size) this.#hits = this.#sorted(this.#hits).slice(0, size);
    return best.filter((hit) => hit.fits && holds(hit, this.#telling)).map(({ at }) => at);
  }

  /** Counts a conversation that holds none of the terms. */
  skip(): void {
    this.#conversations++;
  }

  /** Forgets a conversation that turned out to be outside the window. */
  remove(found: Found): void {
    this.#hits = this.#hits.filter((hit) => hit.found !== found);
  }

  /** The results, best first, and how they fall short of the query. */
  finish(): { found: Found[]; missing: string[]; fits: boolean; isAnswered: boolean } {
    const present = this.#telling.filter((term) =>
      this.#hits.some(({ held, nearby }) => held.includes(term) || nearby.includes(term))
    );
    const missing = this.#telling.filter((term) => !present.includes(term)).map(({ text }) => text);
    const top = Math.max(0, ...this.#hits.map((hit) => this.#score(hit)));
    const isFull = (hit: Hit): boolean => present.length > 0 && holds(hit, present);
    const { match, weights } = this.query;
    const hasFullMatch = match !== "any" && this.#hits.some(isFull);
    // A question's rarest word may be only its phrasing, so a full match does not hide all others.
    const share = !hasFullMatch ? CLOSE_ENOUGH : weights ? NEARLY_AS_CLOSE : Infinity;
    const good = this.#hits.filter((hit) =>
      this.#terms.length === 0 || isFull(hit) || this.#score(hit) >= top * share
    );
    const fitting = good.filter(({ fits }) => fits);
    let ranked = fitting.length > 0 ? fitting : good;
    if (this.query.order) ranked.sort((a, b) => this.#byTime(a, b));
    else ranked = this.#sorted(ranked);
    if (!this.query.order && !this.prefersNewest) {
      // Each conversation's best turn goes before any one's second.
      const groups = [...Map.groupBy(ranked, ({ found }) => found).values()];
      ranked = [...new Set([...groups.map(([best]) => best!), ...ranked])];
    }

    const found = [...Map.groupBy(ranked.slice(0, this.count), ({ found }) => found)]
      .map(([one, hits]) => ({
        ...one,
        turns: hits.sort((a, b) => a.index - b.index).flatMap(({ turn, held }) =>
          turn ? { ...turn, ...held.length > 0 && { matched: held.map(({ text }) => text) } } : []
        ),
      }));
    const isAnswered = found.length > 0 && (present.length > 0 || this.#terms.length === 0);
    return { found, missing, fits: good.length === 0 || fitting.length > 0, isAnswered };
  }

  #hitsIn(found: Found, turns: Turn[]): Hit[] {
    const hitOf = (index: number, match: Match): Hit => {
      const turn = turns[index];
      const at = turn && this.query.mode !== "list" ? turn.at : found.updatedAt;
      return { found, turn, index, at, nearby: [], ...match };
    };
    const last = turns.at(-1);
    if (!last) return [hitOf(0, { held: [], emphasis: 1, fits: true })];
    const hits = turns.map((turn, index) => hitOf(index, this.#match(turn))).reverse()
      .filter((hit) => this.#isEnough(hit));
    // If the title matches as no turn does, the newest turn is shown.
    const byTitle = this.#match({ ...last, prompt: found.title, answer: "", files: [] });
    const isNew = this.#isEnough(byTitle) && !hits.some((hit) => holds(hit, byTitle.held));
    if (!isNew) return hits;
    const own = hits.find(({ turn }) => turn === last);
    const held = this.#terms.filter((term) =>
      [byTitle, own].some((one) => one?.held.includes(term))
    );
    return [hitOf(turns.length - 1, { ...byTitle, held }), ...hits.filter((hit) => hit !== own)];
  }

  #match(turn: Turn): Match {
    const { at, prompt, answer, files = [], images } = turn;
    const { period, with_images } = this.query;
    const isInPeriod = !period || (at >= period.from && at <= period.to);
    const fits = isInPeriod && (!with_images || images.length > 0);
    if (this.#terms.length === 0) return { held: [], emphasis: 1, fits };
    const [typed, answered, edited] = [prompt, answer, files.join("\n")]
      .map((text) => this.#heldBy(text)) as [Term[], Term[], Term[]];
    const held = this.#terms.filter((term) =>
      typed.includes(term) || answered.includes(term) || edited.includes(term)
    );
    if (fits && !this.#sighted.has(turn)) { for (const term of held) term.fresh++; }
    this.#sighted.add(turn);
    return { held, emphasis: this.#emphasis(typed, edited), fits };
  }

  #emphasis(typed: Term[], edited: Term[]): number {
    const isTelling = (term: Term): boolean =>
      Boolean(this.query.weights) && this.#telling.includes(term);
    return edited.some(isTelling) ? 1.5 : typed.some(isTelling) ? 1.2 : 1;
  }

  #retire(term: Term): void {
    const others = this.#terms.filter((other) => other !== term && !other.isCommon);
    if (!others.some(({ weight }) => weight >= term.weight)) return;
    term.isCommon = true;
    this.uncommonWords = others.map(({ stem }) => stem);
  }

  #heldBy(text: string): Term[] {
    const folded = fold(text);
    return this.#terms.filter((term) => term.isIn(folded));
  }

  #isEnough({ held, fits }: Match): boolean {
    const needed = this.query.match === "all"
      ? this.#terms.length
      : Math.min(1, this.#terms.length);
    return held.length >= needed && (fits || !this.#mustFit);
  }

  #score({ held, nearby, emphasis }: Hit): number {
    const sum = (terms: Term[]): number =>
      terms.reduce((total, { weight, holders, isCommon }) => {
        return total + weight * Math.log(1 + (isCommon ? 1 : (this.#conversations + 1) / holders));
      }, 0);
    return emphasis * (sum(held) + sum(nearby) / 2);
  }

  /** A hit that fits counts double, so that closer ones from other times do not crowd it out. */
  #sorted(hits: Hit[]): Hit[] {
    const rank = (hit: Hit): number =>
      this.#score(this.query.order ? { ...hit, emphasis: 1, nearby: [] } : hit) *
      (hit.fits ? 2 : 1);
    return hits.map((hit) => ({ hit, rank: rank(hit) }))
      .sort((a, b) => b.rank - a.rank || this.#byTime(a.hit, b.hit)).map(({ hit }) => hit);
  }

  #byTime(a: { at: number }, b: { at: number }): number {
    return this.query.order === "oldest" ? a.at - b.at : b.at - a.at;
  }
}

type Match = Pick<Hit, "held" | "emphasis" | "fits">;

const holds = ({ held }: Match, terms: Term[]): boolean =>
  terms.every((term) => held.includes(term));

/** Text below U+0300 is already in normal form, and normalizing it would cost more than the search. */
const MAY_COMPOSE = /[^\0-\u02ff]/;

/** To upper case, so that ß matches SS, and all forms of sigma match. */
function fold(text: string): string {
  return (MAY_COMPOSE.test(text) ? composed(text) : text).toUpperCase();
}

const ENDING =
  /(?<=[a-z]{3})(?:ies|ied|y|(?<=([^lsz]))\1(?:ing|ed)|ings?|(?<=\w{5})ers?|ed|es|e|(?<![su])s)$/i;

/** A word without its English ending, so that "resizing" finds "resize". */
export function stemOf(word: string): string {
  return /^[a-z]{4,}$/i.test(word) ? word.replace(ENDING, "") : word;
}

/** A term is found as typed, even inside a word. With a weight, it is a question's word. */
function termOf(text: string, weight: number | undefined): Term {
  const exact = fold(text);
  const term = { text, weight: weight ?? WEIGHTS.rare, holders: 0, sightings: 0, fresh: 0 };
  if (weight === undefined || !/^[a-z]+(?:-[a-z]+)*$/i.test(text)) {
    return { ...term, stem: text, isIn: (folded) => folded.includes(exact) };
  }
  const parts = text.split("-");
  parts.push(stemOf(parts.pop()!));
  const body = fold(parts.join("[-_ ]?"));
  const end = `(?:${body.at(-1)}?(?:INGS?|ED|ERS?)|I?E?S|IED|[EY])?(?![A-Z])`;
  // Or "tea" would find "team" and "instead", and "checker" would find "checkout".
  const long = /ers?$/i.test(text) ? `${body}(?:ER|${end})` : body;
  const pattern = new RegExp(body.length < 5 ? `(?<![A-Z])${body}${end}` : long);
  const stem = parts.toSorted((a, b) => b.length - a.length)[0]!;
  return { ...term, stem, isIn: (folded) => pattern.test(folded) };
}
