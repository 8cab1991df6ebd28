/**
 * One agent can have several sessions and a headless listener, all woken by the same mail. They
 * take turns through file locks, which a killed process gives up by itself.
 */
import { pathPart } from "../protocol/checks.ts";
import { SECOND } from "../protocol/duration.ts";
import type { Peek } from "../protocol/wire.ts";
import { sleep } from "../host/async.ts";
import { ifPresent, openLockFile, removeIfPresent } from "../host/files.ts";
import { join } from "../host/pathname.ts";
import { sha256 } from "../host/sha256.ts";
import { tincanHome } from "../client/apps/records.ts";
import type { AgentContext } from "../client/context.ts";
import { throughOutage } from "../client/operations/show.ts";
import { peekMail } from "../client/operations/take_mail.ts";
import { idsIn } from "./watch_mail.ts";

/** Time for Codex's slowest queue poll (10 s), and then for a model to call check_inbox. */
const HEAD_START_MS = 30 * SECOND;
const RECHECK_MS = 2 * SECOND;

export const turnsDir = (): string => tincanHome("turns");

function lockPath(dir: string, { agent, client }: AgentContext, role: string): string {
  const relay = sha256(client.address);
  return join(dir, `${agent}.${relay.slice(0, 12)}.${role}`);
}

/** Waits up to a head start while `isBlocked`, and gives the mail that is then still waiting. */
export async function waitOut(
  context: AgentContext,
  mail: Peek | undefined,
  signal: AbortSignal,
  isBlocked: (mail: Peek) => boolean,
): Promise<Peek | undefined> {
  for (let ms = 0; mail && isBlocked(mail) && ms < HEAD_START_MS; ms += RECHECK_MS) {
    await sleep(context.clock, RECHECK_MS, signal);
    const peek = (): Promise<Peek | undefined> => peekMail(context, { until: 0, signal });
    mail = await throughOutage(context, { until: Infinity, signal }, peek);
  }
  return mail;
}

/** Whether a live session of this agent stands ready to be told of its mail. */
export function hasLiveSession(dir: string, context: AgentContext): boolean {
  using live = ifPresent(() => Deno.openSync(lockPath(dir, context, "live")));
  return live !== undefined && !live.tryLockSync(true);
}

/** How one open session takes its turns. It locks each message that it is told of, for its head start. */
export class Turns {
  readonly #live: Deno.FsFile;
  /** Windows counts locks, and refuses to free one that is not held. */
  #hasVolunteered = false;
  /** By the message's id. */
  readonly #told = new Map<string, Disposable>();

  constructor(private readonly dir: string, private readonly context: AgentContext) {
    this.#live = openLockFile(lockPath(dir, context, "live"));
  }

  /** Asks listeners to wait. It blocks only for the instant in which one of them tests the lock. */
  volunteer(): void {
    if (!this.#hasVolunteered) this.#live.lockSync(false);
    this.#hasVolunteered = true;
  }

  /** Lets everyone else go ahead at once. */
  standAside(): void {
    if (this.#hasVolunteered) this.#live.unlockSync();
    this.#hasVolunteered = false;
    this.#unlockAll();
  }

  /** Waits for any session that was told of the same mail first, and gives what that has left. */
  take(mail: Peek, signal: AbortSignal): Promise<Peek | undefined> {
    const isAllOthers = (waiting: Peek): boolean => {
      const locked = idsIn(waiting).map((id) => this.#lock(id));
      return locked.length > 0 && !locked.includes(true);
    };
    return waitOut(this.context, mail, signal, isAllOthers);
  }

  #lock(id: string): boolean {
    if (this.#told.has(id)) return true;
    const path = lockPath(this.dir, this.context, pathPart(id));
    const file = openLockFile(path);
    if (!file.tryLockSync(true)) {
      file.close();
      return false;
    }
    const cleanup = new DisposableStack();
    cleanup.use(file);
    cleanup.defer(() => removeIfPresent(path));
    cleanup.defer(() => this.#told.delete(id));
    cleanup.defer(this.context.clock.after(HEAD_START_MS, () => cleanup.dispose()));
    this.#told.set(id, cleanup);
    return true;
  }

  #unlockAll(): void {
    for (const lock of [...this.#told.values()]) lock[Symbol.dispose]();
  }

  [Symbol.dispose](): void {
    this.#unlockAll();
    this.#live.close();
  }
}
