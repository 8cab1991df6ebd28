/** Time, and the ways to wait, give up and try again. */
import { formatDuration, SECOND } from "../protocol/duration.ts";
import { explain, TincanError } from "../protocol/errors.ts";

/** Time, passed in so that tests can move it. */
export interface Clock {
  /** Unix milliseconds. */
  now(): number;
  /** Calls `fire` once after `ms`, unless the returned function is called first. */
  after(ms: number, fire: () => void): () => void;
}

/** `setTimeout` fires at once when given more than a signed 32-bit count. */
const LONGEST_TIMER_MS = 2 ** 31 - 1;

/**
 * The first `setTimeout` loads Node's timers, which adds a third to the time of an empty script.
 * `AbortSignal.timeout` loads nothing, but stays in memory until it is due, even if it is cancelled.
 * So it serves a process's first few timers, which are all that a short command sets.
 */
let signalTimersLeft = 32;

export const systemClock: Clock = {
  now: Date.now,
  after(ms, fire) {
    const delay = Math.min(ms > 1 ? ms : 1, LONGEST_TIMER_MS);
    if (signalTimersLeft === 0) {
      const timer = setTimeout(fire, delay);
      return () => clearTimeout(timer);
    }
    signalTimersLeft--;
    // In Deno it keeps the process alive for as long as it has a listener.
    const signal = AbortSignal.timeout(delay);
    const listener = (): void => fire();
    signal.addEventListener("abort", listener);
    return () => signal.removeEventListener("abort", listener);
  },
};

/** Resolves after `ms`, or as soon as `signal` aborts. */
export function sleep(clock: Clock, ms: number, signal?: AbortSignal): Promise<void> {
  return new Promise((resolve) => {
    if (signal?.aborted) return resolve();
    const finish = (): void => {
      cancel();
      signal?.removeEventListener("abort", finish);
      resolve();
    };
    const cancel = clock.after(ms, finish);
    signal?.addEventListener("abort", finish);
  });
}

const waiting = new WeakMap<AbortSignal, Set<() => void>>();

function fireWaiting(this: AbortSignal): void {
  waiting.get(this)?.forEach((fire) => fire());
}

/**
 * Calls `fire` when the signal aborts, unless the returned function is called first. Adding or
 * removing an event listener scans all the others, which is slow when thousands share one signal.
 */
export function onAbort(signal: AbortSignal, fire: () => void): () => void {
  const fires = waiting.getOrInsertComputed(signal, () => new Set());
  if (fires.size === 0) signal.addEventListener("abort", fireWaiting);
  fires.add(fire);
  return () => {
    fires.delete(fire);
    // While it has a listener, a signal from `AbortSignal.any` lives as long as its sources do.
    if (fires.size === 0) signal.removeEventListener("abort", fireWaiting);
  };
}

interface IdleTimeout extends Disposable {
  signal: AbortSignal;
  /** Starts the count again. */
  alive(): void;
}

/** A signal that aborts when `outer` does, or after `ms` without a call to `alive`. */
export function idleTimeout(clock: Clock, ms: number, outer?: AbortSignal): IdleTimeout {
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

/** Ample for a busy machine, and short enough that a send ends within an app's 60 s tool limit. */
const APP_TIME_LIMIT_MS = 10 * SECOND;

/** Gives the result of `work`, or rejects if `app` is stuck, for example suspended with Ctrl-Z. */
export async function deadline<T>(app: string, work: Promise<T>): Promise<T> {
  const late = Promise.withResolvers<never>();
  const cancel = systemClock.after(APP_TIME_LIMIT_MS, () => {
    const message = `${app} did not answer within ${formatDuration(APP_TIME_LIMIT_MS)}`;
    late.reject(new TincanError(message, { code: "no_answer", hint: "it may be suspended" }));
  });
  return await Promise.race([work, late.promise]).finally(cancel);
}

/** Starts `work` at the first call, and gives every call its result. */
export function once<T>(work: () => Promise<T>): () => Promise<T> {
  let result: Promise<T> | undefined;
  return () => {
    result ??= work();
    return result;
  };
}

/** What `work` gives, or undefined if it takes longer than that. It is then left to run. */
export async function within<T>(ms: number, work: Promise<T>): Promise<T | undefined> {
  const done = new AbortController();
  const late = sleep(systemClock, ms, done.signal).then(() => undefined);
  return await Promise.race([work, late]).finally(() => done.abort());
}

interface RetryOptions {
  clock: Clock;
  signal?: AbortSignal;
  /** Decides on each failure, given how long the work has been failing. */
  shouldRetry(error: unknown, failingForMs: number): boolean | Promise<boolean>;
  maxPauseMs?: number;
  /** No pause runs past this time. */
  until?: number;
}

/**
 * Repeats `attempt` until it succeeds or `shouldRetry` says no. The pause grows with the outage, so
 * that a restart is noticed quickly, and is jittered, so that clients do not return in step.
 */
export async function retry<T>(attempt: () => T | Promise<T>, options: RetryOptions): Promise<T> {
  const { clock, signal, shouldRetry, maxPauseMs = 30 * SECOND, until = Infinity } = options;
  let failingSince = Infinity;
  while (true) {
    try {
      return await attempt();
    } catch (error) {
      // The minimum, in case the clock is set back meanwhile.
      failingSince = Math.min(failingSince, clock.now());
      if (!await shouldRetry(error, clock.now() - failingSince)) throw error;
      const pause = Math.min(maxPauseMs, Math.max(100, (clock.now() - failingSince) / 4));
      await sleep(clock, Math.min(pause * (0.5 + Math.random() / 2), until - clock.now()), signal);
      signal?.throwIfAborted();
    }
  }
}

export interface SuperviseOptions {
  clock: Clock;
  signal: AbortSignal;
  /** Between the end of one run and the start of the next. */
  pauseMs: number;
  /** Told of a failure once, however long it lasts. */
  onFailure(error: unknown): void;
  onRecovery?(): void;
}

/** Runs `work` now, and again whenever it has ended or failed, until `signal` aborts. */
export async function supervise(work: () => unknown, options: SuperviseOptions): Promise<void> {
  const { clock, signal, pauseMs, onFailure, onRecovery } = options;
  let lastFailure: string | undefined;
  while (!signal.aborted) {
    try {
      await work();
      if (lastFailure) onRecovery?.();
      lastFailure = undefined;
    } catch (error) {
      if (signal.aborted) return;
      if (explain(error) !== lastFailure) onFailure(error);
      lastFailure = explain(error);
    }
    await sleep(clock, pauseMs, signal);
  }
}

/** Calls `beat` after each pause, for as long as other work goes on. Disposing of it stops it. */
export function heartbeat(
  beat: (signal: AbortSignal) => unknown,
  options: Omit<SuperviseOptions, "signal">,
): AsyncDisposable {
  const stop = new AbortController();
  const { signal } = stop;
  const beating = sleep(options.clock, options.pauseMs, signal)
    .then(() => supervise(() => beat(signal), { ...options, signal }));
  return {
    [Symbol.asyncDispose]() {
      stop.abort();
      return beating;
    },
  };
}
