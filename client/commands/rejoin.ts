import { defineCommand } from "../../host/cli/command.ts";
import { report } from "../../host/cli/terminal.ts";
import { joinedText, rejoinTeam } from "../operations/join_team.ts";
import { CONNECT_OPTIONS } from "../profile.ts";

export default defineCommand({
  usage: "",
  description:
    "Picks up as the agent that this machine was before it was rebuilt, with no invite.\n" +
    "It also saves a relay's new address, or restores a lost config.",
  options: {
    name: { value: "NAME", help: "which agent, if the machine had several" },
    ...CONNECT_OPTIONS,
  },
  examples: ["tincan rejoin --relay http://100.64.0.1:8787"],
  async run({ flags, dial }) {
    const joined = await rejoinTeam({
      flags: { ...flags, agent: flags.name ?? flags.agent },
      dial,
    });
    await report(flags, joined, joinedText("Rejoined", joined));
  },
});
