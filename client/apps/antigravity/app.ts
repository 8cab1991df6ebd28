/** Google's app, IDE and CLI of this name share their servers: https://antigravity.google/docs/mcp */
import { join } from "../../../host/pathname.ts";
import { homeDir } from "../../../host/paths.ts";
import type { App } from "../app.ts";

export const antigravity = {
  id: "antigravity",
  label: "Antigravity",
  aliases: ["agy"],
  config: {
    key: ["mcpServers"],
    jsonExtras: ["bom", "comments", "trailing commas"],
    userFiles: () => [join(homeDir(), ".gemini", "config", "mcp_config.json")],
    projectFiles: [".agents/mcp_config.json"],
  },
  setup: () => [
    { tell: "It asks before each tool call, unless its permissions allow mcp(agent-tincan/*)." },
    { tell: "tincan does not wake this app: have it call check_inbox when a chat starts." },
  ],
} as const satisfies App;
