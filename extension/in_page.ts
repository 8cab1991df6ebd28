/// <reference lib="dom" />
import type { PageMap } from "./site.ts";

export interface PageTask {
  action: "look" | "fill" | "check" | "click";
  page: PageMap;
  origin: string;
  text: string;
  /** Null for a new chat. */
  conversation: string | null;
}

/** "done", or the first thing that stands in the way. */
export type PageState =
  | "done"
  | "challenge"
  | "signed_out"
  | "elsewhere"
  | "no_composer"
  | "busy"
  | "other_text"
  | "no_button";

/**
 * The only code that runs in a page, in an isolated world. Chrome copies its source there, so it
 * can use nothing from outside itself. The checks and the click are one task of the page's event
 * loop, so nothing can change between them.
 */
export function inPage({ action, page, origin, text, conversation }: PageTask): PageState {
  const find = (selectors: string[]): HTMLElement | undefined =>
    selectors.flatMap((one) => document.querySelector<HTMLElement>(one) ?? [])[0];
  const composer = find(page.composer);
  const path = location.pathname.replace(/(.)\/$/, "$1");

  const hasChallenge = document.title.startsWith("Just a moment") ||
    find(["#challenge-form", 'iframe[src*="challenges.cloudflare.com"]']);
  if (hasChallenge && !composer) return "challenge";
  if (find(page.signedOut) || page.signedOutPaths.includes(path)) return "signed_out";
  const isMeant = conversation
    ? path.endsWith(page.chatPath + conversation)
    : path === page.newChatPath;
  if (location.origin !== origin || !isMeant) return "elsewhere";
  if (!composer) return "no_composer";
  if (find(page.busy)) return "busy";
  if (action === "look") return "done";

  if (action === "fill") {
    // Selecting everything first replaces a restored draft. A paste would lose blank lines.
    composer.focus();
    getSelection()!.selectAllChildren(composer);
    document.execCommand("insertText", false, text);
    return "done";
  }

  const squeezed = (words: string): string => words.replace(/\s/g, "");
  if (squeezed(composer.textContent ?? "") !== squeezed(text)) return "other_text";
  const button = find(page.send);
  if (!button || button.matches(':disabled, [aria-disabled="true"]')) return "no_button";
  if (action === "click") button.click();
  return "done";
}
