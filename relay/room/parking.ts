/** Who is waiting in `recv` right now. Each holds a lock, which the kernel frees if it dies. */
import { createLocked, ifPresent, removeIfPresent } from "../../host/files.ts";
import { join } from "../../host/pathname.ts";

export interface Parked {
  name: string;
  pid: number;
  since: Date;
}

const folderOf = (room: string): string => join(room, "parked");

export function park(room: string, name: string): Disposable {
  // Sandboxes give different processes the same pid, so that alone is no file name.
  const path = join(folderOf(room), `${name}+${Deno.pid}+${crypto.randomUUID()}`);
  const lock = createLocked(path);
  return {
    [Symbol.dispose]() {
      removeIfPresent(path);
      lock.close();
    },
  };
}

/** It also clears away what killed processes left. */
export function whoIsParked(room: string): Parked[] {
  const files = ifPresent(() => [...Deno.readDirSync(folderOf(room))]) ?? [];
  return files.flatMap(({ name: file }) => {
    const [name, pid] = file.split("+");
    const path = join(folderOf(room), file);
    using lock = pid ? ifPresent(() => Deno.openSync(path)) : undefined;
    if (!lock) return [];
    if (!lock.tryLockSync(false)) {
      return [{ name: name!, pid: Number(pid), since: lock.statSync().mtime! }];
    }
    removeIfPresent(path);
    return [];
  });
}
