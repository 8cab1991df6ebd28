/** Ledgers in the mailboxes that have no daemon. */
import { account } from "../../../support/processes.ts";
import { APP, startSession } from "../session_agent.ts";
import { named, startProcess } from "../stage.ts";

/** Neither mailbox hands a claimed ask out again, so its reader has to remember it. */
const resumes = true;

export async function room(stage, { pairs, lanes }) {
  const user = account();
  const room = `${user.home}/.tincan`;
  const targets = named("answerer", pairs);
  for (const name of targets) {
    await stage.add(user, startProcess, { name, room, resumes, readers: lanes });
  }
  for (const name of named("asker", pairs)) {
    await stage.add(user, startProcess, { name, room, targets, lanes });
  }
  return { ...user, database: `${room}/room.db`, faults: [() => stage.restart()] };
}

export async function home(stage, { pairs, lanes }) {
  const user = account();
  const answerers = named("answerer", pairs);
  const targets = answerers.map((name) => `${APP}/${name}`);
  for (const name of answerers) await stage.add(user, startSession, { name, resumes, readers: 1 });
  const askers = named("asker", pairs);
  for (const name of askers) await stage.add(user, startSession, { name, targets, lanes });
  return {
    ...user,
    database: `${user.home}/.tincan/home/room.db`,
    faults: [
      () => stage.whileAtWork(answerers, (name) => stage.restart(name)),
      () => stage.restart(stage.pick(askers)),
      () => stage.restart(stage.pick(answerers)),
      () => stage.restart(),
    ],
  };
}
