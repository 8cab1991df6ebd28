import { join } from "../../../host/pathname.ts";
import { sha256 } from "../../../host/sha256.ts";
import { opencodeDir } from "./paths.ts";
import SOURCE from "./plugin.ts" with { type: "text" };

/** It changes with the plugin alone, so most upgrades ask nothing of the user. */
export const PLUGIN_VERSION = sha256(SOURCE).slice(0, 12);

/** The plugin as it should be installed. opencode loads only files directly in that folder. */
export function pluginFile(): { write: string; text: string } {
  return {
    write: join(opencodeDir(), "plugin", "agent-tincan.ts"),
    text: SOURCE.replace('"unstamped"', `"${PLUGIN_VERSION}"`),
  };
}
