/** The tools for messages between live sessions. They need no relay. */
import type { CallToolResult } from "@modelcontextprotocol/server";
import * as z from "zod";
import { explain } from "../../protocol/errors.ts";
import { systemClock } from "../../host/async.ts";
import { escapedJson, warn } from "../../host/cli/terminal.ts";
import { discover, type Host } from "../../client/apps/discover.ts";
import { sessionApps } from "../../client/apps/lookup.ts";
import { lastHolder, rememberNames } from "../../client/apps/names.ts";
import { tincanHome } from "../../client/apps/records.ts";
import { type Messages, readMessages } from "../../client/home/message_log.ts";
import { resultLimit, weigh } from "../../client/text/fit.ts";
import { ToolServer } from "../tool_server.ts";
import { type Directory, directoryFor, directoryJson } from "./directory.ts";
import { Messenger, type MessengerOptions } from "./messenger.ts";

export const PEER_INSTRUCTIONS =
  "Text above a <peer_message> tag is a teammate's too; answer that with send_peer.";

/** Below this, a text is not cut further; older records are left out instead. */
const SHORTEST_EXCERPT = 200;

/** A peer's message says to call send_peer, which must then be there without a search. */
const _meta = { "anthropic/alwaysLoad": true };
const optionalText = z.string().max(256).optional();

const json = (value: object): CallToolResult => ({
  content: [{ type: "text", text: escapedJson(value, 0) }],
});

export function addPeerTools(
  mcp: ToolServer,
  host: () => Host | undefined,
  throughHome: MessengerOptions["throughHome"],
): void {
  const logDir = tincanHome();
  const messenger = new Messenger({ logDir, clock: systemClock, warn, lastHolder, throughHome });

  async function currentDirectory(): Promise<Directory> {
    const directory = await directoryFor(host(), await discover({ tidy: true }));
    try {
      rememberNames([directory.self ?? [], directory.peers].flat());
    } catch (error) {
      directory.problems.push(`cannot write in ${tincanHome()}: ${explain(error)}`);
    }
    return directory;
  }

  mcp.registerTool("peers", {
    description: `List the other open ${sessionApps("and")} sessions on this machine. ` +
      "From Claude Code, sessions of your own config dir are left out: SendMessage reaches those.",
    inputSchema: z.strictObject({}),
    annotations: { title: "List live sessions", readOnlyHint: true, openWorldHint: false },
    _meta,
  }, async () => json(directoryJson(await currentDirectory())));

  mcp.registerTool("send_peer", {
    description: "Send text into another open session. It returns when the message is taken or " +
      "stored, not when it is answered. If delivered is false, follow detail or notice.",
    inputSchema: z.strictObject({
      peer: z.string().max(1024).describe(
        "A name from peers, an unambiguous start of one, or an id",
      ),
      message: z.string().regex(/\S/, "the message is empty"),
      in_reply_to: optionalText.describe("The id of the message that you are answering"),
      answers: z.boolean().optional().describe("This is the answer, not just an acknowledgement"),
      expect_reply: z.boolean().optional(),
      urgent: z.boolean().optional().describe("Reach a running turn at its next step"),
      expect_id: optionalText.describe("Refuse unless the peer has this session or thread id"),
      idempotency_key: optionalText.describe("A second send with the same key is refused"),
    }),
    annotations: { title: "Message a live session", destructiveHint: false, openWorldHint: false },
    _meta,
  }, async (request) => json(await messenger.send(request, await currentDirectory())));

  mcp.registerTool("message_log", {
    description: "Show recent messages between sessions, oldest first, and what became of each.",
    inputSchema: z.strictObject({
      peer: optionalText.describe("Only those from or to this name"),
      thread: optionalText.describe("A message id: only it and the replies below it"),
      last_n: z.number().int().min(1).optional().describe("20 by default"),
    }),
    annotations: { title: "Read the message log", readOnlyHint: true, openWorldHint: false },
  }, async ({ last_n = 20, ...query }) => {
    const messages = await readMessages(tincanHome(), { ...query, last: last_n });
    return json(fitLog(messages, resultLimit(mcp.clientName)));
  });
}

/** Shortens the longest texts, then leaves out the oldest records, until the app will take it. */
function fitLog(messages: Messages, limit: number): object {
  const fits = (value: object): boolean => weigh(escapedJson(value, 0)) <= limit;
  if (fits(messages)) return messages;
  const note = "Cut to fit. `tincan messages` in a shell shows everything.";
  let { records } = messages;
  for (let length = limit;; length = Math.max(SHORTEST_EXCERPT, Math.floor(length * 0.8))) {
    const cut = records.map((record) =>
      record.text && record.text.length > length
        ? { ...record, text: record.text.slice(0, length).toWellFormed(), cut: true }
        : record
    );
    const fitted = { ...messages, records: cut, note };
    if (fits(fitted) || records.length === 0) return fitted;
    if (length === SHORTEST_EXCERPT) records = records.slice(Math.ceil(records.length / 10));
  }
}
