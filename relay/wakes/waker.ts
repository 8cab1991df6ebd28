import { HOUR, MINUTE } from "../../protocol/duration.ts";
import { explain } from "../../protocol/errors.ts";
import { RELAY_NAME } from "../../protocol/names.ts";
import { refuse } from "../../protocol/refusals.ts";
import { type WakeReport, wireTime } from "../../protocol/wire.ts";
import { sleep } from "../../host/async.ts";
import { errorFields } from "../../host/log.ts";
import { wakeText } from "../../wake/watch_mail.ts";
import { mailTopic } from "../bell.ts";
import { type Engine, record } from "../engine.ts";
import type { Agent } from "../store/agent_table.ts";
import type { WakeRow } from "../store/wake_table.ts";
import { joinedAgent } from "../team/members.ts";
import { post } from "../post.ts";
import { dueWake, retryDelay } from "./schedule.ts";
import { isPushTarget, type PushTarget } from "./wake_settings.ts";

const HINTS = {
  unauthorized: "check the token, secret or key in wake.json",
  refused: "check this agent's entry in wake.json",
  redirected: "redirects are not followed; put the final URL in wake.json",
  ignored: "the receiver started no run; in Hermes, clear the route's events and filters",
};

/** Sends push wakes. A slow receiver delays only its own agent's. */
export class Waker {
  readonly #busy = new Map<number, Promise<void>>();
  #settings: unknown;
  readonly #putOffUntil = new Map<number, number>();
  #settingsChangedAt: number;

  constructor(private readonly engine: Engine) {
    this.#settings = engine.wakeSettings.value;
    this.#settingsChangedAt = engine.clock.now();
  }

  /** Throws for as long as wake.json is wrong; the last good copy stays in use. */
  reloadSettings(): void {
    const { wakeSettings, clock, log } = this.engine;
    wakeSettings.refresh();
    if (wakeSettings.value === this.#settings) return;
    this.#settings = wakeSettings.value;
    this.#settingsChangedAt = clock.now();
    log("wake_settings_loaded", { agents: [...wakeSettings.value.keys()] });
  }

  /** Starts whatever is due, and waits for none of it. Given a bell's topic, only for whose mail that is. */
  startDue(topic?: string): void {
    const { wakeSettings, store, clock, log, stopping } = this.engine;
    for (const [name, target] of wakeSettings.value) {
      if (!isPushTarget(target) || stopping.aborted) continue;
      const agent = store.agents.named(name);
      if (!agent || this.#busy.has(agent.id) || (topic && topic !== mailTopic(agent.id))) continue;
      const work = this.#wakeIfDue(agent, target)
        .catch((error) => {
          log("failed", { job: "wakes", agent: name, ...errorFields(error) });
          // If the result could not be stored, the next round would send the wake again at once.
          return sleep(clock, MINUTE, stopping);
        })
        .finally(() => this.#busy.delete(agent.id));
      this.#busy.set(agent.id, work);
    }
  }

  settled(): Promise<unknown> {
    return Promise.all(this.#busy.values());
  }

  async #wakeIfDue(agent: Agent, target: PushTarget): Promise<void> {
    const { store, clock, presence, policy } = this.engine;
    const now = clock.now();
    const { lastPoll } = presence.of(agent);
    const last = store.wakes.latest(agent.id, { withTests: false });
    const { requests, replies } = store.inbox.waiting(
      agent,
      this.engine.runningTime.now(),
      last?.covers ?? 0,
    );
    const hasMail = requests.count + replies.count > 0;
    const covers = store.audit.head().seq;

    if (last && !last.polled && (lastPoll ?? -Infinity) >= last.created_at) {
      return await this.#save({ ...last, polled: 1 });
    }
    if (last?.retry_at) {
      const isDue = now >= last.retry_at || now < last.tried_at;
      if (isDue && hasMail) await sendWake(this.engine, agent, target, { ...last, covers });
      else if (isDue) await this.#save({ ...last, retry_at: null });
      return;
    }

    const follow_up = dueWake({
      now,
      requests,
      replies,
      last,
      lastPoll,
      replyGraceMs: policy.replyGraceMs,
      settingsChangedAt: this.#settingsChangedAt,
    });
    if (follow_up === undefined) return;
    const until = store.wakes.cappedUntil(agent.id, target.maxPerHour, now);
    if (until !== undefined) {
      const isNews = this.#putOffUntil.get(agent.id) !== until;
      this.#putOffUntil.set(agent.id, until);
      const fields = { agent: agent.name, max_per_hour: target.maxPerHour, until: wireTime(until) };
      if (isNews) this.engine.log("wake_put_off", fields);
      return;
    }
    const text = wakeText(replies.count, requests.count, `tincan inbox --agent ${agent.name}`);
    const wake = { ...newWake(agent, text, now), follow_up, covers, retry_at: now };
    // Stored before it is sent, so that after a crash it is repeated under the same id.
    await store.db.write(() => {
      store.wakes.forgetBefore(agent.id, now - HOUR);
      store.wakes.save(wake);
    });
    await sendWake(this.engine, agent, target, wake);
  }

  #save(wake: WakeRow): Promise<void> {
    return this.engine.store.db.write(() => this.engine.store.wakes.save(wake));
  }
}

/** Sends one wake now, outside the schedule and the cap, with the settings as they are on disk. */
export function testWake(engine: Engine, name: string): Promise<WakeReport> {
  const { wakeSettings, clock } = engine;
  const agent = joinedAgent(engine, name);
  let target;
  try {
    target = wakeSettings.readAfresh().get(name);
  } catch (error) {
    throw refuse.badWakeSettings(explain(error));
  }
  if (!isPushTarget(target)) throw refuse.notPushed(name);
  const text = "Agent Tincan: your owner is testing your wake. Call check_inbox once.";
  return sendWake(engine, agent, target, { ...newWake(agent, text, clock.now()), is_test: 1 });
}

function newWake(agent: Agent, text: string, now: number): WakeRow {
  return {
    id: crypto.randomUUID(),
    agent_id: agent.id,
    is_test: 0,
    text,
    created_at: now,
    follow_up: 0,
    covers: 0,
    tries: 0,
    tried_at: now,
    retry_at: null,
    ok: 0,
    result: "being sent",
    polled: 0,
  };
}

async function sendWake(
  engine: Engine,
  agent: Agent,
  target: PushTarget,
  wake: WakeRow,
): Promise<WakeReport> {
  const { store, clock, log, stopping, network: { fetch } } = engine;
  const { push, settings } = target;
  const request = { ...push.request(settings, wake.text), secrets: push.secrets(settings) };
  const pushed = await post({ ...request, id: wake.id }, HINTS, { clock, signal: stopping, fetch });
  const { ok, result, hint, answer } = pushed;
  const tries = wake.tries + 1;
  const now = clock.now();
  const delay = wake.is_test ? undefined : retryDelay(pushed, tries);
  await store.db.write(() => {
    const retry_at = delay === undefined ? null : now + delay;
    store.wakes.save({ ...wake, tries, tried_at: now, retry_at, ok: ok ? 1 : 0, result });
    const detail = { agent: agent.name, method: target.method, result, wake: wake.id };
    record(engine, ok ? "woke" : "wake_failed", { actor: RELAY_NAME, detail });
  });
  if (hint) log("advice", { agent: agent.name, next: hint });
  return { ok, result, hint, answer };
}
