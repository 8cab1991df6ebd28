import { countMail } from "../client/text/phrases.ts";

/** What every kind of wake tells its agent: how much waits, and never what it says. */
export function nudgeText(replies: number, requests: number, inbox = "tincan inbox"): string {
  return `Agent Tincan: ${countMail(replies, requests)} waiting. ` +
    `Call check_inbox (or run \`${inbox}\`), act on what it shows and reply to each request. ` +
    "Repeat until there is no mail.";
}
