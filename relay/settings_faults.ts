/** What is wrong with the files that the owner edits, for the log, the doctor and the dashboard. */
import { explain, unknownNameText } from "../protocol/errors.ts";
import type { SettingsFault } from "../protocol/wire.ts";
import type { Rules } from "./approval/gates.ts";
import type { Engine } from "./engine.ts";

export interface Fault extends SettingsFault {
  /** What happens until it is corrected. It may reveal a gate, so the doctor is not given it. */
  effect: string;
}

/** A name in a file, and the effect if it is nobody's. */
type Mention = [name: string, effect: string];

export function settingsFaults(engine: Engine): Fault[] {
  const { gates, wakeSettings, allowlistFaults, store } = engine;
  const wakeMentions = (): Mention[] => {
    return [...wakeSettings.readAfresh().keys()].map((name) => [name, "that entry wakes nobody"]);
  };
  const allowlists = [...allowlistFaults].flatMap(([id, { broken, unknown_names = [] }]) => {
    const name = store.agents.withId(id)?.name;
    if (!name) return [];
    const file = `${name}'s allowlist`;
    if (!broken) {
      const effect = "the agent that was meant is declined";
      return unknownAmong(engine, file, unknown_names.map((name) => [name, effect]));
    }
    const problem = `${file} is broken; \`tincan doctor\` on its machine says how`;
    return { problem, broken, effect: `${name} declines everyone` };
  });
  return [
    ...gates
      ? faultsIn(engine, gates.path, () => mentionsIn(gates.rules()), "every request is held")
      : [],
    ...faultsIn(engine, wakeSettings.path, wakeMentions, "the last good copy is in use"),
    ...allowlists,
  ];
}

export function faultText({ problem, effect }: Fault): string {
  return `${problem}. Until it is corrected, ${effect}.`;
}

/** The job that logs each unknown name once. A broken file is logged by whatever reads it. */
export function logUnknownNames(engine: Engine): () => void {
  let logged = new Set<string>();
  return () => {
    const found = new Set(settingsFaults(engine).filter(({ broken }) => !broken).map(faultText));
    for (const problem of found.difference(logged)) engine.log("warning", { problem });
    logged = found;
  };
}

function mentionsIn({ gate, notify }: Rules): Mention[] {
  const inGates = Object.entries(gate).flatMap(([target, { from = [], unless = [] }]) => [
    [target, "that gate guards nobody"] as Mention,
    ...[from].flat().filter((name) => name !== "*")
      .map((name): Mention => [name, `every request to ${target} is held`]),
    ...unless.map((name): Mention => [name, `it exempts nobody from the gate on ${target}`]),
  ]);
  return notify ? [...inGates, [notify, "no agent is told of holds"]] : inGates;
}

function faultsIn(engine: Engine, file: string, read: () => Mention[], ifBroken: string): Fault[] {
  try {
    return unknownAmong(engine, file, read());
  } catch (error) {
    return [{ problem: explain(error), broken: true, effect: ifBroken }];
  }
}

function unknownAmong({ store: { agents } }: Engine, file: string, mentions: Mention[]): Fault[] {
  return mentions.filter(([name]) => !agents.named(name)).map(([name, effect]) => ({
    problem: unknownNameText(file, name, agents.all().map(({ name }) => name)),
    broken: false,
    effect,
  }));
}
