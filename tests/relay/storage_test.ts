import assert from "node:assert/strict";
import { DatabaseSync } from "node:sqlite";
import { HOUR } from "../../protocol/duration.ts";
import { Database } from "../../relay/store/database.ts";
import { createStore } from "../../relay/store/store.ts";
import { scratchDir } from "../support/scratch.ts";
import { assertRefused, startTeam } from "../support/team.ts";

async function notesIn(dir) {
  const db = await Database.open(`${dir.path}/relay.db`);
  await db.write(() => db.run("CREATE TABLE notes (note ANY)"));
  return db;
}

const notes = (db) => db.all("SELECT note FROM notes").map(({ note }) => note);

Deno.test("the database syncs fully at each commit", async () => {
  using dir = scratchDir();
  using db = await notesIn(dir);
  const settings = ["journal_mode", "synchronous", "fullfsync"].map((p) =>
    db.get(`PRAGMA ${p}`)[p]
  );
  assert.deepEqual(settings, ["wal", 2, 1]);
});

Deno.test("concurrent writes share a commit, and one that fails is undone alone", async () => {
  using dir = scratchDir();
  using db = await notesIn(dir);
  const outside = new DatabaseSync(`${dir.path}/relay.db`);
  const committed = () => outside.prepare("SELECT count(*) AS n FROM notes").get().n;
  const story = [];
  const outcomes = await Promise.allSettled(["a", "bad", "c"].map((note) =>
    db.write(() => {
      db.run("INSERT INTO notes VALUES (?)", note);
      story.push(`wrote ${note} with ${committed()} committed`);
      db.afterCommit(() => story.push(`told of ${note} with ${committed()} committed`));
      if (note === "bad") throw new Error("no");
    })
  ));
  outside.close();
  assert.deepEqual(outcomes.map(({ status }) => status), ["fulfilled", "rejected", "fulfilled"]);
  assert.deepEqual(notes(db), ["a", "c"]);
  assert.deepEqual(story, [
    "wrote a with 0 committed",
    "wrote bad with 0 committed",
    "wrote c with 0 committed",
    "told of a with 2 committed",
    "told of c with 2 committed",
  ]);
});

Deno.test("when a full disk undoes a shared commit, nothing in it is acknowledged", async () => {
  using dir = scratchDir();
  using db = await notesIn(dir);
  db.get(`PRAGMA max_page_count = ${db.get("PRAGMA page_count").page_count + 2}`);
  const write = (note) => db.write(() => db.run("INSERT INTO notes VALUES (?)", note));
  const outcomes = await Promise.allSettled([write("small"), write(new Uint8Array(100_000))]);
  assert.deepEqual(outcomes.map(({ reason }) => reason?.details.status), [507, 507]);
  assert.deepEqual(notes(db), []);
  await write("later");
  assert.deepEqual(notes(db), ["later"]);
});

Deno.test("what is remembered of a change is forgotten when it is undone", async () => {
  using dir = scratchDir();
  using db = await notesIn(dir);
  const { agents, audit } = createStore(db);
  const event = { at: 0, event: "x", request_id: "", trace_id: "", actor: "", detail: "" };
  const undone = db.write(() => {
    agents.bind("bo", "", { id: "node", name: "box", login: "" }, 0);
    assert.ok(agents.named("bo"));
    audit.append(event);
    throw new Error("undone");
  });
  await assert.rejects(undone, /undone/);
  assert.equal(agents.named("bo"), undefined);
  assert.equal(await db.write(() => audit.append(event)), 1);
});

Deno.test("a database that another program has locked is 503, and then recovers", async () => {
  await using team = await startTeam();
  const other = new DatabaseSync(`${team.dir}/relay.db`);
  other.exec("BEGIN IMMEDIATE");
  assertRefused(await team.ada.send("bo"), 503, "store_unavailable");
  const waiting = team.ada.send("bo");
  assert.equal((await team.ada.get("/v1/agents")).status, 200);
  other.close();
  assert.equal((await waiting).status, 201);
});

Deno.test("a database that cannot say who is calling is 503, never 403", async () => {
  await using team = await startTeam();
  const other = new DatabaseSync(`${team.dir}/relay.db`);
  other.exec("ALTER TABLE agents RENAME TO hidden");
  assertRefused(await team.ada.get("/v1/whoami"), 503, "store_unavailable");
  other.exec("ALTER TABLE hidden RENAME TO agents");
  other.close();
  assert.equal((await team.ada.get("/v1/whoami")).status, 200);
});

Deno.test("a write into a deleted database is not acknowledged", async () => {
  await using team = await startTeam();
  Deno.removeSync(`${team.dir}/relay.db`);
  assertRefused(await team.ada.send("bo"), 503, "store_unavailable");
});

Deno.test("a newer or damaged database is refused and left as it is", async () => {
  using dir = scratchDir();
  const path = `${dir.path}/relay.db`;
  const newer = new DatabaseSync(path);
  newer.exec("PRAGMA user_version = 999");
  newer.close();
  const before = Deno.readFileSync(path);
  await assert.rejects(Database.open(path), /has format 999, newer than/);
  assert.deepEqual(Deno.readFileSync(path), before);

  Deno.writeTextFileSync(path, "not a database ".repeat(100));
  await assert.rejects(Database.open(path), /cannot open .*relay.db: file is not a database/);
});

Deno.test("no query reads through history", async () => {
  const { prepare } = DatabaseSync.prototype;
  const plans = new Set();
  DatabaseSync.prototype.prepare = function (sql) {
    if (/^\s*(SELECT|UPDATE|DELETE)/.test(sql)) {
      for (const { detail } of prepare.call(this, `EXPLAIN QUERY PLAN ${sql}`).all()) {
        plans.add(`${detail} <- ${sql.replace(/\s+/g, " ")}`);
      }
    }
    return prepare.call(this, sql);
  };
  try {
    await using team = await startTeam();
    const { id } = await team.ada.ask("bo", "x", { idempotency_key: "k" });
    await team.bo.poll("peek=1&replies=keep");
    await team.bo.poll();
    await team.bo.claim(id);
    await team.cy.reply((await team.bo.ask("cy")).id);
    await team.bo.poll("replies=take");
    await team.bo.post("/v1/replies/ack", { ids: [id] });
    await team.clock.jump(HOUR);
    for (const path of ["trace", `trace/${id}`, "agents"]) await team.admin.get(`/v1/${path}`);
    await team.admin.post("/v1/admin/remove", { name: "bo" });
  } finally {
    DatabaseSync.prototype.prepare = prepare;
  }
  assert.ok(plans.size > 25);
  // Joined agents, the index's one row of progress, kept files and held requests are not history,
  // and the audit log's head is its last row.
  const scans = [...plans].filter((plan) =>
    /^SCAN (?!agents USING|search_progress |attachments USING .*_kept|requests USING .*_undecided|CONSTANT|\(subquery)(?!.*DESC LIMIT 1$)/
      .test(
        plan,
      )
  );
  const wholeSenders = [...plans].filter((plan) => /requests_sent \(sender_id=\?\)/.test(plan));
  assert.deepEqual([...scans, ...wholeSenders], []);
});
