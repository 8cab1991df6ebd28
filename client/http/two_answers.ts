import { LineReader } from "../../protocol/lines.ts";
import type { SecondAnswer } from "../../protocol/wire.ts";
import { type Clock, onAbort } from "../../host/async.ts";
import { jsonIn } from "./failures.ts";

/** When to stop waiting for an answer. */
export interface Limit {
  timeLimitMs: number;
  signal?: AbortSignal;
}

/**
 * Waits for the answer to the long poll that followed a write. Undefined if it does not come. Its
 * caller then makes the long poll anew, and hears why.
 */
export type AwaitSecond = (limit: Limit) => Promise<SecondAnswer<unknown> | undefined>;

/** Reads the first line of an HTTP answer that has two. */
export async function splitAnswers(
  response: Response,
  clock: Clock,
): Promise<[string, AwaitSecond]> {
  const lines = new LineReader(response.body!.getReader());
  const first = await lines.next();
  if (first === undefined) throw new Error("the answer was cut short");
  return [first, async ({ timeLimitMs, signal }) => {
    const giveUp = (): void => lines.cancel();
    const cancels = [clock.after(timeLimitMs, giveUp), signal && onAbort(signal, giveUp)];
    if (signal?.aborted) giveUp();
    try {
      const second = jsonIn<SecondAnswer<unknown>>(await lines.next() ?? "");
      // Reading to the end frees the connection for another call.
      await lines.next();
      return second?.held && second;
    } catch {
      return undefined;
    } finally {
      for (const cancel of cancels) cancel?.();
    }
  }];
}
