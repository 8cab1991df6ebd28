import { diskDir, median, timed } from "./measuring.ts";
import { multiply } from "./multiply.ts";
import { servedTeam } from "./served_team.ts";

const TRIPS = 500;

async function storeWith(total) {
  const dir = diskDir();
  addEventListener("unload", () => dir[Symbol.dispose]());
  {
    await using team = await servedTeam(dir.path);
    await (await team.pair(0))();
  }
  multiply(dir.path, total, Date.now(), { withAudit: true });
  // Or the first trials would wait behind the writing of the copies.
  using file = Deno.openSync(`${dir.path}/relay.db`);
  file.syncSync();
  return dir.path;
}

let full;

export const fullStore = {
  name: "Median round trip with a million stored requests, against an empty store",
  unit: "times as long",
  target: 1.2,
  async measure() {
    full ??= await storeWith(1_000_000);
    using empty = diskDir();
    await using few = await servedTeam(empty.path);
    await using many = await servedTeam(full);
    const [trips, times] = [[await few.pair(0), await many.pair(0)], [[], []]];
    // In turns, so that the machine's other work falls on both alike.
    for (let n = 0; n < 2 * TRIPS; n++) times[n % 2].push(await timed(trips[n % 2]));
    const [emptyMs, fullMs] = times.map(median);
    console.error(`round trip: ${emptyMs.toFixed(2)} ms empty, ${fullMs.toFixed(2)} ms full`);
    return fullMs / emptyMs;
  },
};
