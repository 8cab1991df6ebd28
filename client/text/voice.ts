import { channelOf } from "../../protocol/room_names.ts";
import { shellWord } from "../../host/shell.ts";
import { chosenAgent } from "../config_paths.ts";
import { type ConnectFlags, isInRoom } from "../profile.ts";
import { quote } from "./phrases.ts";

/** How to tell this reader to take the next step: as a command line, or as a tool call. */
export interface Voice {
  /** The agent that is reading. */
  agent: string;
  reply(id: string): string;
  answer(id: string): string;
  get(id: string): string;
  inbox: string;
  /** A message's text, as much of it as this reader can take. */
  quote(body: string, requestId: string): string;
  /** Where the reader finds an attachment. */
  attachment(id: string): string;
}

/** Commands that work when pasted, which means repeating whatever chose the reader's agent. */
export function cliVoice(agent: string, flags: ConnectFlags): Voice {
  const room = flags.room ? ` --room ${shellWord(flags.room)}` : "";
  const tincan = !isInRoom(flags) && chosenAgent(flags) ? `tincan --agent ${agent}` : "tincan";
  const command = (words: string): string =>
    `${tincan} ${words}${isInRoom(flags) ? ` --as ${agent}${room}` : ""}`;
  return {
    agent,
    reply: (id) =>
      isInRoom(flags)
        ? `tincan reply --channel ${channelOf(id)}${room} --body "<answer>"`
        : command(`reply ${id} "<answer>"`),
    answer: (id) => command(`answer ${id} "<answer>"`),
    get: (id) => command(`get ${id} --wait 20s`),
    inbox: command("inbox"),
    quote,
    attachment: (id) => `to save it: ${command(`attachment get ${id}`)}`,
  };
}
