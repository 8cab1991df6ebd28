import type { Clock } from "./clock.ts";

export interface SilenceWatch extends Disposable {
  signal: AbortSignal;
  /** Starts the count again. */
  alive(): void;
}

/** A signal that aborts when `outer` does, or after `ms` without a call to `alive`. */
export function watchSilence(clock: Clock, ms: number, outer?: AbortSignal): SilenceWatch {
  const controller = new AbortController();
  const abort = (): void => controller.abort(new Error("timed out"));
  let cancel = clock.after(ms, abort);
  outer?.addEventListener("abort", abort);
  return {
    signal: controller.signal,
    alive() {
      cancel();
      cancel = clock.after(ms, abort);
    },
    [Symbol.dispose]() {
      cancel();
      outer?.removeEventListener("abort", abort);
    },
  };
}
