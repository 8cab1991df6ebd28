/** Reading and editing other programs' config files, in whichever format each uses. */
import { isDeepStrictEqual } from "node:util";
import JSON5 from "json5";
import { applyEdits, modify } from "jsonc-parser";
import { parse as parseToml } from "smol-toml";
import { parse as parseYaml, parseDocument } from "yaml";
import { TincanError } from "../../protocol/tincan_error.ts";
import { ifPresent, readTextIfPresent, writePrivateFile } from "../../host/files.ts";

export type KeyPath = (string | number)[];

export interface Place {
  file: string;
  keyPath: KeyPath;
}

function parse(file: string, text: string): unknown {
  if (file.endsWith(".toml")) return parseToml(text);
  if (/\.ya?ml$/.test(file)) return parseYaml(text, { logLevel: "error" });
  return text.trim() ? JSON5.parse(text) : {};
}

/** The file's content, or undefined if it is absent. An error gives the line, and quotes nothing. */
export function readConfigFile(file: string): unknown {
  try {
    const text = readTextIfPresent(file);
    return text === undefined ? undefined : parse(file, text);
  } catch (error) {
    const { line, lineNumber, linePos } = error as {
      line?: number;
      lineNumber?: number;
      linePos?: { line: number }[];
    };
    const at = line ?? lineNumber ?? linePos?.[0]?.line;
    throw new TincanError(`${file} ${at ? `has a syntax error at line ${at}` : "cannot be read"}`, {
      hint: "correct it in an editor",
    });
  }
}

export function valueAt(value: unknown, keyPath: KeyPath): unknown {
  return keyPath.reduce((inner, key) => (inner as Record<string, unknown> | null)?.[key], value);
}

/**
 * Sets one value, or with undefined removes it, keeping comments and layout.
 * The file is left alone unless the result reads back as exactly that one change.
 */
export function editConfigFile({ file, keyPath }: Place, value: unknown): void {
  const expected = withValue(readConfigFile(file) ?? {}, keyPath, value);
  const text = readTextIfPresent(file) ?? "";
  let edited: string;
  try {
    // jsonc-parser garbles a compact list when it removes the last item, so lists are set whole.
    const list = typeof keyPath.at(-1) === "number" ? keyPath.slice(0, -1) : undefined;
    edited = list
      ? edit(file, text, list, valueAt(expected, list))
      : edit(file, text, keyPath, value);
    const plain = (content: unknown): unknown =>
      withoutEmptyTables(JSON.parse(JSON.stringify(content)));
    if (!isDeepStrictEqual(plain(parse(file, edited)), plain(expected))) {
      throw new Error("unexpected");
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

function edit(file: string, text: string, keyPath: KeyPath, value: unknown): string {
  if (file.endsWith(".toml")) return editToml(text, keyPath, value);
  if (/\.ya?ml$/.test(file)) {
    const document = parseDocument(text);
    if (value === undefined) document.deleteIn(keyPath);
    else document.setIn(keyPath, value);
    return document.toString({ lineWidth: 0 });
  }
  const formattingOptions = { insertSpaces: true, tabSize: 2 };
  return applyEdits(text, modify(text, keyPath, value, { formattingOptions }));
}

/** TOML has no editing library, so this does two things only: drop a table, or add a key to one. */
function editToml(text: string, keyPath: KeyPath, value: unknown): string {
  const table = value === undefined ? keyPath : keyPath.slice(0, -1);
  return text.split(/^(?=[ \t]*\[.*\][ \t]*(?:#.*)?\r?$)/m).map((section) => {
    const [header = ""] = section.match(/^[ \t]*\[[^[].*\r?\n?/) ?? [];
    const found = valueAt(parseToml(header), table) as object | undefined;
    if (found === undefined) return section;
    // The comments that end a section belong to the next one.
    if (value === undefined) return section.match(/(?:^#.*\r?\n)*$(?![^])/m)![0];
    if (Object.keys(found).length > 0) return section;
    return `${header}${keyPath.at(-1)} = ${JSON.stringify(value)}\n${section.slice(header.length)}`;
  }).join("");
}

function withValue(content: unknown, [key, ...rest]: KeyPath, value: unknown): unknown {
  if (key === undefined) return value;
  const inner = withValue(valueAt(content, [key]), rest, value);
  if (typeof key === "string") return { ...content as object, [key]: inner };
  return ((content ?? []) as unknown[]).toSpliced(key, 1, ...inner === undefined ? [] : [inner]);
}

/** In TOML, a table vanishes with its last entry. */
function withoutEmptyTables(content: unknown): unknown {
  if (typeof content !== "object" || content === null || Array.isArray(content)) return content;
  const entries = Object.entries(content).map(([key, item]) => [key, withoutEmptyTables(item)]);
  return Object.fromEntries(entries.filter(([, item]) => !isDeepStrictEqual(item, {})));
}
