import { refuse } from "../../protocol/refusals.ts";
import { mailTopic } from "../bell.ts";
import type { Machine } from "../caller.ts";
import { type Engine, record, ring } from "../engine.ts";
import type { Agent } from "../store/agent_table.ts";

/** The agents whose machine this one could be a rebuild of. */
export async function rebuiltFrom(engine: Engine, machine: Machine): Promise<Agent[]> {
  if (!engine.network.isNodeOnline || machine.login === "") return [];
  const found = [];
  for (const agent of engine.store.agents.all()) {
    if (mayFollow(engine, machine, agent) && await hasSameHostname(engine, machine, agent)) {
      found.push(agent);
    }
  }
  return found;
}

/** The conditions that Tailscale vouches for. */
function mayFollow({ presence }: Engine, machine: Machine, agent: Agent): boolean {
  const oldNames = withAndWithoutSuffix(agent.machine);
  return agent.node_id !== machine.id && agent.login === machine.login &&
    withAndWithoutSuffix(machine.name).some((name) => oldNames.includes(name)) &&
    // A machine that was there while the agent still worked is its neighbour, not its successor.
    (machine.createdAt ?? 0) > Math.max(presence.of(agent).last_active ?? 0, agent.joined_at);
}

/** A final `-1` may have been added by Tailscale, or be part of the host's own name. */
function withAndWithoutSuffix(name: string): string[] {
  return [name, name.replace(/-\d+$/, "")];
}

/** This is what tells a rebuilt `worker-1` from a new `worker-2`. */
async function hasSameHostname(
  { network }: Engine,
  { hostname, name }: Machine,
  agent: Agent,
): Promise<boolean> {
  const old = agent.hostname ?? await network.hostnameOf?.(agent.node_id).catch(tailscaleDown);
  if (old && hostname) return hostname === old;
  // Only the old tailnet name is known. The host must ask for that very name, suffix and all.
  return tailnetNameFor(hostname ?? name) === agent.machine;
}

/** The name that Tailscale gives a host if it is free: `ann's_mac.local` becomes `anns-mac`. */
function tailnetNameFor(hostname: string): string {
  return hostname.replace(/\.(local|localdomain|lan)$/, "").replace(/[ .@_]/g, "-")
    .replace(/[^a-z0-9-]/g, "");
}

function tailscaleDown(cause: unknown): never {
  throw refuse.tailscaleDown(cause);
}

/** Moves an agent to its rebuilt machine, with its mail. Undefined if this machine is nobody's. */
export async function rebind(
  engine: Engine,
  machine: Machine,
  chosen: string | undefined,
): Promise<Agent | undefined> {
  const { store, clock, network } = engine;
  const candidates = (await rebuiltFrom(engine, machine)).filter(({ name, former_names }) =>
    !chosen || name === chosen ||
    (former_names.split(",").includes(chosen) && !store.agents.named(chosen))
  );
  const [agent] = candidates;
  if (!agent) return undefined;
  if (candidates.length > 1) throw refuse.severalAgents(candidates.map(({ name }) => name));

  const isOnline = await network.isNodeOnline!(agent.node_id).catch(tailscaleDown);
  if (isOnline) throw refuse.stillOnline(machine.name, agent.name, agent.machine);

  return await store.db.write(() => {
    const current = store.agents.named(agent.name);
    // A parallel call from this machine may have been first.
    if (current?.node_id === machine.id) return current;
    if (!store.agents.isUnchanged(agent) || !mayFollow(engine, machine, current!)) return undefined;
    const detail = {
      machine: machine.name,
      node: machine.id,
      old_machine: agent.machine,
      old_node: agent.node_id,
    };
    record(engine, "rebind", { actor: agent.name, detail });
    ring(engine, mailTopic(agent.id));
    engine.keys?.rotateShared();
    return store.agents.bind(agent.name, "", machine, clock.now(), agent.node_id);
  });
}
