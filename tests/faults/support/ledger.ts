import { DatabaseSync } from "node:sqlite";

const addTo = (map, key, value) => map.getOrInsertComputed(key, () => new Set()).add(value);

/** What the agents were shown and told, to be checked against itself and the database. */
export class Ledger {
  /** By asker: the next number to use. */
  next = new Map();
  /** Asks that were begun, and whose reply has not been read. */
  unread = new Set();
  /** By request id: the agent that was shown it and has not answered. */
  unanswered = new Map();
  #idsOf = new Map();
  #shown = new Set();
  #replied = new Map();
  #read = new Map();
  #unmarked = [];
  redelivered = 0;

  /** Acknowledged asks and replies. */
  get messages() {
    return this.#idsOf.size + this.#replied.size;
  }

  record(agent, [what, id, body, more]) {
    if (what === "asking") {
      this.unread.add(`${agent}-${body}`);
      this.next.set(agent, Math.max(this.next.get(agent) ?? 0, body + 1));
    } else if (what === "sent") addTo(this.#idsOf, body, id);
    else if (what === "shown") {
      if (this.#shown.has(id) && !more) this.#unmarked.push(body);
      this.redelivered += more;
      this.#shown.add(id);
      this.unanswered.set(id, agent);
    } else if (what === "read") {
      addTo(this.#read, id, more);
      this.unread.delete(body);
    } else {
      if (what === "replied") addTo(this.#replied, id, body);
      this.unanswered.delete(id);
    }
  }

  /** Every breach of the promise, each starting with its kind. */
  problems(databasePath) {
    const { stored, integrity } = readStore(databasePath);
    const problems = this.#unmarked.map((body) => `unmarked: ${body} came again as if new`);
    if (integrity !== "ok") problems.push(`damaged: ${integrity}`);
    for (const [body, rows] of Map.groupBy(stored.values(), (row) => row.body)) {
      if (rows.length > 1) problems.push(`duplicated: ${body} is stored ${rows.length} times`);
    }
    for (const [body, ids] of this.#idsOf) {
      if (ids.size > 1) problems.push(`duplicated: ${body} was given ${ids.size} ids`);
      for (const id of ids) {
        if (stored.get(id)?.body !== body) problems.push(`lost: ${body} is not stored`);
        else if (!this.#shown.has(id)) problems.push(`unseen: ${body} was shown to nobody`);
      }
    }
    for (const body of this.unread) problems.push(`unseen: no reply to ${body} was read`);
    for (const id of new Set([...this.#replied.keys(), ...this.#read.keys()])) {
      const replies = new Set([...this.#replied.get(id) ?? [], ...this.#read.get(id) ?? []]);
      if (replies.size > 1) problems.push(`two replies: ${id}`);
      if (!replies.has(stored.get(id)?.reply)) problems.push(`lost: the reply to ${id}`);
    }
    return problems;
  }
}

function readStore(path) {
  using db = new DatabaseSync(path);
  const text = (generation) =>
    `(SELECT CAST(body AS TEXT) FROM messages WHERE request_seq = seq AND generation = ${generation})`;
  const rows = db.prepare(
    `SELECT id, ${text(0)} AS body, ${text(1)} AS reply FROM requests WHERE kind = 'ask'`,
  ).all();
  return {
    stored: new Map(rows.map((row) => [row.id, row])),
    integrity: db.prepare("PRAGMA integrity_check").get().integrity_check,
  };
}
