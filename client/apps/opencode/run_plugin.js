/** The plugin that a run gives opencode. It runs inside opencode, and so imports nothing of tincan's. */
import { resolve } from "node:path";
import process from "node:process";

export const TincanRun = ({ directory }) => ({
  config(config) {
    const { agent, server, permission } = JSON.parse(process.env.TINCAN_OPENCODE);
    // The last rule that matches decides, so what the user has denied stays denied.
    for (const [tool, ours] of Object.entries(permission)) {
      const users = config.permission?.[tool];
      if (users === "deny") permission[tool] = users;
      if (typeof users !== "object" || tool === "*") continue;
      const rules = Object.entries(users)
        .map(([pattern, action]) => [pattern, action === "deny" ? action : ours]);
      permission[tool] = { "*": ours, ...Object.fromEntries(rules) };
    }
    config.agent = { ...config.agent, [agent]: { mode: "primary", permission } };
    config.mcp = { ...config.mcp, ...server };
    // These load code from the project, which the run may have written.
    config.formatter = config.lsp = false;
    // Otherwise a refusal ends the turn, before the model can say so.
    config.experimental = { ...config.experimental, continue_loop_on_deny: true };
  },

  "tool.execute.before"({ tool }, { args }) {
    if (tool !== "bash") return;
    // It leaves the folder out when it asks.
    if (resolve(directory, args.workdir ?? "") !== directory) {
      throw new Error("Commands run in the project's folder here. Leave out workdir.");
    }
    // It does not ask about a line with no program in it, such as `> file`.
    args.command = `true; ${args.command}`;
  },
});
