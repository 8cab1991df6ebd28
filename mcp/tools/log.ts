import * as z from "zod";
import { MAX_LOG_ENTRIES } from "../../protocol/log.ts";
import { plain } from "../../host/cli/terminal.ts";
import { logOf } from "../../client/operations/read_log.ts";
import { logEntryText, noEntriesText } from "../../client/text/log.ts";
import { count } from "../../client/text/phrases.ts";
import { fitLines, fitText, weigh } from "../../client/text/fit.ts";
import { defineTool, textOffset } from "../tool.ts";

export const logTool = defineTool({
  name: "log",
  description: "Show what you and your teammates have said, oldest first, and whether each " +
    "request is stored, handed over, read or answered. It marks nothing read.",
  input: z.strictObject({
    about: z.string().max(200).optional().describe("A teammate's address, or an id for its thread"),
    last: z.number().int().min(1).max(MAX_LOG_ENTRIES).optional().describe(
      "20 by default, or all of a thread",
    ),
    offset: textOffset,
  }),
  annotations: { title: "Read the log", readOnlyHint: true, openWorldHint: false },
  async run({ about, last, offset }, { context, limit, answer }) {
    const { entries, isKnown, isThread, troubles } = await logOf(context, about, last);
    if (!isKnown && troubles.length === 0) {
      return await answer("No teammate or request that you can see goes by that name or id.");
    }
    const texts = entries.map((entry) => logEntryText(entry, plain));
    if (isThread) {
      const call = (next: number): string => `log(about="${about!.trim()}", offset=${next})`;
      const fitting = { offset, filesDir: context.filesDir };
      const text = [...texts, ...troubles].join("\n");
      return await answer(fitText(text, limit, call, fitting, (page) => page));
    }
    const rest = "`tincan log` in a shell shows everything.";
    let room = limit - weigh(rest) * 3 - weigh(troubles.join());
    const fitting = texts.toReversed().filter((text) => {
      room -= weigh(text);
      return room >= 0;
    });
    const left = texts.length - Math.max(1, fitting.length);
    const note = left > 0
      ? [`[${count(left, "earlier entry does", "earlier entries do")} not fit. ${rest}]`]
      : [];
    const text = [...troubles, ...note, ...texts.slice(left)].join("\n") || noEntriesText(about);
    await answer(fitLines(text, limit, rest));
  },
});
