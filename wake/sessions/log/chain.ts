/** The hash chain that makes damage to the message log visible. */
import { createHash } from "node:crypto";
import { isObject } from "../../../host/json_file.ts";
import { jsonIn } from "../../../client/failures.ts";

export type Line = Record<string, unknown>;

const GENESIS = "genesis";

export interface Integrity {
  ok: false;
  unparseable: number;
  tampered: number;
  broken: number;
  /** Records with no hash, which is no fault. */
  unchained: number;
  detail: string;
}

function canonicalJson(value: unknown): string {
  if (Array.isArray(value)) return `[${value.map(canonicalJson).join(",")}]`;
  if (!isObject(value)) return JSON.stringify(value);
  const keys = Object.keys(value).filter((key) => value[key] !== undefined).sort();
  return `{${keys.map((key) => `${JSON.stringify(key)}:${canonicalJson(value[key])}`).join(",")}}`;
}

export function hashOf({ hash: _hash, sig: _sig, ...record }: Line): string {
  return createHash("sha256").update(canonicalJson(record)).digest("hex");
}

function parse(text: string): Line | undefined {
  const line = jsonIn<unknown>(text);
  return isObject(line) ? line : undefined;
}

/** The record, linked to the line before it. */
export function chained(record: object, lastLine: string): Line {
  const last = parse(lastLine)?.hash;
  const linked = { ...record, prev: typeof last === "string" ? last : GENESIS };
  return { ...linked, hash: hashOf(linked) };
}

/** Every record that can be read, and what is wrong with the chain if anything is. */
export function verify(texts: string[]): { lines: Line[]; integrity?: Integrity } {
  const counts = { unparseable: 0, tampered: 0, broken: 0, unchained: 0 };
  const lines: Line[] = [];
  let before: unknown;
  for (const line of texts.map(parse)) {
    if (line) lines.push(line);
    if (!line) counts.unparseable++;
    else if (line.hash === undefined) counts.unchained++;
    else if (line.hash !== hashOf(line)) counts.tampered++;
    else if (before !== undefined && line.prev !== before) counts.broken++;
    before = line?.hash;
  }
  const { unparseable, tampered, broken } = counts;
  if (unparseable + tampered + broken === 0) return { lines };
  const detail = `The log is damaged (unreadable lines: ${unparseable}, edited records: ` +
    `${tampered}, gaps: ${broken}). What can be read is still shown, and sending still works.`;
  return { lines, integrity: { ok: false, ...counts, detail } };
}
