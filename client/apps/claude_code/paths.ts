import { basename, join } from "../../../host/pathname.ts";
import { env, expandPath, homeDir } from "../../../host/paths.ts";
import { IS_WINDOWS } from "../../../host/build.ts";

export const claudeDir = (): string => env("CLAUDE_CONFIG_DIR") ?? join(homeDir(), ".claude");

export const settingsFile = (): string => join(claudeDir(), "settings.json");

/** The file that lists its MCP servers and its projects. */
export const mainFile = (): string => join(env("CLAUDE_CONFIG_DIR") ?? homeDir(), ".claude.json");

/** The folders that may have its history, the usual one first. */
export function claudeCodeHomes(): string[] {
  const named = env("CLAUDE_CONFIG_DIR");
  if (named) return [expandPath(named)];
  return [join(homeDir(), ".claude"), join(homeDir(), ".config", "claude")];
}

/** The socket of the session that started this process. */
export const ownSocket = (): string | undefined => env("CLAUDE_CODE_MESSAGING_SOCKET");

/** A session's socket is named for its process. */
export const pidOfSocket = (socket: string): number => parseInt(basename(socket));

/** A permission rule for all that is in a folder. An absolute path starts with two slashes. */
export function folderRule(tool: "Read" | "Edit", dir: string): string {
  // On Windows it matches `C:\Users` as `/c/Users`.
  const path = IS_WINDOWS
    ? dir.replace(/^(\w):/, (_, drive) => `/${drive.toLowerCase()}`).replaceAll("\\", "/")
    : dir;
  return `${tool}(/${path.replace(/[*?[\]\\]/g, "\\$&")}/**)`;
}
