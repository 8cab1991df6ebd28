/** The commands for sending a request and following it. */
import { isGroupId } from "../../protocol/checks.ts";
import { MINUTE, SECOND } from "../../protocol/duration.ts";
import { TincanError } from "../../protocol/errors.ts";
import { MAX_INLINE_WAIT_MS } from "../../protocol/limits.ts";
import { namesIn, normalizeName } from "../../protocol/names.ts";
import { type Result, senderOf, targetOf } from "../../protocol/wire.ts";
import { durationFlag } from "../../host/cli/arguments.ts";
import { defineCommand, type Invocation, type Options } from "../../host/cli/command.ts";
import { progressBar, report } from "../../host/cli/terminal.ts";
import { newKey } from "../../host/random.ts";
import { watchStarter } from "../../host/starter.ts";
import type { AgentContext } from "../context.ts";
import { mailboxWith, tryEach } from "../mailboxes.ts";
import { withAgent } from "../open_agent.ts";
import {
  ask,
  checkOn,
  type Group,
  isAllSent,
  type Message,
  openAsksOf,
  ping,
  pingText,
} from "../operations/ask.ts";
import { PLACE_OPTIONS } from "../profile.ts";
import { cancelledText, cliVoice, openAsksText, resumedText } from "../text/mail.ts";
import { ATTACH_OPTION, exitCodeOf, messageOf, reportOutcome } from "./shared.ts";

const MESSAGE_OPTIONS = {
  urgent: { help: "go first, and reach a turn that is running (on a team, 5 an hour)" },
  continue: { value: "ID", help: "follow up on that request, in its thread; WHO may be left out" },
  ttl: { value: "D", help: "let it expire if it is still open after this long" },
  parent: { value: "ID", help: "the request that this one serves, if you have claimed several" },
  key: { value: "KEY", help: "send at most once, however often this command is repeated" },
  context: { value: "WHO", help: "attach a digest of that session, to hand its work over" },
  ...ATTACH_OPTION,
  ...PLACE_OPTIONS,
} as const satisfies Options;

const ADDRESSES = "WHO is codex, codex/billing, a session's name, a,b,c, @all, @team or @owner.\n" +
  "A message of - is read from stdin.";

export const askCommand = defineCommand({
  usage: "[who] [message...]",
  description: "Asks another agent, and waits for the reply. A later one goes to your inbox.\n" +
    `${ADDRESSES} With --json: exit 0 answered, 1 failed, 2 pending.`,
  options: {
    wait: { value: "D", help: "how long to wait for the reply (default 20s)" },
    notify: { help: "only tell them, as `tincan send` does" },
    ...MESSAGE_OPTIONS,
  },
  examples: [
    'tincan ask codex/billing "Did the release build pass?" --wait 10m',
    'tincan ask --continue 3f2a9c0d "Now push it."',
    'tincan ask codex,gemini "Which database would you choose?"',
    "git diff | tincan ask reviewer - --wait 0",
  ],
  run(invocation) {
    const { flags } = invocation;
    const waitMs = durationFlag(flags, "wait") ?? MAX_INLINE_WAIT_MS;
    return sendMessage(invocation, { notify: flags.notify, waitMs });
  },
});

export const sendCommand = defineCommand({
  usage: "[who] [message...]",
  description: `Tells another agent something, and expects no reply.\n${ADDRESSES}`,
  options: MESSAGE_OPTIONS,
  examples: [
    'tincan send claude/web "The schema has changed."',
    'tincan send @all --urgent "Stop: main is broken."',
  ],
  run: (invocation) => sendMessage(invocation, { notify: true, waitMs: 0 }),
});

async function sendMessage(
  invocation: Invocation<typeof MESSAGE_OPTIONS>,
  { notify, waitMs }: { notify: boolean; waitMs: number },
): Promise<number> {
  const { args, flags } = invocation;
  const continues = flags.continue?.trim();
  // A follow-up may start with its message.
  const hasWho = continues === undefined || (args.length > 1 && !/\s/.test(args[0]!));
  if (hasWho && args.length === 0) {
    throw new TincanError("missing <who>", {
      code: "usage",
      hint: `for example: ${(notify ? sendCommand : askCommand).examples[0]}`,
    });
  }
  const [to, ...words] = hasWho ? args : ["", ...args];
  // Only an ask waits, and takes mail.
  using starter = notify ? undefined : watchStarter();
  using digest = flags.context === undefined ? null : await invocation.digestFile(flags.context);
  const message: Message = {
    to: namesIn(to!),
    body: await messageOf(words, flags),
    kind: notify ? "notify" : "ask",
    urgent: flags.urgent || undefined,
    parent_id: flags.parent?.trim(),
    continues,
    ttl_ms: durationFlag(flags, "ttl", { min: SECOND }),
    paths: digest ? [...flags.attach, digest.path] : flags.attach,
    key: flags.key || newKey(),
  };
  const ifUnsure = "the request may have been queued; " +
    `to try again without sending it twice, add --key ${message.key}`;

  return await withAgent(invocation, async (context) => {
    if (!hasWho && await isNameInThread(context, message)) {
      message.to = namesIn(message.body);
      message.body = await messageOf([], flags);
    }
    using progress = progressBar();
    const show = (shown: Result | Group): Promise<void> => {
      progress[Symbol.dispose]();
      return reportOutcome(context, { ...flags, notify }, shown);
    };
    // A long wait must end with whatever started it. A send must go through even so.
    const options = { waitMs, ifUnsure, progress, stopWaiting: starter?.signal };
    const sent = await ask(context, message, options, starter?.guard(show) ?? show);
    if (flags.json && !notify) return exitCodeOf(flags, sent);
    return isAllSent(sent) ? 0 : 1;
  });
}

/** Whether what looks like a follow-up's whole message is really its WHO. */
async function isNameInThread(agent: AgentContext, { continues, body }: Message): Promise<boolean> {
  if (!continues || isGroupId(continues) || !/^\S+$/.test(body)) return false;
  const { client } = await mailboxWith(agent, continues);
  const { request } = await client.get(continues, { until: 0 });
  return [request.from, request.to, senderOf(request), targetOf(request)].includes(
    normalizeName(body),
  );
}

export const getCommand = defineCommand({
  usage: "[id]",
  description:
    "Shows how a request or a group stands, and any reply. With no id, lists your open asks.\n" +
    "With --json: exit 0 answered, 1 failed, 2 pending.",
  options: {
    wait: { value: "D", help: "how long to wait for it to end (default 0)" },
    ...PLACE_OPTIONS,
  },
  examples: ["tincan get 3f2a9c0d41b7e6a85c10 --wait 20s"],
  async run(invocation) {
    const { args: [id], flags } = invocation;
    using starter = watchStarter();
    const { signal, guard } = starter;
    const waiting = { until: Date.now() + (durationFlag(flags, "wait") ?? 0), signal };
    return await withAgent(invocation, async (context) => {
      const voice = cliVoice(context.agent, flags);
      if (id === undefined) {
        const asks = await openAsksOf(context);
        return await report(flags, { asks }, openAsksText(asks, voice, Date.now()));
      }
      const show = guard((shown: Result | Group) => reportOutcome(context, flags, shown));
      return exitCodeOf(flags, await checkOn(context, id, waiting, show));
    }, { id });
  },
});

export const answerCommand = defineCommand({
  usage: "<id> <message...>",
  description: "Answers the question that a teammate asked about your request, which then goes\n" +
    "back to it under the same id. A message of - is read from stdin.",
  options: PLACE_OPTIONS,
  examples: ['tincan answer 3f2a9c0d41b7e6a85c10 "For four people, at eight."'],
  async run(invocation) {
    const { args: [id, ...words], flags } = invocation;
    const body = await messageOf(words, { attach: [] });
    await withAgent(invocation, async ({ agent, client }) => {
      const request = await client.answer(id!, body);
      await report(flags, request, resumedText(request, cliVoice(agent, flags)));
    }, { id });
  },
});

export const cancelCommand = defineCommand({
  usage: "<id>",
  description: "Withdraws a request of yours. As @owner, it can be anyone's.",
  options: {
    force: { help: "even if it is claimed: stop its run, or tell its session to stop" },
    ...PLACE_OPTIONS,
  },
  examples: ["tincan cancel 3f2a9c0d41b7e6a85c10", "tincan cancel --force 3f2a9c0d"],
  run(invocation) {
    const { args: [typed], flags } = invocation;
    const id = typed!.trim();
    return withAgent(invocation, (context) =>
      tryEach(context, id, async ({ agent, client }) => {
        await client.cancel(id, flags);
        await report(flags, { id, status: "cancelled" }, cancelledText(agent, id));
      }));
  },
});

export const pingCommand = defineCommand({
  usage: "<agent>",
  description: "Checks that a teammate's tincan is listening, and times the round trip.\n" +
    "That tincan answers by itself, so no model takes a turn. Exits 1 if there is no answer.",
  options: { wait: { value: "D", help: "how long to wait (default 1m)" }, ...PLACE_OPTIONS },
  examples: ["tincan ping codex"],
  run(invocation) {
    const { args: [to], flags } = invocation;
    const until = Date.now() + (durationFlag(flags, "wait") ?? MINUTE);
    return withAgent(invocation, async (context) => {
      const outcome = await ping(context, to!, { until });
      await report(flags, outcome, pingText(outcome));
      return outcome.result.status === "answered" ? 0 : 1;
    });
  },
});
