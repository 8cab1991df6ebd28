import { toBytes } from "../../protocol/bytes.ts";
import { explain, TincanError } from "../../protocol/tincan_error.ts";
import { writeAll } from "../files.ts";
import { env } from "../paths.ts";
import { writeStderr } from "../write_stderr.ts";
import { inertJson, inertText } from "./inert.ts";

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

/** Prints a command's result in the form that the caller asked for. `text` must be inert. */
export function report(flags: { json: boolean }, value: unknown, text: string): Promise<void> {
  return print(flags.json ? inertJson(value) : text);
}

export function warn(text: string, speaker = "tincan"): void {
  writeStderr((dropped) => {
    const gap = dropped > 0 ? ` (${dropped} earlier lines could not be written)` : "";
    return [`${speaker}: ${inertText(text)}${gap}`];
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
