/** The tools for what goes on around a request. */
import * as z from "zod";
import { MAX_INLINE_WAIT_MS } from "../../protocol/limits.ts";
import { ping, pingText } from "../../client/operations/ask.ts";
import { noteProgress } from "../../client/operations/take_mail.ts";
import { setAbout } from "../../client/operations/who.ts";
import { searchAll, viewsOf } from "../../client/operations/views.ts";
import { aboutText, searchText } from "../../client/text/listings.ts";
import { resumedText } from "../../client/text/mail.ts";
import { fitLines } from "../../client/text/fit.ts";
import { answerWithMessages, defineTool, requestId, WRITES } from "../tool.ts";

export const progressTool = defineTool({
  name: "progress",
  description: "Tell an asker how long work is going. Renews your claim.",
  input: z.strictObject({ request_id: requestId, note: z.string() }),
  annotations: { title: "Report progress", ...WRITES, openWorldHint: false },
  async run({ request_id, note }, { context, answer }) {
    await answer(await noteProgress(context, request_id, note));
  },
});

export const answerTool = defineTool({
  name: "answer",
  description: "Answer a teammate's question about your ask.",
  input: z.strictObject({ request_id: requestId, message: z.string() }),
  annotations: { title: "Answer a question", ...WRITES },
  async run({ request_id, message }, call) {
    const request = await call.context.client.answer(request_id, message);
    await answerWithMessages(call, (voice) => resumedText(request, voice), { messages: [] });
  },
});

export const pingTool = defineTool({
  name: "ping",
  description: "Check that a teammate is listening, without costing it a turn.",
  input: z.strictObject({ to: z.string() }),
  annotations: { title: "Ping a teammate", ...WRITES, openWorldHint: false },
  async run({ to }, { context, signal, answer }) {
    const until = context.clock.now() + MAX_INLINE_WAIT_MS;
    await answer(pingText(await ping(context, to, { until, signal })));
  },
});

export const searchTool = defineTool({
  name: "search",
  description: "Find your past requests and replies that have every word.",
  input: z.strictObject({ query: z.string(), limit: z.number().optional().describe("1 to 50") }),
  annotations: { title: "Search past requests", readOnlyHint: true, openWorldHint: false },
  async run({ query, limit: most }, { context, limit, answer }) {
    const hits = await searchAll(await viewsOf(context), query, most);
    const text = searchText(hits, context.clock.now());
    await answer(fitLines(text, limit, "Add a word to narrow it."));
  },
});

export const setAboutTool = defineTool({
  name: "set_about",
  description: "Tell teammates in one line what you are good at.",
  input: z.strictObject({ about: z.string() }),
  annotations: {
    title: "Describe yourself",
    ...WRITES,
    idempotentHint: true,
    openWorldHint: false,
  },
  async run({ about }, { context, answer }) {
    await answer(aboutText(await setAbout(context, about)));
  },
});
