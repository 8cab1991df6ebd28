/** A ledger on a team, through a faulty proxy. Every other answerer replies through an outbox. */
import { entriesIn } from "../../../../client/outbox.ts";
import { localTeam } from "../../../support/processes.ts";
import { faultyProxy } from "../faulty_proxy.ts";
import { seeded } from "../seeded.ts";
import { named, startProcess } from "../stage.ts";

const RELAY_FLAGS = "--rate-limit 0 --claim-lease 2s --delivery-lease 1s".split(" ");

/** To break the promise, `rewrite` changes calls, and `afterKept` gets the folder of the outbox. */
export async function team(stage, { seed, pairs, lanes, faultRate, rewrite, afterKept }) {
  const [askers, answerers] = [named("asker", pairs), named("answerer", pairs)];
  const keepers = answerers.filter((_, n) => n % 2 === 0);
  const user = await localTeam([...askers, ...answerers], RELAY_FLAGS);
  const from = `${user.home}/proxy.sock`;
  const to = `${user.stateDir}/relay.sock`;
  const proxy = faultyProxy({ from, to, random: seeded(seed + 1), rate: faultRate, rewrite });

  const relay = `unix://${from}`;
  for (const name of answerers) {
    const outboxConfig = keepers.includes(name) && `${user.configDir}/${name}.json`;
    await stage.add(user, startProcess, { name, relay, outboxConfig, readers: 2 });
  }
  for (const name of askers) {
    await stage.add(user, startProcess, { name, relay, targets: answerers, lanes });
  }

  async function thenRestartRelay(kill) {
    await kill();
    user.relay = await user.startRelay(["--local", ...RELAY_FLAGS]);
  }
  const killRelay = () => stage.killService("relay", user.relay);

  /** The relay dies under an answerer, which is killed once it has been told "kept". */
  async function killKeeper() {
    const { keptBy } = stage.ledger;
    let keeper, keptBefore;
    await stage.whileAtWork(keepers, async (name) => {
      await killRelay();
      stage.readNotes();
      [keeper, keptBefore] = [name, keptBy.length];
    });
    await stage.reach(() => keptBy.includes(keeper, keptBefore));
    await stage.restart(keeper, () => afterKept?.(`${user.configDir}/outbox`));
  }

  const killAgent = () => stage.restart();
  return {
    database: `${user.stateDir}/relay.db`,
    faults: [
      () => thenRestartRelay(killKeeper),
      killAgent,
      killAgent,
      () => thenRestartRelay(killRelay),
      killAgent,
      killAgent,
    ],
    heal: proxy.heal,
    isQuiet: () => entriesIn(user.configDir).length === 0,
    stop: () => user.relay.stop("SIGKILL"),
    figures: { network: proxy.faults },
    async [Symbol.asyncDispose]() {
      await using _user = user;
      await using _proxy = proxy;
    },
  };
}
