/** The tools for sending a request and following it. */
import * as z from "zod";
import { hasCode } from "../../protocol/errors.ts";
import { MAX_INLINE_WAIT_MS } from "../../protocol/limits.ts";
import { namesIn } from "../../protocol/names.ts";
import type { Result } from "../../protocol/wire.ts";
import {
  ask,
  checkOn,
  type Group,
  isAllSent,
  messagesIn,
  openAsksOf,
  resultsIn,
} from "../../client/operations/ask.ts";
import {
  cancelledText,
  openAsksText,
  outcomeText,
  toolVoice,
  type Voice,
} from "../../client/text/mail.ts";
import { fitLines } from "../../client/text/fit.ts";
import {
  answerWithMessages,
  defineTool,
  digestFor,
  filePaths,
  localPaths,
  requestId,
  textOffset,
  type ToolCall,
  waitMs,
  waitSeconds,
  WRITES,
} from "../tool.ts";
import { startSend } from "./repeated_sends.ts";

const urgent = z.boolean().optional().describe("Interrupt their turn");

export const askTool = defineTool({
  name: "ask",
  description: "Ask a teammate. It sees only your message. A slow reply comes later, as mail.",
  input: z.strictObject({
    to: z.string().optional().describe(
      "codex, codex/billing, a name, a,b, @all (this machine), @team or @owner",
    ),
    message: z.string(),
    continue: z.string().optional().describe("Id to follow up on"),
    urgent,
    wait_seconds: waitSeconds,
    attach: filePaths,
    context: z.string().optional().describe("Session to hand over"),
    also: z.array(z.string()).optional(),
    notify: z.boolean().optional().describe("Expect no reply"),
    parent_id: z.string().optional().describe("The request this serves"),
  }),
  annotations: { title: "Ask", ...WRITES },
  core: true,
  async run(args, call) {
    const { to = "", also = [], message, urgent, wait_seconds, notify, parent_id } = args;
    const { context, signal } = call;
    const content = {
      to: namesIn([to, ...also].join()),
      body: message,
      kind: notify ? "notify" as const : "ask" as const,
      urgent: urgent || undefined,
      parent_id,
      continues: args.continue?.trim() || undefined,
      paths: localPaths(call, args.attach),
    };
    using send = await startSend(call, { ...content, to: content.to.toSorted(), of: args.context });
    using digest = await digestFor(call, args.context);
    if (digest) content.paths = [...content.paths, digest.path];
    const options = {
      waitMs: waitMs(wait_seconds) || MAX_INLINE_WAIT_MS,
      ifUnsure:
        "the request may have been queued; repeating this exact call within an hour cannot duplicate it",
      signal,
    };
    await ask(context, { ...content, key: send.key }, options, async (shown) => {
      await showOutcome(call, shown, { mustBeRead: true });
      // If some of a group failed, a repeat is a retry for those, and must not reach the others.
      if (isAllSent(shown)) send.forget();
    }).catch((error) => {
      // A file has changed since the first try. The error names that request.
      if (hasCode(error, "key_reused")) send.forget();
      throw error;
    });
  },
});

export const sendTool = defineTool({
  name: "send",
  description: "Like ask, but expects no reply.",
  input: z.strictObject({
    to: z.string().optional(),
    message: z.string(),
    continue: z.string().optional(),
    urgent,
  }),
  annotations: { title: "Send", ...WRITES },
  core: true,
  run: (args, call) => askTool.run({ ...args, notify: true }, call),
});

export const getReplyTool = defineTool({
  name: "get_reply",
  description: "Wait for an ask's reply. No id lists your open asks.",
  input: z.strictObject({
    request_id: requestId.optional(),
    wait_seconds: waitSeconds,
    offset: textOffset,
  }),
  // Not read-only: it marks the reply seen.
  annotations: {
    title: "Get reply",
    ...WRITES,
    idempotentHint: true,
    openWorldHint: false,
  },
  core: true,
  async run({ request_id, wait_seconds, offset }, call) {
    const { context, signal, limit } = call;
    if (request_id === undefined) {
      const text = openAsksText(await openAsksOf(context), toolVoice(context), context.clock.now());
      return await call.answer(fitLines(text, limit, "`tincan get` in a shell lists them all."));
    }
    const waiting = { until: context.clock.now() + waitMs(wait_seconds), signal };
    return await checkOn(
      context,
      request_id,
      waiting,
      (shown) => showOutcome(call, shown, { offset }),
    );
  },
});

export const cancelTool = defineTool({
  name: "cancel",
  description: "Withdraw a request of yours. force also stops work that has begun.",
  input: z.strictObject({ request_id: requestId, force: z.boolean().optional() }),
  annotations: {
    title: "Withdraw a request",
    readOnlyHint: false,
    destructiveHint: true,
    idempotentHint: true,
    openWorldHint: false,
  },
  async run({ request_id, force }, { context, answer }) {
    await context.client.cancel(request_id, { force });
    await answer(cancelledText(context.agent, request_id.trim()));
  },
});

function showOutcome(
  call: ToolCall,
  shown: Result | Group,
  options: { offset?: number; mustBeRead?: boolean },
): Promise<void> {
  const { clock } = call.context;
  const messages = messagesIn(resultsIn(shown));
  const render = (voice: Voice): string => outcomeText(shown, voice, clock.now());
  return answerWithMessages(call, render, { ...options, messages });
}
