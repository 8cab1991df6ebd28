import { join } from "./pathname.ts";

/** The bytes in a folder's files. Links in it are not followed, and git worktrees are left out. */
export async function diskUse(dir: string): Promise<number> {
  let bytes = 0;
  for (const { name, isDirectory } of await unlessGone(Array.fromAsync(Deno.readDir(dir))) ?? []) {
    const path = join(dir, name);
    if (!isDirectory) bytes += (await unlessGone(Deno.lstat(path)))?.size ?? 0;
    else if (!await unlessGone(Deno.lstat(join(path, ".git")))) bytes += await diskUse(path);
  }
  return bytes;
}

function unlessGone<T>(look: Promise<T>): Promise<T | undefined> {
  return look.catch((error) => {
    if (!(error instanceof Deno.errors.NotFound)) throw error;
    return undefined;
  });
}
