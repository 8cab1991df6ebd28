/** What the commands that run for days share. */
import type { Waiting } from "../protocol/client.ts";
import { SECOND } from "../protocol/duration.ts";
import { explain, hasCode } from "../protocol/errors.ts";
import type { SelfWake } from "../protocol/wire.ts";
import { heartbeat, systemClock } from "../host/async.ts";
import { warn } from "../host/cli/terminal.ts";
import { dirname, join } from "../host/pathname.ts";
import { catchUp, sendAndRelease } from "./catch_up.ts";
import { readConfig } from "./config.ts";
import type { AgentContext } from "./context.ts";
import { isOutage } from "./http/failures.ts";
import { openTeamAgent, type ProfileContext } from "./open_agent.ts";
import { throughOutage } from "./operations/show.ts";
import { peekMail } from "./operations/take_mail.ts";
import { entriesIn } from "./outbox.ts";
import { NOT_JOINED_HERE } from "./profile.ts";

const CATCH_UP_EVERY_MS = 3 * SECOND;
/** Well inside the time after which the relay shows an agent as offline. */
const PRESENCE_EVERY_MS = 20 * SECOND;

/** Opens an agent even if the relay is down at first, and sends kept replies from then on. */
export async function openLongRunning<Context extends ProfileContext>(
  open: () => Promise<Context>,
  waiting: Waiting,
): Promise<Context> {
  const context = await throughOutage({ clock: systemClock, warn }, waiting, open);
  for (const text of await catchUp(context)) warn(text);
  keepCatchingUp(open);
  return context;
}

/** Catches up for every agent of the account, until the process ends or this is disposed of. */
export function keepCatchingUp(open: () => Promise<ProfileContext | undefined>): AsyncDisposable {
  async function catchUpForAll(): Promise<void> {
    const own = await open();
    if (!own) return;
    const tries = [own, ...await othersWithReplies(own)].map((one) => sendAndRelease(one, warn));
    await Promise.allSettled(tries);
    await Promise.all(tries);
  }
  return heartbeat(catchUpForAll, {
    clock: systemClock,
    pauseMs: CATCH_UP_EVERY_MS,
    onFailure(error) {
      // The process's own calls report an outage, and say how to join.
      if (isOutage(error) || hasCode(error, NOT_JOINED_HERE)) return;
      warn(`cannot send kept replies for now: ${explain(error)}`);
    },
  });
}

/** Each acts through its own config, and so reaches its own team. */
function othersWithReplies({ outbox, profile }: ProfileContext): Promise<AgentContext[]> {
  const dir = dirname(profile.path);
  const entries = outbox ? entriesIn(dir) : [];
  const paths = entries.flatMap(({ config, refusal }) =>
    config && !refusal ? join(dir, config) : []
  );
  return Promise.all([...new Set(paths)].flatMap((path) => {
    const config = readConfig(path);
    const { agent, relay, proxy = "" } = config;
    if (path === profile.path || !agent || !relay) return [];
    return openTeamAgent({ agent, relay, proxy }, "", { path, config, agent });
  }));
}

/** Keeps the agent online during long work, and takes nothing new. `renew` is called each time too. */
export function stayOnline(
  context: AgentContext,
  wake: SelfWake,
  { forMs = Infinity, renew }: { forMs?: number; renew?(): Promise<unknown> },
): AsyncDisposable {
  const { clock } = context;
  const until = clock.now() + forMs;
  async function beat(signal: AbortSignal): Promise<void> {
    if (clock.now() > until) return;
    await peekMail(context, { until: 0, wake, signal });
    await renew?.();
  }
  const onFailure = (error: unknown): void =>
    context.warn(`may show as offline during this work: ${explain(error)}`);
  return heartbeat(beat, { clock, pauseMs: PRESENCE_EVERY_MS, onFailure });
}
