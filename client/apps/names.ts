/** What sessions are called, and which one a typed name means. */
import { DAY, HOUR } from "../../protocol/duration.ts";
import {
  ifPresent,
  readTextIfPresent,
  removeIfPresent,
  writePrivateFile,
} from "../../host/files.ts";
import { basename } from "../../host/pathname.ts";
import { sha256 } from "../../host/sha256.ts";
import { slugOf } from "../home/addresses.ts";
import type { LiveSession } from "./live_session.ts";
import { filesIn, tincanHome } from "./records.ts";

type Nameable = Pick<LiveSession, "app" | "id" | "key" | "title" | "cwd">;

export interface Address {
  slug: string;
  /** `slug.suffix`, which no other peer in the list has. */
  qualified: string;
  /** `app:slug.suffix`. */
  canonical: string;
  /** The shortest form that is this peer's alone. */
  name: string;
  /** For a person: an unnamed session is shown by its folder. */
  label: string;
}

export type Peer = LiveSession & Address;

const UNNAMED = "thread";

/** An id's last hex digits. Its first would not do: ids that are ordered by time start alike. */
export function suffixOf(id: string): string {
  return id.toLowerCase().replace(/[^0-9a-f]/g, "").slice(-3);
}

/** Gives every session an address of its own, however alike their titles and ids are. */
export function withAddresses<S extends Nameable>(sessions: S[]): (S & Address)[] {
  const slugFor = ({ title }: S): string => slugOf(title) || UNNAMED;
  const tails = ({ id, key }: S): string[] => [suffixOf(id), id.toLowerCase(), slugOf(key)];
  return sessions.map((session) => {
    const { app, id, title, cwd } = session;
    const slug = slugFor(session);
    const namesakes = sessions.filter((other) => other !== session && slugFor(other) === slug);
    const taken = namesakes.flatMap(tails);
    const tail = tails(session).find((tail) => tail && !taken.includes(tail)) ??
      sessions.indexOf(session);
    const qualified = `${slug}.${tail}`;
    const isNamed = slugOf(title) !== "";
    const name = isNamed && namesakes.length === 0 ? slug : qualified;
    const label = isNamed ? name : `${title ?? (basename(cwd ?? "") || app.id)} · ${id.slice(-4)}`;
    return { ...session, slug, qualified, canonical: `${app.id}:${qualified}`, name, label };
  });
}

export interface Unresolved {
  refusal: "peer_unknown" | "peer_ambiguous" | "self_send";
  detail: string;
  candidates: string[];
}

export interface ResolveOptions {
  self?: Nameable & Address;
  /** The key of the session that lately had exactly this name. */
  lastHolder?(name: string): string | undefined;
}

/** The one peer that `typed` means. It never guesses. */
export function resolvePeer<P extends Nameable & Address>(
  typed: string,
  peers: P[],
  { self, lastHolder }: ResolveOptions = {},
): P | Unresolved {
  const wanted = typed.trim().toLowerCase();
  const unknown = (problem: string): Unresolved => ({
    refusal: "peer_unknown",
    detail: `${problem}; ${peers.length > 0 ? "use one of the candidates" : "no peer is running"}`,
    candidates: peers.map(({ name }) => name),
  });
  if (!wanted) return unknown("the peer's name is empty");

  const isExact = (
    { app, slug, id, name, qualified, canonical }: Nameable & Address,
  ): boolean =>
    [name, qualified, canonical, id, `${app.id}:${slug}.${id}`]
      .some((form) => form.toLowerCase() === wanted);
  const isStart = ({ qualified }: Address): boolean => qualified.startsWith(wanted);
  const exact = peers.filter(isExact);
  const matches = exact.length > 0 ? exact : peers.filter(isStart);
  const candidates = matches.map(({ qualified }) => qualified);

  if (exact.length === 0 && self && (isExact(self) || isStart(self))) {
    const detail = `"${wanted}" is this very session; give another peer's whole name`;
    return { refusal: "self_send", detail, candidates };
  }
  if (matches.length > 1) {
    const detail = `"${wanted}" could be several peers; use one of the candidates`;
    return { refusal: "peer_ambiguous", detail, candidates };
  }
  const [match] = matches;
  if (!match) return unknown(`no peer is named "${wanted}"`);
  // Otherwise a message for "deploy", once that has exited, would go to "deploy-eu".
  const formerKey = exact.length === 0 ? lastHolder?.(wanted) : undefined;
  return formerKey && formerKey !== match.key ? unknown(`"${wanted}" is no longer running`) : match;
}

// The names that sessions had lately are kept on disk, since one process often lists the peers
// and another sends.
const REMEMBERED_MS = DAY;
const REFRESH_MS = HOUR;

const folder = (): string => tincanHome("peers", "names");
const fileOf = (name: string): string => `${folder()}/${sha256(name)}`;
const ageOf = (path: string): number =>
  Date.now() - (ifPresent(() => Deno.statSync(path))?.mtime?.getTime() ?? 0);

export function lastHolder(name: string): string | undefined {
  return ageOf(fileOf(name)) < REMEMBERED_MS ? readTextIfPresent(fileOf(name)) : undefined;
}

export function rememberNames(peers: Peer[]): void {
  const keys = new Map(peers.flatMap(({ slug, name, key }) => [[slug, key], [name, key]]));
  const changed = [...keys]
    .filter(([name, key]) => lastHolder(name) !== key || ageOf(fileOf(name)) > REFRESH_MS);
  if (changed.length === 0) return;
  for (const [name, key] of changed) writePrivateFile(fileOf(name), key);
  filesIn(folder(), /^\w+$/).filter((path) => ageOf(path) > REMEMBERED_MS).forEach(removeIfPresent);
}
