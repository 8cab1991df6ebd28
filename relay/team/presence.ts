import { MINUTE } from "../../protocol/duration.ts";
import { ONLINE_WINDOW_MS } from "../../protocol/limits.ts";
import type { SelfWake } from "../../protocol/wire.ts";
import type { Clock } from "../../host/clock.ts";
import type { Agent } from "../store/agent_table.ts";
import type { Store } from "../store/store.ts";

const VERSION = /^[A-Za-z0-9][A-Za-z0-9._+-]{0,63}$/;

/** How far the stored "last seen" may lag, so that a read does not cost a commit. */
const STORED_LAG_MS = MINUTE;

export interface Activity {
  lastActive: number | null;
  lastPoll?: number;
  version: string | null;
  wake: string | null;
}

/** When each agent last called and polled: exact in memory, and saved now and then. */
export class Presence {
  readonly #activity = new Map<number, Activity>();
  readonly #unsaved = new Set<number>();

  constructor(private readonly store: Store, private readonly clock: Clock) {}

  of(agent: Agent): Activity {
    return this.#activity.getOrInsertComputed(
      agent.id,
      () => ({ lastActive: agent.last_active, version: agent.version, wake: agent.wake }),
    );
  }

  called(agent: Agent, version: string | undefined): void {
    const activity = this.of(agent);
    activity.lastActive = this.clock.now();
    if (version && VERSION.test(version)) activity.version = version;
    const lag = Math.abs(activity.lastActive - (agent.last_active ?? 0));
    if (lag > STORED_LAG_MS || activity.version !== agent.version) this.#unsaved.add(agent.id);
  }

  polled(agent: Agent, wake: SelfWake | undefined): void {
    const activity = this.of(agent);
    activity.lastPoll = this.clock.now();
    activity.wake = wake ?? activity.wake;
    if (activity.wake !== agent.wake) this.#unsaved.add(agent.id);
  }

  isOnline(agent: Agent): boolean {
    return this.clock.now() - (this.of(agent).lastPoll ?? -Infinity) <= ONLINE_WINDOW_MS;
  }

  /** Saves what has fallen behind, or with `all` every agent's exact figures. */
  async save({ all = false } = {}): Promise<void> {
    const ids = [...all ? this.#activity.keys() : this.#unsaved];
    if (ids.length === 0) return;
    this.#unsaved.clear();
    await this.store.db.write(() => {
      for (const id of ids) {
        const { lastActive, version, wake } = this.#activity.get(id)!;
        if (lastActive !== null) this.store.agents.setActivity(id, lastActive, version, wake);
      }
    });
  }
}
