/**
 * The folder that a session's MCP server shares with its hooks. Its name has the app's process,
 * which is the parent of both, so sessions in one working folder are kept apart. The server keeps
 * a lock in it, and a folder whose lock is free is never read.
 */
import { ifPresent, readTextIfPresent, rename } from "../../host/files.ts";
import { join } from "../../host/pathname.ts";
import { ancestors, type ProcessInfo } from "../../host/processes.ts";
import type { Pause } from "../apps/live_session.ts";
import { filesIn, tincanHome } from "../apps/records.ts";
import { jsonIn } from "../http/failures.ts";
import { IS_WINDOWS } from "../../host/build.ts";
import { isShell } from "../../host/starter.ts";

/** What the hooks have seen of a session. Only they write it. */
export interface HookState {
  state: "idle" | "busy" | "waiting";
  reason?: string;
  id?: string;
  activity?: string;
  turnEndedAt?: number;
  /** The latest time that a hook waited for the server to look for mail. */
  pause: Pause;
  /** How many subagents are running whose hooks cannot be told from the session's own. */
  subagents: number;
  /** The next prompt is the mail with which a hook has continued the turn. */
  isContinuing?: true;
  /** How many times in a row a hook has continued this turn. */
  continuations: number;
}

export const hooksDir = (): string => tincanHome("hooks");

/** The process that started this one, not counting a shell that only runs the command line. */
export function appProcess(): number {
  const runsLine = ({ words: [program, option] }: ProcessInfo): boolean =>
    /(^|\/)(ba|da|z)?sh$/.test(program ?? "") && /^-(-|\w*c$)/.test(option ?? "");
  // Windows does not tell a shell's options.
  const app = ancestors().find((one) => !(IS_WINDOWS ? isShell(one) : runsLine(one)));
  return app?.pid ?? Deno.ppid;
}

export class HookFolder {
  constructor(readonly dir: string) {}

  /** Those of every server that is running, or has died without removing its own. */
  static all(app = "[^.].*", pid: number | string = "\\d+"): HookFolder[] {
    return filesIn(hooksDir(), new RegExp(`^${app}\\+${pid}\\+`)).map((dir) => new HookFolder(dir));
  }

  path(name: string): string {
    return join(this.dir, name);
  }

  isServed(): boolean {
    using lock = ifPresent(() => Deno.openSync(this.path("server.lock")));
    return lock !== undefined && !lock.tryLockSync(false);
  }

  state(): HookState {
    const saved = jsonIn<HookState>(readTextIfPresent(this.path("state.json")) ?? "");
    return saved ??
      { state: "idle", pause: { number: 0, endsTurn: false }, subagents: 0, continuations: 0 };
  }

  save(state: HookState): void {
    this.write("state.json", JSON.stringify(state));
  }

  /** False if its server belongs to another conversation of the same process. */
  serves(id: string | undefined): boolean {
    const own = readTextIfPresent(this.path("conversation"));
    return own === undefined || own === id;
  }

  /** The number of the latest pause that the server has ended. */
  resumedAfter(): number {
    return Number(readTextIfPresent(this.path("resumed")) ?? 0);
  }

  /** The texts that wait for a hook, oldest first. A hook removes each one that it hands over. */
  mailFiles(): string[] {
    return filesIn(this.dir, /^\d+\.txt$/);
  }

  /** Not flushed to the disk: nothing here outlives the server. */
  write(name: string, text: string): void {
    const draft = this.path(`.${name}`);
    Deno.writeTextFileSync(draft, text, { mode: 0o600 });
    rename(draft, this.path(name));
  }

  remove(): void {
    ifPresent(() => Deno.removeSync(this.dir, { recursive: true }));
  }
}
