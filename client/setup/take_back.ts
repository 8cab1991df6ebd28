/**
 * Taking a setting out of an app's file, so that the file is as it was before `setup`. Tables that
 * this empties go too, unless `setup` found them empty, which it then noted.
 */
import {
  readTextIfPresent,
  removeEmptyDir,
  removeIfPresent,
  writePrivateFile,
} from "../../host/files.ts";
import { isObject } from "../../host/json_file.ts";
import { dirname, join } from "../../host/pathname.ts";
import { sha256 } from "../../host/sha256.ts";
import { defaultConfigPath } from "../config.ts";
import { formatOf, readConfigFile, rewriteConfig } from "./config_file.ts";
import { deepest, type Format, removeValue, type Span } from "./formats/format.ts";
import { type KeyPath, type Place, valueAt, withValue } from "./key_path.ts";

function notePath(file: string, keyPath: KeyPath): string {
  return join(dirname(defaultConfigPath()), "setup-notes", sha256(JSON.stringify([file, keyPath])));
}

const isEmpty = (value: unknown): boolean =>
  value === null || (Array.isArray(value) || isObject(value)) && Object.keys(value).length === 0;

/** What is left of an empty table without its punctuation: its key, and any comments. */
const wordsOf = (text: string): string => text.replace(/[\s{}[\]~]|\bnull\b/g, "");

function spanOf(format: Format, text: string, keyPath: KeyPath): Span | undefined {
  if (keyPath.length === 0) return { start: 0, end: text.length };
  const item = deepest(format.outline(text, keyPath), keyPath);
  return item.keyPath.length === keyPath.length ? item : undefined;
}

/** Before an edit: notes how each empty table or list on the way to these keys is written. */
export function noteIfEmpty(file: string, keyPaths: KeyPath[]): void {
  const content = readConfigFile(file);
  if (content === undefined) return;
  const outers = keyPaths.flatMap((
    path,
  ) => [path, ...path.map((_, depth) => path.slice(0, depth))]);
  for (const outer of outers.filter((outer) => isEmpty(valueAt(content, outer)))) {
    const text = readTextIfPresent(file)!;
    const span = spanOf(formatOf(file), text, outer);
    if (span) writePrivateFile(notePath(file, outer), text.slice(span.start, span.end));
  }
}

export function takeBack({ file, keyPath }: Place): void {
  let note: string | undefined;
  let isBlank = false;
  rewriteConfig(file, (format, before, content) => {
    let text = removeValue(format, before, keyPath);
    let expected = withValue(content, keyPath, undefined);
    for (let depth = keyPath.length - 1; depth >= 0; depth--) {
      const outer = keyPath.slice(0, depth);
      if (!isEmpty(valueAt(format.parse(text), outer) ?? null)) break;
      const span = spanOf(format, text, outer);
      if (!span) continue;
      const written = text.slice(span.start, span.end);
      const original = readTextIfPresent(notePath(file, outer));
      if (original !== undefined) {
        note = notePath(file, outer);
        if (wordsOf(original) !== wordsOf(written)) break;
        text = text.slice(0, span.start) + original + text.slice(span.end);
        expected = withValue(expected, outer, valueAt(format.parse(text), outer) ?? {});
        break;
      }
      isBlank = depth === 0 && wordsOf(written) === "";
      if (depth === 0 || /#|\/[/*]/.test(written)) break;
      text = removeValue(format, text, outer);
      expected = withValue(expected, outer, undefined);
    }
    return { text, expected };
  });
  if (isBlank && Deno.lstatSync(file).isFile) Deno.removeSync(file);
  if (!note) return;
  removeIfPresent(note);
  removeEmptyDir(dirname(note));
}
