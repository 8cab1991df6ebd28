/** Reading and editing other programs' config files. They hold secrets, so errors quote nothing. */
import { isDeepStrictEqual } from "node:util";
import { explain, TincanError } from "../../protocol/tincan_error.ts";
import { ifPresent, readTextIfPresent, writePrivateFile } from "../../host/files.ts";
import { isObject } from "../../host/json_file.ts";
import { formatOf } from "./config_formats.ts";
import { type KeyPath, withValue } from "./key_path.ts";

export interface Place {
  file: string;
  keyPath: KeyPath;
}

/** Each parser has its own name for the line. */
interface ParseError {
  line?: number;
  lineNumber?: number;
  linePos?: { line: number }[];
}

/** The file's content, or undefined if it is absent. */
export function readConfigFile(file: string): unknown {
  let text: string | undefined;
  try {
    text = readTextIfPresent(file);
  } catch (cause) {
    throw new TincanError(`cannot read ${file}: ${explain(cause)}`, { cause });
  }
  try {
    return text === undefined ? undefined : formatOf(file).parse(text);
  } catch (error) {
    const { line, lineNumber, linePos } = error as ParseError;
    const at = line ?? lineNumber ?? linePos?.[0]?.line;
    throw new TincanError(`${file} has a syntax error${at ? ` at line ${at}` : ""}`, {
      hint: "correct it in an editor",
    });
  }
}

/**
 * Sets one value, or with undefined removes it, keeping comments and layout.
 * The file is left alone unless the result reads back as exactly that one change.
 */
export function editConfigFile({ file, keyPath }: Place, value: unknown): void {
  const content = readConfigFile(file) ?? {};
  const text = exactText(file);
  const { parse, edit } = formatOf(file);
  let edited: string;
  try {
    edited = edit(text, keyPath, value);
    const expected = withValue(content, keyPath, value);
    if (!isDeepStrictEqual(comparable(parse(edited)), comparable(expected))) {
      throw new Error("the edit does not read back as meant");
    }
  } catch (cause) {
    const change = value === undefined ? "remove" : "set";
    const hint = `${change} ${keyPath.join(".")} there by hand, then run this again`;
    throw new TincanError(`cannot safely edit ${file}`, { hint, cause });
  }
  // People keep these files as links into a folder of dotfiles.
  const real = ifPresent(() => Deno.realPathSync(file));
  const mode = real && Deno.statSync(real).mode;
  writePrivateFile(real ?? file, edited);
  if (mode) Deno.chmodSync(real, mode & 0o777);
}

/** Bytes that are not UTF-8 would be written back as U+FFFD. */
function exactText(file: string): string {
  const bytes = ifPresent(() => Deno.readFileSync(file));
  try {
    return new TextDecoder("utf-8", { fatal: true }).decode(bytes);
  } catch (cause) {
    const hint = "save it as UTF-8, then run this again";
    throw new TincanError(`cannot safely edit ${file}, which is not UTF-8 text`, { hint, cause });
  }
}

/** Plain objects without their empty tables: in TOML, a table vanishes with its last entry. */
function comparable(content: unknown): unknown {
  if (Array.isArray(content)) return content.map(comparable);
  if (!isObject(content) || content instanceof Date) return content;
  return Object.fromEntries(
    Object.entries(content).map(([key, item]) => [key, comparable(item)])
      .filter(([, item]) => item !== undefined && !isDeepStrictEqual(item, {})),
  );
}
