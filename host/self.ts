import { BUILD, IS_WINDOWS } from "./build.ts";
import { join, resolve } from "./pathname.ts";
import { env } from "./paths.ts";
import { findProgram, pathDirs, shellLine } from "./programs.ts";

// Read at once: after an upgrade, Linux gives the old file's name with " (deleted)" on it.
const STARTED_AS = Deno.build.standalone
  ? Deno.execPath()
  : BUILD?.packedFile && resolve(BUILD.packedFile);
const SELF_PATH = STARTED_AS && (targetOf(STARTED_AS) ?? STARTED_AS);
const STABLE_PATH = STARTED_AS && stablePath(STARTED_AS);

/** A package's upgrade deletes the versioned file, and keeps only the link to it that is on PATH. */
function stablePath(startedAs: string): string {
  const onPath = pathDirs().map((dir) => join(dir, IS_WINDOWS ? "tincan.exe" : "tincan"))
    .filter((path) => targetOf(path) === SELF_PATH);
  return onPath.find((path) => path !== SELF_PATH) ?? onPath[0] ?? startedAs;
}

function targetOf(path: string): string | undefined {
  try {
    return Deno.realPathSync(path);
  } catch {
    // Missing, or behind a folder that we may not enter: either way it leads nowhere.
    return undefined;
  }
}

/** This program's executable file, never a link to it. Undefined when it runs from source. */
export function selfPath(): string | undefined {
  return SELF_PATH;
}

/** The command line that starts this program again, from anywhere and after an upgrade. */
export function selfCommand(): string[] {
  if (STABLE_PATH) return [STABLE_PATH];
  const { fileURLToPath } = process.getBuiltinModule("node:url");
  return [Deno.execPath(), "run", "-A", fileURLToPath(Deno.mainModule)];
}

/** What that command needs in an environment that has been cleared. */
export function selfEnv(): Record<string, string> {
  const cache = SELF_PATH ? undefined : env("DENO_DIR");
  return cache ? { DENO_DIR: cache } : {};
}

/** What to type in this shell to start this very program. */
export function selfAsTyped(): string {
  const onPath = findProgram("tincan");
  return onPath && Deno.realPathSync(onPath) === SELF_PATH ? "tincan" : shellLine(selfCommand());
}
