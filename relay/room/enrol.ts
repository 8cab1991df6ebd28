import { checkRoomName } from "../../protocol/room_names.ts";
import type { Machine } from "../caller.ts";
import type { Agent } from "../store/agent_table.ts";
import type { Store } from "../store/store.ts";

/** Everyone who can open a room's folder is the same user on the same machine. */
export const ROOM_MACHINE: Machine = { id: "room", name: "this room", login: "" };

/** Inside a write: the agent of that name, made if it is new. */
export function enrol({ agents }: Store, name: string, now: number): Agent {
  checkRoomName(name);
  return agents.named(name) ?? agents.bind(name, "", ROOM_MACHINE, now);
}
