import { OWNER_NAME } from "../../protocol/names.ts";
import { refuse } from "../../protocol/refusals.ts";
import { replaceInGates } from "../approval/edit_gates.ts";
import { mailTopic } from "../bell.ts";
import { type Engine, record, ring } from "../engine.ts";
import { betweenCommits } from "../slices.ts";
import type { Agent } from "../store/agent_table.ts";
import { RenameTable } from "../store/rename_table.ts";
import { replaceInWakes } from "../wakes/edit_wakes.ts";
import { checkName } from "./join.ts";
import { member } from "./members.ts";
import { CONNECTOR_MACHINE } from "./standing.ts";

const REQUESTS_PER_COMMIT = 200;
const OPEN_PER_COMMIT = 100;

/** Gives an agent another name. It keeps its mail, history, gates and wake. */
export async function rename(
  engine: Engine,
  admin: string,
  from: string,
  to: string,
): Promise<void> {
  const { store } = engine;
  const table = new RenameTable(store.db);
  const renamable = (): Agent => {
    if (from === OWNER_NAME) throw refuse.notAllowed(`${OWNER_NAME} cannot be renamed`);
    const [agent, holder] = [member(engine, from), store.agents.named(to)];
    checkName(to);
    if (holder) throw refuse.nameInUse(to, holder.machine);
    return agent;
  };
  const replaceInSettings = (name: string, names: string[]): void => {
    replaceInGates(engine, name, names);
    replaceInWakes(engine, name, names);
  };
  const renaming = { agentId: renamable().id, from, to, since: table.freedAt(from) };

  // This changes nothing, and throws if either file is broken.
  replaceInSettings(from, [from]);
  // The files have both names across the commits, so that not even a crash leaves a gate open.
  replaceInSettings(from, [from, to]);
  let reached = await store.db.write(() => {
    const { id, node_id } = renamable();
    const node = node_id.startsWith(CONNECTOR_MACHINE) ? CONNECTOR_MACHINE + to : node_id;
    store.agents.rename(id, from, to, node);
    // A code for the new name would move this agent, with its mail, to whoever has it.
    for (const name of [from, to]) store.invites.retire(name);
    record(engine, "renamed", { actor: admin, detail: { name: to, was: from } });
    ring(engine, mailTopic(id));
    return table.inOpenRequests(renaming, 0, OPEN_PER_COMMIT);
  }).catch((error) => {
    if (!store.agents.named(to)) replaceInSettings(to, [from]);
    throw error;
  });
  // Oldest first, since a new request can take the old name over from its parent.
  while (reached !== undefined) {
    await betweenCommits(store.db);
    reached = await store.db.write(() => table.inOpenRequests(renaming, reached!, OPEN_PER_COMMIT));
  }
  replaceInSettings(from, [to]);

  for (let last = table.lastSeq(); last > 0; last -= REQUESTS_PER_COMMIT) {
    await store.db.write(() => table.inRequests(renaming, last - REQUESTS_PER_COMMIT + 1, last));
    await betweenCommits(store.db);
  }
}
