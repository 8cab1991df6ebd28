/// <reference lib="dom" />
import type { PageMap } from "./site.ts";

export interface PageTask {
  action: "look" | "fill" | "check" | "click" | "erase";
  page: PageMap;
  origin: string;
  text: string;
  /** Earlier messages that were typed and never sent, which the site may have kept as a draft. */
  leftovers: string[];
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
  | "draft"
  | "other_text"
  | "no_button";

/**
 * The only code that runs in a page, in an isolated world. Chrome copies its source there, so it
 * can use nothing from outside itself. The checks and the click are one task of the page's event
 * loop, so nothing can change between them.
 */
export function inPage(task: PageTask): PageState {
  const { action, page, origin, text, leftovers, conversation } = task;
  const find = (selectors: string[]): HTMLElement | undefined =>
    selectors.flatMap((one) => document.querySelector<HTMLElement>(one) ?? [])[0];
  const composer = find(page.composer);
  const path = location.pathname.replace(/(.)\/$/, "$1");

  const hasChallenge = document.title.startsWith("Just a moment") ||
    find([
      "#challenge-form",
      'iframe[src*="challenges.cloudflare.com"]',
      'script[src*="/orchestrate/chl_page/"]',
      'input[name="cf-turnstile-response"]',
    ]);
  if (hasChallenge && !composer) return "challenge";
  if (find(page.signedOut) || page.signedOutPaths.includes(path)) return "signed_out";
  const isRightPage = conversation
    ? path.endsWith(page.chatPath + conversation)
    : path === page.newChatPath;
  if (location.origin !== origin || !isRightPage) return "elsewhere";
  if (!composer) return "no_composer";

  const withoutSpaces = (words: string): string => words.replace(/\s/g, "");
  const typed = withoutSpaces(composer.textContent ?? "");
  const hasOnlyOurText = !composer.querySelector("img") &&
    ["", text, ...leftovers].some((ours) => withoutSpaces(ours) === typed);
  const replaceAll = (command: "insertText" | "delete"): PageState => {
    composer.focus();
    getSelection()!.selectAllChildren(composer);
    document.execCommand(command, false, text);
    return "done";
  };
  if (action === "erase") return hasOnlyOurText && typed ? replaceAll("delete") : "other_text";

  const box = composer.closest("form") ?? composer.closest("fieldset") ?? composer.parentElement!;
  // In any language, an attached file shows its name.
  const showsFileName = (part: Element): boolean => {
    const own = `${part.children.length ? "" : part.textContent} ${part.ariaLabel ?? ""}`;
    return !composer.contains(part) && !part.matches("script, style, a, a *") &&
      /\S\.[a-z][a-z\d]{1,4}(?![\w.(])/.test(own.replaceAll(location.host, ""));
  };
  const hasFiles = box.querySelector(page.attached.join()) ||
    [...box.querySelectorAll("*")].some(showsFileName) ||
    [...box.querySelectorAll("input")].some(({ files }) => files?.length);
  if (hasFiles) return "draft";
  if (find(page.busy)) return "busy";
  if (action === "look") return hasOnlyOurText ? "done" : "draft";
  // A paste would lose blank lines.
  if (action === "fill") return hasOnlyOurText ? replaceAll("insertText") : "draft";

  if (!hasOnlyOurText || typed !== withoutSpaces(text)) return "other_text";
  const button = find(page.send);
  if (!button || button.matches(':disabled, [aria-disabled="true"]')) return "no_button";
  if (action === "click") button.click();
  return "done";
}
