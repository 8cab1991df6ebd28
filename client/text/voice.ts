import { chosenAgent } from "../config_paths.ts";

/** How to tell this reader to take the next step: as a command line, or as a tool call. */
export interface Voice {
  /** The agent that is reading. */
  agent: string;
  reply(id: string): string;
  get(id: string): string;
  inbox: string;
}

/** Commands that work when pasted, which means repeating `--agent` if the reader needed it. */
export function cliVoice(agent: string, flags: { agent: string | undefined }): Voice {
  const tincan = chosenAgent(flags) ? `tincan --agent ${agent}` : "tincan";
  return {
    agent,
    reply: (id) => `${tincan} reply ${id} "<answer>"`,
    get: (id) => `${tincan} get ${id} --wait 20s`,
    inbox: `${tincan} inbox`,
  };
}
