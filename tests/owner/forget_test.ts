import assert from "node:assert/strict";
import { existsSync, readdirSync } from "node:fs";
import { DatabaseSync } from "node:sqlite";
import { DAY, MINUTE } from "../../protocol/duration.ts";
import { appendToLog, readMessages } from "../../client/home/message_log.ts";
import { Room, roomClient } from "../../relay/room/room.ts";
import { account, localTeam } from "../support/processes.ts";
import { eventually, writeFile } from "../support/scratch.ts";
import { assertRefused, startTeam } from "../support/team.ts";

/** The files under `dir` that have the text in any of their bytes. */
function holding(dir, text) {
  return readdirSync(dir, { recursive: true }).filter((name) =>
    Deno.statSync(`${dir}/${name}`).isFile &&
    Buffer.from(Deno.readFileSync(`${dir}/${name}`)).includes(text)
  );
}

const forget = (team, id) => team.admin.post(`/v1/admin/requests/${id}/forget`);
const verdictOf = async (team) => (await team.admin.get("/v1/admin/audit/verify")).body;
const hits = async (team, word) => (await team.admin.get(`/v1/search?q=${word}`)).text;

Deno.test("forgetting leaves no byte of any text, among many requests, and the log verifies", async () => {
  await using team = await startTeam(["ada", "bo"], { policy: { rateLimit: 0 } });
  const secretOf = (n) => `hunter${(n * 7919).toString(36)}q${n}z`;
  const ids = [];
  // Rows of many sizes, which grow and shrink out of order, and so move between pages.
  const say = (n) =>
    `${secretOf(n)} ${Array.from({ length: n * 37 % 60 }, (_, k) => `w${n}k${k}`)}`;
  for (let n = 0; n < 120; n++) {
    ids.push((await team.ada.ask("bo", say(n).repeat(n % 20 ? 1 : 90))).id);
  }
  for (const [n, id] of ids.entries()) {
    await team.bo.claim(id);
    await team.bo.post(`/v1/requests/${id}/progress`, { note: say(n) });
  }
  for (const [n, id] of ids.entries()) {
    await team.bo.reply(id, say(n), { status: n % 5 ? "answered" : "needs_input" });
  }
  assert.match(await hits(team, secretOf(0)), new RegExp(ids[0]));
  for (let step = 0; step < 40; step++) {
    const n = step * 61 % ids.length;
    assert.notDeepEqual(holding(team.dir, secretOf(n)), []);
    assert.equal((await forget(team, ids[n])).status, 200);
    assert.deepEqual(holding(team.dir, secretOf(n)), [], `at step ${step}`);
  }
  assert.doesNotMatch(await hits(team, secretOf(0)), new RegExp(ids[0]));
  await team.restart(() => {
    using db = new DatabaseSync(`${team.dir}/relay.db`);
    assert.equal(db.prepare("PRAGMA integrity_check").get().integrity_check, "ok");
  });
  assert.equal((await verdictOf(team)).ok, true);
});

Deno.test("an open request is cancelled, a retry does not bring it back, and agents cannot forget", async () => {
  await using team = await startTeam();
  const send = () => team.ada.ask("bo", "hunter2", { idempotency_key: "k" });
  const { id } = await send();
  assertRefused(await team.ada.post(`/v1/admin/requests/${id}/forget`), 403, "not_admin");
  assert.equal((await forget(team, id.slice(0, 8))).body.cancelled, true);
  assert.equal((await send()).id, id);
  assert.equal(await team.bo.poll(), undefined);
  assert.match((await team.ada.poll()).requests[0].body, /the owner cancelled it/);
  assert.match((await team.admin.get(`/v1/trace/${id}`)).text, /has been erased.*"forgotten"/);
  assert.deepEqual(holding(team.dir, "hunter2"), []);

  const other = await team.ada.ask("bo");
  await team.restart(() => {
    using db = new DatabaseSync(`${team.dir}/relay.db`);
    db.exec("UPDATE messages SET erased = 1, body = x'' WHERE id = (SELECT max(id) FROM messages)");
  });
  assert.deepEqual((await verdictOf(team)).damaged, [other.id]);
});

Deno.test("--retain erases by age, but nothing that is open or unread", async () => {
  const policy = { retainMs: 10 * MINUTE, requestTtlMs: DAY };
  await using team = await startTeam(["ada", "bo"], { policy });
  const [read, unread] = [await team.ada.ask("bo", "secret1"), await team.ada.ask("bo", "secret2")];
  await team.ada.ask("bo", "secret3");
  for (const { id } of [read, unread]) await team.bo.reply(id);
  const after = async (ms, expected) => {
    await team.clock.jump(ms);
    const left = () => [1, 2, 3].filter((n) => holding(team.dir, `secret${n}`).length > 0);
    // The job may be in the middle of a round, and then pauses from the new time.
    const isSo = async () => left().join() === expected || void await team.clock.jump(MINUTE / 6);
    await eventually(isSo, () => `${expected}, not ${left()}`);
  };
  await team.ada.get(`/v1/requests/${read.id}`);
  await after(9 * MINUTE, "1,2,3");
  await after(2 * MINUTE, "2,3");
  await team.ada.get(`/v1/requests/${unread.id}`);
  await after(2 * MINUTE, "3");
  assert.equal((await verdictOf(team)).ok, true);
});

Deno.test("an id finds its mailbox, and its files and this account's copies go too", async () => {
  await using user = await localTeam();
  user.env.TINCAN_HOME = `${user.home}/tincan-home`;
  const file = `${user.home}/hunter2.txt`;
  const sendWith = async (...args) => {
    writeFile(file, "hunter2");
    const id = (await user.ok([...args, "--attach", file, "--json"])).match(/"id": ?"(\w+)"/)[1];
    Deno.removeSync(file);
    return id;
  };
  const onTeam = await sendWith("send", "bo", "hunter2");
  const [{ id: attachment }] = (await user.json(["trace", onTeam])).steps[0].request.attachments;
  await user.ok(["attachment", "get", attachment, "--agent", "bo"]);
  const inRoom = await sendWith("send", "--to", "x", "--from", "y", "--body", "hunter2");
  assert.match(await user.ok(["status"]), /Disk use:\n +room +\d[^]*relay +\d/);
  assert.ok(holding(user.home, "hunter2").length >= 5);

  assert.match(await user.ok(["forget", onTeam, inRoom.slice(0, 10)]), /\(team\)[^]*\(room\)/);
  assert.deepEqual(holding(user.home, "hunter2"), []);
  await user.fails(["forget", "0123456789"], /request not found/);
  await user.ok(["audit-verify"]);
  const { stderr } = await user.run(["backup", `${user.home}/backup.tar.gz`]);
  assert.equal(stderr, "");
});

Deno.test("a peer's message goes from home and from every archive, and their chain holds", async () => {
  await using user = account();
  const home = `${user.home}/.tincan`;
  Deno.env.set("TINCAN_HOME", home);
  using _ = { [Symbol.dispose]: () => Deno.env.delete("TINCAN_HOME") };
  Deno.mkdirSync(`${home}/sessions`, { recursive: true });
  using room = await Room.open(`${home}/home`);
  const client = roomClient(room.dir, { agent: "claude" }, () => room);
  const { id } = await client.send({ to: "codex", body: "hunter2", idempotency_key: "msg_01" });
  await appendToLog(home, { id: "msg_01", text: "hunter2" });
  await appendToLog(home, { id: "msg_02", text: "hunter3" });
  Deno.renameSync(`${home}/messages.jsonl`, `${home}/messages.archive.jsonl`);
  await appendToLog(home, { id: "msg_01", kind: "outcome", request_id: id });
  await appendToLog(home, { id: "msg_03", text: "kept" });

  await user.ok(["forget", id, "msg_02"]);
  // Reading a database's file in the process that has it open would drop SQLite's locks.
  assert.equal((await user.shell("grep -rl hunter .tincan")).stdout, "");
  const { records, integrity } = await readMessages(home);
  assert.deepEqual([records.length, records[2].text, integrity], [3, "kept", undefined]);
});

Deno.test("a run's output goes with its request", async () => {
  await using user = await localTeam();
  user.putTincanOnPath();
  const listener = user.start(["listen", "--exec", "tincan inbox", "--once", "--agent", "bo"]);
  const asked = await user.run(["ask", "bo", "hunter2", "--wait", "0", "--json"]);
  await listener.done;
  assert.notDeepEqual(holding(`${user.home}/.tincan/runs`, "hunter2"), []);
  await user.ok(["forget", JSON.parse(asked.stdout).result.request.id]);
  assert.deepEqual(holding(user.home, "hunter2"), []);
});

Deno.test("gc makes no room where there is none", async () => {
  await using user = account();
  assert.match(await user.ok(["gc"]), /no room/);
  assert.equal(existsSync(`${user.home}/.tincan`), false);
});
