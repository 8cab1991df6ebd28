import { join } from "../../../host/pathname.ts";
import { homeDir } from "../../../host/paths.ts";
import type { App } from "../app.ts";
import { cannotBeWoken } from "../steps.ts";

export const cursor = {
  id: "cursor",
  label: "Cursor",
  config: {
    key: ["mcpServers"],
    jsonExtras: ["bom", "comments", "trailing commas"],
    userFiles: () => [join(homeDir(), ".cursor", "mcp.json")],
    projectFiles: [".cursor/mcp.json"],
  },
  setup: cannotBeWoken,
} as const satisfies App;
