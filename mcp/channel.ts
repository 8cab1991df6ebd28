import { MINUTE } from "../protocol/duration.ts";
import type { Peek } from "../protocol/wire.ts";
import { idsIn, wakeText, watchMail } from "../wake/watch_mail.ts";
import { keepWatching, type Watching } from "./keep_watching.ts";
import { ToolServer } from "./tool_server.ts";

export const CHANNEL_CAPABILITY = { "claude/channel": {} };

/** A session without channels drops a notice silently, so one is never known to have arrived. */
const REPEAT_MS = 10 * MINUTE;

/** Tells a Claude Code session of waiting mail until `signal` aborts. It claims nothing. */
export function announceMail(mcp: ToolServer, options: Watching): Promise<void> {
  const { signal, quiet } = options;
  const watching = {
    method: () => "channel" as const,
    signal,
    quiet,
    repeatAfter: () => REPEAT_MS,
  };
  return keepWatching("the channel", options, async (context) => {
    for await (const mail of watchMail(context, watching)) {
      await mcp.notify({
        method: "notifications/claude/channel",
        params: notice(mail),
      });
    }
  });
}

/** Claude Code drops the whole notice if any value in `meta` is not a string. */
function notice(mail: Peek): { content: string; meta: Record<string, string> } {
  const { waiting, queued, pending = [], replies = [] } = mail;
  const senders = [...pending.map(({ from }) => from), ...replies.map(({ request }) => request.to)];
  return {
    content: wakeText(waiting - queued, queued),
    meta: {
      kind: queued === waiting ? "request" : queued === 0 ? "reply" : "mixed",
      count: String(waiting),
      from: [...new Set(senders)].join(","),
      request_ids: idsIn(mail).join(","),
    },
  };
}
