import assert from "node:assert/strict";
import { room } from "./support/places/local.ts";
import { runLedger } from "./support/run_ledger.ts";

Deno.test("a room loses and duplicates nothing through kills", async () => {
  const size = { faults: 6, messages: 600, pairs: 2, lanes: 16 };
  const { problems, killed, messages } = await runLedger(room, { seed: 1, ...size });
  assert.deepEqual(problems, []);
  assert.equal(killed.asker + killed.answerer, size.faults);
  assert.ok(messages >= size.messages);
});
