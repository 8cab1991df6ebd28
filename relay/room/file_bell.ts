import { SECOND } from "../../protocol/duration.ts";
import type { Clock } from "../../host/async.ts";
import { type Bell, LOG_TOPIC } from "../bell.ts";

/** A sender can die between its commit and its ring, so a parked process also looks by itself. */
const RECHECK_MS = SECOND;
const UNWATCHED_RECHECK_MS = 100;

export interface FileBellOptions {
  clock: Clock;
  /** Runs before each recheck. It must not reject. */
  beforeRecheck(): Promise<void>;
  watch?(path: string): AsyncIterable<unknown> & { close(): void };
}

/** The bell of a room, whose callers are separate processes. Every ring reaches every listener. */
export function fileBell(path: string, options: FileBellOptions): Bell {
  const { clock, beforeRecheck, watch = Deno.watchFs } = options;
  const listeners = new Set<() => void>();
  const tell = (): void => listeners.forEach((hear) => hear());
  let listening: DisposableStack | undefined;

  function start(): DisposableStack {
    const cleanup = new DisposableStack();
    let pause = RECHECK_MS;
    let cancel = (): void => {};
    const recheckLater = (): void => {
      cancel();
      if (cleanup.disposed) return;
      cancel = clock.after(pause, () => beforeRecheck().then(tell).then(recheckLater));
    };
    const follow = async (): Promise<void> => {
      const watcher = watch(path);
      cleanup.defer(() => watcher.close());
      for await (const _ of watcher) tell();
    };
    // The system has few watches to give, and some file systems none: polling is then the way.
    follow().catch(() => {
      pause = UNWATCHED_RECHECK_MS;
      recheckLater();
    });
    cleanup.defer(() => cancel());
    recheckLater();
    return cleanup;
  }

  return {
    ring(topic) {
      // Not worth waking every process for: a follower of the log has the other rings and the recheck.
      if (topic === LOG_TOPIC) return;
      try {
        // In place: a watch does not follow a file that is replaced, and ext4 flushes a truncated one.
        using bell = Deno.openSync(path, { write: true });
        bell.writeSync(Uint8Array.of(10));
      } catch {
        // The change is safely stored, and the others' recheck will find it within a second.
      }
      tell();
    },
    listen(_, hear) {
      listeners.add(hear);
      listening ??= start();
      return () => {
        if (!listeners.delete(hear) || listeners.size > 0) return;
        listening?.dispose();
        listening = undefined;
      };
    },
  };
}
