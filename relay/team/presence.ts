import { DAY, MINUTE } from "../../protocol/duration.ts";
import {
  MAX_WORKSPACES,
  ONLINE_WINDOW_MS,
  WORKSPACE_REMEMBERED_MS,
} from "../../protocol/limits.ts";
import { compareText } from "../../protocol/names.ts";
import type { Failing, ListenerReport } from "../../protocol/runs.ts";
import type { SelfWake } from "../../protocol/wire.ts";
import type { Clock } from "../../host/async.ts";
import type { Activity, Agent } from "../store/agent_table.ts";
import type { Store } from "../store/store.ts";

const VERSION = /^[A-Za-z0-9][A-Za-z0-9._+-]{0,63}$/;

/** How far the stored "last seen" may lag, so that a read does not cost a commit. */
const STORED_LAG_MS = MINUTE;

export interface SeenWorkspace {
  name: string;
  seen_at: number;
  /** What the database has as `seen_at`, or is about to. */
  savedAt?: number;
  lastPoll?: number;
}

export interface KnownWorkspace extends Pick<SeenWorkspace, "name" | "seen_at"> {
  online: boolean;
  starts_runs?: true;
}

function listenerOf({ listener }: Agent): ListenerReport {
  return listener ? JSON.parse(listener) : { workspaces: [], failing: [] };
}

/** When each agent and workspace last called and polled: exact in memory, and saved now and then. */
export class Presence {
  readonly #activity = new Map<number, Activity & { lastPoll?: number; hasLeft?: boolean }>();
  readonly #workspaces = new Map<number, SeenWorkspace[]>();
  readonly #listenedAt = new Map<number, number>();
  readonly #unsaved = new Set<number>();

  constructor(private readonly store: Store, private readonly clock: Clock) {}

  of(agent: Agent): Activity & { lastPoll?: number; hasLeft?: boolean } {
    const activity = this.#activity.getOrInsertComputed(agent.id, () => ({ ...agent }));
    // In a room, other processes see calls that this one does not.
    activity.last_active = Math.max(activity.last_active ?? 0, agent.last_active ?? 0) || null;
    return activity;
  }

  called(agent: Agent, version: string | undefined): void {
    const activity = this.of(agent);
    activity.last_active = this.clock.now();
    if (version && VERSION.test(version)) activity.version = version;
    const lag = Math.abs(activity.last_active - (agent.last_active ?? 0));
    if (lag > STORED_LAG_MS || activity.version !== agent.version) this.#unsaved.add(agent.id);
    if (agent.workspace) this.#calledFrom(agent, agent.workspace);
  }

  #calledFrom({ id }: Agent, name: string): void {
    const now = this.clock.now();
    const known = this.#workspacesOf(id);
    let workspace = known.find((one) => one.name === name);
    if (!workspace) {
      workspace = { name, seen_at: now };
      known.sort((a, b) => b.seen_at - a.seen_at).splice(MAX_WORKSPACES - 1);
      known.unshift(workspace);
    }
    workspace.seen_at = now;
    if (Math.abs(now - (workspace.savedAt ?? -Infinity)) <= STORED_LAG_MS) return;
    workspace.savedAt = now;
    this.#unsaved.add(id);
  }

  #workspacesOf(agentId: number): SeenWorkspace[] {
    return this.#workspaces.getOrInsertComputed(agentId, () => this.store.workspaces.of(agentId));
  }

  #callersWorkspace({ id, workspace }: Agent): SeenWorkspace | undefined {
    return this.#workspaces.get(id)?.find(({ name }) => name === workspace);
  }

  /** Those that the agent has called from lately, and those that its listener serves, by name. */
  workspaces(agent: Agent): KnownWorkspace[] {
    const now = this.clock.now();
    const isRecent = (time = -Infinity): boolean => now - time <= ONLINE_WINDOW_MS;
    const known = new Map<string, KnownWorkspace>();
    for (const { name, seen_at, lastPoll } of this.#workspacesOf(agent.id)) {
      if (now - seen_at > WORKSPACE_REMEMBERED_MS) continue;
      known.set(name, { name, seen_at, online: isRecent(lastPoll) });
    }
    const listenedAt = this.#listenedAt.get(agent.id);
    for (const name of listenerOf(agent).workspaces) {
      const { seen_at = 0, online = false } = known.get(name) ?? {};
      known.set(name, {
        name,
        seen_at: Math.max(seen_at, listenedAt ?? agent.last_active ?? agent.joined_at),
        online: online || isRecent(listenedAt),
        starts_runs: true,
      });
    }
    return [...known.values()].sort((a, b) => compareText(a.name, b.name));
  }

  /** What its listener says of its runs, for as long as that listener is there. */
  failing(agent: Agent): Failing[] {
    const silentMs = this.clock.now() - (this.#listenedAt.get(agent.id) ?? -Infinity);
    return silentMs <= ONLINE_WINDOW_MS ? listenerOf(agent).failing : [];
  }

  /** Its listener has looked for work for its workspaces. */
  awaitedWork({ id }: Agent): void {
    this.#listenedAt.set(id, this.clock.now());
  }

  polled(agent: Agent, wake: SelfWake | undefined, answersPings: boolean): void {
    const activity = this.of(agent);
    const mark = answersPings ? "pongs_at" : "deaf_at";
    activity.lastPoll = this.clock.now();
    activity[mark] = activity.lastPoll;
    activity.hasLeft = false;
    activity.wake = wake ?? activity.wake;
    const workspace = this.#callersWorkspace(agent);
    if (workspace) workspace.lastPoll = activity.lastPoll;
    if (activity.wake !== agent.wake || agent[mark] === null) this.#unsaved.add(agent.id);
  }

  /** Its `wait` has ended without mail, so it is offline until it polls again. */
  left(agent: Agent): void {
    this.of(agent).hasLeft = true;
    const workspace = this.#callersWorkspace(agent);
    if (workspace) workspace.lastPoll = undefined;
  }

  /** An older client would hand a ping to its model, as an empty request. */
  answersPings(agent: Agent): boolean {
    const { pongs_at, deaf_at } = this.of(agent);
    return pongs_at !== null && this.clock.now() - (deaf_at ?? -Infinity) > DAY;
  }

  isOnline(agent: Agent): boolean {
    const { lastPoll = -Infinity, hasLeft } = this.of(agent);
    return !hasLeft && this.clock.now() - lastPoll <= ONLINE_WINDOW_MS;
  }

  /** Saves what has fallen behind, or with `all` every agent's exact figures. */
  async save({ all = false } = {}): Promise<void> {
    const ids = [...all ? this.#activity.keys() : this.#unsaved];
    if (ids.length === 0) return;
    this.#unsaved.clear();
    await this.store.db.write(() => {
      for (const id of ids) {
        this.store.agents.setActivity(id, this.#activity.get(id)!);
        const workspaces = this.#workspaces.get(id);
        if (workspaces?.length) this.store.workspaces.replace(id, workspaces);
      }
    });
  }
}
