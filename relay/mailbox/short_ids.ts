/**
 * Finds the id that a caller has typed the start of. Only what that caller may see is a match, so a
 * guess reveals nothing. With no match the text is given back, to be refused as any unknown id is.
 */
import { MIN_ID_PREFIX, SHORT_ID_BYTES } from "../../protocol/limits.ts";
import { refuse } from "../../protocol/refusals.ts";
import type { Mailbox } from "../engine.ts";
import type { Agent } from "../store/agent_table.ts";
import type { AttachmentRow } from "../store/attachment_table.ts";
import type { RequestRow } from "../store/request_row.ts";

export function fullRequestId(
  { store, policy }: Mailbox,
  typed: string,
  maySee: (request: RequestRow) => boolean,
): string {
  if (isWhole(typed, policy.shortRequestIds ? SHORT_ID_BYTES : policy.idBytes)) return typed;
  return onlyMatch(typed, (prefix) => idsOf(store.requests.startingWith(prefix).filter(maySee)));
}

/** Among the requests that the agent sent or was sent. */
export function ownRequestId(mailbox: Mailbox, agent: Agent, typed: string): string {
  return fullRequestId(mailbox, typed, (request) => isPartyTo(agent, request));
}

export function isPartyTo({ id }: Agent, request: RequestRow): boolean {
  return request.sender_id === id || (request.target_id === id && !request.withheld);
}

export function fullAttachmentId(
  { store, policy }: Mailbox,
  typed: string,
  maySee: (attachment: AttachmentRow) => boolean,
): string {
  if (isWhole(typed, policy.idBytes)) return typed;
  return onlyMatch(typed, (prefix) => idsOf(store.attachments.startingWith(prefix).filter(maySee)));
}

/** The message, with the full ids of the uploads that it names. */
export function withFullUploadIds<Message extends { attachments?: { id: string }[] }>(
  mailbox: Mailbox,
  agent: Agent,
  message: Message,
): Message {
  if (!message.attachments) return message;
  const isOwn = ({ uploader_id }: AttachmentRow): boolean => uploader_id === agent.id;
  const attachments = message.attachments
    .map(({ id }) => ({ id: fullAttachmentId(mailbox, id, isOwn) }));
  return { ...message, attachments };
}

export function fullGroupId({ store }: Mailbox, agent: Agent, typed: string): string {
  // Every group that tincan makes starts with that word, so it does not count.
  if (typed.replace(/^group-/i, "").length < MIN_ID_PREFIX) return typed;
  return onlyMatch(typed, (prefix) => store.requests.groupsStartingWith(agent.id, prefix));
}

function isWhole(typed: string, bytes: number): boolean {
  return typed.length === 2 * bytes && typed === typed.toLowerCase();
}

function onlyMatch(typed: string, find: (prefix: string) => string[]): string {
  const matches = typed.length < MIN_ID_PREFIX ? [] : find(typed.toLowerCase());
  if (matches.length > 1) throw refuse.ambiguousId(typed, matches);
  return matches[0] ?? typed;
}

const idsOf = (rows: { id: string }[]): string[] => rows.map(({ id }) => id);
