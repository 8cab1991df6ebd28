/** The one model that all sources are read into. */
import type { Image } from "../client/service/images.ts";

/** A prompt and its answer. Times are Unix milliseconds. */
export interface Turn {
  at: number;
  prompt: string;
  answer: string;
  images: Image[];
  /** A script gave the prompt, as with `codex exec` or `claude -p`. */
  unattended?: boolean;
  /**
   * Set if another agent began the turn, so that the prompt is not the owner's words: its name, or
   * "another agent". A run's request is also `unattended`.
   */
  sender?: string;
  /** The paths of the files that were edited, as the app recorded them. */
  files?: string[];
}

export interface Conversation {
  id: string;
  title: string;
  cwd?: string;
  /** The git branch that the app last recorded. */
  branch?: string;
  /** Oldest first. A very long conversation keeps only the wanted turns and the newest. */
  turns: Turn[];
}

export interface Reading {
  isWanted(turn: Turn): boolean;
  /** Only so many of the wanted turns are needed, the newest. By default all are. */
  count?: number;
  /** Sorts the wanted turns into groups, and `count` is then for each. */
  groupOf?(turn: Turn): string;
  /** The oldest of the wanted turns are needed instead. */
  oldestFirst?: boolean;
  /** For a search. A reader may use it to pass over most of a long conversation. */
  skimming?: Skimming;
  /** Also gives the turns that other agents began in the owner's sessions. Runs are always given. */
  withMail?: boolean;
  /** Also gives the turns that a fork has from its parent, which otherwise count only there. */
  withInherited?: boolean;
  /** A prompt from before this time must not become the conversation's title. */
  since?: number;
  /** Tells the asker of something that makes the answer partial. */
  note(text: string): void;
}

export interface Skimming {
  /** A turn that holds none of these, in any case and even as part of a word, is not wanted. */
  words: string[];
  /** Which stretches of a file to read, from `from` on. It is scanned only the first time. */
  ranges(file: string, scan: () => Stretch[], from?: number): [start: number, end: number][];
}

/** Some consecutive turns that have not been read. */
export interface Stretch {
  /** Where it starts, in whatever its reader counts. It ends where the next one starts. */
  start: number;
  /** The index of the earliest stretch that a row here undoes or repeats, or else its own. */
  reach: number;
  /** It is read whatever it holds. */
  isPinned?: boolean;
  mayWin(isRival: (prospect: Prospect) => boolean): boolean;
}

/** The most that an unread turn could offer, and when. Each set of words has a bit for each word. */
export interface Prospect {
  held: number;
  /** Those in its prompt. */
  typed: number;
  /** Those in the paths of edited files. */
  edited: number;
  from: number;
  to: number;
}

/** A conversation that has not been opened yet. */
export interface Candidate {
  id: string;
  /** No prompt in it is newer than this. */
  changedAt: number;
  /** Present if the listing gives it, so that a list need not open the conversation. */
  title?: string;
  /**
   * False if none of the words is in its title, prompts, answers or paths, as for `Skimming.words`.
   * Much cheaper than reading it. A site's conversations lack this.
   */
  mayHold?(words: string[]): Promise<boolean>;
  read(reading: Reading): Promise<Conversation>;
}

export interface Source {
  /** Set for a site, which limits how often the owner's account may read. */
  readLimit?: number;
  /** Newest first. It gives more than `count` if there are more, up to its `readLimit`. */
  candidates(count: number): Promise<Candidate[]>;
  /** A local app's ids are its session ids. Either end of one will do, in any case. */
  withId(id: string): Promise<Pick<Candidate, "id" | "read">[]>;
}

/** The start of a text, with an ellipsis if there is more. It never splits a surrogate pair. */
export function excerpt(text: string, length: number): string {
  if (text.length <= length) return text;
  return `${text.slice(0, length).replace(/[\ud800-\udbff]$/, "").trimEnd()}…`;
}

export function oneLine(text: string, length: number): string {
  return excerpt(excerpt(text, 4 * length).replace(/\s+/g, " ").trim(), length);
}
