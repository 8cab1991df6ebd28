/** The tools that change no message. */
import * as z from "zod";
import { formatSize } from "../../protocol/bytes.ts";
import { plain } from "../../host/cli/terminal.ts";
import { tryEach } from "../../client/mailboxes.ts";
import { viewsOf } from "../../client/operations/views.ts";
import { who } from "../../client/operations/who.ts";
import { traceText, whoText } from "../../client/text/listings.ts";
import { download, type Image, placeFile, textIn } from "../../client/operations/receive_files.ts";
import { fitLines, fitText, weigh } from "../../client/text/fit.ts";
import { defineTool, textOffset, WRITES } from "../tool.ts";

export const listAgentsTool = defineTool({
  name: "list_agents",
  description: "Who you can reach, and what each is doing.",
  input: z.strictObject({}),
  annotations: { title: "Who", readOnlyHint: true, openWorldHint: false },
  core: true,
  async run(_, { context, limit, answer }) {
    const found = await who(await viewsOf(context), context.several?.all.self);
    const text = whoText(found, context.clock.now());
    await answer(fitLines(text, limit, "`tincan who` in a shell lists everyone."));
  },
});

export const traceTool = defineTool({
  name: "trace",
  description: "Show who asked whom in a chain of requests, and what came of it.",
  input: z.strictObject({ trace_id: z.string().describe("Any request's id") }),
  annotations: { title: "Trace a chain", readOnlyHint: true, openWorldHint: false },
  async run({ trace_id }, { context, limit, answer }) {
    const trace = await tryEach(context, trace_id, ({ client }) => client.trace(trace_id));
    const rest = `\`tincan trace ${trace.trace_id}\` in a shell shows all of it.`;
    await answer(fitLines(traceText(trace, plain, context.clock.now()), limit, rest));
  },
});

export const getAttachmentTool = defineTool({
  name: "get_attachment",
  description: "Show an attached image or text, and save any other attachment.",
  input: z.strictObject({ id: z.string().regex(/^[A-Za-z0-9_-]{1,64}$/), offset: textOffset }),
  // Not read-only: it may save a file.
  annotations: {
    title: "Fetch an attachment",
    ...WRITES,
    idempotentHint: true,
    openWorldHint: false,
  },
  async run({ id, offset }, { context, signal, limit, answer }) {
    const file = await download(context, id, signal);
    const images: Image[] = [];
    const text = textIn(file);
    const where = await placeFile(context, file, images) ??
      (text ? "its text follows" : "only text, and images of modest size, can be shown here");
    const facts = `${file.mime}, ${formatSize(file.bytes.length)}`;
    const heading = `Attachment ${id} (${facts}): ${where}`;
    const call = (next: number): string => `get_attachment(id="${id}", offset=${next})`;
    const page = text ? `\n${fitText(text, limit - weigh(heading), call, { offset })}` : "";
    await answer(heading + page, { more: images });
  },
});
