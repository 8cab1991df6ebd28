/** What an agent can do with a mailbox, whether that is behind HTTP or in this process. */
import type { LogPage, LogQuery } from "./log.ts";
import type * as runs from "./runs.ts";
import type * as wire from "./wire.ts";

/** `fetch`, with a path in place of the URL. */
export type Transport = (path: string, init: RequestInit) => Promise<Response>;

export interface RelayAddress {
  /** `http://host:port` or `unix:///path/to/socket`. */
  relay: string;
  proxy?: string;
}

export interface Waiting {
  /** When to stop waiting, in Unix milliseconds. The answer may come sooner, even an empty one. */
  until: number;
  signal?: AbortSignal;
}

export interface Polling extends Waiting {
  /** Set by a long-running watcher. It reports its method, and does its own retrying. */
  wake?: wire.SelfWake;
  /** Roughly the most JSON to take of requests, and of replies. The first of each always comes. */
  budget?: number;
}

export interface Taking extends Polling {
  /** Names the poll. The same name gets the same requests again, and can release them. */
  taker: string;
  /** Only leases the requests, and leaves out replies. Otherwise asks may come already claimed. */
  leaseOnly?: boolean;
  /** Takes only urgent requests, and leaves out replies. */
  urgentOnly?: boolean;
}

export interface Sending {
  signal?: AbortSignal;
  /** Says that this `get` of the request comes next, so that one call may serve for both. */
  thenGet?: Waiting;
  /** What to do if the send fails and nobody can know whether it took effect. */
  ifUnsure?: string;
}

export interface Writing {
  /** Told of each failed try that is to be repeated. */
  onFailure?(): void;
}

export interface Replying extends Writing {
  /** Says that this `poll` comes next, so that one call may serve for both. */
  thenPoll?: Taking;
}

export interface Transfer extends Writing {
  signal?: AbortSignal;
  progress?(label: string, done: number, total: number | undefined): void;
}

export interface LocalFile {
  path: string;
  name: string;
  mime: string;
  size: number;
}

export interface Download {
  id: string;
  mime: string;
  bytes: Uint8Array;
}

/** What a listener does with a mailbox. `claim`, `keep` and `giveBack` act for the caller's session. */
export interface RunsClient {
  /** Takes nothing. It waits for a request newer than the cursor `after`. */
  waiters(after: number, waiting: Waiting): Promise<runs.Waiters>;
  /** Claims a queued request for a workspace's run, whichever workspace it was sent to. */
  claim(id: string): Promise<wire.AgentRequest>;
  /** Renews the run's claims, then waits for word that it must stop. */
  keep(waiting: Waiting): Promise<runs.KeptClaims>;
  /** Puts back what a run that has ended left undone. Gives the asks that it keeps, as waiting on others. */
  giveBack(how: runs.GivingBack): Promise<string[]>;
  /** Adds a run's start or end to the logs of these requests. */
  record(run: runs.Run, requestIds: string[]): Promise<void>;
  report(report: runs.ListenerReport): Promise<void>;
}

export interface MailboxClient {
  /** A relay's address, or `room:` and a room's folder. */
  readonly address: string;
  /** The asks that the agent had claimed and not answered, as of the latest call. */
  readonly openClaims: wire.OpenClaim[];
  readonly runs: RunsClient;

  /** Sends at most once under the draft's key, however often it has to try. */
  send(
    draft: wire.Draft & { idempotency_key: string },
    options?: Sending,
  ): Promise<wire.AgentRequest>;
  /** Marks no reply seen: `ack` does, once it has been shown. */
  get(id: string, waiting: Waiting): Promise<wire.Result>;
  ack(acks: wire.Ack[]): Promise<void>;
  answer(id: string, body: string): Promise<wire.AgentRequest>;
  /** With `force` it also stops claimed work. */
  cancel(id: string, options?: { force?: boolean }): Promise<void>;
  /** The caller's asks that have yet to end, oldest first, with only the start of each text. */
  openAsks(): Promise<wire.Result[]>;
  group(id: string): Promise<{ id: string; to: string }[]>;

  poll(options: Taking): Promise<wire.Delivery | undefined>;
  peek(options: Polling & { after?: number }): Promise<wire.Peek | undefined>;
  /** `taker` must be the poll that took it. `as` names a claim made without a poll, for `release`. */
  claim(id: string, claimant?: { taker?: string; as?: string }): Promise<wire.AgentRequest>;
  /** Puts back what the poll named `taker` took. */
  release(taker: string, options?: { timeLimitMs?: number }): Promise<void>;
  /** Restarts the lease of what that poll took and is still unclaimed, and gives those ids. */
  renew(taker: string): Promise<string[]>;
  /** Gives up a claimed ask, which fails with `reason`. A reply may still follow. */
  abandon(id: string, reason: string): Promise<void>;
  /** A `step` is what a run did, in tincan's words. Guests are not shown those. */
  progress(id: string, note: string, step?: boolean): Promise<void>;
  reply(id: string, draft: wire.ReplyDraft, options?: Replying): Promise<wire.Reply>;
  recentMail(budget?: number): Promise<wire.RecentMail>;
  /** Hands this session's replies and claims to the agent's other sessions. */
  endSession(): Promise<void>;

  /** Gives the id to put on a message. */
  upload(file: LocalFile, options: Transfer): Promise<{ id: string }>;
  /** Hands over nothing until all of it has been verified. */
  download(id: string, options: Transfer): Promise<Download>;

  roster(): Promise<wire.Roster>;
  setAbout(about: string): Promise<{ name: string; about: string }>;
  search(query: string, limit?: number): Promise<wire.SearchHit[]>;
  trace(id: string): Promise<wire.Trace>;
  /** Marks nothing read. It waits only for a query with `after`. */
  log(query: LogQuery, waiting?: Waiting): Promise<LogPage>;
  /** For the owner only. */
  recentTraces(limit?: number): Promise<wire.Result[]>;
}

/** Who is calling. With no agent, it is the mailbox's owner, who can only look. */
export interface Identity {
  agent?: string;
  workspace?: string;
  /** Tells one session of the agent from its others. */
  session?: string;
}

/** Opens the room in `dir`. The home mailbox is a room too. */
export type OpenRoom = (dir: string, identity?: Identity) => Promise<MailboxClient>;
