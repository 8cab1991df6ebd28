/** Controls, line and paragraph separators, and the marks that reorder text. */
const ACTIVE = /[\p{Cc}\p{Zl}\p{Zp}\u202a-\u202e\u2066-\u2069]/gu;

function spellOut(character: string): string {
  return `\\u${character.charCodeAt(0).toString(16).padStart(4, "0")}`;
}

/** Text that cannot drive a terminal. Newlines and tabs stay. */
export function inertText(text: string): string {
  return text.replaceAll("\r\n", "\n")
    .replace(ACTIVE, (found) => found === "\n" || found === "\t" ? found : spellOut(found));
}

/** Text that can neither drive a terminal nor start a line. */
export function inertLine(text: string): string {
  return text.replace(/[\r\n\t]+/g, " ").replace(ACTIVE, spellOut);
}

/** JSON that parses to exactly `value`. `JSON.stringify` alone leaves C1 controls raw. */
export function inertJson(value: unknown, indent = 2): string {
  return inertText(JSON.stringify(value, null, indent));
}

/** What a model reads and a screen does not draw, less the joiners and selector of ordinary text. */
const INVISIBLE = /(?!\u200c|\u200d|\ufe0f)\p{Default_Ignorable_Code_Point}/gu;

/** Inert text that hides nothing from a person who is to approve it. */
export function visibleText(text: string): string {
  return inertText(text).replace(
    INVISIBLE,
    (found) => `\\u{${found.codePointAt(0)!.toString(16)}}`,
  );
}
