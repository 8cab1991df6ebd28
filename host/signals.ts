/** How a long-running process learns that it should stop. */
import { sleep, systemClock } from "./async.ts";
import { IS_WINDOWS } from "./build.ts";
import { isAlive } from "./processes.ts";

/** On Windows the last two are Ctrl+Break, and the closing of the console's window. */
const SIGNALS: Deno.Signal[] = IS_WINDOWS
  ? ["SIGINT", "SIGTERM", "SIGBREAK", "SIGHUP"]
  : ["SIGINT", "SIGTERM"];

/** Aborts at the first SIGINT, SIGTERM or one of `more`. A second one ends the process at once. */
export function stopSignal(more: Deno.Signal[] = []): AbortSignal {
  const controller = new AbortController();
  for (const signal of [...SIGNALS, ...more]) {
    Deno.addSignalListener(signal, () => {
      if (controller.signal.aborted) Deno.exit(1);
      controller.abort();
    });
  }
  return controller.signal;
}

export function whenAborted(signal: AbortSignal): Promise<void> {
  return new Promise((resolve) => {
    if (signal.aborted) resolve();
    else signal.addEventListener("abort", () => resolve(), { once: true });
  });
}

const CHECK_MS = 500;

/** Resolves when the process that started this one has ended. */
export async function parentExit(): Promise<void> {
  const parent = Deno.ppid;
  // Windows gives an orphan no new parent.
  const hasEnded = (): boolean =>
    IS_WINDOWS ? parent > 0 && !isAlive(parent) : Deno.ppid !== parent;
  while (!hasEnded()) await sleep(systemClock, CHECK_MS);
}
