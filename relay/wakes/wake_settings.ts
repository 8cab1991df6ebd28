import * as z from "zod";
import { suggest, TincanError } from "../../protocol/errors.ts";
import { AGENT_NAME } from "../../protocol/names.ts";
import { SELF_WAKES } from "../../protocol/wire.ts";
import { isObject, readJsonObject, withPlainKeys } from "../../host/json_file.ts";
import { email } from "./methods/email.ts";
import { webhook } from "./methods/webhook.ts";
import { parseSetting, type PushMethod } from "./push_method.ts";

/** The methods by which the relay wakes an agent, by their names in wake.json. */
const PUSH_METHODS: Record<string, PushMethod> = { webhook, email };

const METHOD_NAMES = [...Object.keys(PUSH_METHODS), ...SELF_WAKES, "none"];

const rateSchema = z.object({
  max_per_hour: z.int("must be a whole number").min(1, "must be 1 or more").default(12),
});

/** An agent that the relay wakes. Its settings contain secrets: never log it or send it to a client. */
export interface PushTarget {
  method: string;
  push: PushMethod;
  /** As parsed by `push.schema`. */
  settings: unknown;
  maxPerHour: number;
}

export type WakeEntry = PushTarget | { method: string };

export function isPushTarget(entry: WakeEntry | undefined): entry is PushTarget {
  return entry !== undefined && "push" in entry;
}

export function readWakeSettings(path: string): Map<string, WakeEntry> {
  return parseWakeSettings(readJsonObject(path, "correct it"), path);
}

/** The entries of wake.json by agent. An error names the agent and the key, and never a value. */
export function parseWakeSettings(
  file: Record<string, unknown>,
  path: string,
): Map<string, WakeEntry> {
  const entries = Object.entries(withPlainKeys(file, path));
  return new Map(entries.map(([agent, entry]) => {
    const where = `${path}: agent "${agent}"`;
    if (!AGENT_NAME.test(agent)) throw new TincanError(`${where} is not an agent's name`);
    if (isObject(entry)) return [agent, parseEntry(withPlainKeys(entry, where), where)];
    throw new TincanError(`${where} must be an object, such as {"method": "wait"}`);
  }));
}

function parseEntry(entry: Record<string, unknown>, where: string): WakeEntry {
  const method = typeof entry.method === "string" ? entry.method.trim().toLowerCase() : "";
  if (!METHOD_NAMES.includes(method)) {
    throw new TincanError(`${where}: "method" is ${method ? "unknown" : "missing"}`, {
      hint: suggest(method, METHOD_NAMES, "Methods"),
    });
  }
  const push = PUSH_METHODS[method];
  const keys = [
    "method",
    ...Object.keys(push ? { ...push.schema.shape, ...rateSchema.shape } : {}),
  ];
  const unknown = Object.keys(entry).find((key) => !keys.includes(key));
  if (unknown !== undefined) {
    throw new TincanError(`${where}: "${unknown}" is not a key of the method ${method}`, {
      hint: suggest(unknown, keys, "Keys"),
    });
  }
  if (!push) return { method };
  const settings = parseSetting(push.schema, entry, where);
  return {
    method,
    push,
    settings,
    maxPerHour: parseSetting(rateSchema, entry, where).max_per_hour,
  };
}
