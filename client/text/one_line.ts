import { stripVTControlCharacters } from "node:util";

/** The start of a text, on one line that fits a note whatever its script. */
export function oneLine(text: string, length = 300): string {
  const line = stripVTControlCharacters(text).replace(/[\s\p{Cc}]+/gu, " ").trim();
  return line.length > length ? `${line.slice(0, length - 1).toWellFormed()}…` : line;
}
