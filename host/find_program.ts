import { isAbsolute, join } from "node:path";
import { env } from "./paths.ts";

export function isExecutable(path: string): boolean {
  // Loaded on use: importing node:fs would add a whole Deno start-up to that of `tincan mcp`.
  const { accessSync, constants } = process.getBuiltinModule("node:fs");
  try {
    accessSync(path, constants.X_OK);
    return Deno.statSync(path).isFile;
  } catch {
    // Missing, or behind a folder that we may not enter: either way it cannot be run.
    return false;
  }
}

/** The absolute folders of PATH. */
export function pathDirs(): string[] {
  return (env("PATH") ?? "").split(":").filter(isAbsolute);
}

export function findProgram(name: string): string | undefined {
  return pathDirs().map((dir) => join(dir, name)).find(isExecutable);
}
