import { readAtMost, toText } from "../../protocol/bytes.ts";
import { MINUTE } from "../../protocol/duration.ts";
import { networkCause, TincanError } from "../../protocol/errors.ts";
import { KIB } from "../../protocol/limits.ts";
import {
  CHECKSUMS_FILE,
  executableName,
  parseChecksums,
  PLATFORMS,
  VERSION_FILE,
  VERSION_PATTERN,
} from "../../protocol/releases.ts";
import { idleTimeout, systemClock } from "../../host/async.ts";
import { progressBar } from "../../host/cli/terminal.ts";
import { makePrivateDir, removeIfPresent, tempFolder } from "../../host/files.ts";
import { join } from "../../host/pathname.ts";
import { withoutPassword } from "../../client/address.ts";
import { saveExecutable } from "../../client/setup/upgrade.ts";

/** Fills `dir` with a release's executables. Nothing in it changes until all are verified. */
export async function fetchRelease(
  releases: string,
  pinned: string | undefined,
  dir: string,
): Promise<{ version: string; files: string[] }> {
  const { base, checksums } = await findRelease(releases.replace(/\/$/, ""), pinned);
  const sums = parseChecksums(checksums);
  const named = await text(`${base}/${VERSION_FILE}`) ?? pinned;
  const version = named?.match(VERSION_PATTERN)?.[0] ?? "";
  const names = PLATFORMS.map(executableName);
  const files = names.filter((name) => sums.has(name));

  makePrivateDir(dir);
  using staging = tempFolder({ dir, prefix: ".fetching-" });
  using bar = progressBar();
  for (const name of files) {
    await download(`${base}/${name}`, (response, alive) => {
      if (!response.ok) {
        throw new TincanError(`the release lacks ${name} (HTTP ${response.status})`);
      }
      return saveExecutable(response, join(staging.path, name), {
        label: name,
        sha256: sums.get(name)!,
        progress(...step) {
          alive();
          bar(...step);
        },
      });
    });
  }
  Deno.writeTextFileSync(join(staging.path, CHECKSUMS_FILE), checksums);
  Deno.writeTextFileSync(join(staging.path, VERSION_FILE), `${version}\n`);
  for (const name of names) if (!sums.has(name)) removeIfPresent(join(dir, name));
  for (const name of [...files, CHECKSUMS_FILE, VERSION_FILE]) {
    Deno.renameSync(join(staging.path, name), join(dir, name));
  }
  return { version, files };
}

/** GitHub's layout first, then a plain folder of files, as in install.sh. */
async function findRelease(
  releases: string,
  pinned: string | undefined,
): Promise<{ base: string; checksums: string }> {
  const tag = pinned && `v${pinned.replace(/^v/, "")}`;
  for (const folder of tag ? [`/download/${tag}`, `/${tag}`] : ["/latest/download", ""]) {
    const checksums = await text(`${releases}${folder}/${CHECKSUMS_FILE}`) ?? "";
    const sums = parseChecksums(checksums);
    if (PLATFORMS.some((p) => sums.has(executableName(p)))) {
      return { base: releases + folder, checksums };
    }
  }
  throw new TincanError(`found no release${tag ? ` ${tag}` : ""} at ${withoutPassword(releases)}`, {
    hint: "check --from and --version",
  });
}

function text(url: string): Promise<string | undefined> {
  return download(url, async ({ ok, body }) => {
    const bytes = ok && body ? await readAtMost(body, 64 * KIB) : undefined;
    await body?.cancel();
    return bytes && toText(bytes);
  });
}

async function download<T>(
  url: string,
  read: (response: Response, alive: () => void) => Promise<T>,
): Promise<T> {
  using watch = idleTimeout(systemClock, MINUTE);
  try {
    return await read(await fetch(url, { signal: watch.signal }), watch.alive);
  } catch (error) {
    if (error instanceof TincanError) throw error;
    throw new TincanError(`cannot download ${withoutPassword(url)}: ${networkCause(error)}`);
  }
}
