import { explain, TincanError } from "../protocol/tincan_error.ts";
import { readTextIfPresent } from "./files.ts";

/**
 * The JSON object in a file that people edit. A missing or blank file is an empty object.
 * Errors never quote the file, which may hold secrets.
 */
export function readJsonObject(path: string, hint: string): Record<string, unknown> {
  let value: unknown;
  try {
    const text = readTextIfPresent(path);
    value = text?.trim() ? JSON.parse(text) : {};
  } catch (error) {
    if (!(error instanceof SyntaxError)) {
      throw new TincanError(`cannot read ${path}: ${explain(error)}`, { hint });
    }
    const place = error.message.match(/ \(line \d+ column \d+\)$/)?.[0] ?? "";
    throw new TincanError(`${path} is not valid JSON in UTF-8${place}`, { hint });
  }
  if (isObject(value)) return value;
  throw new TincanError(`${path} does not hold a JSON object`, { hint });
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
