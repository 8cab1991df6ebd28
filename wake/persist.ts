import { explain, TincanError } from "../protocol/tincan_error.ts";
import { warn } from "../host/cli/terminal.ts";
import { sleep, systemClock } from "../host/clock.ts";
import type { Waiting } from "../client/agent_client.ts";
import { backoff } from "../client/backoff.ts";
import { isPassing, NOT_RELAY } from "../client/failures.ts";
import { type Connecting, openSession, type Session } from "../client/session.ts";

/** Whether waiting could cure it. Only the relay's own refusal, or a local fault, is final. */
function isOutage(error: unknown): error is TincanError {
  if (!(error instanceof TincanError)) return false;
  const { code, status = 0 } = error.details;
  return isPassing(error) || code === NOT_RELAY || status === 429 || status >= 500;
}

/** Repeats a call through an outage of any length, until the time given. */
export async function persist<T>(
  { clock, warn }: Pick<Session, "clock" | "warn">,
  { until, signal }: Waiting,
  call: () => Promise<T>,
): Promise<T> {
  let failingSince: number | undefined;
  let lastReported: string | undefined;
  while (true) {
    try {
      const answer = await call();
      if (lastReported) warn("the relay is answering again");
      return answer;
    } catch (error) {
      if (!isOutage(error) || clock.now() >= until) throw error;
      failingSince = Math.min(failingSince ?? Infinity, clock.now());
      if (error.message !== lastReported) warn(`${explain(error)}. Still trying.`);
      lastReported = error.message;
      const pause = Math.min(backoff(clock.now() - failingSince), until - clock.now());
      await sleep(clock, pause, signal);
      signal?.throwIfAborted();
    }
  }
}

/** Opens a session for a command that must outlast an outage, even one at its very start. */
export function openLastingSession(
  connecting: Connecting,
  waiting: Waiting,
): ReturnType<typeof openSession> {
  return persist({ clock: systemClock, warn }, waiting, () => openSession(connecting));
}
