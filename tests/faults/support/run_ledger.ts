import { dirname } from "node:path";
import { DatabaseSync } from "node:sqlite";
import { Checkpoint, verifyAudit } from "../../../relay/audit.ts";
import { Database } from "../../../relay/store/database.ts";
import { createStore } from "../../../relay/store/store.ts";
import { pause, Stage, Stalled } from "./stage.ts";

/**
 * Has agents exchange at least `messages` through `faults` faults, each one or more SIGKILLs, then
 * heals, drains and checks. The seed fixes the victims, but not the scheduler.
 *
 * `openPlace(stage, options)` starts a mailbox and its agents. It gives the `database`, the `faults`
 * to take in turn, and `stop`. It may also have `heal`, `isQuiet` and `figures`.
 *
 * To show that the checks can fail, `damage` is SQL to run afterwards. What a second check then
 * finds is in `afterDamage`. With `drains` false, the run ends at its last fault.
 */
export async function runLedger(openPlace, options) {
  const { seed, faults, messages, damage, drains = true } = options;
  await using stage = new Stage(seed);
  await using place = await openPlace(stage, options);
  const { ledger } = stage;
  const excusing = (kill) => ledger.excusing(() => kill().then(() => stage.readNotes()));
  const isSettled = () => (place.isQuiet?.() ?? true) && ledger.isSettled(place.database);

  async function drain() {
    place.heal?.();
    stage.stopAsking();
    // An ask may begin just as they are told to stop, so look again once the agents are gone.
    while (true) {
      await stage.reach(isSettled);
      await excusing(() => stage.killAll());
      if (isSettled()) return;
      await stage.startAll();
    }
  }

  const stalls = [];
  const startedAt = performance.now();
  try {
    for (let turn = 0; turn < faults; turn++) {
      const due = Math.max(messages * (turn + 1) / faults, ledger.messages + 1);
      await stage.reach(() => ledger.messages >= due);
      await pause(stage.random() * 50);
      await excusing(place.faults[turn % place.faults.length]);
    }
    if (drains) await drain();
  } catch (error) {
    if (!(error instanceof Stalled)) throw error;
    stalls.push(error.message);
  } finally {
    await stage.killAll();
  }
  await place.stop?.();
  stage.readNotes();
  const seconds = Math.round((performance.now() - startedAt) / 1000);

  const check = async () => [...ledger.problems(place.database), ...await verify(place.database)];
  const problems = [...stage.crashes, ...stalls, ...await check()];
  if (damage) {
    using db = new DatabaseSync(place.database);
    // Home's dispatcher may still be signing off.
    db.exec(`PRAGMA busy_timeout = 30000; BEGIN IMMEDIATE; ${damage}; COMMIT`);
  }
  return {
    problems,
    ...damage && { afterDamage: await check() },
    messages: ledger.messages,
    killed: stage.killed,
    redelivered: ledger.redelivered,
    kept: ledger.keptBy.length,
    failed: ledger.failed,
    ...place.figures,
    seconds,
  };
}

/** What is wrong with the database or its audit log. */
async function verify(database) {
  using db = await Database.open(database);
  const store = createStore(db);
  const checkpoint = new Checkpoint(`${dirname(database)}/audit.checkpoint`, store.audit);
  const audit = await verifyAudit({ store, checkpoint, stopping: new AbortController().signal });
  const { integrity_check: integrity } = db.get("PRAGMA integrity_check");
  return [
    ...integrity === "ok" ? [] : [`damaged: ${integrity}`],
    ...audit.ok ? [] : [`audit: ${audit.error}`],
  ];
}
