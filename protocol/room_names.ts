import { normalizeName, RELAY_NAME } from "./names.ts";
import { refuse } from "./refusals.ts";

/** Where the reply to a room's request goes: `r-` and the request's id. */
export const channelOf = (requestId: string): string => `r-${requestId}`;

export function requestIdIn(channel: string): string | undefined {
  return normalizeName(channel).match(/^r-([0-9a-f]{32})$/)?.[1];
}

/** A room's names need no invite, so they are a little freer than a team's. */
export function checkRoomName(name: string): void {
  const isValid = /^[a-z0-9][a-z0-9._-]{0,63}$/.test(name) && name !== RELAY_NAME &&
    !requestIdIn(name);
  if (!isValid) throw refuse.badRoomName(name);
}

export function roomName(typed: string): string {
  const name = normalizeName(typed);
  checkRoomName(name);
  return name;
}
