import type { Transport } from "../../protocol/client.ts";
import { roomAddress } from "../../client/address.ts";
import type { Handler } from "../caller.ts";
import { createEngine } from "../create_engine.ts";
import { createHandler } from "../routes/router.ts";
import { currentRoom, Room } from "./room.ts";

/** The relay's routes, served on a room in this process, to its owner. */
export function roomTransport(dir: string): Transport {
  const handlers = new WeakMap<Room, Handler>();
  const network = { urls: () => [roomAddress(dir)] };
  return async (path, init) => {
    const room = await currentRoom(dir);
    const handle = handlers.getOrInsertComputed(
      room,
      () => createHandler(createEngine(room.mailbox, { dir, network })),
    );
    return await handle(new Request(`http://room${path}`, init), { via: "admin-socket" });
  };
}
