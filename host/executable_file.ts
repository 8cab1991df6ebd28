/** Replacing or removing an executable that is running. Windows lets it only be renamed. */
import { IS_WINDOWS } from "./build.ts";
import { exists, namesInDir, removeIfPresent, rename, syncPath } from "./files.ts";
import { basename, dirname, join } from "./pathname.ts";

const draftPrefix = (executable: string): string => `.${basename(executable)}.upgrade-`;

/** A new path beside the executable, for its next or its last version. */
export function draftPathOf(executable: string): string {
  const name = draftPrefix(executable) + crypto.randomUUID() + (IS_WINDOWS ? ".exe" : "");
  return join(dirname(executable), name);
}

/** Deletes what earlier upgrades left, except a version that Windows is still running. */
export function removeDrafts(executable: string): void {
  const dir = dirname(executable);
  for (const name of namesInDir(dir).filter((name) => name.startsWith(draftPrefix(executable)))) {
    try {
      Deno.removeSync(join(dir, name));
    } catch (error) {
      const { NotFound, PermissionDenied } = Deno.errors;
      if (!(error instanceof NotFound || error instanceof PermissionDenied)) throw error;
    }
  }
}

export function replaceExecutable(executable: string, draft: string): void {
  const aside = IS_WINDOWS && draftPathOf(executable);
  if (aside) rename(executable, aside);
  try {
    rename(draft, executable);
  } catch (error) {
    if (aside) rename(aside, executable);
    throw error;
  }
  syncPath(dirname(executable));
}

export function removeExecutable(executable: string): void {
  removeDrafts(executable);
  if (!IS_WINDOWS) return removeIfPresent(executable);
  if (!exists(executable)) return;
  try {
    const trash = Deno.makeTempDirSync({ prefix: "tincan-removed-" });
    rename(executable, join(trash, basename(executable)));
  } catch (error) {
    // The temp folder is on another drive.
    if ((error as { code?: string }).code !== "EXDEV") throw error;
    rename(executable, draftPathOf(executable));
  }
}
