import { join } from "node:path";
import { env, homeDir } from "../../../host/paths.ts";

export const hermesDir = (dir = env("HERMES_HOME")): string => dir ?? join(homeDir(), ".hermes");

export const PLUGIN = "tincan-run";
export const pluginDir = (home: string): string => join(home, "plugins", PLUGIN);
