/** Which apps this account has. */
import { isExpected } from "../../protocol/errors.ts";
import { exists } from "../../host/files.ts";
import { dirname } from "../../host/pathname.ts";
import { homeDir, isBelow } from "../../host/paths.ts";
import { findProgram } from "../../host/programs.ts";
import type { App } from "../apps/app.ts";
import { APPS } from "../apps/lookup.ts";

/** Whether its program is on PATH, or it has settings. */
export function isInstalled(app: App): boolean {
  const programs = app.program ? [app.program] : [app.id, ...app.aliases ?? []];
  if (programs.some((program) => findProgram(program))) return true;
  try {
    return app.config.userFiles().some((file) => exists(file) || isOwnFolder(dirname(file)));
  } catch (error) {
    if (!isExpected(error)) throw error;
    // Something is there that cannot be read. Setting the app up then names the cause.
    return true;
  }
}

/** A folder is no sign of an app if it may be there for another, as `.gemini` for Antigravity. */
function isOwnFolder(folder: string): boolean {
  if (folder === homeDir() || !exists(folder)) return false;
  const folders = APPS.flatMap(({ config }) => config.userFiles()).map((file) => dirname(file));
  return !folders.some((other) => isBelow(other, folder) && exists(other));
}
