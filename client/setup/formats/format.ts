/**
 * What JSON, TOML and YAML have in common. A parser says where each setting is, and an edit changes
 * that stretch of the text. No file is ever serialized again, so every other byte stays.
 */
import { type KeyPath, startsWith } from "../key_path.ts";

export interface Span {
  start: number;
  end: number;
}

/** A key with its value, an element of a list, a TOML section, or the whole document. */
export interface Item extends Span {
  keyPath: KeyPath;
  /** Where the last keys of the path are written. A dotted key has several. */
  keys: Span[];
  valueStart: number;
  /** Whether its children are between brackets and separated by commas, rather than by lines. */
  bracketed: boolean;
  children: Item[];
}

export interface Format {
  parse(text: string): unknown;
  /** The document as items. It may leave out those that are not on the way to `keyPath`. */
  outline(text: string, keyPath: KeyPath): Item;
  key(name: string): string;
  /** Adds a value that is absent. `parent` is the deepest item on the way to it. */
  add(text: string, parent: Item, keyPath: KeyPath, value: unknown): string;
  replace(text: string, item: Item, value: unknown): string;
}

export function setValue(format: Format, text: string, keyPath: KeyPath, value: unknown): string {
  const item = deepest(format.outline(text, keyPath), keyPath);
  return item.keyPath.length === keyPath.length
    ? format.replace(text, item, value)
    : format.add(text, item, keyPath, value);
}

export function removeValue(format: Format, text: string, keyPath: KeyPath): string {
  const [found] = itemsOf(format.outline(text, keyPath), keyPath);
  if (!found) return text;
  const { item, parent } = found;
  const rest = parent.bracketed
    ? removeFromBrackets(text, parent, item)
    : removeLines(text, withBlankLineAbove(text, item.start), item.end);
  // A TOML table can be spread over the file. In a list, the index now means the next element.
  return typeof keyPath.at(-1) === "number" ? rest : removeValue(format, rest, keyPath);
}

/** The blank line above a TOML section belongs to it. */
function withBlankLineAbove(text: string, start: number): number {
  const blank = text[start] === "[" && text.slice(0, start).match(/(?<=\n|\r(?!\n))(\r\n?|\n)$/);
  return blank ? start - blank[0].length : start;
}

export function renameKey(format: Format, text: string, keyPath: KeyPath, name: string): string {
  return itemsOf(format.outline(text, keyPath), keyPath).reduceRight((text, { item }) => {
    const { start, end } = item.keys.at(keyPath.length - item.keyPath.length - 1)!;
    return splice(text, start, end, format.key(name));
  }, text);
}

export function deepest(item: Item, keyPath: KeyPath): Item {
  const child = item.children.filter((child) => startsWith(keyPath, child.keyPath))
    .sort((a, b) => a.keyPath.length - b.keyPath.length).at(-1);
  return child ? deepest(child, keyPath) : item;
}

/** The items that together make up the value at `keyPath`, in the order of the text. */
function itemsOf(parent: Item, keyPath: KeyPath): { item: Item; parent: Item }[] {
  return parent.children.flatMap((item) =>
    startsWith(item.keyPath, keyPath) ? [{ item, parent }] : itemsOf(item, keyPath)
  );
}

/** Adds a last child. It has lines of its own if the closing bracket does. */
export function addInBrackets(text: string, parent: Item, inline: string, lines = inline): string {
  const last = parent.children.at(-1);
  const close = parent.end - 1;
  if (!startsLine(text, close)) {
    return last ? insert(text, last.end, `, ${inline}`) : insert(text, close, inline);
  }
  const indent = last && startsLine(text, last.start)
    ? indentAt(text, last.start)
    : indentAt(text, close) + indentUnit(text);
  const endsWithComma = last && commaIn(text, last.end, close) !== undefined;
  const added = indented(lines, indent) + (endsWithComma ? ",\n" : "\n");
  const longer = insert(text, lineStart(text, close), added);
  return last && !endsWithComma ? insert(longer, last.end, ",") : longer;
}

function removeFromBrackets(text: string, { children, end }: Item, item: Item): string {
  const at = children.indexOf(item);
  const previous = children[at - 1];
  const next = children[at + 1];
  if (previous && text.slice(previous.end, item.start) === ", ") {
    return splice(text, previous.end, item.end);
  }
  const commaAfter = commaIn(text, item.end, next?.start ?? end);
  if (commaAfter !== undefined) return cut(splice(text, commaAfter, commaAfter + 1), item);
  const commaBefore = previous && commaIn(text, previous.end, item.start);
  const rest = cut(text, item);
  return commaBefore === undefined ? rest : splice(rest, commaBefore, commaBefore + 1);
}

/** Looks between two items, where there is nothing else but space and comments. */
function commaIn(text: string, start: number, end: number): number | undefined {
  const marks = text.slice(start, end).matchAll(/(?:\/\/|#)[^\r\n]*|\/\*[^]*?\*\/|,/g);
  const comma = marks.find(([mark]) => mark === ",");
  return comma && start + comma.index;
}

/** Takes out a span, and its line if nothing else is on it. */
function cut(text: string, { start, end }: Span): string {
  const isAlone = startsLine(text, start) && !text.slice(end, lineEnd(text, end)).trim();
  return isAlone ? removeLines(text, start, end) : splice(text, start, end);
}

function removeLines(text: string, start: number, end: number): string {
  const before = text.slice(0, lineStart(text, start));
  const after = text.slice(lineEnd(text, end));
  return after ? before + after.replace(/^(\r\n?|\n)/, "") : before.replace(/(\r\n?|\n)$/, "");
}

/** Adds lines below the line that `at` is on. */
export function addBelow(text: string, at: number, lines: string): string {
  return insert(text, lineEnd(text, at), `\n${lines}`);
}

/** Adds lines at the end. A file that had no final newline still has none. */
export function addAtEnd(text: string, lines: string): string {
  return insert(text, text.length, /[^\r\n]$/.test(text) ? `\n${lines}` : `${lines}\n`);
}

/** Replaces a stretch of the text. New lines end as the text's own do. */
export function splice(text: string, start: number, end: number, added = ""): string {
  const newline = text.match(/\r\n?|\n/)?.[0] ?? "\n";
  return text.slice(0, start) + added.replaceAll("\n", newline) + text.slice(end);
}

export function insert(text: string, at: number, added: string): string {
  return splice(text, at, at, added);
}

export function lineStart(text: string, at: number): number {
  while (at > 0 && !"\r\n".includes(text[at - 1]!)) at--;
  return at;
}

export function lineEnd(text: string, at: number): number {
  while (at < text.length && !"\r\n".includes(text[at]!)) at++;
  return at;
}

export function startsLine(text: string, at: number): boolean {
  return !text.slice(lineStart(text, at), at).trim();
}

export function indentAt(text: string, at: number): string {
  return text.slice(lineStart(text, at)).match(/^[ \t]*/)![0];
}

export function indentUnit(text: string): string {
  return text.match(/^[ \t]+(?=["'\w])/m)?.[0] ?? "  ";
}

export function indented(lines: string, indent: string): string {
  return indent + lines.replaceAll("\n", `\n${indent}`);
}

/** A value on one line. `pair` writes one member of a table. */
export function inlineValue(value: unknown, pair: (key: string, value: unknown) => string): string {
  if (Array.isArray(value)) return `[${value.map((item) => inlineValue(item, pair)).join(", ")}]`;
  if (typeof value === "string") return quoted(value);
  if (typeof value !== "object" || value === null) return String(value);
  return `{ ${Object.entries(value).map(([key, item]) => pair(key, item)).join(", ")} }`;
}

/** A string that all three formats read alike. JSON alone would allow these characters bare. */
export function quoted(text: string): string {
  const escape = (mark: string): string => `\\u${mark.charCodeAt(0).toString(16).padStart(4, "0")}`;
  return JSON.stringify(text).replace(/[\x7f-\x9f\u2028\u2029]/g, escape);
}
