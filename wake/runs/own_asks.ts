/** The asks that a run makes itself: waiting for their replies, asking the owner, and calling them off. */
import { MINUTE, SECOND } from "../../protocol/duration.ts";
import { explain } from "../../protocol/errors.ts";
import { OWNER_NAME } from "../../protocol/names.ts";
import { isOpen, type Result, targetOf } from "../../protocol/wire.ts";
import { sleep, within } from "../../host/async.ts";
import { newKey } from "../../host/random.ts";
import type { AgentContext } from "../../client/context.ts";
import { tryEach } from "../../client/mailboxes.ts";
import type { Mail } from "../../client/operations/take_mail.ts";
import { ask, resultsIn } from "../../client/operations/ask.ts";
import { takeAllMail } from "../../client/operations/inbox.ts";
import { ignoreConflict, throughOutage } from "../../client/operations/show.ts";
import { mailPrompt, unansweredAsksPrompt } from "./prompts.ts";

/** How often a waiting run looks whether any of its asks has ended with no reply. */
const CHECK_ASKS_MS = 10 * SECOND;
const OWNER_ANSWERS_WITHIN_MS = 15 * MINUTE;
const YES = /^\W*(y|yes|ok|okay|allow|allowed|approve|approved)\W*$/i;

/** A run may ask at home as well as on its team. */
export function mailboxesOf(context: AgentContext): Promise<AgentContext[]> {
  const all = context.several?.all;
  if (!all) return Promise.resolve([context]);
  return Promise.all(all.names.filter((name) => name !== "room").map(all.open));
}

interface MailWait {
  /** Ends the waiting, with no mail. */
  enough: AbortSignal;
  /** Ends everything, with an error. */
  signal: AbortSignal;
  onWait(addresses: string[]): void;
}

/** The prompt for what has come since the run's last turn. It waits while any of its asks is open. */
export async function nextMail(
  context: AgentContext,
  options: MailWait,
): Promise<string | undefined> {
  const { signal, onWait } = options;
  const enough = AbortSignal.any([options.enough, signal]);
  let earlier: Result[] = [];
  while (true) {
    // Listed first, so that one which is answered just now is found as mail.
    const open = await openAsks(context, signal);
    let text: string | undefined;
    const show = async (mail: Mail): Promise<void> => {
      if (mail.requests.length + mail.replies.length > 0) text = await mailPrompt(context, mail);
    };
    await throughOutage(
      context,
      { until: Infinity, signal },
      () => takeAllMail(context, { until: 0 }, show),
    );
    if (text) return text;
    if (open.length === 0) return earlier.length > 0 ? unansweredAsksPrompt(earlier) : undefined;
    if (enough.aborted) return undefined;
    if (earlier.length === 0) onWait(open.map(({ request }) => targetOf(request)));
    earlier = open;
    await awaitMail(context, enough);
  }
}

async function openAsks(context: AgentContext, signal: AbortSignal): Promise<Result[]> {
  const lists = (await mailboxesOf(context)).map(async ({ client, warn }) => {
    if (client === context.client) {
      return await throughOutage(context, { until: Infinity, signal }, () => client.openAsks());
    }
    // A relay that is down must not hold up work at home.
    const unreachable = (error: unknown): Result[] => {
      warn(`could not look for a run's asks: ${explain(error)}`);
      return [];
    };
    return await within(CHECK_ASKS_MS, client.openAsks().catch(unreachable)) ?? [];
  });
  return (await Promise.all(lists)).flat();
}

async function awaitMail(context: AgentContext, outer: AbortSignal): Promise<void> {
  const done = new AbortController();
  const signal = AbortSignal.any([outer, done.signal]);
  const until = context.clock.now() + CHECK_ASKS_MS;
  const looks = (await mailboxesOf(context)).map(({ client }) => client.peek({ until, signal }));
  // The look that follows reports a mailbox that cannot be reached.
  await Promise.any(looks).catch(() => sleep(context.clock, SECOND, signal));
  done.abort();
}

/** Anything but a plain yes is a refusal, and so is no answer. */
export async function askOwner(
  context: AgentContext,
  question: string,
  signal: AbortSignal,
): Promise<boolean> {
  const body = `${question}\n` +
    'Reply "yes" to allow it once. Anything else refuses it, and so does no answer.';
  try {
    const message = { to: [OWNER_NAME], body, key: newKey(), ttl_ms: OWNER_ANSWERS_WITHIN_MS };
    const waiting = { waitMs: OWNER_ANSWERS_WITHIN_MS, stopWaiting: signal };
    const { request: { id }, status, reply } = resultsIn(
      await ask(context, message, waiting, () => Promise.resolve()),
    )[0]!;
    if (isOpen(status)) {
      await tryEach(context, id, ({ client }) => client.cancel(id, { force: true }));
    }
    return status === "answered" && YES.test(reply!.body);
  } catch (error) {
    if (!signal.aborted) context.warn(`could not ask the owner: ${explain(error)}`);
    return false;
  }
}

/** For a run that has been stopped, since nobody is left to use their replies. */
export async function cancelOwnAsks(context: AgentContext): Promise<void> {
  for (const { client, warn } of await mailboxesOf(context)) {
    try {
      for (const { request } of await client.openAsks()) {
        await client.cancel(request.id, { force: true }).catch(ignoreConflict);
      }
    } catch (error) {
      warn(`a stopped run's own asks may stay open: ${explain(error)}`);
    }
  }
}
