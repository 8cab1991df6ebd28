/** Finding the relay's build, and replacing this executable with it. */
import { MINUTE } from "../../protocol/duration.ts";
import { explain, hasCode, hasStatus, TincanError } from "../../protocol/errors.ts";
import {
  type DistFile,
  type DistManifest,
  executableName,
  isOlder,
  MAX_EXECUTABLE_BYTES,
  VERSION_PATTERN,
} from "../../protocol/releases.ts";
import { PLATFORM, VERSION } from "../../host/build.ts";
import { progressBar } from "../../host/cli/terminal.ts";
import { removeIfPresent, writeAll } from "../../host/files.ts";
import { runProgram } from "../../host/programs.ts";
import { selfPath } from "../../host/self.ts";
import { sha256OfFile } from "../../host/sha256.ts";
import type { Connection } from "../http/connection.ts";
import { TOO_OLD } from "../http/failures.ts";
import { HttpClient } from "../http/http_client.ts";
import { type Expected, verifiedChunks } from "../http/transfer.ts";
import { draftPathOf, removeDrafts, replaceExecutable } from "../../host/executable_file.ts";

export interface AvailableBuild extends Required<DistFile> {
  /** How it compares with the program that is running. */
  standing: "same" | "older" | "upgrade";
}

export async function distManifest(connection: Connection): Promise<DistManifest> {
  try {
    return await connection.call("GET", "/v1/dist");
  } catch (error) {
    if (hasStatus(error, 404) || hasCode(error, TOO_OLD)) return { version: "", files: [] };
    throw error;
  }
}

export const OTHER_PROGRAM = "other_program";

function refuseOtherProgram(what: string): TincanError {
  return new TincanError(`${what} the Go program of the same name, not this one`, {
    code: OTHER_PROGRAM,
    hint: "nothing was changed; upgrade this tincan in the way that it was installed",
  });
}

/** The relay's build for this platform, if it has one. Throws if it is the Go program's relay. */
export async function availableBuild(connection: Connection): Promise<AvailableBuild | undefined> {
  // Every release of ours lists this, and no Go relay does.
  const { taker } = await new HttpClient(connection).capabilities();
  if (!taker) throw refuseOtherProgram("the relay runs and offers");
  const manifest = await distManifest(connection);
  const file = manifest.files.find(({ name }) => name === executableName(PLATFORM));
  if (!file) return undefined;
  const version = file.version ?? manifest.version;
  const self = selfPath();
  const isSame = self && await sha256OfFile(self) === file.sha256;
  return {
    ...file,
    version,
    standing: isSame ? "same" : isOlder(version, VERSION) ? "older" : "upgrade",
  };
}

/** Streams a download to `path`. When this resolves it is verified, executable and on disk. */
export async function saveExecutable(
  response: Response,
  path: string,
  expected: Omit<Expected, "maxBytes">,
): Promise<void> {
  const cannotWrite = (cause: unknown): never => {
    throw new TincanError(`cannot write ${path}: ${explain(cause)}`, { cause });
  };
  using file = await Deno.open(path, { create: true, write: true, truncate: true, mode: 0o700 })
    .catch(cannotWrite);
  const chunks = verifiedChunks(response, { ...expected, maxBytes: MAX_EXECUTABLE_BYTES });
  for await (const chunk of chunks) await writeAll(file, chunk).catch(cannotWrite);
  await file.sync().catch(cannotWrite);
  await Deno.chmod(path, 0o755);
}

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
  removeDrafts(self);
  const draft = draftPathOf(self);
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
    if (isGoProgram(draft)) throw refuseOtherProgram("the relay's dist folder holds");
    const version = await versionOf(draft);
    if (isOlder(version, VERSION) && !force) throw refuseDowngrade(version);
    replaceExecutable(self, draft);
    return version;
  } finally {
    removeIfPresent(draft);
  }
}

/** Go's linker puts this mark in every executable. */
function isGoProgram(executable: string): boolean {
  return Buffer.from(Deno.readFileSync(executable).buffer).includes("\xff Go buildinf:", "latin1");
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
