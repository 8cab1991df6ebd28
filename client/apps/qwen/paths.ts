import { join } from "../../../host/pathname.ts";
import { env, expandPath } from "../../../host/paths.ts";
import { IS_WINDOWS } from "../../../host/build.ts";

export function inQwenDir(...parts: string[]): string {
  return join(expandPath(env("QWEN_HOME") ?? "~/.qwen"), ...parts);
}

export const PROJECT_SETTINGS = ".qwen/settings.json";

/** In the order in which one overrides the next. */
export function settingsFiles(): Record<"system" | "project" | "user" | "defaults", string> {
  const systemDir = Deno.build.os === "darwin"
    ? "/Library/Application Support/QwenCode"
    : IS_WINDOWS
    ? "C:\\ProgramData\\qwen-code"
    : "/etc/qwen-code";
  return {
    system: env("QWEN_CODE_SYSTEM_SETTINGS_PATH") ?? join(systemDir, "settings.json"),
    project: expandPath(PROJECT_SETTINGS),
    user: inQwenDir("settings.json"),
    defaults: env("QWEN_CODE_SYSTEM_DEFAULTS_PATH") ?? join(systemDir, "system-defaults.json"),
  };
}
