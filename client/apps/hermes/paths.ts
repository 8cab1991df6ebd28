import { join } from "../../../host/pathname.ts";
import { env, homeDir } from "../../../host/paths.ts";
import { IS_WINDOWS } from "../../../host/build.ts";

export function hermesDir(dir = env("HERMES_HOME")): string {
  if (dir || !IS_WINDOWS) return dir ?? join(homeDir(), ".hermes");
  return join(env("LOCALAPPDATA") ?? join(homeDir(), "AppData", "Local"), "hermes");
}

export const PLUGIN = "tincan-run";
export const pluginDir = (home: string): string => join(home, "plugins", PLUGIN);
