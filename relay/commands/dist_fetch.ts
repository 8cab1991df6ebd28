import { TincanError } from "../../protocol/errors.ts";
import { defineCommand } from "../../host/cli/command.ts";
import { report } from "../../host/cli/terminal.ts";
import { join } from "../../host/pathname.ts";
import { DIST_DIR, env, expandPath } from "../../host/paths.ts";
import { releaseUrl } from "../../host/releases.ts";
import { fetchRelease } from "../dist/fetch_release.ts";
import { stateDirOf } from "./relay_flags.ts";

export const distFetchCommand = defineCommand({
  usage: "",
  description: "Downloads a release's executables for every platform, for the relay to offer.\n" +
    "Run it on the relay's host. The relay needs no restart.",
  options: {
    dist: { value: "DIR", help: "the relay's --dist folder (default: dist in its state folder)" },
    "state-dir": { value: "DIR", help: "the relay's state folder, if not the default" },
    from: { value: "URL", help: "where releases are (or TINCAN_RELEASE_URL)" },
    version: { value: "VERSION", help: "a release other than the latest (or TINCAN_VERSION)" },
  },
  examples: ["tincan dist fetch", "tincan dist fetch --version v1.2.0"],
  async run({ flags }) {
    const releases = flags.from ?? releaseUrl();
    if (!releases) {
      throw new TincanError("this build does not know where releases are", {
        hint:
          "give --from URL, or build them in a checkout with `deno task dist --out <dist folder>`",
      });
    }
    const dir = flags.dist ? expandPath(flags.dist) : join(stateDirOf(flags), DIST_DIR);
    const pinned = flags.version ?? env("TINCAN_VERSION");
    const { version, files } = await fetchRelease(releases, pinned, dir);
    const text = `Fetched ${version} into ${dir}: ${files.join(", ")}\n` +
      "Agents get it with: tincan upgrade";
    await report(flags, { version, dir, files }, text);
  },
});
