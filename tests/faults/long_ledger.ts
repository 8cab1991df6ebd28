/** `deno task ledger [team|room] [seed]`: the ledger test at length. */
import { runLedger } from "./support/run_ledger.ts";

const [chosen, seed = "1"] = Deno.args;
if (chosen && !["team", "room"].includes(chosen)) {
  console.error("usage: deno task ledger [team|room] [seed]");
  Deno.exit(1);
}
for (const place of chosen ? [chosen] : ["team", "room"]) {
  const size = { kills: 200, messages: 100_000, pairs: 4, lanes: 32, faultRate: 0.002 };
  const { problems, ...figures } = await runLedger({ place, seed: Number(seed), ...size });
  console.log({ place, seed, ...figures, problems: problems.length }, problems.slice(0, 20));
  if (problems.length > 0 || figures.messages < size.messages) Deno.exitCode = 1;
}
