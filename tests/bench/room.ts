import { account } from "../support/processes.ts";
import { eventually } from "../support/scratch.ts";
import { executable } from "./executable.ts";
import { emptyScriptMs, median, shareOfCore, timed } from "./measuring.ts";

async function parkedListener(user, tincan) {
  const listener = user.spawn([tincan, "recv", "--as", "codex"]);
  await eventually(async () =>
    (await user.spawn([tincan, "ping", "--to", "codex"]).done).code === 0
  );
  return listener;
}

export const roomRoundTrip = {
  name: "Room round trip (ask, a parked recv, reply), against starting an empty script",
  unit: "times",
  target: 6,
  async measure() {
    await using user = account();
    const tincan = await executable();
    const [trips, empties] = [[], []];
    for (let round = 0; round < 9; round++) {
      const listener = await parkedListener(user, tincan);
      empties.push(await emptyScriptMs(user));
      trips.push(
        await timed(async () => {
          const asking = user.spawn([
            tincan,
            "ask",
            "--to",
            "codex",
            "--from",
            "orch",
            "--body",
            "x".repeat(500),
          ]);
          const { reply_to } = JSON.parse((await listener.done).stdout);
          user.spawn([tincan, "reply", "--channel", reply_to, "--body", "ok"]);
          if ((await asking.done).code !== 0) throw new Error("the ask failed");
        }),
      );
    }
    console.error(`room: ${median(trips).toFixed(1)} ms, empty ${median(empties).toFixed(1)} ms`);
    return median(trips) / median(empties);
  },
};

export const roomIdle = {
  name: "A parked recv's share of a core, over 5 s",
  unit: "%",
  target: 1,
  async measure() {
    await using user = account();
    const { pid } = (await parkedListener(user, await executable())).child;
    return await shareOfCore(pid, 5000);
  },
};
