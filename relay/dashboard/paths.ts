import type { MailboxName } from "../../protocol/wire.ts";
import type { Engine } from "../engine.ts";

export const DASHBOARD_PATH = "/ui";

/** Sent by the page's script. Another site cannot add a header without a preflight, which fails. */
export const PAGE_HEADER = "X-Tincan-Page";

/** Sent by `tincan dashboard`: the mailboxes that it serves, for the page to offer. */
export const MAILBOXES_HEADER = "X-Tincan-Mailboxes";

export function isDashboardPath(path: string): boolean {
  return path === DASHBOARD_PATH || path.startsWith(`${DASHBOARD_PATH}/`);
}

export function mailboxName({ home, admit }: Engine): MailboxName {
  return home ? "home" : admit ? "room" : "team";
}

export const chainLink = (id: string): string => `?chain=${id}#request-${id}`;
