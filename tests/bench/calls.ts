/** What one round trip costs the relay in calls and SQL statements, with a worker that takes its time. */
import { StatementSync } from "node:sqlite";
import { sleep, systemClock } from "../../host/async.ts";
import { newKey } from "../../host/random.ts";
import { ask } from "../../client/operations/ask.ts";
import { startTeam } from "../support/team.ts";
import { body } from "./measuring.ts";
import { answerAll } from "./served_team.ts";

const [WORK_MS, TRIPS] = [300, 10];

async function measure() {
  // The relay's fake clock stands still, so no background job is counted.
  await using team = await startTeam(["ada", "bo"]);
  const counts = { calls: 0, statements: 0 };
  using stack = new DisposableStack();
  for (const method of ["run", "get", "all"]) {
    const original = StatementSync.prototype[method];
    stack.defer(() => StatementSync.prototype[method] = original);
    StatementSync.prototype[method] = function (...values) {
      counts.statements += Number(!/^(BEGIN|COMMIT|SAVEPOINT|RELEASE)/.test(this.sourceSQL));
      return original.apply(this, values);
    };
  }
  const counting = (transport) => (path, init) => (counts.calls++, transport(path, init));
  const [ada, bo] = [team.ada, team.bo].map((one) => one.session(counting, { session: newKey() }));
  const stop = new AbortController();
  const working = answerAll(bo, stop.signal, () => sleep(systemClock, WORK_MS));
  const trip = () =>
    ask(ada, { to: ["bo"], body: body(), key: newKey() }, { waitMs: 20_000 }, () => {});
  await trip();
  const before = { ...counts };
  for (let n = 0; n < TRIPS; n++) await trip();
  const each = (name) => (counts[name] - before[name]) / TRIPS;
  const calls = each("calls");
  console.error(`${calls} calls and ${each("statements")} statements, besides those that commit`);
  stop.abort();
  team.beginStopping();
  await working;
  return calls;
}

export const callsPerRoundTrip = {
  name: `A round trip with a worker that takes ${WORK_MS} ms`,
  unit: "calls",
  target: 3,
  runs: 1,
  measure,
};
