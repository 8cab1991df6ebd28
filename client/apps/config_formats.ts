/** The formats of other programs' config files. Editing keeps comments and layout. */
import JSON5 from "json5";
import {
  applyEdits,
  createScanner,
  findNodeAtLocation,
  modify,
  type Node,
  parseTree,
} from "jsonc-parser";
import { parse as parseToml } from "smol-toml";
import { parse as parseYaml, parseDocument } from "yaml";
import { type KeyPath, valueAt } from "./key_path.ts";

export interface Format {
  parse(text: string): unknown;
  /** Sets one value, or with undefined removes it. The caller must check the result. */
  edit(text: string, keyPath: KeyPath, value: unknown): string;
}

const JSON_FORMAT: Format = {
  parse: (text) => text.trim() ? JSON5.parse(text) : {},
  edit(text, keyPath, value) {
    if (value === undefined) return removeFromJson(text, keyPath);
    const formattingOptions = { insertSpaces: true, tabSize: 2 };
    return applyEdits(text, modify(text, keyPath, value, { formattingOptions }));
  },
};

const TOML_FORMAT: Format = {
  parse: (text) => parseToml(text, { integersAsBigInt: "asNeeded" }),
  edit: editToml,
};

const YAML_FORMAT: Format = {
  parse: (text) => parseYaml(text, { logLevel: "error" }),
  edit(text, keyPath, value) {
    // As Hermes reads it. Otherwise a long id would be rounded, and 0644 written back as 644.
    const document = parseDocument(text, { version: "1.1", intAsBigInt: true });
    if (value === undefined) document.deleteIn(keyPath);
    else document.setIn(keyPath, value);
    return document.toString({ lineWidth: 0 });
  },
};

export function formatOf(file: string): Format {
  if (file.endsWith(".toml")) return TOML_FORMAT;
  return /\.ya?ml$/.test(file) ? YAML_FORMAT : JSON_FORMAT;
}

/** jsonc-parser's own removal takes the neighbours' comments too, and garbles a compact list. */
function removeFromJson(text: string, keyPath: KeyPath): string {
  const root = parseTree(text);
  const found = root && findNodeAtLocation(root, keyPath);
  if (!found) return text;
  const item = found.parent!.type === "property" ? found.parent! : found;
  const siblings = item.parent!.children!;
  const previous = siblings[siblings.indexOf(item) - 1];

  const comma = commaAfter(text, item) ?? (previous && commaAfter(text, previous));
  const part = (start: number, end = text.length): string =>
    comma !== undefined && start <= comma && comma < end
      ? text.slice(start, comma) + text.slice(comma + 1, end)
      : text.slice(start, end);
  const [before, after] = [part(0, item.offset), part(item.offset + item.length)];
  const endsItsLine = /^[ \t]*\r?\n/.test(after);
  return (endsItsLine ? before.trimEnd() : before) + after;
}

function commaAfter(text: string, { offset, length }: Node): number | undefined {
  const scanner = createScanner(text, true);
  scanner.setPosition(offset + length);
  scanner.scan();
  const at = scanner.getTokenOffset();
  return text[at] === "," ? at : undefined;
}

const BEFORE_TOML_HEADER = /^(?=[ \t]*\[.*\][ \t]*(?:#.*)?\r?$)/m;
const CLOSING_COMMENTS = /^[ \t]*#.*(?:\r?\n\s*#.*)*\s*(?![^])/m;

/** TOML has no editing library, so this does two things only: drop a table, or add a key to one. */
function editToml(text: string, keyPath: KeyPath, value: unknown): string {
  const table = value === undefined ? keyPath : keyPath.slice(0, -1);
  return text.split(BEFORE_TOML_HEADER).map((section) => {
    const [header = ""] = section.match(/^[ \t]*\[[^[].*\r?\n?/) ?? [];
    const found = valueAt(parseToml(header), table) as object | undefined;
    if (found === undefined) return section;
    // The comments that end a section belong to the next one.
    if (value === undefined) return section.match(CLOSING_COMMENTS)?.[0] ?? "";
    const isSubTable = Object.keys(found).length > 0;
    if (isSubTable) return section;
    return `${header}${keyPath.at(-1)} = ${JSON.stringify(value)}\n${section.slice(header.length)}`;
  }).join("");
}
