/** Tailscale keys that will soon expire, for alerts, the log, the doctor and the dashboard. */
import { DAY, formatDuration } from "../../protocol/duration.ts";
import type { KeyWarning } from "../../protocol/wire.ts";
import type { Engine } from "../engine.ts";

/** There is a new warning as the time left falls to each of these. */
const STAGES_MS = [30 * DAY, 7 * DAY, DAY, 0];

const FIX = 'Choose "Disable key expiry" for that machine in Tailscale\'s admin console';

export interface ExpiringKey extends KeyWarning {
  /** The same until the next stage, or a new key. */
  key: string;
}

/** Of the relay's node and its agents' machines. Given `nodeId`, of only that one machine besides. */
export function expiringKeys({ network, store, clock }: Engine, nodeId?: string): ExpiringKey[] {
  return (network.nodeKeys ?? []).flatMap(({ id, name, isRelay, expiresAt }) => {
    const left = expiresAt - clock.now();
    const stage = STAGES_MS.findLastIndex((ms) => left <= ms);
    if (stage < 0) return [];
    const agents = store.agents.all().filter(({ node_id }) => node_id === id).map((a) => a.name);
    if (!isRelay && (agents.length === 0 || id !== (nodeId ?? id))) return [];

    const date = new Date(expiresAt).toISOString().slice(0, 10);
    const when = left > 0 ? `expires in ${formatDuration(left)}, on ${date}` : `expired on ${date}`;
    const whose = isRelay ? `the relay's node, ${name},` : name;
    const effect = `${isRelay ? "no agent can" : `${agents.join(", ")} cannot`} reach the relay`;
    return {
      key: `${id} ${expiresAt} ${stage}`,
      problem: `The Tailscale key of ${whose} ${when}; without it, ${effect}`,
      fix: `${FIX}, or log it in again.`,
      expired: left <= 0,
    };
  });
}

/** The job that logs each warning once. */
export function logExpiringKeys(engine: Engine): () => void {
  const logged = new Set<string>();
  return () => {
    for (const { key, problem, fix } of expiringKeys(engine)) {
      if (!logged.has(key)) engine.log("warning", { problem, next: fix });
      logged.add(key);
    }
  };
}
