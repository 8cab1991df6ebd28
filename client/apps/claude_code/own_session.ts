/** The Claude Code session that this MCP server runs in, followed through its record and transcript. */
import { TincanError } from "../../../protocol/errors.ts";
import { exists, namesInDir } from "../../../host/files.ts";
import { join } from "../../../host/pathname.ts";
import { expandPath } from "../../../host/paths.ts";
import type { OwnSession, SessionStatus } from "../live_session.ts";
import { readRecord, textOf } from "../records.ts";
import { activityLine, JsonLinesTail, RecentInputs, stampOf, textIn } from "../transcript.ts";
import { type Inbox, post, type StatusSocket } from "./inbox.ts";
import { claudeDir, ownSocket, pidOfSocket } from "./paths.ts";
import { stateIn } from "./sessions.ts";

interface Row {
  type?: string;
  isSidechain?: boolean;
  origin?: { kind?: string };
  message?: { content?: unknown };
  attachment?: { type?: string; prompt?: unknown; origin?: { kind?: string } };
}

const NO_INBOX = "this Claude Code takes no messages from outside; update it, or use check_inbox";
const HOLDING = "approval of a message, in its terminal";
/** Each keeps a socket open. Claude Code reports nothing of a message that it has accepted. */
const MOST_UNREAD = 32;

export class OwnClaudeSession implements OwnSession {
  readonly #dir = expandPath(claudeDir());
  readonly #inbox: Inbox;
  readonly #inputs = new RecentInputs();
  /** What Claude Code has said of each message that was pushed and is not yet read, by marker. */
  readonly #unread = new Map<string, StatusSocket>();
  #record: Record<string, unknown> = {};
  #recordStamp?: string;
  #transcript?: JsonLinesTail<Row>;
  #activity?: string;
  #turnEndedAt?: number;

  constructor() {
    const socket = ownSocket() ?? "";
    const pid = pidOfSocket(socket);
    this.#inbox = { socket, pid, recordPath: join(this.#dir, "sessions", `${pid}.json`) };
  }

  status(): Promise<SessionStatus> {
    if (!this.#inbox.socket) return Promise.resolve({ state: "open", reason: NO_INBOX });
    this.#catchUp();
    const record = this.#record;
    const isHolding = this.#unread.values().some(({ latest }) => latest?.held);
    return Promise.resolve({
      ...isHolding ? { state: "waiting", reason: HOLDING, isHolding } : stateIn(record),
      id: textOf(record.sessionId),
      pid: this.#inbox.pid,
      title: textOf(record.name),
      activity: this.#activity,
      turnEndedAt: this.#turnEndedAt,
    });
  }

  async push({ marker, text }: { marker: string; text: string }): Promise<void> {
    const earlier = this.#unread.get(marker)?.latest;
    if (earlier?.held) return;
    if (earlier && !earlier.delivered) {
      throw new TincanError("its user did not let the message in", { code: "push_refused" });
    }
    this.#forget(marker);
    this.#unread.set(marker, await post(this.#inbox, text));
    if (this.#unread.size > MOST_UNREAD) this.#forget(this.#unread.keys().next().value!);
  }

  hasRead(marker: string): Promise<boolean> {
    this.#catchUp();
    return Promise.resolve(this.#inputs.mention(marker));
  }

  [Symbol.asyncDispose](): Promise<void> {
    for (const marker of this.#unread.keys()) this.#forget(marker);
    return Promise.resolve();
  }

  #forget(marker: string): void {
    this.#unread.get(marker)?.[Symbol.dispose]();
    this.#unread.delete(marker);
  }

  #catchUp(): void {
    // First, so that the last rows before a /clear are not missed.
    this.#readTranscript();
    const stamp = stampOf(this.#inbox.recordPath);
    const hasChanged = stamp !== this.#recordStamp;
    if (hasChanged) this.#readRecord(stamp);
    if (this.#transcript) return;
    const path = this.#findTranscript(hasChanged || this.#unread.size > 0);
    if (path) this.#transcript = new JsonLinesTail(path);
    this.#readTranscript();
  }

  #readRecord(stamp: string): void {
    const [before, now] = [this.#record, readRecord(this.#inbox.recordPath)];
    // Claude Code is writing it just now.
    if (!now.sessionId) return;
    this.#recordStamp = stamp;
    this.#record = now;
    if (now.sessionId !== before.sessionId) {
      this.#transcript = undefined;
      this.#activity = undefined;
    }
    const hasMoved = before.sessionId && now.statusUpdatedAt !== before.statusUpdatedAt;
    if (hasMoved && stateIn(now).state === "idle") this.#turnEndedAt = Number(now.statusUpdatedAt);
  }

  /** It is made at the first prompt, usually in a folder that is named for the working folder. */
  #findTranscript(lookEverywhere: boolean): string | undefined {
    const projects = join(this.#dir, "projects");
    const usual = String(this.#record.cwd).replace(/[^a-zA-Z0-9]/g, "-");
    return (lookEverywhere ? namesInDir(projects) : [usual.slice(0, 200)])
      .map((folder) => join(projects, folder, `${this.#record.sessionId}.jsonl`)).find(exists);
  }

  #readTranscript(): void {
    for (const row of this.#transcript?.newRows() ?? []) {
      const input = inputIn(row);
      if (!input?.text) continue;
      if (input.origin === "human") this.#activity = activityLine(input.text);
      else this.#inputs.add(input.text);
      for (const marker of this.#unread.keys()) {
        if (input.text.includes(marker)) this.#forget(marker);
      }
    }
  }
}

/** Rows of other types repeat a message's text while it is only queued, and prove nothing. */
function inputIn(row: Row): { text: string; origin?: string } | undefined {
  const { type, attachment, message, origin } = row;
  if (row.isSidechain) return undefined;
  if (type === "user") return { text: textIn(message?.content), origin: origin?.kind };
  // What arrives during a turn is attached to the next tool result.
  if (attachment?.type !== "queued_command") return undefined;
  return { text: textIn(attachment.prompt), origin: (attachment.origin ?? origin)?.kind };
}
