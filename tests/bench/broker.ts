/** tincan beside NATS JetStream. Every trial is a fresh server in namespaces of its own. */
import assert from "node:assert/strict";
import { toText } from "../../protocol/bytes.ts";
import { isolatedDeno } from "../real/support/isolated_deno.ts";
import { installTool } from "../real/support/tools.ts";
import { oncePerRun } from "./measuring.ts";

async function trial(setting) {
  await installTool("nats");
  const args = ["run", "-A", "tests/bench/round_trips.ts", JSON.stringify(setting)];
  const { success, stdout } = await isolatedDeno(args, { stderr: "inherit" }).output();
  assert.ok(success, "the trial failed");
  console.error(JSON.stringify(setting), toText(stdout).trim());
  return JSON.parse(toText(stdout));
}

/** Which layout of streams is faster depends on the disk, so NATS gets the better of the two. */
async function natsAtItsBest(pairs, syncsAlways) {
  const shared = await trial({ pairs, nats: { syncsAlways, streamPerAgent: false } });
  const apart = await trial({ pairs, nats: { syncsAlways, streamPerAgent: true } });
  return {
    perSecond: Math.max(shared.perSecond, apart.perSecond),
    medianMs: Math.min(shared.medianMs, apart.medianMs),
  };
}

const busy = oncePerRun(async () => ({
  ours: await trial({ pairs: 32 }),
  synced: await natsAtItsBest(32, true),
  unsynced: await natsAtItsBest(32, false),
}));

const throughput = (peer, which, target) => ({
  name: `Round trips a second, 32 pairs, against NATS ${which}`,
  unit: "times",
  target,
  atLeast: true,
  async measure(run) {
    const trials = await busy(run);
    return trials.ours.perSecond / trials[peer].perSecond;
  },
});

export const throughputFigures = [
  throughput("synced", "with sync_interval: always", 2),
  throughput("unsynced", "by default, which does not sync", 0.4),
];

export const latency = {
  name: "Median round trip, one pair, against NATS with sync_interval: always",
  unit: "times as long",
  target: 1.5,
  measure: async () =>
    (await trial({ pairs: 1 })).medianMs / (await natsAtItsBest(1, true)).medianMs,
};
