import { PLATFORM } from "../../host/build.ts";
import { account, ROOT } from "../support/processes.ts";
import { eventually } from "../support/scratch.ts";

const median = (values) => values.toSorted((a, b) => a - b)[values.length >> 1];

async function timed(work) {
  const started = performance.now();
  await work();
  return performance.now() - started;
}

let built;

/** The executable in TINCAN_BIN, or else a packed one that is built once for this run. */
async function executable() {
  if (Deno.env.get("TINCAN_BIN")) return Deno.realPathSync(Deno.env.get("TINCAN_BIN"));
  const out = `${ROOT}dist/bench`;
  const args = [
    "run",
    "-A",
    `${ROOT}scripts/dist.ts`,
    "--packed",
    "--target",
    PLATFORM,
    "--out",
    out,
  ];
  const { success, stderr } =
    await (built ??= new Deno.Command(Deno.execPath(), { args }).output());
  if (!success) throw new Error(new TextDecoder().decode(stderr));
  return `${out}/tincan_${PLATFORM}`;
}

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
    Deno.writeTextFileSync(`${user.home}/empty.js`, "");
    const [trips, empties] = [[], []];
    for (let round = 0; round < 9; round++) {
      const listener = await parkedListener(user, tincan);
      empties.push(await timed(() => user.spawn([Deno.execPath(), "run", "-A", "empty.js"]).done));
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
    const busyMs = () =>
      [...Deno.readDirSync(`/proc/${pid}/task`)].reduce(
        (sum, { name }) =>
          sum + parseInt(Deno.readTextFileSync(`/proc/${pid}/task/${name}/schedstat`)) / 1e6,
        0,
      );
    const before = busyMs();
    const elapsed = await timed(() => new Promise((resume) => setTimeout(resume, 5000)));
    return (busyMs() - before) / elapsed * 100;
  },
};
