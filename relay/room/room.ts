import { checkRoomName, checkWorkspace } from "../../protocol/checks.ts";
import type { Identity, MailboxClient } from "../../protocol/client.ts";
import { DAY, SECOND } from "../../protocol/duration.ts";
import { explain, TincanError } from "../../protocol/errors.ts";
import { DEFAULT_POLICY, type Policy } from "../../protocol/limits.ts";
import { type Clock, systemClock } from "../../host/async.ts";
import { join } from "../../host/pathname.ts";
import { ROOM_DATABASE } from "../../host/paths.ts";
import { systemRandom } from "../../host/random.ts";
import { roomAddress } from "../../client/address.ts";
import { alertSettingsPath, hasAlerts, queueAlertFor } from "../alerts/queue.ts";
import { AttachmentStore } from "../attachments/attachment_store.ts";
import { applyRetention } from "../attachments/lifetime.ts";
import type { Machine } from "../caller.ts";
import type { Mailbox } from "../engine.ts";
import { LocalClient } from "../local_client.ts";
import { applyDeadlines } from "../mailbox/deadlines.ts";
import { LongPollCounter } from "../mailbox/long_poll.ts";
import { keepAlive } from "../mailbox/sessions.ts";
import type { Agent } from "../store/agent_table.ts";
import { Database } from "../store/database.ts";
import { createStore, type Store } from "../store/store.ts";
import { Presence } from "../team/presence.ts";
import { RateLimiter } from "../throttle.ts";
import { fileBell } from "./file_bell.ts";
import {
  describeTarget,
  isHomeDir,
  keepAlertsGoing,
  openWorkspaces,
  settleClosedSessions,
  startRunners,
} from "./home.ts";
import { whoIsParked } from "./parking.ts";
import { prepareHomeFolder, prepareRoomFolder } from "./room_folder.ts";

const ROOM_POLICY: Policy = {
  ...DEFAULT_POLICY,
  rateLimit: 0,
  idBytes: 16,
  requestTtlMs: 36_500 * DAY,
  // Only the moment between printing a message and claiming it.
  deliveryLeaseMs: 5 * SECOND,
  // Its receiver may have acted on it, so an ask is never handed out again: it fails.
  claimLeaseMs: DAY,
  lapsesAllowed: 0,
};

const HOME_POLICY: Policy = {
  ...ROOM_POLICY,
  urgentLimit: 0,
  shortRequestIds: true,
  requestTtlMs: DAY,
};

const ROOM_ERASING: Erasing = { olderThanMs: DAY, evenIfKept: false };
/** No `gc` is run at home, so a reply whose asker never came back goes too. */
const HOME_ERASING: Erasing = { olderThanMs: 30 * DAY, evenIfKept: true };

/** The relay's mailbox, opened in this process on a project's `.tincan` folder, or on home's. */
export class Room implements Disposable {
  readonly mailbox: Mailbox;
  readonly #failed = new AbortController();

  private constructor(readonly dir: string, db: Database, clock: Clock, isHome: boolean) {
    const store = createStore(db);
    // A failure ends every long poll.
    const beforeRecheck = (): Promise<void> =>
      this.refresh().catch((error) => this.#failed.abort(error));
    this.mailbox = {
      store,
      attachmentStore: new AttachmentStore(join(dir, "files")),
      clock,
      // No process is there to notice a sleep.
      runningTime: clock,
      random: systemRandom,
      bell: fileBell(join(dir, "bell"), { clock, beforeRecheck }),
      log: () => {},
      policy: isHome ? HOME_POLICY : ROOM_POLICY,
      home: isHome ? { describeTarget, openWorkspaces } : undefined,
      alerts: isHome ? { path: alertSettingsPath(dir), queueFor: queueAlertFor } : undefined,
      roomDir: isHome ? undefined : dir,
      loggedRejections: new RateLimiter(30),
      presence: new Presence(store, clock),
      longPolls: new LongPollCounter(),
      isListening: (name) => whoIsParked(dir).some((parked) => parked.name === name),
      stopping: this.#failed.signal,
      admit: (name) => enrol(store, name, clock.now()),
    };
  }

  static async open(dir: string, clock: Clock = systemClock): Promise<Room> {
    const isHome = isHomeDir(dir);
    if (isHome) prepareHomeFolder(dir);
    else await prepareRoomFolder(dir);
    const room = new Room(
      dir,
      await Database.open(join(dir, ROOM_DATABASE), {
        isShared: true,
        markerFile: join(dir, "bell"),
      }),
      clock,
      isHome,
    );
    await room.refresh();
    await eraseFinished(room.mailbox, isHome ? HOME_ERASING : ROOM_ERASING);
    return room;
  }

  get isDeleted(): boolean {
    return this.mailbox.store.db.isReplaced();
  }

  /** There is no sweeper, so every use applies the deadlines that have passed. */
  async refresh(): Promise<void> {
    if (this.isDeleted) {
      const what = this.mailbox.home
        ? `the home mailbox ${this.dir} was deleted`
        : `the room ${this.dir} was deleted, as by git clean`;
      throw new TincanError(`${what}, and its mail with it`, {
        hint: "run this again to use a new one",
      });
    }
    if (this.#failed.signal.aborted) throw new TincanError(explain(this.#failed.signal.reason));
    if (hasAlerts(this.mailbox)) await keepAlertsGoing(this.mailbox, this.dir);
    if (this.mailbox.home) await settleClosedSessions(this.mailbox, this.dir);
    await applyDeadlines(this.mailbox);
    if (this.mailbox.home) await startRunners(this.mailbox);
  }

  /** The agent of that name, which joins by being used. */
  async actAs(name: string): Promise<Agent> {
    const { store, clock } = this.mailbox;
    const known = store.agents.named(name);
    if (known && Math.abs(clock.now() - (known.last_active ?? 0)) < 60 * SECOND) return known;
    return await store.db.write(() => {
      const agent = enrol(store, name, clock.now());
      store.agents.setActivity(agent.id, { ...agent, last_active: clock.now() });
      return agent;
    });
  }

  [Symbol.dispose](): void {
    this.mailbox.store.db[Symbol.dispose]();
  }
}

/** By folder. They stay open for the life of the process. */
const openRooms = new Map<string, Promise<Room>>();

/** The room in `dir`, with its deadlines applied. One that has failed or been deleted is opened anew. */
export async function currentRoom(dir: string): Promise<Room> {
  const known = await openRooms.get(dir);
  if (known && !known.mailbox.stopping.aborted && !known.isDeleted) {
    await known.refresh();
    return known;
  }
  if (!known && openRooms.has(dir)) return await currentRoom(dir);
  const opening = Room.open(dir);
  openRooms.set(dir, opening);
  try {
    const room = await opening;
    // Closing folds the write-ahead log into the database.
    addEventListener("unload", () => room[Symbol.dispose]());
    return room;
  } catch (error) {
    openRooms.delete(dir);
    throw error;
  }
}

/** A client of the room in `dir`, as that agent or else as the owner. */
export function roomClient(
  dir: string,
  { agent, session, workspace }: Identity = {},
  open: (dir: string) => Promise<Room> = currentRoom,
): MailboxClient {
  return new LocalClient(roomAddress(dir), async () => {
    checkWorkspace(workspace);
    const room = await open(dir);
    const caller = agent === undefined
      ? "admin"
      : { ...await room.actAs(agent), session, workspace };
    if (caller !== "admin") await keepAlive(room.mailbox, caller);
    const { mailbox } = room;
    return { mailbox, caller, afterQueuing: mailbox.home && (() => startRunners(mailbox)) };
  }, isHomeDir(dir) ? undefined : "If it is a team's, leave out --room and --as");
}

/** Everyone who can open a room's folder is the same user on the same machine. */
export const ROOM_MACHINE: Machine = { id: "room", name: "this room", login: "" };

/** Inside a write: the agent of that name, made if it is new. */
export function enrol({ agents }: Store, name: string, now: number): Agent {
  checkRoomName(name);
  return agents.named(name) ?? agents.bind(name, "", ROOM_MACHINE, now);
}

export interface Erasing {
  olderThanMs: number;
  /** Also those received with `--log`, and those whose reply nobody collected. */
  evenIfKept: boolean;
}

/** Erases each chain in which everything ended that long ago, and gives the number of requests. */
export async function eraseFinished(
  mailbox: Mailbox,
  { olderThanMs, evenIfKept }: Erasing,
): Promise<number> {
  const { store: { db, history, historyIndex, requests, search }, clock } = mailbox;
  const before = clock.now() - olderThanMs;
  if (history.finishedChains(before, evenIfKept).length === 0) return 0;
  const erased = await db.write(() => {
    historyIndex.catchUp();
    const counts = history.finishedChains(before, evenIfKept).map((id) => {
      for (const { seq } of requests.inTrace(id)) search.erase(seq);
      return history.eraseChain(id);
    });
    return counts.reduce((sum, count) => sum + count, 0);
  });
  // Another process may be in the middle of an upload, which this one cannot know.
  await applyRetention(mailbox, { strayAfterMs: DAY });
  db.truncateLog();
  return erased;
}
