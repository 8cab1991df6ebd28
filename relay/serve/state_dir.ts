import { TincanError } from "../../protocol/errors.ts";
import {
  exists,
  makePrivateDir,
  namesInDir,
  openLockFile,
  removeEmptyDir,
} from "../../host/files.ts";
import { join } from "../../host/pathname.ts";
import { DATABASE } from "../backup/state_files.ts";

/** Where an own node keeps its state. */
export const NODE_DIR = "node";

const STICKY_BIT = 0o1000;

/** Makes the folder private and takes its lock, which the kernel frees if the process dies. */
export function occupyStateDir(dir: string): Disposable {
  makePrivateDir(dir);
  if (Deno.statSync(dir).mode! & STICKY_BIT) {
    throw new TincanError(`${dir} is a shared folder`, {
      hint: `give the relay one of its own: --state-dir ${join(dir, "tincan-relay")}`,
    });
  }
  Deno.chmodSync(dir, 0o700);

  const path = join(dir, "relay.lock");
  const lock = openLockFile(path);
  if (!lock.tryLockSync(true)) {
    lock.close();
    const owner = Deno.readTextFileSync(path).trim() || "it is just starting";
    throw new TincanError(`another relay is using ${dir} (${owner})`, {
      hint: "stop that one, or choose another --state-dir",
    });
  }
  const since = new Date().toISOString();
  Deno.writeTextFileSync(path, `pid ${Deno.pid} on ${Deno.hostname()}, since ${since}\n`);
  return lock;
}

/**
 * The same for a relay that is starting. If that is its first start, what it has made is deleted
 * again unless `keep` is called, so that a mistyped option leaves no empty team behind.
 */
export function occupyUntilStarted(dir: string): Disposable & { keep(): void } {
  const [hadDir, before] = [exists(dir), namesInDir(dir)];
  const lock = occupyStateDir(dir);
  let isKept = exists(join(dir, DATABASE));
  return {
    keep: () => void (isKept = true),
    [Symbol.dispose]() {
      using _ = lock;
      if (isKept) return;
      // An own node may have joined the tailnet by now, and its log may say what went wrong.
      const made = namesInDir(dir).filter((name) => name !== NODE_DIR && !before.includes(name));
      for (const name of made) Deno.removeSync(join(dir, name), { recursive: true });
      if (!hadDir) removeEmptyDir(dir);
    },
  };
}
