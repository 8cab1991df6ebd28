import { refuse } from "../../protocol/refusals.ts";
import { mailTopic } from "../bell.ts";
import type { Machine } from "../caller.ts";
import { type Engine, record, ring } from "../engine.ts";
import type { Agent } from "../store/agent_table.ts";

/** Tailscale adds `-1` to the name of a machine whose predecessor it still remembers. */
const baseName = (machine: string): string => machine.replace(/-\d+$/, "");

/** The agents whose machine this one could be a rebuild of. */
export function rebuiltFrom({ store, presence, network }: Engine, machine: Machine): Agent[] {
  if (!network.isNodeOnline || machine.login === "") return [];
  return store.agents.all().filter((agent) =>
    agent.node_id !== machine.id && agent.login === machine.login &&
    baseName(agent.machine) === baseName(machine.name) &&
    // A machine that was there while the agent still worked is its neighbour, not its successor.
    (machine.createdAt ?? 0) > Math.max(presence.of(agent).last_active ?? 0, agent.joined_at)
  );
}

/** Moves an agent to its rebuilt machine, with its mail. Undefined if this machine is nobody's. */
export async function rebind(
  engine: Engine,
  machine: Machine,
  chosen: string | undefined,
): Promise<Agent | undefined> {
  const { store, clock, network } = engine;
  const candidates = rebuiltFrom(engine, machine).filter(({ name }) => name === (chosen || name));
  const [agent] = candidates;
  if (!agent) return undefined;
  if (candidates.length > 1) throw refuse.severalAgents(candidates.map(({ name }) => name));

  const isOnline = await network.isNodeOnline!(agent.node_id).catch((cause) => {
    throw refuse.tailscaleDown(cause);
  });
  if (isOnline) throw refuse.stillOnline(machine.name, agent.name, agent.machine);

  return await store.db.write(() => {
    const current = store.agents.named(agent.name);
    // A parallel call from this machine may have been first.
    if (current?.node_id === machine.id) return current;
    if (!rebuiltFrom(engine, machine).some(({ id }) => id === agent.id)) return undefined;
    const detail = {
      machine: machine.name,
      node: machine.id,
      old_machine: agent.machine,
      old_node: agent.node_id,
    };
    record(engine, "rebind", { actor: agent.name, detail });
    ring(engine, mailTopic(agent.id));
    return store.agents.bind(agent.name, "", machine, clock.now(), agent.node_id);
  });
}
