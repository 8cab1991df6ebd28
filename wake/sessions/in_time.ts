import { formatDuration, SECOND } from "../../protocol/duration.ts";
import { TincanError } from "../../protocol/tincan_error.ts";
import { systemClock } from "../../host/clock.ts";

/** Ample for a busy machine, and short enough that a send ends within an app's 60 s tool limit. */
const PATIENCE_MS = 10 * SECOND;

/** What `work` gives, unless `app` is stuck, as one that was suspended with Ctrl-Z is. */
export async function inTime<T>(app: string, work: Promise<T>): Promise<T> {
  const late = Promise.withResolvers<never>();
  const cancel = systemClock.after(PATIENCE_MS, () => {
    const message = `${app} did not answer within ${formatDuration(PATIENCE_MS)}`;
    late.reject(new TincanError(message, { code: "no_answer", hint: "it may be suspended" }));
  });
  return await Promise.race([work, late.promise]).finally(cancel);
}
