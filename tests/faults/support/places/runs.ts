/** Ledgers of asks to a workspace, each of which tincan starts a scripted ACP agent for. */
import { entriesIn } from "../../../../client/outbox.ts";
import { removeIfPresent } from "../../../../host/files.ts";
import { isAlive, lockHolder } from "../../../../host/processes.ts";
import { reply, workshop } from "../../../runs/support.ts";
import { askIn, fateIn, startSession } from "../session_agent.ts";
import { pause, startProcess } from "../stage.ts";

const RELAY_FLAGS = ["--rate-limit", "0"];
/** About as long as a run takes to start, and to send its reply. */
const STARTING_MS = 1000;
const REPLYING_MS = 100;

/** A workspace whose runs' events go into the ledger. */
async function openWorkspace(stage, team) {
  const shop = await workshop([], { team, relayArgs: RELAY_FLAGS });
  const goFile = `${shop.home}/go`;
  const go = () => Deno.writeTextFileSync(goFile, "");
  go();
  // Both a request's prompt and a reminder have its id.
  const steps = [{ waitFor: goFile }, reply("answer-$PID")];
  shop.app.rewrite({ turns: [{ when: "[Rr]equest ([0-9a-f]{8,})", steps }] });

  /** By process id: the request that each run has been shown and has not replied to. */
  const atWork = new Map();
  let latest;
  stage.noteReaders.add(() => {
    for (const { type, pid, text, isError } of shop.app.newEvents()) {
      const note = (entry) => stage.ledger.record("run", { ...entry, answer: `answer-${pid}` });
      if (type === "start") latest = pid;
      else if (type === "prompt") {
        const [, remindedOf] = text.match(/You have not answered request (\w+)/) ?? [];
        const ask = remindedOf ? { id: remindedOf, redelivered: true } : askIn(text);
        atWork.set(pid, ask.id);
        note({ what: "shown", ...ask });
      } else if (type === "call") {
        note({ what: fateIn({ text, isError }), id: atWork.get(pid) });
        atWork.delete(pid);
      }
    }
  });

  const liveRun = () => latest && isAlive(latest) && latest;
  const working = () => stage.reach(() => atWork.has(liveRun()));
  const moments = [
    working,
    () => working().then(go).then(() => pause(stage.random() * REPLYING_MS)),
    () => pause(stage.random() * STARTING_MS),
  ];
  /** A fault that comes, by turns, while a run works, as it replies, and at any moment. */
  function inEachMoment(kill) {
    let turn = 0;
    return async () => {
      removeIfPresent(goFile);
      await moments[turn++ % moments.length]();
      await kill();
      go();
    };
  }

  /** Kills a process that is not ours to wait for, once `find` gives one. */
  async function killFound(kind, find) {
    await stage.reach(async () => killIfAlive(await find()));
    stage.count(kind);
  }
  return { shop, inEachMoment, killFound, killRun: () => killFound("run", liveRun) };
}

function killIfAlive(pid) {
  try {
    if (pid) Deno.kill(pid, "SIGKILL");
    return pid;
  } catch (error) {
    if (!(error instanceof Deno.errors.NotFound)) throw error;
  }
}

export async function runsAtHome(stage, { lanes }) {
  const { shop, inEachMoment, killFound, killRun } = await openWorkspace(stage, false);
  await stage.add(shop, startSession, { name: "asker", targets: [shop.address], lanes });

  async function dispatcher() {
    // Other processes take its lock for a moment, to see whether it is there.
    const holder = () => lockHolder(`${shop.home}/.tincan/workspaces/acp.runner`);
    const pid = await holder();
    await pause(10);
    return pid === await holder() && pid;
  }
  return {
    database: `${shop.home}/.tincan/home/room.db`,
    faults: [() => killFound("dispatcher", dispatcher), killRun, () => stage.restart()]
      .map(inEachMoment),
    [Symbol.asyncDispose]: shop[Symbol.asyncDispose],
  };
}

export async function runsOnTeam(stage, { lanes }) {
  const { shop, inEachMoment, killRun } = await openWorkspace(stage, true);
  const job = { name: "ada", relay: shop.relay.url, targets: [shop.address], lanes };
  await stage.add(shop, startProcess, job);

  async function killListener() {
    await stage.killService("listener", shop.listener);
    shop.listener = shop.start(["listen", "--agent", "bo"]);
  }
  async function killRelay() {
    await stage.killService("relay", shop.relay);
    shop.relay = await shop.startRelay(["--local", ...RELAY_FLAGS]);
  }
  return {
    database: `${shop.stateDir}/relay.db`,
    faults: [killListener, killRun, killRelay, () => stage.restart()].map(inEachMoment),
    isQuiet: () => entriesIn(shop.configDir).length === 0,
    async stop() {
      await shop.listener.stop();
      await shop.relay.stop("SIGKILL");
    },
    [Symbol.asyncDispose]: shop[Symbol.asyncDispose],
  };
}
