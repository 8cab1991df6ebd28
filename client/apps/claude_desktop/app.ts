import { join } from "../../../host/pathname.ts";
import { userConfigDir } from "../../../host/paths.ts";
import type { App } from "../app.ts";
import { cannotBeWoken } from "../steps.ts";

export const claudeDesktop = {
  id: "claude-desktop",
  label: "Claude Desktop",
  config: {
    key: ["mcpServers"],
    userFiles: () => [join(userConfigDir(), "Claude", "claude_desktop_config.json")],
    projectFiles: [],
  },
  setup: cannotBeWoken,
} as const satisfies App;
