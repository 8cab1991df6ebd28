import { account } from "../support/processes.ts";
import { eventually } from "../support/scratch.ts";
import { executable } from "./executable.ts";
import {
  againstEmptyScript,
  body,
  medianSteps,
  shareOfCore,
  stepEmptyScript,
  succeed,
} from "./measuring.ts";

async function parkedListener(user, tincan) {
  const listener = user.spawn([tincan, "recv", "--as", "codex"]);
  await eventually(async () =>
    (await user.spawn([tincan, "ping", "--to", "codex"]).done).code === 0
  );
  return listener;
}

/** Times an ask, the `recv` that is parked for it, and the reply, as the step `name`. */
export async function stepRoundTrip(user, tincan, step, name) {
  const listener = await parkedListener(user, tincan);
  let replying;
  await step(name, async () => {
    const asking = succeed(user, [
      tincan,
      "ask",
      "--to",
      "codex",
      "--from",
      "orch",
      "--body",
      body(),
    ]);
    const { reply_to } = JSON.parse((await listener.done).stdout);
    replying = succeed(user, [tincan, "reply", "--channel", reply_to, "--body", "ok"]);
    await asking;
  });
  await replying;
}

async function roundTrips() {
  await using user = account();
  const tincan = await executable();
  return await medianSteps(9, async (step) => {
    await stepEmptyScript(user, step);
    await stepRoundTrip(user, tincan, step, "trip");
  });
}

export const roomRoundTrip = againstEmptyScript(
  "Room round trip (ask, a parked recv, reply)",
  4,
  roundTrips,
  "trip",
);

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
