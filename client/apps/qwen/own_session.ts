/**
 * Following the Qwen Code session that started this server. Its inbox socket starts a turn, but
 * makes a message wait until a running turn ends. A busy session is reached through hooks instead.
 */
import { explain, isExpected, TincanError } from "../../../protocol/errors.ts";
import { deadline } from "../../../host/async.ts";
import { exists } from "../../../host/files.ts";
import { join } from "../../../host/pathname.ts";
import { env } from "../../../host/paths.ts";
import { type OwnSession, type Pause, sessionClosed, type SessionStatus } from "../live_session.ts";
import { readRecord, textOf } from "../records.ts";
import { connectTo, writeLines } from "../sockets.ts";
import { activityLine, JsonLinesTail, stampOf } from "../transcript.ts";
import { appProcess } from "../../hooks/folder.ts";
import { HookedSession } from "../../hooks/own_session.ts";
import { readSetting } from "../../setup/config_file.ts";
import { hooks } from "./hooks.ts";
import { inQwenDir, settingsFiles } from "./paths.ts";
import { closedGate, hasHooks } from "./settings.ts";

/** The version of Qwen Code's cross-session protocol, for records and frames alike. */
const PROTOCOL = 1;

interface Row {
  type?: string;
  timestamp?: string;
  message?: unknown;
}

interface Mail {
  text: string;
  conversation: string | undefined;
  stage: "left for a hook" | "posted" | "in conversation" | "read";
  postedAt?: number;
}

export class QwenSession implements OwnSession {
  readonly #hooked = new HookedSession("qwen");
  readonly #recordPath = inQwenDir("sessions", `${appProcess()}.json`);
  /** Qwen Code gives it to the processes that it starts, and takes their messages as such. */
  readonly #token = env("QWEN_CODE_MESSAGING_TOKEN");
  /** By marker. */
  readonly #mail = new Map<string, Mail>();
  #settings: { stamp: string; obstacle: string | undefined } | undefined;
  #transcript: JsonLinesTail<Row> | undefined;
  /** The latest turn that a message of ours started. No hook runs at the start of those. */
  #ownTurn: { startedAt: number; activity: string | undefined } | undefined;

  async status(): Promise<SessionStatus> {
    const record = readRecord(this.#recordPath);
    const { cannotWake: _, ...seen } = await this.#hooked.status();
    const status: SessionStatus = {
      ...seen,
      id: textOf(record.sessionId) ?? seen.id,
    };
    const reason = this.#settingsObstacle() ?? inboxObstacle(record);
    if (reason) return { ...status, state: "open", reason };
    if (!this.#token) return { ...status, cannotWake: true };

    this.#readTranscript(status);
    if (this.#ownTurn && this.#ownTurn.startedAt <= (status.turnEndedAt ?? 0)) {
      this.#ownTurn = undefined;
    }
    if (!this.#ownTurn) return status;
    const state = status.state === "idle" ? "busy" : status.state;
    return { ...status, state, activity: this.#ownTurn.activity };
  }

  async push({ marker, text }: { marker: string; text: string }): Promise<void> {
    const { state, id, reason, cannotWake } = await this.status();
    if (state === "open") throw new TincanError(reason!, { code: "peer_unreachable" });
    const mail: Mail = { text, conversation: id, stage: "left for a hook" };
    if (state === "idle" && !cannotWake) await this.#post(mail);
    else await this.#hooked.push({ marker, text });
    this.#mail.set(marker, mail);
  }

  async hasRead(marker: string): Promise<boolean> {
    const { state, cannotWake } = await this.status();
    const mail = this.#mail.get(marker);
    if (mail?.stage !== "left for a hook") return mail?.stage === "read";
    if (await this.#hooked.hasRead(marker)) return true;
    // The turn has ended before a hook could take it.
    if (state === "idle" && !cannotWake) {
      this.#hooked.withdraw(marker);
      await this.#post(mail);
    }
    return false;
  }

  withdraw(marker: string): void {
    this.#hooked.withdraw(marker);
    this.#mail.delete(marker);
  }

  onPause(listener: () => void): Promise<void> {
    return this.#hooked.onPause(listener);
  }

  resume(pause: Pause): void {
    this.#hooked.resume(pause);
  }

  [Symbol.asyncDispose](): Promise<void> {
    return this.#hooked[Symbol.asyncDispose]();
  }

  async #post(mail: Mail): Promise<void> {
    using connection = await connectTo(textOf(readRecord(this.#recordPath).ipcPath) ?? "");
    if (!connection) throw sessionClosed();
    const auth = { msgV: PROTOCOL, type: "auth", token: this.#token };
    const frame = {
      msgV: PROTOCOL,
      msgId: crypto.randomUUID(),
      type: "user",
      toSessionId: mail.conversation,
      priority: "next",
      message: { role: "user", content: mail.text },
    };
    mail.postedAt = Date.now();
    await deadline("Qwen Code", writeLines(connection, auth, frame));
    mail.stage = "posted";
  }

  /** A posted message has been read once the model's answer follows it in the transcript. */
  #readTranscript({ id, turnEndedAt = 0 }: SessionStatus): void {
    const unread = [...this.#mail]
      .filter(([, { stage }]) => stage === "posted" || stage === "in conversation");
    if (unread.length === 0) return;
    const path = join(env("QWEN_CODE_PROJECT_DIR") ?? "", "chats", `${id}.jsonl`);
    if (this.#transcript?.path !== path) this.#transcript = new JsonLinesTail(path);
    const rows = this.#transcript.newRows();
    for (const [marker, mail] of unread) {
      for (const { type, timestamp, message } of rows) {
        if (type === "assistant" && mail.stage === "in conversation") mail.stage = "read";
        if (type !== "user" || !JSON.stringify(message ?? "").includes(marker)) continue;
        mail.stage = "in conversation";
        const startedAt = Date.parse(timestamp ?? "") || Date.now();
        this.#ownTurn = { startedAt, activity: activityLine(mail.text) };
      }
      // The user can turn transcripts off. A finished turn is then the only evidence.
      if (turnEndedAt > mail.postedAt! && !exists(path)) mail.stage = "read";
    }
  }

  #settingsObstacle(): string | undefined {
    const stamp = stampOf(...Object.values(settingsFiles()));
    if (this.#settings?.stamp !== stamp) this.#settings = { stamp, obstacle: settingsObstacle() };
    return this.#settings.obstacle;
  }
}

function settingsObstacle(): string | undefined {
  try {
    const gate = closedGate(readSetting);
    if (gate) return `${gate}, so its mail waits for check_inbox`;
    if (hasHooks(Object.keys(hooks.events), readSetting)) return undefined;
    return "tincan's hooks are missing; run `tincan setup qwen`, then restart Qwen Code";
  } catch (error) {
    if (!isExpected(error)) throw error;
    return explain(error);
  }
}

function inboxObstacle({ schemaVersion, ipcPath }: Record<string, unknown>): string | undefined {
  if (Number(schemaVersion) > PROTOCOL) return "it is too new for this tincan; upgrade tincan";
  if (textOf(ipcPath)) return undefined;
  return "it has no inbox, which only a terminal's session opens; /peers there says more";
}
