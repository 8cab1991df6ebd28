import { basename, dirname, join } from "node:path";
import { MINUTE } from "../../protocol/duration.ts";
import { isOlder, VERSION_PATTERN } from "../../protocol/releases.ts";
import { explain, TincanError } from "../../protocol/tincan_error.ts";
import { VERSION } from "../../host/build.ts";
import { progressBar } from "../../host/cli/progress.ts";
import { removeIfPresent, syncPath } from "../../host/files.ts";
import { runProgram } from "../../host/run_program.ts";
import type { Connection } from "../connection.ts";
import type { AvailableBuild } from "./available_build.ts";
import { saveExecutable } from "./save_executable.ts";

export function refuseDowngrade(offered: string): TincanError {
  return new TincanError(`the relay offers ${offered}, which is older than this ${VERSION}`, {
    hint: "upgrade the relay, or add --force to go back",
  });
}

/**
 * Downloads a build beside the executable `self`, tries it, and renames it into place.
 * Until that rename the old file is untouched. Gives the new version.
 */
export async function replaceSelf(
  self: string,
  connection: Connection,
  { name, sha256 }: AvailableBuild,
  { force }: { force: boolean },
): Promise<string> {
  const [dir, prefix] = [dirname(self), `.${basename(self)}.upgrade-`];
  for (const { name } of Deno.readDirSync(dir)) {
    if (name.startsWith(prefix)) removeIfPresent(join(dir, name));
  }
  const draft = join(dir, prefix + Deno.pid);
  try {
    using bar = progressBar();
    await connection.call("GET", `/v1/dist/${name}`, {
      download: (response, alive) =>
        saveExecutable(response, draft, {
          label: name,
          sha256,
          progress(...step) {
            alive();
            bar(...step);
          },
        }),
    });
    const version = await versionOf(draft);
    if (isOlder(version, VERSION) && !force) throw refuseDowngrade(version);
    Deno.renameSync(draft, self);
    syncPath(dir);
    return version;
  } finally {
    removeIfPresent(draft);
  }
}

async function versionOf(executable: string): Promise<string> {
  const command = [executable, "version"];
  const { success, stdout, stderr } = await runProgram(command, { timeoutMs: MINUTE })
    .catch((error) => ({ success: false, stdout: "", stderr: explain(error) }));
  const version = success && stdout.match(VERSION_PATTERN)?.[0];
  if (version) return version;
  const why = stderr.trim().slice(0, 200) || "it printed no version";
  throw new TincanError(`the new build does not run here (${why})`, {
    hint: "nothing was changed",
  });
}
