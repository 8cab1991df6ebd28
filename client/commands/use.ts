import { explain, isExpected } from "../../protocol/errors.ts";
import { OWNER_NAME } from "../../protocol/names.ts";
import { defineCommand } from "../../host/cli/command.ts";
import { escapeLine, escapeText, report } from "../../host/cli/terminal.ts";
import { writePrivateFile } from "../../host/files.ts";
import { shellAgentPath, shellName } from "../config.ts";
import { openTeamAgent } from "../open_agent.ts";
import { loadProfile } from "../profile.ts";

export const useCommand = defineCommand({
  usage: "[name]",
  description:
    "Sets who your shell acts as: @owner, or an agent that has joined from this account.\n" +
    "Apps' sessions, listeners and runs keep their own names. With no name it says who that is now.",
  options: {},
  examples: ["tincan use @owner", "tincan use codex"],
  async run({ args: [typed], flags }) {
    if (typed === undefined) {
      const agent = shellName();
      return await report(flags, { agent }, escapeLine(`Your shell acts as ${agent}.`));
    }
    const chosen = { agent: typed };
    const { agent, config } = loadProfile(chosen);
    const problem = agent === OWNER_NAME && config.relay ? await whyNotOnTeam() : undefined;
    writePrivateFile(shellAgentPath(), `${agent}\n`);
    const text = [
      `Your shell now acts as ${agent}. An agent that uses the shell needs --agent NAME or TINCAN_AGENT.`,
      ...problem ? [`For now that works only on this machine: ${problem}`] : [],
    ];
    await report(flags, { agent, problem }, escapeText(text.join("\n")));
  },
});

async function whyNotOnTeam(): Promise<string | undefined> {
  try {
    await (await openTeamAgent({ agent: OWNER_NAME })).client.whoami();
  } catch (error) {
    if (!isExpected(error)) throw error;
    return explain(error);
  }
}
