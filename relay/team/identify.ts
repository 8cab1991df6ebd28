import { refuse } from "../../protocol/refusals.ts";
import { errorFields } from "../../host/log.ts";
import type { Caller, Machine } from "../caller.ts";
import type { Engine, Mailbox } from "../engine.ts";
import type { Agent } from "../store/agent_table.ts";
import { rebind } from "./rebind.ts";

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

/**
 * The agent that is calling. `chosen` can only pick among those joined on the caller's machine,
 * or on the one that it is a rebuild of. It may be a former name, and if a newcomer has that name
 * now, `chosenId` tells the two apart.
 */
export async function identify(
  engine: Engine,
  machine: Machine,
  chosen: string | undefined,
  chosenId?: number,
): Promise<Agent> {
  const agent = joinedOn(engine, machine, chosen, chosenId) ??
    await rebind(engine, machine, chosen);
  if (!agent) {
    throw chosen ? refuse.notThatAgent(machine.name, chosen) : refuse.notJoined(machine.name);
  }
  if (machine.hostname && machine.hostname !== agent.hostname) {
    // A rebuild is known by the names that the machine last had. A full disk must not stop a read.
    await writeAs(engine, agent, () => engine.store.agents.setMachineNames(agent.id, machine))
      .catch((error) => engine.log("failed", errorFields(error)));
  }
  return agent;
}

function joinedOn(
  { store }: Engine,
  machine: Machine,
  chosen: string | undefined,
  chosenId: number | undefined,
): Agent | undefined {
  if (chosen) {
    const named = store.agents.named(chosen);
    const agent = named?.node_id === machine.id ? named : undefined;
    if (agent && (!chosenId || agent.id === chosenId)) return agent;
    const renamed = store.agents.formerlyNamed(chosen).filter((one) => one.node_id === machine.id);
    return chosenId ? renamed.find(({ id }) => id === chosenId) ?? agent : renamed[0];
  }
  const agents = store.agents.onNode(machine.id);
  // The caller could equally be an agent of the old machine that has yet to come over.
  if (agents[0]?.rebuilt_from) agents.push(...store.agents.onNode(agents[0].rebuilt_from));
  if (agents.length > 1) throw refuse.severalAgents(agents.map(({ name }) => name).sort());
  return agents[0];
}

/** Throws if the agent was removed, renamed or moved to another machine, since it was identified. */
export function confirm({ store }: Mailbox, agent: Agent): void {
  if (store.agents.isUnchanged(agent)) return;
  const isRenamed = store.agents.formerlyNamed(agent.name).some(({ id }) => id === agent.id);
  throw isRenamed ? refuse.justRenamed() : refuse.notThatAgent(agent.machine, agent.name);
}

/** A write on an agent's behalf, which cannot slip in after that agent's removal. */
export function writeAs<T>(mailbox: Mailbox, agent: Agent, change: () => T): Promise<T> {
  return mailbox.store.db.write(() => {
    confirm(mailbox, agent);
    return change();
  });
}
