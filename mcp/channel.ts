import type { McpServer } from "@modelcontextprotocol/sdk/server/mcp";
import { MINUTE, SECOND } from "../protocol/duration.ts";
import { explain, TincanError } from "../protocol/tincan_error.ts";
import type { Peek } from "../protocol/wire.ts";
import { type Clock, sleep } from "../host/clock.ts";
import type { Session } from "../client/session.ts";
import { nudgeText } from "../wake/nudge_text.ts";
import { idsIn, watchMail } from "../wake/watch_mail.ts";

export const CHANNEL_CAPABILITY = { experimental: { "claude/channel": {} } };

/** A session without channels drops a notice silently, so one is never known to have arrived. */
const REPEAT_MS = 10 * MINUTE;
/** How soon a join, or a mended config, is noticed. */
const REOPEN_MS = 5 * SECOND;

export interface ChannelOptions {
  openSession(): Promise<Session>;
  clock: Clock;
  warn(text: string): void;
  signal: AbortSignal;
  quiet(): Promise<unknown>;
}

/** Tells a Claude Code session of waiting mail until `signal` aborts. It claims nothing. */
export async function announceMail(mcp: McpServer, options: ChannelOptions): Promise<void> {
  const { openSession, clock, warn, signal, quiet } = options;
  let lastProblem: string | undefined;
  while (!signal.aborted) {
    try {
      const watching = { method: "channel" as const, signal, quiet, repeatAfter: () => REPEAT_MS };
      for await (const mail of watchMail(await openSession(), watching)) {
        await mcp.server.notification({
          method: "notifications/claude/channel",
          params: notice(mail),
        });
      }
    } catch (error) {
      if (signal.aborted) return;
      if (!(error instanceof TincanError)) throw error;
      if (error.message !== lastProblem) warn(`the channel is off for now: ${explain(error)}`);
      lastProblem = error.message;
      await sleep(clock, REOPEN_MS, signal);
    }
  }
}

/** Claude Code drops the whole notice if any value in `meta` is not a string. */
function notice(mail: Peek): { content: string; meta: Record<string, string> } {
  const { waiting, queued, pending = [], replies = [] } = mail;
  const senders = [...pending.map(({ from }) => from), ...replies.map(({ request }) => request.to)];
  return {
    content: nudgeText(waiting - queued, queued),
    meta: {
      kind: queued === waiting ? "request" : queued === 0 ? "reply" : "mixed",
      count: String(waiting),
      from: [...new Set(senders)].join(","),
      request_ids: idsIn(mail).join(","),
    },
  };
}
