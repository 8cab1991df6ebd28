import type { Waiting } from "../../protocol/client.ts";
import { formatDuration, SECOND } from "../../protocol/duration.ts";
import { TincanError } from "../../protocol/errors.ts";
import { MAX_POLL_SECONDS } from "../../protocol/limits.ts";
import { sleep } from "../../host/async.ts";
import { durationFlag } from "../../host/cli/arguments.ts";
import { defineCommand } from "../../host/cli/command.ts";
import { report } from "../../host/cli/terminal.ts";
import { newKey } from "../../host/random.ts";
import { watchStarter } from "../../host/starter.ts";
import type { AgentContext } from "../../client/context.ts";
import { openLongRunning } from "../../client/long_running.ts";
import { refreshRelayInfo } from "../../client/connect.ts";
import { openAgent } from "../../client/open_agent.ts";
import { takeAllMail } from "../../client/operations/inbox.ts";
import { type Show, throughOutage } from "../../client/operations/show.ts";
import type { Mail } from "../../client/operations/take_mail.ts";
import { PLACE_OPTIONS } from "../../client/profile.ts";
import { cliVoice, mailText, type Voice } from "../../client/text/mail.ts";
import { countMail } from "../../client/text/phrases.ts";
import { waitUntilIdle } from "../wait_until_idle.ts";
import { SETTLE_MS } from "../watch_mail.ts";

export const waitCommand = defineCommand({
  usage: "",
  description: "Waits for mail and exits when it comes, for agents that get a turn when a\n" +
    "background command ends. It takes and prints requests, and counts replies.\n" +
    "A network error never ends it. It takes nothing once its starter has been killed.",
  options: {
    timeout: { value: "D", help: "give up after this long, with exit code 1 (default: never)" },
    idle: { value: "WHO", help: "wait instead until that session on this machine is idle" },
    ...PLACE_OPTIONS,
  },
  examples: [
    "tincan wait &",
    "tincan wait --timeout 10m --json",
    "tincan wait --idle codex/billing",
  ],
  async run(invocation) {
    const { flags } = invocation;
    const timeout = durationFlag(flags, "timeout") || Infinity;
    using starter = watchStarter();
    const waiting = { until: Date.now() + timeout, signal: starter.signal };
    if (flags.idle !== undefined) {
      const session = await waitUntilIdle(invocation.openRoom, flags.idle, waiting);
      if (!session) {
        const message = `timed out: ${flags.idle} was not idle within ${formatDuration(timeout)}`;
        throw new TincanError(message, { hint: "`tincan who` shows what it is doing" });
      }
      const { address } = session;
      return await report(flags, { address, state: "idle" }, `${address} is idle.`);
    }
    const context = await openLongRunning(() => openAgent(invocation), waiting);
    const voice = cliVoice(context.agent, flags);

    const show = starter.guard((mail: Mail) => report(flags, mail, text(mail, voice)));
    if (!await waitForMail(context, waiting, show)) {
      const message = `timed out: no mail came for ${context.agent} in ${formatDuration(timeout)}`;
      throw new TincanError(message, { hint: "run it again to keep waiting" });
    }
    await refreshRelayInfo(context);
  },
});

function text(mail: Mail, voice: Voice): string {
  const replies = mail.replies.length + (mail.replies_remaining ?? 0);
  if (mail.requests.some(({ claimed }) => claimed)) {
    return mailText({ ...mail, replies: [], replies_remaining: replies }, voice, Date.now());
  }
  return `${voice.agent} has ${countMail(replies, 0)} waiting. Next: ${voice.inbox}`;
}

/**
 * Waits, through any outage, until there is mail, and shows it. Requests are taken; replies stay
 * unseen. Gives false if the time ran out first.
 */
export async function waitForMail(
  context: AgentContext,
  { until, signal }: Waiting,
  show: Show<Mail>,
): Promise<boolean> {
  const { clock } = context;
  const taker = newKey();
  let shown = false;
  /** Replies alone are not shown at first sight, since an `ask` may be reading them inline. */
  let repliesHaveSettled = false;
  const showNews: Show<Mail> = async (mail) => {
    const hasRequests = mail.requests.some(({ claimed }) => claimed);
    if (!hasRequests && !(repliesHaveSettled && mail.replies.length > 0)) return;
    await show(mail);
    shown = true;
  };
  do {
    const { replies } = await throughOutage(context, { until, signal }, () => {
      const pollEnd = repliesHaveSettled ? 0 : clock.now() + MAX_POLL_SECONDS * SECOND;
      const options = { until: Math.min(until, pollEnd), signal, taker, leaveRepliesUnseen: true };
      return takeAllMail(context, { ...options, wake: "wait" }, showNews);
    });
    repliesHaveSettled = !shown && replies.length > 0;
    if (repliesHaveSettled) await sleep(clock, SETTLE_MS, signal);
  } while (!shown && (repliesHaveSettled || clock.now() < until));
  return shown;
}
