import { formatDuration } from "../../protocol/duration.ts";
import type { Progress } from "../../protocol/wire.ts";
import type { Engine } from "../engine.ts";
import type { RequestRow } from "../store/request_table.ts";

/** Where an open request stands, in words for its sender. Undefined once it has ended. */
export function standingOf(engine: Engine, request: RequestRow): string | undefined {
  const { status, target, taken_at, progress } = request;
  const taken = (): string => `${formatDuration(engine.clock.now() - taken_at!)} ago`;
  switch (status) {
    case "held":
      return "held until the owner approves it";
    case "queued":
      return `queued; ${targetsState(engine, request)}`;
    case "delivered":
      return `handed to ${target} ${taken()}, and not yet claimed`;
    case "claimed":
      return `claimed ${taken()}${progress ? `: ${(JSON.parse(progress) as Progress).note}` : ""}`;
    case "needs_input":
      return `paused until ${target}'s question is answered`;
  }
}

/** What is known of whether a request's target will come for it. */
export function targetsState(engine: Engine, { target, created_at }: RequestRow): string {
  const { store, clock, presence, wakeSettings, network } = engine;
  const ago = (time: number): string => `${formatDuration(clock.now() - time)} ago`;
  const agent = store.agents.named(target)!;
  const { last_active: lastActive, wake: reported } = presence.of(agent);
  const method = wakeSettings.value.get(target)?.method ?? reported ?? "none";

  const wake = store.wakes.latest(agent.id, { withTests: false });
  if (wake && wake.tries > 0 && wake.tried_at >= created_at) {
    if (!wake.ok) {
      return `waking ${target} by ${method} failed ${ago(wake.tried_at)} (${wake.result})`;
    }
    const silence = wake.polled ? "" : `, and ${target} has not looked yet`;
    return `woken by ${method} ${ago(wake.tried_at)}${silence}`;
  }
  const isOnline = presence.isOnline(agent) || network.isListening?.(target);
  const lastSeen = lastActive ? `was last seen ${ago(lastActive)}` : "has never been seen";
  const wakes = method === "none"
    ? "has no wake, so it must look for itself"
    : `wakes by ${method}`;
  return `${target} ${isOnline ? "is online" : lastSeen} and ${wakes}`;
}
