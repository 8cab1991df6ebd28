/** A program: starts one fresh server, keeps some pairs of agents busy, and prints how they did. */
import { diskDir, median, shareOfCore, timed } from "./measuring.ts";
import { servedNats } from "./served_nats.ts";
import { servedTeam } from "./served_team.ts";

/** Until then V8 is still compiling, in the clients of either server and in the relay. */
const WARM_UP_MS = 10_000;
const MEASURED_MS = 5000;

const { nats, pairs } = JSON.parse(Deno.args[0]);
using dir = diskDir();
await using server = await (nats ? servedNats(dir.path, nats) : servedTeam(dir.path));
const trips = [];
for (let n = 0; n < pairs; n++) trips.push(await server.pair(n));

async function keepBusy(ms) {
  const [times, until] = [[], performance.now() + ms];
  const elapsed = await timed(() =>
    Promise.all(trips.map(async (trip) => {
      while (performance.now() < until) times.push(await timed(trip));
    }))
  );
  return { perSecond: times.length / elapsed * 1000, medianMs: median(times) };
}

await keepBusy(WARM_UP_MS);
const [figures, ...shares] = await Promise.all([
  keepBusy(MEASURED_MS),
  ...[server.pid, Deno.pid].map((pid) => shareOfCore(pid, MEASURED_MS)),
]);
const [serverCpuMs, clientCpuMs] = shares.map((percent) => percent * 10 / figures.perSecond);
console.log(JSON.stringify({ ...figures, serverCpuMs, clientCpuMs }));
