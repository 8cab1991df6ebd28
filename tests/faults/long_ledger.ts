/** `deno task ledger [team|room|home|runs] [seed]`: the ledger tests at length. */
import { home, room } from "./support/places/local.ts";
import { runsAtHome, runsOnTeam } from "./support/places/runs.ts";
import { team } from "./support/places/team.ts";
import { runLedger } from "./support/run_ledger.ts";

const LEDGERS = [
  ["team", team, { faults: 180, messages: 100_000, pairs: 4, lanes: 32, faultRate: 0.002 }],
  ["room", room, { faults: 120, messages: 25_000, pairs: 4, lanes: 32 }],
  ["home", home, { faults: 120, messages: 10_000, pairs: 2, lanes: 16 }],
  ["runs at home", runsAtHome, { faults: 54, messages: 120, lanes: 2 }],
  ["runs on a team", runsOnTeam, { faults: 60, messages: 120, lanes: 2 }],
];

const [word, seed = "1"] = Deno.args;
const chosen = LEDGERS.filter(([name]) => !word || name.split(" ")[0] === word);
if (chosen.length === 0 || !/^\d+$/.test(seed)) {
  console.error("usage: deno task ledger [team|room|home|runs] [seed]");
  Deno.exit(1);
}

const sum = (counts) => Object.values(counts).reduce((total, count) => total + count, 0);
const printRow = (cells) =>
  console.log(`| ${cells.map((cell) => cell.toLocaleString("en-US")).join(" | ")} |`);

const HEADINGS = [
  "Ledger",
  "Messages",
  "Kills",
  "Network faults",
  "Redelivered",
  "Kept",
  "Failed",
  "Breaches",
  "Time",
];
printRow(HEADINGS);
printRow(HEADINGS.map(() => "---"));
for (const [name, place, size] of chosen) {
  const { messages, killed, network, redelivered, kept, failed, problems, seconds } =
    await runLedger(place, { seed: Number(seed), ...size });
  const victims = Object.entries(killed).sort().map(([kind, count]) => `${kind}: ${count}`).join(
    ", ",
  );
  const kills = `${sum(killed)} (${victims})`;
  const faults = network ? sum(network) : "None";
  printRow([
    name,
    messages,
    kills,
    faults,
    redelivered,
    kept,
    failed,
    problems.length,
    `${seconds} s`,
  ]);
  for (const problem of problems.slice(0, 20)) console.error(problem);
  if (problems.length > 0) Deno.exitCode = 1;
}
