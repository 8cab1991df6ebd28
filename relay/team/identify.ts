import { refuse } from "../../protocol/refusals.ts";
import type { Caller, Machine } from "../caller.ts";
import type { Engine } from "../engine.ts";
import type { Agent } from "../store/agent_table.ts";

export function callingMachine(caller: Caller): Machine {
  if (caller.via === "machine") return caller.machine;
  throw caller.via === "unknown" ? caller.refusal : refuse.agentRoute();
}

/** The admin's name for the audit log, or undefined if the caller is not one. */
export function adminName(caller: Caller): string | undefined {
  if (caller.via === "unknown") throw caller.refusal;
  if (caller.via === "admin-socket") return "admin";
  return caller.admin ? `admin@${caller.machine.name}` : undefined;
}

/** The agent that is calling. `chosen` can only pick among those joined on the caller's machine. */
export function identify({ store }: Engine, machine: Machine, chosen: string | undefined): Agent {
  if (chosen) {
    const agent = store.agents.named(chosen);
    if (agent?.node_id === machine.id) return agent;
    throw refuse.notThatAgent(machine.name, chosen);
  }
  const agents = store.agents.onNode(machine.id);
  if (agents.length > 1) throw refuse.severalAgents(agents.map(({ name }) => name).sort());
  if (!agents[0]) throw refuse.notJoined(machine.name);
  return agents[0];
}

/** Throws if the agent was removed, or moved to another machine, since it was identified. */
export function confirm({ store }: Engine, agent: Agent): void {
  const current = store.agents.named(agent.name);
  if (current?.id === agent.id && current.node_id === agent.node_id) return;
  throw refuse.notThatAgent(agent.machine, agent.name);
}

/** A write on an agent's behalf, which cannot slip in after that agent's removal. */
export function writeAs<T>(engine: Engine, agent: Agent, change: () => T): Promise<T> {
  return engine.store.db.write(() => {
    confirm(engine, agent);
    return change();
  });
}
