/** Work for a guest stays on the team, since home and rooms have no gates. */
import { TincanError } from "../protocol/errors.ts";
import { env } from "../host/paths.ts";
import type { AgentContext } from "./context.ts";
import { MAILBOX_LABEL } from "./mailboxes.ts";

/** Set for a run that a guest is behind. */
export const guestsOfThisRun = (): string | undefined => env("TINCAN_GUESTS");

export function notForGuest(what: string, guests: string): TincanError {
  return new TincanError(`${what} is not available during work for a guest (${guests})`, {
    code: "for_guest",
    hint: "do without it, or finish that work first",
  });
}

/** Refuses a message at home or in a room, while the sender has a guest's request claimed. */
export async function checkStaysOnTeam({ several }: AgentContext): Promise<void> {
  if (!several || several.name === "team" || !several.all.names.includes("team")) return;
  // The relay's answer brings the claims with it.
  await several.all.teammates();
  const { openClaims } = (await several.all.open("team")).client;
  const guests = openClaims.find((claim) => claim.guests)?.guests;
  if (guests) throw notForGuest(MAILBOX_LABEL[several.name], guests.join(", "));
}
