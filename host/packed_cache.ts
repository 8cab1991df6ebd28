/** The folder that packed executables unpack themselves into. See scripts/build/packed_header.sh. */
import { toText } from "../protocol/bytes.ts";
import { HOUR } from "../protocol/duration.ts";
import { explain, isExpected } from "../protocol/errors.ts";
import type { BuildStamp } from "./build.ts";
import { warn } from "./cli/terminal.ts";
import { ifPresent, modifiedAt, namesInDir, removeIfPresent } from "./files.ts";
import { basename, dirname, join } from "./pathname.ts";
import { env, homeDir } from "./paths.ts";

export function packedCacheDir(): string {
  return join(env("XDG_CACHE_HOME") ?? join(homeDir(), ".cache"), "tincan");
}

/** Every chunk's code by its file's name, as JSON. */
export const SPARE_CHUNKS = "chunks.json";

/**
 * Lets this process go on if the cache is deleted under it. An open file outlives its name, so
 * from then on the chunks are read from the spare copy.
 */
export function outliveCache(build: BuildStamp): void {
  const dir = dirname(build.startFile!);
  const spare = ifPresent(() => Deno.openSync(join(dir, SPARE_CHUNKS)));
  if (!spare) return;
  const unpackedAt = modifiedAt(dir);
  build.beforeImport = () => {
    // Deleting any file of a folder changes the folder's time.
    if (modifiedAt(dir) === unpackedAt) return;
    build.beforeImport = undefined;
    importFrom(spare, dir);
  };
}

function importFrom(spare: Deno.FsFile, dir: string): void {
  const bytes = new Uint8Array(spare.statSync().size);
  for (let at = 0; at < bytes.length;) at += spare.readSync(bytes.subarray(at)) ?? Infinity;
  const { pathToFileURL } = process.getBuiltinModule("node:url");
  const chunks = new Map(
    Object.entries<string>(JSON.parse(toText(bytes)))
      .map(([name, source]) => [pathToFileURL(join(dir, name)).href, source]),
  );
  process.getBuiltinModule("node:module").registerHooks({
    resolve(specifier, context, next) {
      const url = URL.parse(specifier, context.parentURL)?.href ?? "";
      return chunks.has(url) ? { url, shortCircuit: true } : next(specifier, context);
    },
    load(url, context, next) {
      const source = chunks.get(url);
      return source === undefined
        ? next(url, context)
        : { format: "module", source, shortCircuit: true };
    },
  });
}

/** Kept open, since its lock marks this version as in use until the process ends. */
let ownStart: Deno.FsFile | undefined;

/** Marks the version that starts at `start` as in use, and deletes the others that are not. */
export async function prunePackedCache(start: string): Promise<void> {
  try {
    ownStart = Deno.openSync(start);
    ownStart.tryLockSync(false);
    const cache = dirname(dirname(start));
    const names = namesInDir(cache);
    const others = (prefix: string, own: string): string[] =>
      names.filter((name) => name.startsWith(prefix) && !own.endsWith(`/${name}`))
        .map((name) => join(cache, name));
    const [apps, runtimes] = [others("app-", dirname(start)), others("deno-", Deno.execPath())];
    const isUnpacking = (name: string): boolean =>
      name.startsWith("unpacking.") && Date.now() - modifiedAt(join(cache, name)) < HOUR;
    if (apps.length + runtimes.length === 0 || names.some(isUnpacking)) return;

    const removed = await Promise.all(apps.map(removeUnlessInUse));
    // Which runtime a version that stays needs is not known here.
    if (removed.every(Boolean)) runtimes.forEach(removeIfPresent);
  } catch (error) {
    if (!isExpected(error)) throw error;
    // In a sandbox the cache is read-only, and a run outside it does the pruning.
    if (!/Read-only|denied|not permitted/.test(error.message)) {
      warn(`could not prune old versions: ${explain(error)}`);
    }
  }
}

async function removeUnlessInUse(app: string): Promise<boolean> {
  const start = join(app, "start.js");
  using file = ifPresent(() => Deno.openSync(start));
  if (file && !file.tryLockSync(true)) return false;
  // A process that is still starting has no lock yet, and those of early releases never take one.
  const { isAnyRunning } = await import("./processes.ts");
  if (await isAnyRunning(join(basename(app), "start.js"))) return false;
  // Without this file, a version counts as not unpacked.
  removeIfPresent(start);
  ifPresent(() => Deno.removeSync(app, { recursive: true }));
  return true;
}
