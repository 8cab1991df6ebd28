import { join } from "../../../host/pathname.ts";
import { env } from "../../../host/paths.ts";
import type { App } from "../app.ts";
import { listenerRunning } from "../steps.ts";
import { copilotDir } from "./paths.ts";

/** Each conversation has MCP servers of its own. They and its shell commands get this variable. */
const conversationId = (): string | undefined => env("COPILOT_AGENT_SESSION_ID");

export const copilot = {
  id: "copilot",
  label: "Copilot CLI",
  aliases: ["copilot-cli"],
  program: "copilot",
  variables: /^COPILOT_HOME$/,
  config: {
    key: ["mcpServers"],
    jsonExtras: ["bom", "comments", "trailing commas"],
    userFiles: () => [join(copilotDir(), "mcp-config.json")],
    projectFiles: [".github/mcp.json"],
    entry: (server) => ({ type: "local", ...server }),
  },
  async setup(options, read) {
    const { hooksText } = await import("./hooks.ts");
    const { MCP_SERVER_NAME: name } = await import("../../setup/mcp_entry.ts");
    const allow = `--allow-tool=${name}`;
    return [
      { write: join(copilotDir(), "hooks", `${name}.json`), text: hooksText(options, read) },
      { tell: `So that it does not ask before using tincan's tools, start it with ${allow}.` },
      ...options.joined ? [listenerRunning("copilot", allow, "-p")] : [],
    ];
  },
  clientName: /^copilot-cli$/,
  hooks: async () => (await import("./hooks.ts")).hooks,
  push: {
    isInside: ({ id }) => id !== undefined && id === conversationId(),
    async follow() {
      const { HookedSession } = await import("../../hooks/own_session.ts");
      return new HookedSession("copilot", conversationId());
    },
  },
  run: async () => (await import("./run.ts")).run,
} as const satisfies App;
