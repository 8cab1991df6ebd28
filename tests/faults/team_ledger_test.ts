import assert from "node:assert/strict";
import { DatabaseSync } from "node:sqlite";
import { runLedger } from "./support/run_ledger.ts";

Deno.test("a team loses and duplicates nothing through kills and a faulty proxy", async () => {
  const size = { kills: 6, messages: 600, pairs: 2, lanes: 16, faultRate: 0.03 };
  const { problems, killed, faults, messages } = await runLedger({
    place: "team",
    seed: 1,
    ...size,
  });
  assert.deepEqual(problems, []);
  assert.deepEqual(killed, { relay: 2, agents: 4 });
  assert.ok(messages >= size.messages);
  assert.deepEqual(Object.keys(faults).filter((fault) => faults[fault] === 0), []);
});

const replacing = (pattern, text) => (bytes) =>
  Buffer.from(bytes.toString("latin1").replace(pattern, text), "latin1");

Deno.test("the ledger notices when the promise is broken on purpose", async () => {
  const sabotage = {
    // The relay ignores a field that it does not know, so every retry becomes a new request.
    request: replacing("idempotency_key", "idempotency_off"),
    // The asker then reads a reply other than the one that was acknowledged.
    answer: replacing(/(?<="status":"answered","body":")./, "!"),
    damage(path) {
      using db = new DatabaseSync(path);
      db.exec("DELETE FROM requests WHERE seq <= 20; DELETE FROM audit WHERE seq = 2");
    },
  };
  const size = { kills: 1, messages: 300, pairs: 1, lanes: 32, faultRate: 0.15 };
  const { problems } = await runLedger({ place: "team", seed: 1, ...size, sabotage });
  const kinds = new Set(problems.map((problem) => problem.split(":")[0]));
  const expected = ["lost", "duplicated", "two replies", "audit"];
  assert.deepEqual(expected.filter((kind) => !kinds.has(kind)), []);
});
