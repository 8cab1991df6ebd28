export const WORK_PREFIX = ".tincan-work-";

/** A private folder inside `dir`, so that a file can be renamed out of it. Disposing deletes it. */
export function workFolder(dir: string): Disposable & { path: string } {
  const path = Deno.makeTempDirSync({ dir, prefix: WORK_PREFIX });
  return { path, [Symbol.dispose]: () => Deno.removeSync(path, { recursive: true }) };
}
