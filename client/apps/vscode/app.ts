import { join } from "../../../host/pathname.ts";
import { userConfigDir } from "../../../host/paths.ts";
import type { App } from "../app.ts";
import { cannotBeWoken } from "../steps.ts";

export const vscode = {
  id: "vscode",
  label: "VS Code",
  aliases: ["code"],
  config: {
    key: ["servers"],
    jsonExtras: ["bom", "comments", "trailing commas"],
    userFiles: () => [join(userConfigDir(), "Code", "User", "mcp.json")],
    projectFiles: [".vscode/mcp.json"],
    entry: (server) => ({ type: "stdio", ...server }),
  },
  setup: cannotBeWoken,
} as const satisfies App;
