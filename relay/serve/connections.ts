/**
 * Caps and times out the connections of all of a process's listeners.
 *
 * A connection is a stranger's until one of its calls proves to be from an agent or an admin, and
 * then a member's. The two have separate caps, so strangers can only ever displace strangers.
 */
import pLimit, { type LimitFunction } from "p-limit";
import { toText } from "../../protocol/bytes.ts";
import { SECOND } from "../../protocol/duration.ts";
import { type Clock, sleep } from "../../host/async.ts";
import type { Log } from "../../host/log.ts";
import { RateLimiter } from "../throttle.ts";

/** For a stranger to send a request's headers; then again to send its body and be answered. */
export const STRANGER_SECONDS = 15;
/** For a member to send a body and be answered. */
export const BODY_SECONDS = 60;
/** Clients drop an idle connection after 90 s, so they never reuse one that we are closing. */
export const IDLE_SECONDS = 120;
/**
 * A new connection is not shed at once, so that an agent has time to send its call. The time grows
 * with the cap, since the more there are that arrive together, the longer each one takes.
 */
const GRACE_MS_PER_PLACE = 2;
const MIN_GRACE_MS = 200;
const RECHECK_MS = 20;
const MAX_STRANGERS = 512;
/** For each member. More than one, so that a dead connection does not delay its own retry. */
export const LARGE_BODIES_AT_ONCE = 8;

interface Caps {
  strangers: number;
  members: number;
}

/** Leaves descriptors for the database, wakes and calls to Tailscale. */
export function capsFor(descriptorLimit: number): Caps {
  const usable = Math.max(8, descriptorLimit - 48 - Math.ceil(descriptorLimit / 16));
  const strangers = Math.min(MAX_STRANGERS, Math.floor(usable / 4));
  return { strangers, members: usable - strangers };
}

export interface Connection {
  /** Its listener and remote address. */
  readonly source: string;
  /** The agent or admin who last called on it, if it is a member's. */
  member?: string;
  /** When it became a stranger's. */
  since: number;
  /** Counted down, so that time in which the process did not run counts against nobody. */
  secondsLeft: number;
  /** Whether its first call has arrived, and we have yet to find out whose it is. */
  isWaitingForUs?: () => boolean;
  /** Resolves once its descriptor is free. */
  readonly close: () => Promise<void>;
}

export class Connections {
  /** Oldest first. */
  readonly #strangers = new Set<Connection>();
  /** Least recently used first. */
  readonly #members = new Set<Connection>();
  /** Members' connections that have a file open, and so take two descriptors. */
  readonly #withFiles = new Set<Connection>();
  readonly #closing = new Set<Promise<unknown>>();
  readonly #largeBodies = new Map<string, LimitFunction>();
  readonly #warnings = new RateLimiter(1);
  #stopTimer: (() => void) | undefined;

  constructor(readonly caps: Caps, private readonly clock: Clock, private readonly log: Log) {}

  add(source: string, close: () => Promise<void>): Connection {
    const connection = { source, since: this.clock.now(), secondsLeft: STRANGER_SECONDS, close };
    this.#strangers.add(connection);
    this.#stopTimer ??= this.clock.after(SECOND, () => this.#countDown());
    return connection;
  }

  remove(connection: Connection): void {
    this.#strangers.delete(connection);
    this.#members.delete(connection);
    this.#withFiles.delete(connection);
    if (this.#strangers.size + this.#members.size > 0) return;
    this.#stopTimer?.();
    this.#stopTimer = undefined;
  }

  /** Sheds strangers down to their cap. Meanwhile, new connections wait in the kernel's queue. */
  async makeRoom(): Promise<void> {
    const graceMs = Math.max(MIN_GRACE_MS, this.caps.strangers * GRACE_MS_PER_PLACE);
    while (this.#strangers.size > this.caps.strangers) {
      const oldest = firstOfLargestGroup(this.#strangers);
      const age = Math.abs(this.clock.now() - oldest.since);
      if (age < graceMs || oldest.isWaitingForUs?.()) await sleep(this.clock, RECHECK_MS);
      else this.#shed(oldest);
    }
    await Promise.all(this.#closing);
  }

  markMember(connection: Connection, name: string): void {
    const isOpen = this.#members.delete(connection) || this.#strangers.delete(connection);
    if (!isOpen) return;
    connection.member = name;
    this.#members.add(connection);
    this.#shedMembers();
  }

  /** A proxy reuses one connection for many callers, so a member's can become a stranger's. */
  markStranger(connection: Connection): void {
    if (!this.#members.delete(connection)) return;
    connection.member = undefined;
    connection.since = this.clock.now();
    this.#strangers.add(connection);
  }

  fileOpened(connection: Connection): void {
    if (!this.#members.has(connection)) return;
    this.#withFiles.add(connection);
    this.#shedMembers();
  }

  fileClosed(connection: Connection): void {
    this.#withFiles.delete(connection);
  }

  readLargeBody<T>({ member = "" }: Connection, read: () => Promise<T>): Promise<T> {
    return this.#largeBodies.getOrInsertComputed(member, () => pLimit(LARGE_BODIES_AT_ONCE))(read);
  }

  /** Logs each kind of trouble once a minute at most, since a flood can repeat it without end. */
  warn(event: string, fields: Parameters<Log>[1]): void {
    if (this.#warnings.secondsToWait(event, this.clock.now()) > 0) return;
    this.#warnings.count(event, this.clock.now());
    this.log(event, fields);
  }

  #shedMembers(): void {
    while (this.#members.size + this.#withFiles.size > this.caps.members) {
      this.#shed(firstOfLargestGroup(this.#members));
    }
  }

  #shed(connection: Connection): void {
    const { member, source } = connection;
    if (member === undefined) {
      this.warn("too_many_strangers", { most_from: source, limit: this.caps.strangers });
    } else {
      const hint = "raise the relay's limit on open files (ulimit -n)";
      this.warn("too_many_connections", { most_from: member, limit: this.caps.members, hint });
    }
    this.#close(connection);
  }

  #close(connection: Connection): void {
    this.remove(connection);
    const closed: Promise<unknown> = connection.close().then(() => this.#closing.delete(closed));
    this.#closing.add(closed);
  }

  #countDown(): void {
    this.#stopTimer = this.clock.after(SECOND, () => this.#countDown());
    for (const connections of [this.#strangers, this.#members]) {
      for (const connection of connections) {
        connection.secondsLeft--;
        if (connection.secondsLeft < 0) this.#close(connection);
      }
    }
  }
}

/** Whoever has the most connections loses one, so that one caller cannot crowd out the rest. */
function firstOfLargestGroup(connections: Set<Connection>): Connection {
  const groups = Map.groupBy(connections, ({ member, source }) => member ?? source).values();
  return groups.reduce((largest, group) => group.length > largest.length ? group : largest)[0]!;
}

/** Assumed where the system sets no limit, as on Windows. */
const WHEN_UNLIMITED = 65_536;

/** How many files and sockets this process may have open. */
export function descriptorLimit(): number {
  const limits = limitsAsText()?.match(/\d+/g)?.map(Number);
  return limits ? Math.min(...limits) : WHEN_UNLIMITED;
}

function limitsAsText(): string | undefined {
  if (Deno.build.os === "windows") return undefined;
  if (Deno.build.os === "linux") {
    return Deno.readTextFileSync("/proc/self/limits").match(/^Max open files +(\S+)/m)?.[1];
  }
  // macOS accepts any limit, and then applies the kernel's if that is lower.
  const args = ["-c", "ulimit -n; /usr/sbin/sysctl -n kern.maxfilesperproc"];
  return toText(new Deno.Command("/bin/sh", { args }).outputSync().stdout);
}
