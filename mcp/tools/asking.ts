/** The tools for sending a request and following it. */
import * as z from "zod";
import { MAX_INLINE_WAIT_MS } from "../../protocol/limits.ts";
import { namesIn } from "../../protocol/names.ts";
import { hasCode } from "../../protocol/tincan_error.ts";
import type { Draft, Result } from "../../protocol/wire.ts";
import { newKey } from "../../client/agent_client.ts";
import { NO_ANSWER } from "../../client/failures.ts";
import { ask, checkOn } from "../../client/operations/ask.ts";
import {
  askGroup,
  checkOnGroup,
  type Group,
  isGroupId,
} from "../../client/operations/ask_group.ts";
import { cancelledText, groupText, resultText } from "../../client/text/mail_text.ts";
import { answerWithMessages, defineTool, type ToolCall, WRITES } from "../tool.ts";
import { attachFiles, filePaths, requestId, waitMs, waitSeconds } from "./arguments.ts";

/** Sends that may or may not have been stored, so that the same call again is the same send. */
const unsureSends = new Map<string, Draft & { idempotency_key: string }>();

export const askTool = defineTool({
  name: "ask",
  description: "Ask a teammate agent to do or answer something. It sees only your message, so " +
    "include the context. Waits up to 20 s for the reply; a later reply comes to check_inbox.",
  input: z.strictObject({
    to: z.string().describe("A name from list_agents"),
    also: z.array(z.string()).optional().describe("More names to ask the same, up to 7"),
    message: z.string(),
    urgent: z.boolean().optional().describe("Only if it cannot wait; 5 an hour"),
    wait_seconds: z.number().optional().describe("1 to 20 (default)"),
    notify: z.boolean().optional().describe("Only tell them; expect no reply"),
    parent_id: z.string().optional().describe("The request this serves, if you hold several"),
    attach: filePaths,
  }),
  annotations: { title: "Ask a teammate", ...WRITES },
  core: true,
  async run(args, call) {
    const { to, also = [], message, urgent, wait_seconds, notify, parent_id, attach } = args;
    const { session, signal } = call;
    const targets = namesIn([to, ...also].join());
    const kind = notify ? "notify" as const : "ask" as const;
    const common = { body: message, kind, urgent, parent_id, idempotency_key: newKey() };
    const options = {
      waitMs: waitMs(wait_seconds) || MAX_INLINE_WAIT_MS,
      ifUnsure: "the request may have been queued; repeating this exact call cannot duplicate it",
      signal,
    };
    if (targets.length > 1) {
      const ifUnsure = "it may have been queued; search for it before you ask again";
      const each = { ...options, ifUnsure, attach: () => attachFiles(call, attach) };
      return await askGroup(session, targets, common, each, (group) => showGroup(call, group));
    }

    const sameCall = JSON.stringify([session.agent, to, message, kind, urgent, parent_id, attach]);
    const draft = unsureSends.get(sameCall) ??
      { ...common, to: targets[0] ?? to, attachments: await attachFiles(call, attach) };
    unsureSends.delete(sameCall);
    await ask(session, draft, options, (result) => showResult(call, result)).catch((error) => {
      if (hasCode(error, NO_ANSWER)) unsureSends.set(sameCall, draft);
      throw error;
    });
  },
});

export const getReplyTool = defineTool({
  name: "get_reply",
  description: "Check on a request or a group and read any reply, optionally waiting for it. " +
    "With offset, read on in a message that was cut.",
  input: z.strictObject({
    request_id: requestId,
    wait_seconds: waitSeconds,
    offset: z.number().min(0).optional(),
  }),
  // Not read-only: it marks the reply seen.
  annotations: {
    title: "Check on a request",
    ...WRITES,
    idempotentHint: true,
    openWorldHint: false,
  },
  core: true,
  run({ request_id, wait_seconds, offset = 0 }, call) {
    const { session, signal } = call;
    const waiting = { until: session.clock.now() + waitMs(wait_seconds), signal };
    if (isGroupId(request_id)) {
      return checkOnGroup(session, request_id, waiting, (group) => showGroup(call, group));
    }
    return checkOn(session, request_id, waiting, (r) => showResult(call, r, Math.floor(offset)));
  },
});

export const cancelTool = defineTool({
  name: "cancel",
  description: "Withdraw a request of yours that its target has not taken yet.",
  input: z.strictObject({ request_id: requestId }),
  annotations: {
    title: "Withdraw a request",
    readOnlyHint: false,
    destructiveHint: true,
    idempotentHint: true,
    openWorldHint: false,
  },
  async run({ request_id }, { session, answer }) {
    await session.client.cancel(request_id);
    await answer(cancelledText(session.agent, request_id.trim()));
  },
});

function showResult(call: ToolCall, result: Result, offset?: number): Promise<void> {
  const { agent, clock } = call.session;
  const message = result.reply ?? (result.request.to === agent ? result.request : undefined);
  return answerWithMessages(call, (voice) => resultText(result, voice, clock.now()), {
    messages: [message],
    offset,
  });
}

function showGroup(call: ToolCall, group: Group): Promise<void> {
  return answerWithMessages(call, (voice) => groupText(group, voice, call.session.clock.now()), {
    messages: group.results.map((one) => "error" in one ? undefined : one.reply),
  });
}
