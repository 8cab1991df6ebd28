import { MINUTE, SECOND } from "../../protocol/duration.ts";
import type { Peek, SelfWake } from "../../protocol/wire.ts";
import type { AgentContext } from "../../client/context.ts";
import { stayOnline } from "../../client/long_running.ts";
import { waitOut } from "../turns.ts";
import { watchMail } from "../watch_mail.ts";

const FIRST_REPEAT_MS = 30 * SECOND;
/** A run that keeps leaving its mail is broken, and each one costs tokens. */
const LONGEST_REPEAT_MS = 30 * MINUTE;
/** After this a run may well be hung, and its agent is allowed to show as offline. */
const PRESENCE_LONGEST_MS = 30 * MINUTE;

interface ListenOptions {
  signal: AbortSignal;
  once: boolean;
  firstRepeatMs?: number;
  /** While this is true, the agent's open session gets a head start on each mail. */
  hasLiveSession?(): boolean;
}

/**
 * Calls `run` whenever mail waits, one run at a time, until `signal` aborts.
 * With `once`, it ends after the first run and gives that run's exit code.
 */
export async function listen(
  context: AgentContext,
  { signal, once, firstRepeatMs = FIRST_REPEAT_MS, hasLiveSession = () => false }: ListenOptions,
  run: (mail: Peek) => Promise<number>,
): Promise<number> {
  const repeatAfter = (n: number): number => Math.min(firstRepeatMs * 2 ** n, LONGEST_REPEAT_MS);
  // An open session reports its own method. If ours differed, the roster would flip between them.
  const method = (): SelfWake => hasLiveSession() ? "session" : "command";
  try {
    for await (const news of watchMail(context, { method, signal, repeatAfter })) {
      const mail = await waitOut(context, news, signal, hasLiveSession);
      if (!mail) continue;
      await using _ = stayOnline(context, "command", { forMs: PRESENCE_LONGEST_MS });
      const code = await run(mail);
      if (once) return code;
    }
  } catch (error) {
    if (!signal.aborted) throw error;
  }
  return 0;
}
