/** `deno task bench [group...] [--json] [--runs=N]`: the figures in docs/performance.md. */
import { table } from "../../host/cli/terminal.ts";
import { latency, throughputFigures } from "./broker.ts";
import { callsPerRoundTrip } from "./calls.ts";
import { firstPage } from "./dashboard.ts";
import { featureFigures } from "./features.ts";
import { fullStore } from "./full_store.ts";
import { historyFigures } from "./history.ts";
import { homeFigures } from "./home.ts";
import { mcpExit } from "./mcp_exit.ts";
import { median as medianOf } from "./measuring.ts";
import { parkedFigures } from "./parked.ts";
import { hcomFigures, reviewFigures } from "./review.ts";
import { roomIdle, roomRoundTrip } from "./room.ts";
import { stallFigures } from "./stalls.ts";
import { startUpFigures } from "./start_up.ts";
import { upgradeMemory } from "./upgrade_memory.ts";
import { uploadMemory } from "./upload_memory.ts";
import { wakeFigures } from "./wake.ts";

const RUNS = 5;

const GROUPS = {
  throughput: throughputFigures,
  latency: [latency],
  calls: [callsPerRoundTrip],
  store: [fullStore],
  stalls: stallFigures,
  parked: parkedFigures,
  start: startUpFigures,
  home: homeFigures,
  wake: wakeFigures,
  features: featureFigures,
  review: reviewFigures,
  hcom: hcomFigures,
  relay: [uploadMemory, upgradeMemory, mcpExit],
  room: [roomRoundTrip, roomIdle],
  dashboard: [firstPage],
  history: historyFigures,
};
const named = Deno.args.filter((arg) => !arg.startsWith("--"));
const mostRuns = Number(Deno.args.join(" ").match(/--runs=(\d+)/)?.[1] ?? Infinity);
const chosen = (named.length > 0 ? named : Object.keys(GROUPS)).flatMap((name) => {
  if (!GROUPS[name]) throw new Error(`the groups are ${Object.keys(GROUPS).join(", ")}`);
  return GROUPS[name];
});

const figures = [];
for (const { name, unit, target, atLeast = false, runs = RUNS, measure } of chosen) {
  const samples = [];
  for (let run = 0; run < Math.min(runs, mostRuns); run++) {
    samples.push(Math.round(await measure(run) * 100) / 100);
  }
  const median = medianOf(samples);
  const met = target === undefined ? undefined : atLeast ? median >= target : median <= target;
  figures.push({ name, unit, median, samples, target, atLeast, met });
}

const rows = figures.map(({ name, unit, median, target, atLeast, met }) => [
  name,
  `${median} ${unit}`,
  ...target === undefined
    ? []
    : [`target: at ${atLeast ? "least" : "most"} ${target}`, met ? "met" : "MISSED"],
]);
console.log(Deno.args.includes("--json") ? JSON.stringify(figures, null, 2) : table(rows));
