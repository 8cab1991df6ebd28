/** Reading and editing other programs' config files. They contain secrets, so errors quote nothing. */
import { isUtf8 } from "node:buffer";
import { isDeepStrictEqual } from "node:util";
import { explain, TincanError } from "../../protocol/errors.ts";
import { ifPresent } from "../../host/files.ts";
import { isObject } from "../../host/json_file.ts";
import { rewriteFile } from "../../host/rewrite_file.ts";
import { type Format, removeValue, renameKey, setValue } from "./formats/format.ts";
import { json } from "./formats/json.ts";
import { toml } from "./formats/toml.ts";
import { yaml } from "./formats/yaml.ts";
import { type KeyPath, type Place, valueAt, withValue } from "./key_path.ts";

/** Each parser has its own name for the line. */
interface ParseError {
  line?: number;
  lineNumber?: number;
  linePos?: { line: number }[];
}

const BOM = "\ufeff";

/** The file's content, or undefined if it is absent. */
export function readConfigFile(file: string): unknown {
  const bytes = readBytes(file);
  return bytes && parse(file, bytes);
}

export function readSetting({ file, keyPath }: Place): unknown {
  return valueAt(readConfigFile(file), keyPath);
}

/**
 * Sets one value, or with undefined removes it. Only the parts of it that differ are written.
 * With `newName`, its key is renamed too. The file is left alone unless the result reads back as
 * exactly that change.
 */
export function editConfigFile(place: Place, value: unknown, newName?: string): void {
  rewriteConfig(place.file, (format, before, content) => {
    const keyPath = newName ? place.keyPath.with(-1, newName) : place.keyPath;
    const others = newName ? withValue(content, place.keyPath, undefined) : content;
    const text = newName ? renameKey(format, before, place.keyPath, newName) : before;
    const start = newName ? format.parse(text) : content;
    return {
      text: update(format, text, changeFor(start, keyPath, value)),
      expected: withValue(others, keyPath, value),
    };
  });
}

/** Saves the text that `edit` gives, if that reads back as the content which it expects. */
export function rewriteConfig(
  file: string,
  edit: (format: Format, text: string, content: unknown) => { text: string; expected: unknown },
  tries = 3,
): void {
  const bytes = readBytes(file) ?? new Uint8Array();
  const content = parse(file, bytes) ?? {};
  requireUtf8(file, bytes);
  const whole = new TextDecoder("utf-8", { ignoreBOM: true }).decode(bytes);
  const bom = whole.startsWith(BOM) ? BOM : "";
  const format = formatOf(file);
  let text: string;
  try {
    const edited = edit(format, whole.slice(bom.length), content);
    text = edited.text;
    if (!isSame(format.parse(text) ?? {}, edited.expected)) {
      throw new Error("it reads back differently");
    }
  } catch (cause) {
    throw new TincanError(`cannot safely edit ${file}`, { cause });
  }
  // An open app may have saved the file meanwhile, as Claude Code often does.
  if (Buffer.compare(readBytes(file) ?? new Uint8Array(), bytes) === 0) {
    rewriteFile(file, bom + text);
  } else if (tries > 1) rewriteConfig(file, edit, tries - 1);
  else throw new TincanError(`another program keeps changing ${file}`);
}

/** One setting as it is written in that file's format, for a person to read or paste. */
export function settingText({ file, keyPath }: Place, value: unknown): string {
  return setValue(formatOf(file), "", keyPath, value).trimEnd();
}

export function formatOf(file: string): Format {
  if (/\.toml$/i.test(file)) return toml;
  return /\.ya?ml$/i.test(file) ? yaml : json;
}

function readBytes(file: string): Uint8Array | undefined {
  try {
    return ifPresent(() => Deno.readFileSync(file));
  } catch (cause) {
    throw new TincanError(`cannot read ${file}: ${explain(cause)}`, { cause });
  }
}

function parse(file: string, bytes: Uint8Array): unknown {
  try {
    return formatOf(file).parse(new TextDecoder().decode(bytes));
  } catch (error) {
    requireUtf8(file, bytes);
    const { line, lineNumber, linePos } = error as ParseError;
    const at = line ?? lineNumber ?? linePos?.[0]?.line;
    throw new TincanError(`${file} has a syntax error${at ? ` at line ${at}` : ""}`, {
      hint: "correct it in an editor",
    });
  }
}

/** Other bytes would be written back as U+FFFD. A NUL is the mark of UTF-16. */
function requireUtf8(file: string, bytes: Uint8Array): void {
  if (isUtf8(bytes) && !bytes.includes(0)) return;
  throw new TincanError(`${file} is not UTF-8 text`, { hint: "save it as UTF-8" });
}

interface Change {
  keyPath: KeyPath;
  old: unknown;
  value: unknown;
}

/** The change to make. An empty value along the path, as in `servers:`, is replaced by a table. */
function changeFor(content: unknown, keyPath: KeyPath, value: unknown): Change {
  for (let depth = 0; value !== undefined && depth < keyPath.length; depth++) {
    const outer = keyPath.slice(0, depth);
    const old = valueAt(content, outer);
    if (old === undefined || isObject(old)) continue;
    if (old !== null && !isSame(old, [])) throw new Error("a value on the way is not a table");
    return { keyPath: outer, old, value: withValue({}, keyPath.slice(depth), value) };
  }
  return { keyPath, old: valueAt(content, keyPath), value };
}

/** Goes into tables and lists as far as it can, so that the comments in them stay. */
function update(format: Format, text: string, { keyPath, old, value }: Change): string {
  if (value === undefined) return removeValue(format, text, keyPath);
  if (isDeepStrictEqual(old, value)) return text;
  let keys: KeyPath;
  if (isObject(old) && isObject(value)) keys = Object.keys({ ...value, ...old });
  else if (Array.isArray(old) && Array.isArray(value) && old.length <= value.length) {
    keys = [...value.keys()];
  } else return setValue(format, text, keyPath, value);
  for (const key of keys) {
    const inner = {
      keyPath: [...keyPath, key],
      old: valueAt(old, [key]),
      value: valueAt(value, [key]),
    };
    text = update(format, text, inner);
  }
  return text;
}

/** Whether two values mean the same to an app, whichever parser made them. */
export function isSame(a: unknown, b: unknown): boolean {
  return isDeepStrictEqual(comparable(a), comparable(b));
}

/** Plain objects without their empty tables, which vanish in TOML and become null in YAML. */
function comparable(content: unknown): unknown {
  if (Array.isArray(content)) return content.map(comparable);
  if (!isObject(content) || content instanceof Date) return content;
  return Object.fromEntries(
    Object.entries(content).map(([key, item]) => [key, comparable(item)])
      .filter(([, item]) => !isDeepStrictEqual(item ?? {}, {})),
  );
}
