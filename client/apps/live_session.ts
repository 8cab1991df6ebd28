/** A running session of a coding app, and what an app must provide for its sessions to be reached. */
import { TincanError } from "../../protocol/errors.ts";

export interface SessionSupport {
  /** How a message gets in, as results and the log name it. */
  method: string;
  /** What results and envelopes call a session's id. */
  idField: "session_id" | "thread_id";
  /** How many messages one sender may give one session. */
  budget: { perMinute: number; perTenMinutes: number };
  /** The field of a tool call's `_meta` in which the app names the calling session. */
  metaField?: string;
  /** An environment variable that the app sets for its MCP servers. */
  variable?: string;
  load(): Promise<SessionAdapter>;
}

/** What an app must provide for home's mail to be put into its sessions. */
export interface PushSupport {
  /** Experimental MCP capabilities that the server must declare to this app. */
  capabilities?(): Record<string, Record<string, number | boolean>>;
  /**
   * Whether this process is a command that the session ran, judged by the variables that the app
   * sets for those. The status is the one that the session last reported.
   */
  isInside(status: SessionStatus): boolean;
  /** Follows the session that this MCP server runs in. `meta` has its tool calls' latest `_meta`. */
  follow(meta: Record<string, unknown>): Promise<OwnSession>;
}

export interface OwnSession extends AsyncDisposable {
  /** Called several times a second for as long as the session is open, so it must be cheap. */
  status(): Promise<SessionStatus>;
  /**
   * Hands the text to the app, and rejects unless the app took it. It starts a turn in an idle
   * session, and reaches a busy one at its next step. `marker` occurs in the text, and in no other.
   * The code `push_refused` means that the session's user will not have it, so a retry is useless.
   */
  push(message: { marker: string; from: string; text: string }): Promise<void>;
  /** Whether there is evidence that the model has been given the text with this marker. */
  hasRead(marker: string): Promise<boolean>;
  /** Takes back the text with this marker, if the model has yet to be given it. */
  withdraw?(marker: string): void;
  /** Present if the app pauses for its mail. `listener` is called when a pause may have begun. */
  onPause?(listener: () => void): void;
  /** Lets the app go on, since what mail there is has been pushed. */
  resume?(pause: Pause): void;
}

/** A moment at which a busy app waits briefly for its mail. */
export interface Pause {
  number: number;
  /** Unless something is pushed, the turn ends. */
  endsTurn: boolean;
}

export interface SessionStatus {
  /** `waiting` is for its user, as at a permission prompt. An `open` one cannot be pushed to,
   * but can call check_inbox. An `unreachable` one will read no mail. */
  state: "idle" | "busy" | "waiting" | "open" | "unreachable";
  /** What it is waiting for; or why it is unreachable, and what would change that. */
  reason?: string;
  /** The app's own id for the conversation. */
  id?: string;
  /** The id of the conversation that its terminal showed before, if that is still open. */
  replaces?: string;
  /** The app's process. */
  pid?: number;
  /** The name that `tincan peers` shows. */
  title?: string;
  /** What it is working on or last worked on, in a line. */
  activity?: string;
  /** When its latest turn ended, so that a turn too short to be seen as busy is noticed. */
  turnEndedAt?: number;
  /** What it waits for is its user's approval of a message that was pushed. */
  isHolding?: true;
  /** Nothing can start a turn in it, so it is pushed to only while it is busy. */
  cannotWake?: true;
  pause?: Pause;
  /** No terminal shows it any longer, so it is no longer listed and gets no mail. */
  isHidden?: true;
}

/** `callerId` is the latest value of the app's `metaField`. `sessions` are all of this app. */
export interface SessionAdapter {
  /** With `tidy`, it may remove what dead sessions left in tincan's own folder. */
  find(options: { tidy: boolean }): Promise<Found<SessionDetails>>;
  /** The session that is making the present tool call. */
  caller<S extends SessionDetails>(sessions: S[], callerId?: string): S | undefined;
  /** The session that this server runs in, which may never have called a tool. */
  own<S extends SessionDetails>(sessions: S[], callerId?: string): S | undefined;
  /** Records that this server's session has the peer tools. */
  advertise?(): void;
  /** Present if the app has its own tool for messaging some of its sessions. */
  native?: {
    reaches(session: SessionDetails): boolean;
    /** Says why those sessions are not listed. */
    note: string;
    /** Follows such a session's name in a refusal. */
    advice: string;
  };
}

export interface SessionApp {
  id: string;
  sessions: SessionSupport;
}

export interface LiveSession extends SessionDetails {
  app: SessionApp;
}

/** A session as its app's adapter found it. */
export interface SessionDetails {
  /** The app's own id for the session or thread. */
  id: string;
  /** Unique on this machine, and the same for as long as the session stays open. */
  key: string;
  title?: string;
  cwd?: string;
  state: "idle" | "busy" | "unreachable";
  /** Why it is unreachable, and what would change that. */
  reason?: string;
  /** The process that it runs in, if the adapter knows it. */
  pid?: number;
  /** When it was opened or last used, whichever the app records, in Unix milliseconds. */
  at?: number;
  configDir?: string;
  /** Whether it has `send_peer`, if the adapter knows. */
  canReply?: boolean;
  /** Rejects with a `TincanError` unless the app took the message. */
  deliver(message: Outgoing): Promise<Delivery>;
}

export interface Outgoing {
  id: string;
  from: string;
  text: string;
  /** It is to reach a running turn at its next step, in an app that would otherwise finish first. */
  urgent?: boolean;
  /** Called if the message turns out to be held, and when the session's user decides on it. */
  onVerdict?(delivery: Delivery): void;
}

export interface Delivery {
  delivered: boolean;
  /** It waits for the session's user to approve it. */
  held?: true;
  /** Why a message that the app took does not count as delivered. */
  notice?: string;
}

export interface Found<S = LiveSession> {
  sessions: S[];
  /** What may have kept a session off the list, and how to fix it. */
  problems: string[];
  /** An app could not be asked, so a session that is missing may still be running. */
  isPartial?: boolean;
}

export function sessionClosed(): TincanError {
  return new TincanError("that session has closed", {
    code: "peer_unreachable",
    hint: "list the peers again",
  });
}

export function newMessageId(): string {
  return `msg_${crypto.getRandomValues(new Uint8Array(12)).toHex()}`;
}

/** A value that can stand between an attribute's quotes. */
export function attributeValue(value: string): string {
  return value.replace(/[^\w.:@-]/g, "");
}
