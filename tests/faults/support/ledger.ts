import { DatabaseSync } from "node:sqlite";

const addTo = (map, key, value) => map.getOrInsertComputed(key, () => new Set()).add(value);
const isTincans = (reply) => reply.startsWith("tincan gave up on this request: ");

/** What the agents were shown and told, to be checked against itself and the database. */
export class Ledger {
  /** By asker: the next number to use. */
  next = new Map();
  /** Asks that were begun, and whose reply has not been read. */
  unread = new Set();
  /** By answer: the agent that has made it and is yet to be told its fate, and the request's id. */
  unsent = new Map();
  /** The agent of each answer that went into an outbox, in order. */
  keptBy = [];
  /** The agents that have stopped work to wait for a kill. */
  paused = new Set();
  redelivered = 0;
  #idsOf = new Map();
  /** By request id: one for each time that it was shown. */
  #answersTo = new Map();
  /** By answer: its request's id. */
  #acknowledged = new Map();
  #refused = new Map();
  /** By request id. */
  #read = new Map();
  #unmarked = [];
  #openAtKill = new Set();
  #isKilling = false;

  /** Acknowledged asks and replies. */
  get messages() {
    return this.#idsOf.size + this.#acknowledged.size;
  }

  /** Asks whose asker read that tincan had given up. */
  get failed() {
    return this.#read.values().filter((replies) => replies.values().some(isTincans)).toArray()
      .length;
  }

  record(agent, { what, id, body, number, redelivered, answer, replies }) {
    if (what === "asking") {
      this.unread.add(body);
      if (this.#isKilling) this.#openAtKill.add(body);
      this.next.set(agent, Math.max(this.next.get(agent) ?? 0, number + 1));
    } else if (what === "sent") addTo(this.#idsOf, body, id);
    else if (what === "unsure") this.unread.delete(body);
    else if (what === "shown") {
      if (this.#answersTo.has(id) && !redelivered) this.#unmarked.push(id);
      if (redelivered) this.redelivered++;
      addTo(this.#answersTo, id, answer);
      this.unsent.set(answer, { agent, id });
    } else if (what === "paused") this.paused.add(agent);
    else if (what === "read") {
      for (const reply of replies) addTo(this.#read, id, reply);
      this.unread.delete(body);
    } else {
      const fates = {
        replied: this.#acknowledged,
        kept: this.#acknowledged,
        refused: this.#refused,
      };
      fates[what].set(answer, id);
      if (what === "kept") this.keptBy.push(agent);
      this.unsent.delete(answer);
    }
  }

  /** Only an ask that is open while `kill` runs has an excuse to fail. */
  async excusing(kill) {
    for (const body of this.unread) this.#openAtKill.add(body);
    this.#isKilling = true;
    await kill();
    this.#isKilling = false;
  }

  /** Whether nothing more can be hoped for. A reply that is not stored is not waited for. */
  isSettled(databasePath) {
    if (this.unread.size > 0) return false;
    const awaited = [...this.#acknowledged].filter(([answer, id]) => !this.#wasRead(id, answer));
    const stored = awaited.length > 0 && readAsks(databasePath);
    return !awaited.some(([answer, id]) => stored.get(id)?.replies.includes(answer));
  }

  /** Every breach of the promise, each starting with its kind. */
  problems(databasePath) {
    const stored = readAsks(databasePath);
    return [...this.#askProblems(stored), ...this.#replyProblems(stored)];
  }

  #wasRead(id, reply) {
    return this.#read.get(id)?.has(reply);
  }

  *#askProblems(stored) {
    for (const id of this.#unmarked) yield `unmarked: ${id} came again as if new`;
    for (const [body, rows] of Map.groupBy(stored.values(), (row) => row.body)) {
      if (rows.length > 1) yield `duplicated: ${body} is stored ${rows.length} times`;
    }
    for (const [body, ids] of this.#idsOf) {
      if (ids.size > 1) yield `duplicated: ${body} was given ${ids.size} ids`;
      for (const id of ids) {
        const ask = stored.get(id);
        if (ask?.body !== body) {
          yield `lost: ${body} is not stored`;
          continue;
        }
        const failure = ask.replies.find(isTincans);
        if (!["answered", "failed"].includes(ask.status)) yield `stuck: ${body} is ${ask.status}`;
        if (failure && !this.#openAtKill.has(body)) {
          yield `failed: ${body}, with no kill: ${failure}`;
        }
        // A run has its claim before its app starts, so a kill can fail an ask that no model saw.
        if (!this.#answersTo.has(id) && !(failure && ask.for_run)) {
          yield `unseen: ${body} was shown to nobody`;
        }
      }
    }
    for (const body of this.unread) yield `unseen: no reply to ${body} was read`;
  }

  *#replyProblems(stored) {
    const repliesTo = (id) => stored.get(id)?.replies ?? [];
    for (const [id, { replies }] of stored) {
      if (new Set(replies).size < replies.length) yield `duplicated: a reply to ${id}`;
      const isKnown = (reply) => isTincans(reply) || this.#answersTo.get(id)?.has(reply);
      if (!replies.every(isKnown)) yield `altered: ${id} has a reply that nobody made`;
    }
    for (const [answer, id] of this.#acknowledged) {
      if (!repliesTo(id).includes(answer)) yield `lost: the reply ${answer} to ${id}`;
      else if (!this.#wasRead(id, answer)) yield `unseen: the reply ${answer} to ${id}`;
    }
    for (const id of this.#refused.values()) {
      if (repliesTo(id).every(isTincans)) yield `lost: the only answer to ${id} was refused`;
    }
    for (const [id, replies] of this.#read) {
      const isStored = (reply) => repliesTo(id).includes(reply);
      if (!replies.values().every(isStored)) yield `altered: a reply read for ${id} is not stored`;
    }
  }
}

/** By id, each with the texts of its replies. */
function readAsks(path) {
  using db = new DatabaseSync(path, { timeout: 10_000 });
  const rows = db.prepare(
    `SELECT requests.id, requests.status, for_run, generation, CAST(body AS TEXT) AS body
     FROM requests JOIN messages ON request_seq = seq WHERE kind = 'ask' AND generation >= 0`,
  ).all();
  const asks = new Map();
  for (const { id, status, for_run, generation, body } of rows) {
    const ask = asks.getOrInsert(id, { status, for_run, replies: [] });
    if (generation === 0) ask.body = body;
    else ask.replies.push(body);
  }
  return asks;
}
