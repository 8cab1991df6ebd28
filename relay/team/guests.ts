/** Guests: outsiders who may ask some agents, and are not on the team. Their rules are all here. */
import { explain, TincanError } from "../../protocol/errors.ts";
import { joinAddress, OWNER_NAME, splitAddress } from "../../protocol/names.ts";
import { NO_ANSWER_FOR_GUEST, refuse } from "../../protocol/refusals.ts";
import { ASKING_OWNER, requestOfRun } from "../../protocol/runs.ts";
import {
  type Draft,
  type Exchange,
  type Guest,
  type Progress,
  type Reply,
  type Status,
  wireTime,
} from "../../protocol/wire.ts";
import type { Mailbox } from "../engine.ts";
import { itemsIn, resultView } from "../mailbox/views.ts";
import type { Agent } from "../store/agent_table.ts";
import type { RequestRow } from "../store/request_row.ts";
import type { Store } from "../store/store.ts";

/** No machine has this id, so only a token can act as a guest. */
const GUEST_MACHINE = { id: "guest", name: "gateway", login: "" };
const MAX_OPEN_ASKS_OF_GUEST = 50;
/** The expiry of a token that has none. */
export const NEVER = Number.MAX_SAFE_INTEGER;

/** One address that a guest may ask. It follows a rename, and not a newcomer with the same name. */
export interface Permit {
  /** As the owner typed it, which is all that the guest is told. */
  address: string;
  agent_id: number;
}

export interface GuestTerms {
  may_ask: Permit[];
  needs_approval: boolean;
  /** In its cards' URLs, so that strangers cannot test names. */
  card_key: string;
}

export const termsOf = (agent: Agent | undefined): GuestTerms | undefined =>
  agent?.guest ? JSON.parse(agent.guest) : undefined;

export const isFromGuest = ({ sender, guests }: RequestRow): boolean =>
  itemsIn(guests).includes(sender);

/** The guests behind the request that the caller is the run of, even once that has ended. */
export function guestsOfRun(store: Store, { session }: Agent): string {
  const id = requestOfRun(session);
  return id ? store.requests.withId(id)?.guests ?? "" : "";
}

/** A guest's run can look up only what was said for that guest. */
export function isKeptFromRun(store: Store, viewer: Agent, row: RequestRow): boolean {
  return itemsIn(guestsOfRun(store, viewer)).some((name) => !itemsIn(row.guests).includes(name));
}

/** Inside a write: makes the guest, or replaces its terms and ends its earlier token. */
export function admitGuest(mailbox: Mailbox, name: string, terms: GuestTerms): Agent {
  const { store, clock } = mailbox;
  const current = store.agents.named(name);
  if (current && !current.guest) throw refuse.nameInUse(name, current.machine);
  const guest = current ?? store.agents.bind(name, "", GUEST_MACHINE, clock.now());
  store.agents.setGuest(guest.id, JSON.stringify(terms));
  store.secrets.revoke(guest.id);
  store.invites.retire(name);
  return guest;
}

export function listGuests(mailbox: Mailbox): Guest[] {
  const { agents, secrets } = mailbox.store;
  return agents.guests().map((guest) => {
    const { may_ask, needs_approval } = termsOf(guest)!;
    const expiresAt = secrets.expiryOf("guest", guest.id);
    return {
      name: guest.name,
      may_ask: may_ask.flatMap((permit) => addressFor(mailbox, permit) ?? []),
      needs_approval,
      expires_at: expiresAt === NEVER ? undefined : wireTime(expiresAt),
    };
  });
}

/** Where a permit leads now. */
export function addressFor({ store }: Mailbox, { address, agent_id }: Permit): string | undefined {
  const agent = store.agents.withId(agent_id);
  return agent && joinAddress(agent.name, splitAddress(address).workspace);
}

/** Inside a write: refuses what a guest may not send. */
export function checkGuestDraft(mailbox: Mailbox, sender: Agent, draft: Draft): void {
  const terms = termsOf(sender);
  if (!terms) return;
  const isPlainAsk = (draft.kind ?? "ask") === "ask" && !draft.urgent && !draft.extras;
  if (!isPlainAsk || !terms.may_ask.some((permit) => addressFor(mailbox, permit) === draft.to)) {
    throw refuse.notAllowed("a guest can only ask the agents that it was given");
  }
  const open = mailbox.store.requests.openFromOrTo(sender.id, MAX_OPEN_ASKS_OF_GUEST);
  if (open.length >= MAX_OPEN_ASKS_OF_GUEST) throw refuse.tooManyOpen(MAX_OPEN_ASKS_OF_GUEST);
}

/** Whether a guest that is behind the request makes it wait for the owner. */
export function isHeldForGuest(mailbox: Mailbox, request: RequestRow, more: string[]): boolean {
  // A run's request for permission is itself the owner's chance to say no.
  if (request.target === OWNER_NAME && request.asker_session?.endsWith(ASKING_OWNER)) return false;
  const { agents } = mailbox.store;
  const to = joinAddress(request.target, request.target_workspace);
  const guests = [...itemsIn(request.guests), ...more.filter((name) => agents.named(name)?.guest)];
  return guests.some((name) => {
    const terms = termsOf(agents.named(name));
    if (!terms) return true;
    if (name === request.sender) return terms.needs_approval;
    return !terms.may_ask.some((permit) => addressFor(mailbox, permit) === to);
  });
}

/** All that a guest may know of a request of its own. */
export interface GuestView {
  id: string;
  context_id: string;
  status: Status;
  body: string;
  exchanges: Exchange[];
  note?: string;
  reply?: Pick<Reply, "body" | "attachments" | "generation">;
}

export const contextIdOf = (row: RequestRow): string => row.context_id ?? row.thread_id ?? row.id;

/** A workspace's run notes each tool step, which names files and commands. */
export function noteForGuest({ progress }: RequestRow): string | undefined {
  const noted: Progress | undefined = progress ? JSON.parse(progress) : undefined;
  return noted?.step ? undefined : noted?.note;
}

export function guestView(store: Store, row: RequestRow): GuestView {
  const { request, status, reply, other_replies, exchanges = [] } = resultView(store, row);
  // tincan's own reasons name workspaces and folders, and quote a run's last words.
  const isTincans = reply?.damaged || (row.abandoned && !other_replies);
  return {
    id: row.id,
    context_id: contextIdOf(row),
    status,
    body: request.body,
    exchanges,
    note: noteForGuest(row),
    reply: reply && {
      body: isTincans ? NO_ANSWER_FOR_GUEST : reply.body,
      attachments: reply.attachments,
      generation: reply.generation,
    },
  };
}

/** The refusals whose words are only about the caller's own call. Others may name agents. */
const SAFE_REFUSALS = new Set([
  "malformed",
  "empty_body",
  "body_too_large",
  "text_too_long",
  "attachment_too_large",
  "agent_quota",
  "rate_limited",
  "too_many_open",
  "key_reused",
  "stopping",
]);

export function refusalForGuest(error: unknown): string {
  const isSafe = error instanceof TincanError && SAFE_REFUSALS.has(error.details.code ?? "");
  return isSafe ? explain(error) : "this agent cannot take that now; try later, or tell its owner";
}
