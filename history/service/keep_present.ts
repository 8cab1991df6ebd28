import { SECOND } from "../../protocol/duration.ts";
import { explain } from "../../protocol/tincan_error.ts";
import type { AgentRequest } from "../../protocol/wire.ts";
import { sleep } from "../../host/clock.ts";
import type { Session } from "../../client/session.ts";

/** Well inside the time after which the relay shows an agent as offline. */
const PRESENCE_MS = 20 * SECOND;

/** Keeps the agent online and its claim fresh during long work, and takes nothing new. */
export function keepPresent(
  { client, clock, warn }: Session,
  request: AgentRequest,
  stop: AbortSignal,
): AsyncDisposable {
  const done = new AbortController();
  const signal = AbortSignal.any([done.signal, stop]);

  async function beat(): Promise<void> {
    while (true) {
      await sleep(clock, PRESENCE_MS, signal);
      if (signal.aborted) return;
      try {
        await client.peek({ until: 0, wake: "wait", signal });
        if (request.kind === "ask") await client.claim(request.id);
      } catch (error) {
        if (!signal.aborted) warn(`could not stay present: ${explain(error)}`);
      }
    }
  }

  const beating = beat();
  return {
    async [Symbol.asyncDispose]() {
      done.abort();
      await beating;
    },
  };
}
