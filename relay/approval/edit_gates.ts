/** The owner's changes to approval.json. */
import { refuse } from "../../protocol/refusals.ts";
import { editSettings, refusingAs } from "../edit_settings.ts";
import { type Engine, record } from "../engine.ts";
import { member } from "../team/members.ts";
import { parseRules, readRules, type Rules } from "./gates.ts";

type Gate = Rules["gate"][string];

export interface GateChange {
  name: string;
  from?: string[];
  unless?: string[];
  notify?: string;
  hold_ttl?: string;
}

export interface GateList {
  gates: Rules["gate"];
  notify?: string;
  hold_ttl_ms: number;
}

export function listGates({ gates }: Engine): GateList {
  const { gate, notify, hold_ttl } = refusingAs(refuse.brokenSettings, () => gates!.rules());
  return { gates: gate, notify, hold_ttl_ms: hold_ttl };
}

/** Makes a gate, or adds names to its list. With no list, it holds everyone's requests. */
export async function addGate(engine: Engine, admin: string, change: GateChange): Promise<Gate> {
  const { name, from, unless, notify, hold_ttl } = change;
  if (from && unless) throw refuse.malformed('a gate has "from" or "unless", not both');
  for (const one of [name, from?.filter((one) => one !== "*"), unless, notify].flat()) {
    if (one !== undefined) member(engine, one);
  }
  let gate!: Gate;
  editGates(engine, (gates, file) => {
    gate = extended(name, gates.get(name), change);
    gates.set(name, gate);
    Object.assign(file, notify && { notify }, hold_ttl && { hold_ttl });
  });
  await recordChange(engine, admin, "gate_added", change);
  return gate;
}

function extended(name: string, old: Gate | undefined, { from, unless }: GateChange): Gate {
  if (!unless && (!from || from.includes("*"))) return { from: "*" };
  const list = unless ? "unless" : "from";
  const known = old ? old[list] : [];
  // Either would let through requests that the gate holds now.
  if (!known || known.includes("*")) throw refuse.otherGate(name);
  return { [list]: [...new Set([...known, ...(unless ?? from)!])] };
}

/** Removes a gate, or only some names from its list. They need not be on the team any more. */
export async function removeGate(
  engine: Engine,
  admin: string,
  change: GateChange,
): Promise<Gate | undefined> {
  const { name, from, unless } = change;
  let left: Gate | undefined;
  editGates(engine, (gates) => {
    const gate = gates.get(name);
    if (!gate) throw refuse.noSuchSetting("gate on", name, [...gates.keys()]);
    const without = (list: "from" | "unless", names: string[]): string[] => {
      const listed = [gate[list] ?? []].flat();
      const absent = names.find((one) => !listed.includes(one));
      if (absent) throw refuse.noSuchSetting(`"${list}" in that gate for`, absent, listed);
      return listed.filter((one) => !names.includes(one));
    };
    if (from) left = { from: without("from", from) };
    if (unless) left = { unless: without("unless", unless) };
    if (left?.from?.length === 0) left = undefined;
    if (left) gates.set(name, left);
    else gates.delete(name);
  });
  await recordChange(engine, admin, "gate_removed", change);
  return left;
}

/** Puts `names` wherever the file has `name`. */
export function replaceInGates(engine: Engine, name: string, names: string[]): void {
  const replaced = (list: string[]): string[] => [
    ...new Set(list.flatMap((one) => one === name ? names : one)),
  ];
  editGates(engine, (gates, file) => {
    const own = gates.get(name);
    if (own && !names.includes(name)) gates.delete(name);
    if (own) names.forEach((one) => gates.set(one, own));
    for (const [target, { from, unless }] of gates) {
      if (Array.isArray(from)) gates.set(target, { from: replaced(from) });
      if (unless) gates.set(target, { unless: replaced(unless) });
    }
    if (names.length === 1 && engine.gates!.rules().notify === name) file.notify = names[0];
  });
}

function editGates(
  engine: Engine,
  change: (gates: Map<string, Gate>, file: Record<string, unknown>) => void,
): void {
  const { path } = engine.gates!;
  editSettings(path, parseRules, (file) => {
    const { gate } = refusingAs(refuse.brokenSettings, () => readRules(path));
    const gates = new Map(Object.entries(gate));
    change(gates, file);
    if (gates.size > 0) file.gate = Object.fromEntries(gates);
    else delete file.gate;
  });
}

async function recordChange(
  engine: Engine,
  actor: string,
  event: string,
  change: GateChange,
): Promise<void> {
  await engine.store.db.write(() => record(engine, event, { actor, detail: { ...change } }));
}
