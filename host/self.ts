import { fileURLToPath } from "node:url";
import { env } from "./paths.ts";

/** This program's executable file, or undefined when it runs from source. */
export function selfPath(): string | undefined {
  return Deno.build.standalone ? Deno.execPath() : undefined;
}

/** The command line that starts this program again, from anywhere. */
export function selfCommand(): string[] {
  const path = selfPath();
  return path ? [path] : [Deno.execPath(), "run", "-A", fileURLToPath(Deno.mainModule)];
}

/** What that command needs in an environment that has been cleared. */
export function selfEnv(): Record<string, string> {
  const cache = selfPath() ? undefined : env("DENO_DIR");
  return cache ? { DENO_DIR: cache } : {};
}
