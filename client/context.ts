import type { MailboxClient } from "../protocol/client.ts";
import type { MailboxName, RosterEntry } from "../protocol/wire.ts";
import type { Clock } from "../host/async.ts";
import { createLocked, lockIfFree, namesInDir, removeIfPresent } from "../host/files.ts";
import { basename, dirname, join } from "../host/pathname.ts";
import { Outbox } from "./outbox.ts";

/** One agent and its mailbox, which is what every operation acts on. */
export interface AgentContext {
  agent: string;
  workspace?: string;
  /** Present if the agent may have other mailboxes than this. */
  several?: { name: MailboxName; all: Mailboxes };
  client: MailboxClient;
  clock: Clock;
  /** Where received files are saved. Without it, no local file may be touched. */
  filesDir?: string;
  /** Keeps replies through an outage. A room has none, since it cannot be down. */
  outbox?: Outbox;
  unreadClaims?: UnreadClaims;
  /** The claims that this command or tool call has dealt with, and so need no reminder. */
  touched?: Set<string>;
  /** What became of kept replies, for a tool to put in its result. */
  news?: string[];
  /** Reports trouble that does not stop the work. */
  warn(text: string): void;
}

/** The mailboxes that one agent belongs to. Each is opened when it is first needed. */
export interface Mailboxes {
  /** Local ones first. */
  names: MailboxName[];
  open(name: MailboxName): Promise<AgentContext>;
  /** The agent's own address at home. */
  self: string;
  /** Those that have been opened so far. */
  opened: AgentContext[];
  /** Who has used this project's room, if there is one and it can be read. */
  roomRoster(): Promise<RosterEntry[]>;
  /** The team's roster, or as much as is remembered of it if the relay is slow to answer. */
  teammates(): Promise<Pick<RosterEntry, "name" | "workspaces">[]>;
}

/** Disposing of it without `remove` leaves the release to a later call. */
export interface UnreadClaim extends Disposable {
  remove(): void;
}

/**
 * Claims that an app has yet to read. Each is a locked file, named for its taker. If the process is
 * killed, the agent's next one finds it unlocked and releases them.
 */
export class UnreadClaims {
  readonly dir: string;

  constructor(configPath: string) {
    this.dir = join(dirname(configPath), "unread", basename(configPath, ".json"));
  }

  record(taker: string): UnreadClaim {
    const path = join(this.dir, taker);
    const lock = createLocked(path);
    return { remove: () => removeIfPresent(path), [Symbol.dispose]: () => lock.close() };
  }

  async releaseAbandoned(release: (taker: string) => Promise<unknown>): Promise<void> {
    for (const taker of namesInDir(this.dir)) {
      const path = join(this.dir, taker);
      using lock = lockIfFree(path);
      if (!lock) continue;
      await release(taker);
      removeIfPresent(path);
    }
  }
}
