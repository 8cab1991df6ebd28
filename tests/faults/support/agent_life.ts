import { sleep, systemClock } from "../../../host/async.ts";
import { exists } from "../../../host/files.ts";
import { newKey } from "../../../host/random.ts";

/**
 * One life of an agent in a ledger run: it asks `targets`, or with none it answers. It notes each
 * thing that it is shown or told.
 *
 * `connect(reader)` gives its way into a mailbox: `send(draft)`, `reply(id, answer)`, which gives
 * "replied", "kept" or "refused", and `takeMail()`, which shows what comes to the reader. Where
 * replies do not come as mail, it also has `fetchReply(id)`.
 */
export async function live(job, note, connect) {
  const { name, targets, lanes, readers, unfinished, enoughFile, pauseFile } = job;
  const arrivals = new Map();
  const arrivalOf = (body) => arrivals.getOrInsertComputed(body, () => Promise.withResolvers());
  const unsent = [];

  const mailbox = await connect({
    showAsk({ id, redelivered }) {
      // Each showing gets an answer unlike any other, so a second cannot pass as a repeat.
      const answer = newKey();
      note({ what: "shown", id, redelivered, answer });
      unsent.push({ id, answer });
    },
    showReplies({ id, body }, replies) {
      note({ what: "read", id, body, replies });
      arrivalOf(body).resolve();
    },
  });

  async function ask(number) {
    const body = `${name}-${number}`;
    note({ what: "asking", body, number });
    const to = targets[number % targets.length];
    const id = await mailbox.send({ to, body, idempotency_key: body });
    note({ what: "sent", id, body });
    await (mailbox.fetchReply?.(id) ?? arrivalOf(body).promise);
  }

  async function reply({ id, answer }) {
    if (exists(pauseFile)) note({ what: "paused" });
    while (exists(pauseFile)) await sleep(systemClock, 10);
    note({ what: await mailbox.reply(id, answer), id, answer });
  }

  async function keepReading() {
    while (true) {
      await mailbox.takeMail();
      await Promise.all(unsent.splice(0).map(reply));
    }
  }

  let number = job.next;
  async function keepAsking() {
    while (unfinished.length > 0) await ask(unfinished.shift());
    while (!exists(enoughFile)) await ask(number++);
  }

  const inParallel = (length, work) => Promise.all(Array.from({ length }, work));
  if (targets) {
    await Promise.all([mailbox.fetchReply || keepReading(), inParallel(lanes, keepAsking)]);
  } else {
    await Promise.all(unfinished.map(reply));
    await inParallel(readers, keepReading);
  }
}
