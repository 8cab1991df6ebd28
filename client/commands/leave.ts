import { explain, hasCode, isExpected, TincanError } from "../../protocol/errors.ts";
import { OWNER_NAME } from "../../protocol/names.ts";
import { defineCommand } from "../../host/cli/command.ts";
import { escapeText, report, warn } from "../../host/cli/terminal.ts";
import { removeIfPresent } from "../../host/files.ts";
import { installedServices, removeService, serviceManager } from "../../host/service/manage.ts";
import { catchUp } from "../catch_up.ts";
import { accountConfigs, namesOf, shellAgent, shellAgentPath } from "../config.ts";
import { openTeamAgent, withShellAgent } from "../open_agent.ts";
import { addressOf, CONNECT_OPTIONS, type ConnectFlags, loadProfile } from "../profile.ts";
import { count } from "../text/phrases.ts";

export const leaveCommand = defineCommand({
  usage: "",
  description: "Takes this agent off its team, and cancels the open requests from and to it.\n" +
    "It deletes the agent's config and services. Coming back takes a new invite.",
  options: {
    force: { help: "delete those even if the relay cannot be told" },
    ...CONNECT_OPTIONS,
  },
  examples: ["tincan leave --agent codex"],
  async run(invocation) {
    const flags = await withShellAgent(invocation.flags);
    const profile = loadProfile(flags);
    if (profile.agent === OWNER_NAME) {
      throw new TincanError(`${OWNER_NAME} cannot leave`, { hint: "name the agent with --agent" });
    }
    const { relay } = addressOf(flags, profile);
    const { agent, config } = profile;
    const cancelled = await tellRelay(flags).catch((error) => {
      if (!isExpected(error)) throw error;
      const problem = `the relay was not told: ${explain(error)}`;
      if (!flags.force) throw new TincanError(problem, { hint: "or to leave anyway, add --force" });
      warn(`${problem}. The owner should run: tincan remove ${agent}`);
      return 0;
    });

    const removed: string[] = [];
    // With --relay, the saved config may be for another team or agent.
    if (config.relay === relay && config.agent === agent) {
      const manager = serviceManager({ system: false });
      const own = namesOf(config).flatMap((name) => [name, `listen-${name}`]);
      for (const name of installedServices(manager).filter((name) => own.includes(name))) {
        removed.push(await removeService(manager, name));
      }
      const copies = accountConfigs().filter((one) =>
        one.config.agent === agent && one.config.relay === relay
      );
      for (const { path } of copies) {
        removeIfPresent(path);
        removed.push(path);
      }
    }
    if (shellAgent() === agent) removeIfPresent(shellAgentPath());
    const lines = [
      `${agent} has left the team at ${relay}, which cancelled ${
        count(cancelled, "open request")
      }.`,
      ...removed.map((path) => `Deleted ${path}`),
      "If an app acted as it, run `tincan setup` to use that without a team, or add --remove.",
    ];
    await report(flags, { left: agent, cancelled, removed }, escapeText(lines.join("\n")));
  },
});

/** Gives the number of requests that leaving cancelled. */
async function tellRelay(flags: ConnectFlags): Promise<number> {
  const context = await openTeamAgent(flags);
  for (const text of await catchUp(context)) warn(text);
  try {
    const { connection } = context.client;
    return (await connection.call<{ cancelled: number }>("POST", "/v1/leave")).cancelled;
  } catch (error) {
    // The owner has removed it already, or an earlier try got through.
    if (hasCode(error, "not_joined")) return 0;
    throw error;
  }
}
