import assert from "node:assert/strict";
import { assertReported } from "./support/damage.ts";
import { team } from "./support/places/team.ts";
import { runLedger } from "./support/run_ledger.ts";

Deno.test("a team and its outbox lose and duplicate nothing through kills and a faulty proxy", async () => {
  const size = { faults: 6, messages: 600, pairs: 2, lanes: 16, faultRate: 0.03 };
  const { problems, killed, network, messages, kept } = await runLedger(team, { seed: 1, ...size });
  assert.deepEqual(problems, []);
  assert.deepEqual([killed.relay, killed.asker + killed.answerer], [2, 5]);
  assert.ok(messages >= size.messages && kept > 0);
  assert.deepEqual(Object.keys(network).filter((fault) => network[fault] === 0), []);
});

const replacing = (pattern, text) => (bytes) =>
  Buffer.from(bytes.toString("latin1").replace(pattern, text), "latin1");

Deno.test("the ledger notices when the promise is broken on purpose", async () => {
  const sabotage = {
    rewrite: {
      // The relay ignores a field that it does not know, so every retry becomes a new request.
      request: replacing("idempotency_key", "idempotency_off"),
      // The asker then reads a reply other than the one that was acknowledged.
      answer: replacing(/(?<="status":"answered","body":")./, "!"),
    },
    damage: "DELETE FROM requests WHERE seq <= 20; DELETE FROM audit WHERE seq = 2",
    drains: false,
  };
  const size = { faults: 1, messages: 300, pairs: 1, lanes: 32, faultRate: 0.15 };
  const { afterDamage } = await runLedger(team, { seed: 1, ...size, ...sabotage });
  assertReported(afterDamage, [/^lost: .* is not stored/, /^duplicated/, /^altered/, /^audit/]);
});

Deno.test("the ledger notices when a kept reply is lost", async () => {
  const afterKept = (outbox) => Deno.removeSync(outbox, { recursive: true });
  const size = { faults: 1, messages: 1, pairs: 1, lanes: 1, faultRate: 0 };
  const { problems } = await runLedger(team, { seed: 1, ...size, afterKept });
  assertReported(problems, [/^lost: the reply/]);
});
