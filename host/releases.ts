/** Where this build's releases are, and so how its owner gets builds for other platforms. */
import { BUILD } from "./build.ts";
import { join } from "./pathname.ts";
import { defaultStateDir, DIST_DIR, env } from "./paths.ts";
import { shellWord } from "./programs.ts";
import { PACKED_PLATFORMS, PLATFORMS } from "../protocol/releases.ts";

export function releaseUrl(): string | undefined {
  return env("TINCAN_RELEASE_URL") ?? BUILD?.releaseUrl;
}

/** What to run on the relay's host. `dist fetch` refuses in a build that knows of no release. */
export function addBuildsCommand(stateDir?: string): string {
  const isElsewhere = stateDir && stateDir !== defaultStateDir();
  if (releaseUrl()) {
    return `tincan dist fetch${isElsewhere ? ` --state-dir ${shellWord(stateDir)}` : ""}`;
  }
  // Not this account's path by default, since the advice is often passed on to the owner.
  const dir = stateDir ? shellWord(join(stateDir, DIST_DIR)) : "<the relay's dist folder>";
  return `deno task dist${BUILD?.packedFile ? " --packed" : ""} --out ${dir}   # in a checkout`;
}

/** The platforms that the command above adds. There is no packed build for Windows. */
export function platformsToOffer(): string[] {
  return releaseUrl() || !BUILD?.packedFile ? PLATFORMS : PACKED_PLATFORMS;
}
