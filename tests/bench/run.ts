/** `deno task bench [group...] [--json]`: the figures in docs/performance.md. */
import { table } from "../../host/cli/table.ts";
import { firstPage } from "./dashboard.ts";
import { historyFigures } from "./history.ts";
import { mcpExit } from "./mcp_exit.ts";
import { roomIdle, roomRoundTrip } from "./room.ts";
import { uploadMemory } from "./upload_memory.ts";

const RUNS = 5;

const GROUPS = {
  relay: [uploadMemory, mcpExit],
  room: [roomRoundTrip, roomIdle],
  dashboard: [firstPage],
  history: historyFigures,
};
const named = Deno.args.filter((arg) => arg !== "--json");
const chosen = (named.length > 0 ? named : Object.keys(GROUPS)).flatMap((name) => {
  if (!GROUPS[name]) throw new Error(`the groups are ${Object.keys(GROUPS).join(", ")}`);
  return GROUPS[name];
});

const figures = [];
for (const { name, unit, target, measure } of chosen) {
  const samples = [];
  for (let run = 0; run < RUNS; run++) samples.push(Math.round(await measure() * 10) / 10);
  const median = samples.toSorted((a, b) => a - b)[RUNS >> 1];
  figures.push({ name, unit, median, samples, target, met: median < target });
}

const rows = figures.map(({ name, unit, median, target, met }) => [
  name,
  `${median} ${unit}`,
  `target: under ${target}`,
  met ? "met" : "MISSED",
]);
console.log(Deno.args.includes("--json") ? JSON.stringify(figures, null, 2) : table(rows));
