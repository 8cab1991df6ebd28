import assert from "node:assert/strict";
import { assertReported, BREACHES_OF_DAMAGE, DAMAGE } from "./support/damage.ts";
import { home } from "./support/places/local.ts";
import { runLedger } from "./support/run_ledger.ts";

Deno.test("home loses and duplicates nothing through kills of its sessions", async () => {
  const size = { faults: 3, messages: 120, pairs: 1, lanes: 8 };
  const result = await runLedger(home, { seed: 1, ...size, damage: DAMAGE });
  assert.deepEqual(result.problems, []);
  assert.deepEqual(result.killed, { answerer: 2, asker: 1 });
  assertReported(result.afterDamage, BREACHES_OF_DAMAGE);
});
