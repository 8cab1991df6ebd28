/** A tincan process that does some background work and exits. Its lock keeps it to one at a time. */
import { SECOND } from "../protocol/duration.ts";
import { sleep, systemClock } from "./async.ts";
import { openLockFile } from "./files.ts";
import { dirname } from "./pathname.ts";
import { selfCommand } from "./self.ts";
import { startDetached } from "./process_tree.ts";

/** Long enough for one to start and take its lock. */
const START_AGAIN_MS = 2 * SECOND;
const startedAt = new Map<string, number>();

/** Does nothing if it is there already. Its log goes beside the lock. */
export function startInBackground(args: string[], lockPath: string): void {
  if (Date.now() - (startedAt.get(lockPath) ?? 0) < START_AGAIN_MS) return;
  {
    using lock = openLockFile(lockPath);
    if (!lock.tryLockSync(true)) return;
  }
  startedAt.set(lockPath, Date.now());
  // It must outlive this process and its tree, and must not act as whoever this process is.
  startDetached([...selfCommand(), ...args], {
    env: withoutIdentity(Deno.env.toObject()),
    cwd: dirname(lockPath),
    log: lockPath.replace(/\.\w+$/, ".log"),
  });
}

/** For the started process. Undefined if another is at work. */
export async function takeBackgroundLock(lockPath: string): Promise<Deno.FsFile | undefined> {
  const lock = openLockFile(lockPath);
  if (lock.tryLockSync(true)) return lock;
  // Other processes take it for a moment, to see whether one is here.
  await sleep(systemClock, 50);
  if (lock.tryLockSync(true)) return lock;
  lock.close();
}

export function withoutIdentity(variables: Record<string, string>): Record<string, string> {
  const identity = /^TINCAN_(AGENT|ADDRESS|CONFIG|FOLDER|GUESTS|PROXY|RELAY|SESSION|WAITING)$/;
  return Object.fromEntries(Object.entries(variables).filter(([name]) => !identity.test(name)));
}
