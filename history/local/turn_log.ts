import type { Reading, Turn } from "../conversation.ts";
import { inboxMail, type Mail, UNNAMED } from "./prompts.ts";

/** How much of one conversation's text is kept, in characters. */
const MAX_CHARACTERS = 8_000_000;
const TRIM_EVERY = MAX_CHARACTERS / 16;
/** What a turn costs in memory besides its text, in the same unit. */
const TURN_OVERHEAD = 200;
/** Kept beyond what is needed, in case an edit undoes the newest turns. */
const SPARE_TURNS = 50;
const SPARE_CHARACTERS = MAX_CHARACTERS / 8;
const MAX_FILES = 200;
const ACCEPTED_PLAN = "an accepted plan";

interface Entry {
  turn: Turn;
  index: number;
  isWanted?: boolean;
  group?: string;
}

const sizeOf = ({ prompt, answer, files = [] }: Turn): number =>
  files.reduce((sum, path) => sum + path.length, prompt.length + answer.length + TURN_OVERHEAD);

/** The turns of one conversation as its file is read, in bounded memory. */
export class TurnLog {
  /** The turn that is being answered. Undefined if that is not one to keep. */
  current: Turn | undefined;
  /** How many turns there are, counting those that are no longer kept. */
  length = 0;
  #entries: Entry[] = [];
  #opening: Entry | undefined;
  #openingPlan: Turn | undefined;
  /** The request that began the conversation, if a run's did. */
  #request: Turn | undefined;
  /** The turn of an agent that was told to check its inbox, and whose prompt is what it finds there. */
  #woken: Turn | undefined;
  #planned: { turn: Turn; plan: string } | undefined;
  /** The current turn's latest words, without its plan. */
  #said = "";
  #sizeSinceTrim = 0;
  /** The index of the oldest wanted turn that was dropped. */
  #lostFrom = Infinity;

  constructor(private readonly reading: Reading) {}

  /** The title that the app made of a run's first prompt would be the same for every run. */
  title(byApp = ""): string {
    const plan = this.#openingPlan?.answer.match(/[^#\s].*/)?.[0];
    return this.#request?.prompt || byApp || this.#opening?.turn.prompt || plan || "";
  }

  get newest(): Turn | undefined {
    return this.#entries.at(-1)?.turn;
  }

  begin(at: number, start: Partial<Turn> & { prompt: string; isWake?: boolean }): void {
    const { isWake, ...given } = start;
    const turn: Turn = { at, answer: "", images: [], ...given };
    this.#said = "";
    this.current = this.#add(turn) ? turn : undefined;
    this.#woken = isWake ? this.current : undefined;
  }

  /** Mail that joins a running turn. What follows still answers that turn's prompt. */
  interject(at: number, { sender, prompt }: Mail): void {
    this.#add({ at, sender, prompt, answer: "", images: [] });
  }

  #add(turn: Turn): boolean {
    const isOthers = turn.sender && turn.sender !== ACCEPTED_PLAN && !turn.unattended;
    if (isOthers && !this.reading.withMail) return false;
    if (this.newest) this.#sizeSinceTrim += sizeOf(this.newest);
    if (this.#sizeSinceTrim > TRIM_EVERY) this.#trim();
    const entry = { turn, index: this.length };
    this.length++;
    this.#entries.push(entry);
    if (turn.at < (this.reading.since ?? -Infinity)) return true;
    if (!turn.unattended && !turn.sender) this.#opening ??= entry;
    if (turn.sender === ACCEPTED_PLAN) this.#openingPlan ??= turn;
    if (turn.unattended && turn.sender && entry.index === 0) this.#request = turn;
    return true;
  }

  /** The model's latest message is the answer, not the notes before it. A plan stays above it. */
  answer(text: string, continues = false): void {
    if (!text || !this.current) return;
    this.#said = continues && this.#said ? `${this.#said}\n${text}` : text;
    const plan = this.#planned?.turn === this.current && this.#planned.plan;
    this.current.answer = plan ? `${plan}\n\n${this.#said.trim()}` : this.#said;
  }

  plan(text: string): void {
    if (!text.trim() || !this.current) return;
    this.#planned = { turn: this.current, plan: text.trim() };
    this.current.answer = this.#planned.plan;
    this.#said = "";
  }

  get hasPlan(): boolean {
    return this.#planned !== undefined && this.#planned.turn === this.newest;
  }

  /** The app's own prompt to carry out a plan: the work goes with the turn that made the plan. */
  acceptPlan(at: number, plan: string): void {
    if (this.hasPlan) return void (this.current = this.newest);
    this.begin(at, { sender: ACCEPTED_PLAN, prompt: "" });
    this.plan(plan);
  }

  edited(path: string): void {
    if (!path || !this.current) return;
    const files = this.current.files ??= [];
    if (files.length < MAX_FILES && !files.includes(path)) files.push(path);
  }

  get awaitsInbox(): boolean {
    return this.#woken !== undefined;
  }

  /** A tool's result. If it is the inbox that the agent was woken for, that mail is the prompt. */
  toolResult(text: string): void {
    const mail = this.#woken && inboxMail(text);
    if (!mail) return;
    const turn = this.#woken!;
    if (turn.sender === UNNAMED) Object.assign(turn, mail);
    else if (turn.prompt.length < TRIM_EVERY) turn.prompt += `\n\n${mail.prompt}`;
  }

  /** Forgets all but the first `length` turns, as editing an earlier prompt does. */
  rewindTo(length: number): void {
    this.length = Math.min(length, this.length);
    while ((this.#entries.at(-1)?.index ?? -1) >= this.length) this.#entries.pop();
    if (this.#opening && this.#opening.index >= this.length) this.#opening = undefined;
    if (this.length === 0) this.#request = this.#openingPlan = undefined;
    if (this.#lostFrom >= this.length) this.#lostFrom = Infinity;
    this.current = undefined;
  }

  /** The turns that are kept, oldest first. It notes if any that were needed are not among them. */
  finish(): Turn[] {
    const { count = Infinity, isWanted, note, withMail, skimming } = this.reading;
    const all = this.#entries.map(({ turn }) => turn);
    // Work on a plan is no prompt, but it is the owner's to search, and may be all of a session.
    const prompted = all.filter(({ sender }) => sender !== ACCEPTED_PLAN);
    const turns = withMail || skimming || prompted.length === 0 ? all : prompted;
    if (this.#lostFrom < Infinity && turns.filter(isWanted).length < count) {
      note("A very long conversation is without its oldest turns.");
    }
    return turns;
  }

  #trim(): void {
    const { count = Infinity, isWanted, groupOf, oldestFirst } = this.reading;
    const wanted = new Map<string, number>();
    const needed = new Set<Entry>();
    for (const entry of oldestFirst ? this.#entries : this.#entries.toReversed()) {
      if (!(entry.isWanted ??= isWanted(entry.turn))) continue;
      const group = entry.group ??= groupOf?.(entry.turn) ?? "";
      wanted.set(group, (wanted.get(group) ?? 0) + 1);
      if (wanted.get(group)! <= count + SPARE_TURNS) needed.add(entry);
    }
    const kept: Entry[] = [];
    let size = 0;
    for (const [age, entry] of this.#entries.reverse().entries()) {
      const isUseful = needed.has(entry) || age < SPARE_TURNS ||
        (entry.isWanted && size < SPARE_CHARACTERS);
      if (isUseful) size += sizeOf(entry.turn);
      if (isUseful && size <= MAX_CHARACTERS) kept.push(entry);
      else if (entry.isWanted) this.#lostFrom = Math.min(this.#lostFrom, entry.index);
    }
    this.#entries = kept.reverse();
    this.#sizeSinceTrim = 0;
  }
}
