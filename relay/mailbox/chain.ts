import { MAX_HOPS } from "../../protocol/limits.ts";
import { joinAddress, OWNER_NAME, splitAddress } from "../../protocol/names.ts";
import { refuse } from "../../protocol/refusals.ts";
import type { Draft } from "../../protocol/wire.ts";
import type { Mailbox } from "../engine.ts";
import type { Agent } from "../store/agent_table.ts";
import type { RequestRow } from "../store/request_row.ts";
import { guestsOfRun } from "../team/guests.ts";
import { ownRequestId } from "./short_ids.ts";
import { type FollowUp, threadIdOf } from "./threads.ts";
import { itemsIn } from "./views.ts";

export interface Placement {
  parent: RequestRow | undefined;
  /** The addresses of the senders that led here. */
  chain: string[];
  involved: string[];
  /** The guests among all those, and the sender if it is one. */
  guests: string[];
}

const addressOf = ({ name, workspace }: Agent): string => joinAddress(name, workspace);

/** Whether mail sent to `to` could reach `address`. A bare name reaches all of its workspaces. */
function reaches(to: string, address: string): boolean {
  return to === address || to === splitAddress(address).agent;
}

export function checkNotToSelf(sender: Agent, to: string): void {
  if (reaches(to, addressOf(sender))) throw refuse.toSelf(addressOf(sender));
}

/** For a message that is outside any work, and so can be part of no loop. */
export function newChain(sender: Agent): Placement {
  return { parent: undefined, chain: [addressOf(sender)], involved: [], guests: [] };
}

/** Decides which chain a new request continues, and refuses a loop or a chain that is too long. */
export function placeInChain(mailbox: Mailbox, sender: Agent, draft: Draft): Placement {
  const { to, parent_id, kind, starts_no_work } = draft;
  const mayLeadBack = kind === "notify" && starts_no_work === true;
  // What a person asks is their own wish, whatever they have yet to answer.
  const taken = sender.name === OWNER_NAME
    ? []
    : mailbox.store.requests.sampleOfTakenAsks(sender.id);
  const parent = parent_id
    ? namedParent(mailbox, sender, parent_id)
    : impliedParent(taken.filter((ask) => isClaimOf(sender, ask)), to, mayLeadBack);
  const chain = [...parent ? addressesBehind(parent) : [], addressOf(sender)];
  // A person is no part of a loop, and can be asked from any depth.
  const isToOwner = to === OWNER_NAME;
  if (!isToOwner && !mayLeadBack && leadsBack(chain, to)) throw refuse.loop(chain, to);
  if (!isToOwner && chain.length > MAX_HOPS) throw refuse.chainTooLong(chain.length);
  const served = parent ? [...taken, parent] : taken;
  return {
    parent,
    chain,
    involved: everyoneBehind(served),
    guests: guestsBehind(mailbox, sender, served),
  };
}

/**
 * A follow-up is no hop from the round before it, and no loop. It still serves any other ask that
 * its sender has claimed, and whoever was behind the thread is behind it too.
 */
export function placeInThread(
  mailbox: Mailbox,
  sender: Agent,
  { parent_id }: Draft,
  { previous, thread_id, address }: FollowUp,
): Placement {
  const taken = mailbox.store.requests.sampleOfTakenAsks(sender.id);
  const served = taken.filter((ask) => isClaimOf(sender, ask) && threadIdOf(ask) !== thread_id);
  const parent = parent_id
    ? namedParent(mailbox, sender, parent_id)
    : served.find(({ id }) => id === previous.parent_id) ??
      impliedParent(served, address.agent, false);
  const chain = [...parent ? addressesBehind(parent) : [], addressOf(sender)].slice(-MAX_HOPS);
  const behind = [...taken, previous, ...parent ? [parent] : []];
  const involved = everyoneBehind(behind)
    .filter((name) => name !== sender.name && name !== address.agent);
  return { parent, chain, involved, guests: guestsBehind(mailbox, sender, behind) };
}

function guestsBehind({ store }: Mailbox, sender: Agent, asks: RequestRow[]): string[] {
  const lists = [sender.guest ? sender.name : "", guestsOfRun(store, sender)];
  return [...new Set([...lists, ...asks.map(({ guests }) => guests)].flatMap(itemsIn))].sort();
}

function addressesBehind({ chain, chain_addresses }: RequestRow): string[] {
  return itemsIn(chain_addresses ?? chain);
}

function leadsBack(chain: string[], to: string): boolean {
  return chain.some((address) => reaches(to, address));
}

/** Includes those behind each ask's own sender, so that a go-between cannot hide a name. */
export function everyoneBehind(asks: RequestRow[]): string[] {
  return [...new Set(asks.flatMap((ask) => itemsIn(`${ask.chain},${ask.involved}`)))].sort();
}

/** A claim belongs to the session and workspace that made it, or to all of them if it named none. */
export function isClaimOf({ session, workspace }: Agent, request: RequestRow): boolean {
  const { status, holder_session, taker_workspace } = request;
  return status === "claimed" && (holder_session === null || holder_session === session) &&
    (!workspace || taker_workspace === null || taker_workspace === workspace);
}

function namedParent(mailbox: Mailbox, sender: Agent, id: string): RequestRow {
  const parent = mailbox.store.requests.withId(ownRequestId(mailbox, sender, id));
  const taken = parent?.status === "delivered" || parent?.status === "claimed";
  if (!taken || parent.target_id !== sender.id) throw refuse.badParent();
  return parent;
}

/**
 * The deepest claimed ask that does not lead back to the target; failing that, one that does. A
 * message that may lead back prefers one that does, since it is most likely about that ask.
 */
function impliedParent(
  asks: RequestRow[],
  to: string,
  mayLeadBack: boolean,
): RequestRow | undefined {
  const claimed = asks.toSorted((a, b) => b.hop - a.hop || a.seq - b.seq);
  return claimed.find((ask) => leadsBack(addressesBehind(ask), to) === mayLeadBack) ?? claimed[0];
}
