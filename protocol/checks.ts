/** Checks of what people and models type, which both sides of the wire make. */
import { toBytes } from "./bytes.ts";
import { TincanError } from "./errors.ts";
import { MAX_BODY_BYTES } from "./limits.ts";
import { normalizeName, OWNER_NAME, RELAY_NAME, WORKSPACE_NAME } from "./names.ts";
import { refuse } from "./refusals.ts";

export function checkBodySize(body: string): void {
  // No UTF-16 unit takes over three bytes, so most texts need no encoding.
  if (3 * body.length <= MAX_BODY_BYTES) return;
  if (toBytes(body).length > MAX_BODY_BYTES) throw refuse.bodyTooLarge();
}

/** For a note, a question or an answer, which must say something, and briefly. */
export function checkShortText(text: string, maxBytes: number, tooLongStatus: 400 | 413): void {
  if (text.trim() === "") throw refuse.emptyBody();
  if (toBytes(text).length > maxBytes) throw refuse.textTooLong(tooLongStatus, maxBytes);
}

/** Where the reply to a room's request goes: `r-` and the request's id. */
export const channelOf = (requestId: string): string => `r-${requestId}`;

/** The id in a channel, or the start of one. */
export function requestIdIn(channel: string): string | undefined {
  return normalizeName(channel).match(/^r-([0-9a-f]{6,32})$/)?.[1];
}

/** A shortened channel could equally be somebody's name. */
export function isWholeChannel(text: string): boolean {
  return requestIdIn(text)?.length === 32;
}

/** A room's names need no invite, so they are a little freer than a team's. */
export function checkRoomName(name: string): void {
  if (name === OWNER_NAME) return;
  const isValid = /^[a-z0-9][a-z0-9._-]{0,63}$/.test(name) && name !== RELAY_NAME &&
    !isWholeChannel(name);
  if (!isValid) throw refuse.badRoomName(name);
}

export function checkWorkspace(name: string | undefined): void {
  if (name !== undefined && !WORKSPACE_NAME.test(name)) throw refuse.badWorkspace(name);
}

export function roomName(typed: string): string {
  const name = normalizeName(typed);
  checkRoomName(name);
  return name;
}

export const isGroupId = (id: string): boolean => /^group-/i.test(id.trim());

/** A typed id as one segment of a URL's path. Anything that could leave the segment is refused. */
export function pathPart(id: string): string {
  const part = requestIdIn(id) ?? id.trim();
  if (/^[\w-]{1,64}$/.test(part)) return part;
  throw new TincanError(`"${part.slice(0, 64)}" is not an id`, {
    hint: "copy it exactly as tincan printed it",
  });
}
