import { defineCommand } from "../../host/cli/command.ts";
import { report } from "../../host/cli/terminal.ts";
import { joinTeam } from "../operations/join_team.ts";
import { CONNECT_OPTIONS } from "../profile.ts";

export default defineCommand({
  usage: "<code>",
  description:
    "Joins a team with a code from `tincan invite`, and saves the relay and the name.\n" +
    "A second agent on the same account gets its own config; select it with --agent.",
  options: {
    ...CONNECT_OPTIONS,
    replace: { help: "take over the config even if it belongs to another agent" },
  },
  examples: ["tincan join ABCD-EFGH --relay http://100.64.0.1:8787"],
  async run(invocation) {
    const { args: [code], flags } = invocation;
    const joined = await joinTeam(invocation, code!, flags);
    const { name, relay, config, default_agent } = joined;
    const next = default_agent
      ? `This account acts as ${default_agent} by default. To act as ${name}, add --agent ${name}.`
      : "To see the team: tincan agents";
    await report(flags, joined, `Joined ${relay} as ${name}. Saved in ${config}\n${next}`);
  },
});
