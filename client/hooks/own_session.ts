/** The MCP server's side of a session that is reached through hooks. */
import { explain } from "../../protocol/errors.ts";
import { warn } from "../../host/cli/terminal.ts";
import {
  createLocked,
  exists,
  makePrivateDir,
  openLockFile,
  removeIfPresent,
} from "../../host/files.ts";
import { join } from "../../host/pathname.ts";
import type { OwnSession, Pause, SessionStatus } from "../apps/live_session.ts";
import { appProcess, HookFolder, hooksDir } from "./folder.ts";

export class HookedSession implements OwnSession {
  readonly #pid = appProcess();
  readonly #folder: HookFolder;
  readonly #lock: Deno.FsFile;
  /** The file in which each marker's text was left. */
  readonly #files = new Map<string, string>();
  #pushes = 0;
  #watcher: Deno.FsWatcher | undefined;

  /** With `conversation`, the hooks of the app's other conversations pass it by. */
  constructor(app: string, private readonly conversation?: string) {
    // Servers take turns, so that none takes a half-made folder for a dead one's.
    using turn = openLockFile(join(hooksDir(), ".joining"));
    turn.lockSync(true);
    this.#folder = new HookFolder(join(hooksDir(), `${app}+${this.#pid}+${crypto.randomUUID()}`));
    makePrivateDir(this.#folder.dir);
    if (conversation) this.#folder.write("conversation", conversation);
    this.#lock = createLocked(this.#folder.path("server.lock"));
    for (const folder of HookFolder.all()) if (!folder.isServed()) folder.remove();
  }

  status(): Promise<SessionStatus> {
    const { state, reason, id, activity, turnEndedAt, pause } = this.#folder.state();
    return Promise.resolve({
      state,
      reason,
      id: id ?? this.conversation,
      pid: this.#pid,
      activity,
      turnEndedAt,
      cannotWake: true,
      pause: pause.number > this.#folder.resumedAfter() ? pause : undefined,
    });
  }

  async onPause(listener: () => void): Promise<void> {
    try {
      this.#watcher = Deno.watchFs(this.#folder.dir, { recursive: false });
      for await (const { kind } of this.#watcher) {
        // The listener reads these files, so reading must not count.
        if (kind !== "access") listener();
      }
    } catch (error) {
      warn(`hooks will be slower, as their folder cannot be watched: ${explain(error)}`);
    }
  }

  resume({ number }: Pause): void {
    this.#folder.write("resumed", String(number));
  }

  push({ marker, text }: { marker: string; text: string }): Promise<void> {
    this.withdraw(marker);
    this.#pushes++;
    const name = `${String(this.#pushes).padStart(9, "0")}.txt`;
    this.#folder.write(name, text);
    this.#files.set(marker, this.#folder.path(name));
    return Promise.resolve();
  }

  hasRead(marker: string): Promise<boolean> {
    const file = this.#files.get(marker);
    // If the whole folder has been deleted, no hook took the text.
    return Promise.resolve(file !== undefined && !exists(file) && exists(this.#folder.dir));
  }

  withdraw(marker: string): void {
    const file = this.#files.get(marker);
    if (file) removeIfPresent(file);
    this.#files.delete(marker);
  }

  [Symbol.asyncDispose](): Promise<void> {
    this.#watcher?.close();
    this.#lock.close();
    this.#folder.remove();
    return Promise.resolve();
  }
}
