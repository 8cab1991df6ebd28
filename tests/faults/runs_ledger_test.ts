import assert from "node:assert/strict";
import { assertReported, BREACHES_OF_DAMAGE, DAMAGE } from "./support/damage.ts";
import { runsAtHome, runsOnTeam } from "./support/places/runs.ts";
import { runLedger } from "./support/run_ledger.ts";

const size = { seed: 1, messages: 1, lanes: 1, damage: DAMAGE };

Deno.test("at home, every ask to a workspace ends through kills of its run and dispatcher", async () => {
  const { problems, killed, afterDamage } = await runLedger(runsAtHome, { ...size, faults: 2 });
  assert.deepEqual(problems, []);
  assert.deepEqual(killed, { dispatcher: 1, run: 1 });
  assertReported(afterDamage, BREACHES_OF_DAMAGE);
});

Deno.test("on a team, every ask to a workspace ends through kills of all that serves it", async () => {
  const { problems, killed, afterDamage } = await runLedger(runsOnTeam, { ...size, faults: 3 });
  assert.deepEqual(problems, []);
  assert.deepEqual(killed, { listener: 1, run: 1, relay: 1 });
  assertReported(afterDamage, BREACHES_OF_DAMAGE);
});
