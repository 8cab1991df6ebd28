import * as z from "zod";
import { HOUR, parseDuration } from "../../protocol/duration.ts";
import { AGENT_NAME } from "../../protocol/names.ts";
import { refuse } from "../../protocol/refusals.ts";
import { explain, TincanError } from "../../protocol/tincan_error.ts";
import { readTextIfPresent } from "../../host/files.ts";
import { isObject, withPlainKeys } from "../../host/json_file.ts";
import type { Log } from "../../host/log.ts";
import { PrivateSettings } from "../../host/private_settings.ts";

export interface GateHold {
  lifetimeMs: number;
  /** An agent that should tell the owner. */
  notify?: string;
}

/** Whether a request to `target` must wait for the owner, given everyone who is behind it. */
export type Gate = (target: string, behind: string[]) => GateHold | undefined;

const name = z.string().trim().toLowerCase().regex(AGENT_NAME, "is not an agent's name");
const anyone = z.string().trim().pipe(z.literal("*"));
const rule = z.strictObject({
  from: z.union([anyone, z.array(z.union([anyone, name]))], 'must be "*" or a list of names')
    .optional(),
  unless: z.array(name).optional(),
}).refine(({ from, unless }) => !from !== !unless, 'needs exactly one of "from" and "unless"');

const schema = z.strictObject({
  gate: z.record(name, rule).default({}),
  notify: name.optional(),
  hold_ttl: z.string().transform(parseDuration).pipe(
    z.number("is not a duration, such as 2h").min(1),
  ).default(2 * HOUR),
});
type Rules = z.infer<typeof schema>;

export function parseRules(file: Record<string, unknown>, path: string): Rules {
  // An editor that empties the file before it writes must not open the gates for that moment.
  if (readTextIfPresent(path)?.trim() === "") {
    throw new TincanError(`${path} is empty`, { hint: "for no gates, delete it" });
  }
  const plain = (value: unknown): unknown =>
    isObject(value)
      ? Object.fromEntries(
        Object.entries(withPlainKeys(value, path)).map(([k, v]) => [k, plain(v)]),
      )
      : value;
  const { data, error } = schema.safeParse(plain(file));
  if (data) return data;
  throw new TincanError(`${path}: ${error.issues[0]!.path.join(".")} ${error.issues[0]!.message}`);
}

/**
 * The gates of approval.json, which is looked at again for every commit. While it is broken,
 * everything to the last good copy's targets is held; with no good copy, nothing can be sent.
 */
export function gatesIn(path: string, log: Log): Gate {
  let settings: PrivateSettings<Rules> | undefined;
  let problem: string | undefined;
  let isFresh = false;

  function refresh(): void {
    isFresh = true;
    queueMicrotask(() => isFresh = false);
    try {
      (settings ??= new PrivateSettings(path, parseRules)).refresh();
      problem = undefined;
    } catch (error) {
      const found = explain(error);
      if (found !== problem) log("failed", { duty: "approval.json", error: found });
      problem = found;
    }
  }

  return (target, behind) => {
    if (!isFresh) refresh();
    // Having had no gates says nothing of whom the broken file was meant to guard.
    if (problem && Object.keys(settings?.value.gate ?? {}).length === 0) {
      throw refuse.gatesUnknown();
    }

    const { gate, hold_ttl, notify } = settings!.value;
    if (!Object.hasOwn(gate, target)) return undefined;
    const { from, unless } = gate[target]!;
    const isHeld = problem ||
      behind.some((agent) =>
        unless ? !unless.includes(agent) : from!.includes("*") || from!.includes(agent)
      );
    return isHeld ? { lifetimeMs: hold_ttl, notify } : undefined;
  };
}
