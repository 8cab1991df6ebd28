/** The small files through which running sessions make themselves known. */
import { blockFor, ifPresent, readTextIfPresent } from "../../host/files.ts";
import { isObject } from "../../host/json_file.ts";
import { join } from "../../host/pathname.ts";
import { env, expandPath } from "../../host/paths.ts";
import { jsonIn } from "../http/failures.ts";

export function tincanHome(...parts: string[]): string {
  return join(expandPath(env("TINCAN_HOME") ?? "~/.tincan"), ...parts);
}

/** The paths in a folder whose names match. A missing folder has none. */
export function filesIn(dir: string, pattern: RegExp): string[] {
  const names = ifPresent(() => Array.from(Deno.readDirSync(dir), ({ name }) => name)) ?? [];
  return names.filter((name) => pattern.test(name)).sort().map((name) => join(dir, name));
}

/** An app may empty its record before it writes the new one. These give it time to finish. */
const REWRITE_PAUSES_MS = [1, 2, 5, 10, 30];

/** A record's plain fields. One that is missing or damaged has none. */
export function readRecord(path: string): Record<string, unknown> {
  const read = (): unknown => jsonIn(readTextIfPresent(path) ?? "{}");
  let record = read();
  for (const ms of REWRITE_PAUSES_MS) {
    if (record !== undefined) break;
    blockFor(ms);
    record = read();
  }
  // Callers convert fields to numbers and text, which an object can refuse.
  const fields = isObject(record) ? Object.entries(record) : [];
  return Object.fromEntries(fields.filter(([, value]) => typeof value !== "object"));
}

export function textOf(field: unknown): string | undefined {
  return typeof field === "string" && field ? field : undefined;
}

/** A folder in the one spelling by which two can be compared. */
export function realDir(dir: string): string {
  return ifPresent(() => Deno.realPathSync(expandPath(dir))) ?? expandPath(dir);
}
