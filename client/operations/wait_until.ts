import { type Clock, sleep } from "../../host/clock.ts";
import type { Waiting } from "../agent_client.ts";

/** A stopping relay answers every hold at once, and must not be called in a tight loop. */
const EARLY_ANSWER_PAUSE_MS = 250;

/** Repeats a held call until its answer `isDone` or the time is up, and gives the last answer. */
export async function waitUntil<T>(
  clock: Clock,
  { until, signal }: Waiting,
  call: () => Promise<T>,
  isDone: (answer: T) => boolean,
): Promise<T> {
  while (true) {
    const started = clock.now();
    const answer = await call();
    if (isDone(answer) || clock.now() + EARLY_ANSWER_PAUSE_MS >= until) return answer;
    const early = started + EARLY_ANSWER_PAUSE_MS - clock.now();
    if (early > 0) await sleep(clock, Math.min(early, EARLY_ANSWER_PAUSE_MS), signal);
  }
}
