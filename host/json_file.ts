import { explain, TincanError } from "../protocol/errors.ts";
import { accessOf, exists, ifPresent, readTextIfPresent } from "./files.ts";
import { makePrivateLine } from "./programs.ts";

/** A brace, or a string and the colon that makes it a key. */
const JSON_TOKEN = /[{}]|("[^"\\]*(?:\\.[^"\\]*)*")(\s*:)?/g;

/**
 * The JSON object in a file that people edit. A missing or blank file is an empty object.
 * Errors never quote a value, which may be a secret.
 */
export function readJsonObject(path: string, hint: string): Record<string, unknown> {
  return parseObject(readText(path, hint)?.trimEnd() || "{}", path, hint);
}

/**
 * The same for a file that restricts something, where only a missing file means no restriction.
 * An editor may empty a file before it writes, and a link may lose its target.
 */
export function readRestrictions(path: string, hint: string): Record<string, unknown> {
  const text = readText(path, hint);
  if (text === undefined && exists(path)) {
    throw new TincanError(`${path} is a broken link`, { hint });
  }
  if (text?.trim() === "") throw new TincanError(`${path} is empty`, { hint });
  return parseObject(text ?? "{}", path, hint);
}

function readText(path: string, hint: string): string | undefined {
  try {
    return readTextIfPresent(path);
  } catch (error) {
    throw new TincanError(`cannot read ${path}: ${explain(error)}`, { hint });
  }
}

function parseObject(text: string, path: string, hint: string): Record<string, unknown> {
  let value: unknown;
  try {
    value = JSON.parse(text);
  } catch (error) {
    const place = explain(error).match(/ \(line \d+ column \d+\)$/)?.[0] ?? "";
    const cause = /^\s*(\/[/*]|#|```)/m.test(text)
      ? "; JSON allows no comments or code fences"
      : "";
    throw new TincanError(`${path} is not valid JSON in UTF-8${place}${cause}`, { hint });
  }
  if (!isObject(value)) throw new TincanError(`${path} does not hold a JSON object`, { hint });
  refuseRepeatedKeys(text, path);
  return value;
}

/** `JSON.parse` keeps the last of two equal keys, and silently drops the first. */
function refuseRepeatedKeys(validJson: string, path: string): void {
  const openObjects: Set<string>[] = [];
  for (const match of validJson.matchAll(JSON_TOKEN)) {
    const [token, quoted, colon] = match;
    if (token === "{") openObjects.push(new Set());
    if (token === "}") openObjects.pop();
    if (!colon) continue;
    const key: string = JSON.parse(quoted!);
    const keys = openObjects.at(-1)!;
    if (keys.has(key)) {
      const line = validJson.slice(0, match.index).split("\n").length;
      throw new TincanError(`${path} has ${quoted} twice (line ${line})`, { hint: "keep one" });
    }
    keys.add(key);
  }
}

export function isObject(value: unknown): value is Record<string, unknown> {
  return typeof value === "object" && value !== null && !Array.isArray(value);
}

/** The object with its keys trimmed and in lower case. Two that then collide are an error. */
export function withPlainKeys(
  object: Record<string, unknown>,
  where: string,
): Record<string, unknown> {
  const plain = new Map<string, unknown>();
  for (const [typed, value] of Object.entries(object)) {
    const key = typed.trim().toLowerCase();
    if (plain.has(key)) throw new TincanError(`${where} has "${key}" twice`, { hint: "keep one" });
    plain.set(key, value);
  }
  return Object.fromEntries(plain);
}

/** A private JSON file that an owner edits while the process runs. The last good copy stays in use. */
export class PrivateSettings<T> {
  #value!: T;
  #version: string | undefined;

  /** Throws if the file exists and is invalid. */
  constructor(
    readonly path: string,
    private readonly read: (path: string) => T,
  ) {
    this.refresh();
  }

  get value(): T {
    return this.#value;
  }

  /** Reloads the file if it has changed. Throws while it is invalid. */
  refresh(): void {
    const version = this.#versionOnDisk();
    if (version === this.#version) return;
    this.#value = this.readAfresh();
    this.#version = version;
  }

  /** What the file says at this moment. It does not become the copy in use. */
  readAfresh(): T {
    if (this.#versionOnDisk() === this.#version) return this.#value;
    const info = ifPresent(() => Deno.statSync(this.path));
    if (info ? !info.isFile : exists(this.path)) {
      throw new TincanError(`${this.path} is ${info ? "not a file" : "a broken link"}`, {
        hint: "put the file back, or delete it",
      });
    }
    if (info && accessOf(this.path, info).isShared) {
      throw new TincanError(`${this.path} is private, and other users can read or change it`, {
        hint: `run: ${makePrivateLine(this.path)}`,
      });
    }
    return this.read(this.path);
  }

  #versionOnDisk(): string {
    if (!exists(this.path)) return "missing";
    const info = ifPresent(() => Deno.statSync(this.path));
    return info
      ? JSON.stringify([info.ino, info.size, info.mode, info.mtime, info.ctime])
      : "broken link";
  }
}
