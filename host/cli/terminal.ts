/** Writing to a terminal or a pipe, with other people's text escaped. */
import { formatSize, toBytes } from "../../protocol/bytes.ts";
import { explain, TincanError } from "../../protocol/errors.ts";
import { KIB } from "../../protocol/limits.ts";
import { writeAll } from "../files.ts";
import { env } from "../paths.ts";

/** Controls, line and paragraph separators, and the marks that reorder text. */
// deno-lint-ignore no-control-regex
const CONTROL = /[\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069]/g;

function escapeCharacter(character: string): string {
  return `\\u${character.charCodeAt(0).toString(16).padStart(4, "0")}`;
}

/** Escapes the characters that could control a terminal. Newlines and tabs stay. */
export function escapeText(text: string): string {
  return text.replaceAll("\r\n", "\n")
    .replace(CONTROL, (found) => found === "\n" || found === "\t" ? found : escapeCharacter(found));
}

/** The same, with newlines and tabs turned into spaces. */
export function escapeLine(text: string): string {
  return text.replace(/[\r\n\t]+/g, " ").replace(CONTROL, escapeCharacter);
}

/** JSON that parses to exactly `value`. `JSON.stringify` alone leaves C1 controls raw. */
export function escapedJson(value: unknown, indent = 2): string {
  return escapeText(JSON.stringify(value, null, indent));
}

/** Escapes invisible characters too, so that a person who approves a text sees all of it. */
export function visibleText(text: string): string {
  // What a screen does not draw, except the three that ordinary text and emoji need.
  const invisible = /(?!\u200c|\u200d|\ufe0f)\p{Default_Ignorable_Code_Point}/gu;
  return escapeText(text).replace(
    invisible,
    (found) => `\\u{${found.codePointAt(0)!.toString(16)}}`,
  );
}

/** Rows as aligned columns, two spaces apart. A column that is empty throughout is left out. */
export function table(rows: string[][], indent = ""): string {
  const widths: number[] = [];
  for (const row of rows) {
    for (const [column, { length }] of row.entries()) {
      widths[column] = Math.max(widths[column] ?? 0, length);
    }
  }
  const align = (cell: string, column: number): string[] =>
    widths[column] ? [cell.padEnd(widths[column])] : [];
  return rows.map((row) => indent + row.flatMap(align).join("  ").trimEnd()).join("\n");
}

/** What comes on stdin. `Deno.stdin.readable` would first load all of Deno's streams. */
export async function* stdinChunks(): AsyncGenerator<Uint8Array> {
  const buffer = new Uint8Array(64 * KIB);
  while (true) {
    const size = await Deno.stdin.read(buffer);
    if (size === null) return;
    yield buffer.slice(0, size);
  }
}

/** Resolves once stdout has taken every byte. Unlike `console.log`, it rejects if it cannot. */
export async function writeStdout(bytes: Uint8Array): Promise<void> {
  try {
    await writeAll(Deno.stdout, bytes);
  } catch (cause) {
    throw new TincanError(`cannot write to stdout: ${explain(cause)}`, { cause });
  }
}

export function print(text: string): Promise<void> {
  return writeStdout(toBytes(`${text}\n`));
}

/** Prints a command's result as JSON or as `text`, which must already be escaped. */
export function report(flags: { json: boolean }, value: unknown, text: string): Promise<void> {
  return print(flags.json ? escapedJson(value) : text);
}

export function warn(text: string, speaker = "tincan"): void {
  writeStderr((dropped) => {
    const gap = dropped > 0 ? ` (${dropped} earlier lines could not be written)` : "";
    return [`${speaker}: ${escapeText(text)}${gap}`];
  });
}

const COLOURS = { bold: 1, dim: 2, red: 31, green: 32, yellow: 33 };
export type Colour = keyof typeof COLOURS;
export type Paint = (colour: Colour, text: string) => string;

export const plain: Paint = (_, text) => text;

/** Colours text only when a person is watching stdout and has not opted out. */
export function stdoutPaint(): Paint {
  if (!Deno.stdout.isTerminal() || env("NO_COLOR") || env("TERM") === "dumb") return plain;
  return (colour, text) => `\x1b[${COLOURS[colour]}m${text}\x1b[0m`;
}

/** Called at each step of a transfer. `total` is undefined when the other side did not say. */
export type Progress = (label: string, done: number, total: number | undefined) => void;

const BAR_WIDTH = 24;
const LABEL_WIDTH = 24;
const CLEAR_LINE = "\r\x1b[K";

/** A bar on stderr when that is a terminal, and nothing otherwise. Disposing of it erases it. */
export function progressBar(): Progress & Disposable {
  const isWatched = Deno.stderr.isTerminal();
  let shown = "";
  const show = (line: string): void => {
    if (isWatched && line !== shown) Deno.stderr.writeSync(toBytes(CLEAR_LINE + line));
    shown = line;
  };
  const update: Progress = (label, done, total) => {
    const name = escapeLine(label).slice(0, LABEL_WIDTH);
    if (!total) return show(`${name} ${formatSize(done)}`);
    const share = Math.min(1, done / total);
    const bar = "#".repeat(Math.floor(share * BAR_WIDTH)).padEnd(BAR_WIDTH, "-");
    show(`${name} [${bar}] ${Math.floor(share * 100)}% of ${formatSize(total)}`);
  };
  return Object.assign(update, { [Symbol.dispose]: () => show("") });
}

let dropped = 0;

/**
 * Writes lines to stderr. A full disk must not stop the work, so lines that cannot be written are
 * dropped. `makeLines` is given the number dropped since the last successful write.
 */
export function writeStderr(makeLines: (dropped: number) => string[]): void {
  const lines = makeLines(dropped);
  try {
    console.error("%s", lines.join("\n"));
    dropped = 0;
  } catch {
    dropped += lines.length;
  }
}
