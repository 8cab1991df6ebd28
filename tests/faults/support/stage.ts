import { scratchDir } from "../../support/scratch.ts";
import { ROOT } from "../../support/processes.ts";
import { Ledger } from "./ledger.ts";
import { seeded } from "./seeded.ts";

/** With no new message for this long, whatever is still missing is taken to be lost. */
const STALL_MS = 45_000;
const KILLED = 137;

export const pause = (ms) => new Promise((resume) => setTimeout(resume, ms));
export const named = (role, length) => Array.from({ length }, (_, n) => `${role}${n}`);

/** Thrown when the agents stall or crash, which ends the run early. */
export class Stalled extends Error {}

/** The agents of a ledger run, through all their lives, and the ledger that their notes go into. */
export class Stage {
  ledger = new Ledger();
  crashes = [];
  /** By kind of victim. */
  killed = {};
  /** Each puts into the ledger what some process has noted since the last call. */
  noteReaders = new Set();
  #signals = scratchDir();
  /** Once this is there, askers begin nothing new. */
  #enoughFile = `${this.#signals.path}/enough`;
  /** While this is there, that answerer holds its answers back. */
  #pauseFileOf = (name) => `${this.#signals.path}/pause-${name}`;
  #agents = new Map();

  constructor(seed) {
    this.random = seeded(seed);
  }

  pick(choices) {
    return choices[Math.floor(this.random() * choices.length)];
  }

  /** Starts an agent. `start(user, job, hooks)` begins a life, and gives its `kill`. */
  async add(user, start, job) {
    this.#agents.set(job.name, { user, start, job });
    await this.#start(job.name);
  }

  async #start(name) {
    const { ledger } = this;
    const agent = this.#agents.get(name);
    const { user, start, job } = agent;
    const numbers = [...ledger.unread].map((body) => body.split("-"))
      .filter(([asker]) => asker === name).map(([, number]) => Number(number));
    const answers = [...ledger.unsent].filter(([, { agent }]) => job.resumes && agent === name)
      .map(([answer, { id }]) => ({ id, answer }));
    const known = {
      next: ledger.next.get(name) ?? 0,
      unfinished: job.targets ? numbers : answers,
      enoughFile: this.#enoughFile,
      pauseFile: this.#pauseFileOf(name),
    };
    agent.life = await start(user, { ...job, ...known }, {
      note: (entry) => ledger.record(name, entry),
      crash: (why) => this.crashes.push(`crashed: ${name}: ${why.slice(-1500)}`),
      noteReaders: this.noteReaders,
    });
  }

  async #kill(name) {
    const agent = this.#agents.get(name);
    await agent.life?.kill();
    agent.life = undefined;
  }

  /** Kills an agent, by default any, and starts it again after `meanwhile`. */
  async restart(name = this.pick([...this.#agents.keys()]), meanwhile) {
    await this.#kill(name);
    this.count(this.#agents.get(name).job.targets ? "asker" : "answerer");
    await meanwhile?.();
    await this.#start(name);
  }

  async killAll() {
    await Promise.all(this.#agents.keys().map((name) => this.#kill(name)));
  }

  async startAll() {
    for (const name of this.#agents.keys()) await this.#start(name);
  }

  /** Kills one of tincan's own processes, which must not have ended by itself. */
  async killService(kind, process) {
    const { code, stderr } = await process.stop("SIGKILL");
    if (code !== KILLED) this.crashes.push(`crashed: the ${kind}: ${stderr.slice(-1500)}`);
    this.count(kind);
  }

  count(kind) {
    this.killed[kind] = (this.killed[kind] ?? 0) + 1;
  }

  /** Runs `work(name)` while one of those answerers has an answer that it has not sent. */
  async whileAtWork(names, work) {
    const { paused } = this.ledger;
    this.readNotes();
    paused.clear();
    for (const name of names) Deno.writeTextFileSync(this.#pauseFileOf(name), "");
    await work(await this.reach(() => names.find((name) => paused.has(name))));
    for (const name of names) Deno.removeSync(this.#pauseFileOf(name));
  }

  stopAsking() {
    Deno.writeTextFileSync(this.#enoughFile, "");
  }

  readNotes() {
    for (const read of this.noteReaders) read();
  }

  /** Waits until `look` finds something, and gives that. */
  async reach(look) {
    let [count, countedAt] = [this.ledger.messages, performance.now()];
    while (true) {
      this.readNotes();
      const found = await look();
      if (found) return found;
      const { messages } = this.ledger;
      if (messages > count) [count, countedAt] = [messages, performance.now()];
      if (this.crashes.length > 0 || performance.now() - countedAt > STALL_MS) {
        throw new Stalled(`stalled: while waiting for ${look}`);
      }
      await pause(20);
    }
  }

  async [Symbol.asyncDispose]() {
    using _ = this.#signals;
    await this.killAll();
  }
}

/** Begins a life of `library_agent.ts`. */
export function startProcess(user, job, { note, crash, noteReaders }) {
  const script = `${ROOT}tests/faults/support/library_agent.ts`;
  const agent = user.spawn([Deno.execPath(), "run", "-A", script, JSON.stringify(job)]);
  function readNotes() {
    const lines = agent.stdout.split("\n");
    agent.stdout = lines.pop();
    for (const line of lines) note(JSON.parse(line));
  }
  noteReaders.add(readNotes);
  const ended = agent.done.then(({ code, stderr }) => {
    readNotes();
    noteReaders.delete(readNotes);
    if (code !== 0 && code !== KILLED) crash(stderr);
  });
  return { kill: () => Promise.all([agent.stop("SIGKILL"), ended]) };
}
