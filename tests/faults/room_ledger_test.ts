import assert from "node:assert/strict";
import { runLedger } from "./support/run_ledger.ts";

Deno.test("a room loses and duplicates nothing through kills", async () => {
  const size = { kills: 6, messages: 600, pairs: 2, lanes: 16 };
  const { problems, killed, messages } = await runLedger({ place: "room", seed: 1, ...size });
  assert.deepEqual(problems, []);
  assert.equal(killed.agents, size.kills);
  assert.ok(messages >= size.messages);
});
