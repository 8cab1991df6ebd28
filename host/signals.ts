/** How a long-running process learns that it should stop. */
import { sleep, systemClock } from "./async.ts";

const SIGNALS = ["SIGINT", "SIGTERM"] as const;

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
  while (Deno.ppid === parent) await sleep(systemClock, CHECK_MS);
}
