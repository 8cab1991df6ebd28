/** The tools for taking a request and answering it. */
import * as z from "zod";
import { REPLY_STATUSES } from "../../protocol/wire.ts";
import { messagesIn } from "../../client/operations/ask.ts";
import { takeAllMail } from "../../client/operations/inbox.ts";
import { sendReply, sentReplyText } from "../../client/operations/send_reply.ts";
import { claimOne } from "../../client/operations/take_mail.ts";
import { mailText, requestText, type Voice } from "../../client/text/mail.ts";
import { earlierResultsMarked } from "../receipts.ts";
import {
  answerWithMessages,
  defineTool,
  filePaths,
  localPaths,
  requestId,
  waitMs,
  waitSeconds,
  WRITES,
} from "../tool.ts";

export const checkInboxTool = defineTool({
  name: "check_inbox",
  description: "Read new replies and take requests.",
  input: z.strictObject({ wait_seconds: waitSeconds }),
  annotations: { title: "Inbox", ...WRITES, openWorldHint: false },
  core: true,
  async run({ wait_seconds }, call) {
    const { context, signal, limit } = call;
    await earlierResultsMarked(context.agent);
    const until = context.clock.now() + waitMs(wait_seconds);
    // The budget applies once for requests and once for replies, and their frames need room too.
    const budget = Math.floor(limit / 3);
    return await takeAllMail(context, { until, signal, budget, awaitsApp: true }, (mail) => {
      const taken = mail.requests.filter(({ claimed }) => claimed);
      return answerWithMessages(call, (voice) => mailText(mail, voice, context.clock.now()), {
        messages: [...messagesIn(mail.replies), ...taken],
      });
    });
  },
});

export const claimTool = defineTool({
  name: "claim",
  description: "Take one request by id, or renew your claim on it, which lasts 30 minutes.",
  input: z.strictObject({ request_id: requestId }),
  annotations: { title: "Take a request", ...WRITES, openWorldHint: false },
  async run({ request_id }, call) {
    const { context, signal } = call;
    await earlierResultsMarked(context.agent);
    return await claimOne(context, request_id, signal, (request) => {
      const render = (voice: Voice): string => requestText(request, voice, context.clock.now());
      return answerWithMessages(call, render, { messages: [request] });
    });
  },
});

export const replyTool = defineTool({
  name: "reply",
  description: "Answer a request once it is done, or ask back with needs_input.",
  input: z.strictObject({
    request_id: requestId,
    message: z.string(),
    status: z.enum([...REPLY_STATUSES, "needs_input"]).optional(),
    attach: filePaths,
  }),
  annotations: { title: "Reply", ...WRITES, idempotentHint: true },
  core: true,
  skipCatchUp: true,
  async run({ request_id, message, status, attach }, call) {
    // It goes on if the call is cancelled or the app leaves, since the work has been done.
    const outgoing = {
      id: request_id,
      body: message,
      status,
      further: true,
      paths: localPaths(call, attach),
    };
    const reply = await sendReply(call.context, outgoing);
    await call.answer(sentReplyText(reply));
  },
});
