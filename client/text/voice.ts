import { chosenAgent } from "../config_paths.ts";
import { quote } from "./phrases.ts";

/** How to tell this reader to take the next step: as a command line, or as a tool call. */
export interface Voice {
  /** The agent that is reading. */
  agent: string;
  reply(id: string): string;
  get(id: string): string;
  inbox: string;
  /** A message's text, as much of it as this reader can take. */
  quote(body: string, requestId: string): string;
  /** Where the reader finds an attachment. */
  attachment(id: string): string;
}

/** Commands that work when pasted, which means repeating `--agent` if the reader needed it. */
export function cliVoice(agent: string, flags: { agent: string | undefined }): Voice {
  const tincan = chosenAgent(flags) ? `tincan --agent ${agent}` : "tincan";
  return {
    agent,
    reply: (id) => `${tincan} reply ${id} "<answer>"`,
    get: (id) => `${tincan} get ${id} --wait 20s`,
    inbox: `${tincan} inbox`,
    quote,
    attachment: (id) => `to save it: ${tincan} attachment get ${id}`,
  };
}
