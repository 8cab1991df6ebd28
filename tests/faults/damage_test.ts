import assert from "node:assert/strict";
import { DatabaseSync } from "node:sqlite";
import { account, localTeam } from "../support/processes.ts";

const PAGE_BYTES = 4096;

function zeroOpenRequestsIndex(path) {
  const db = new DatabaseSync(path);
  const { rootpage } = db.prepare("SELECT rootpage FROM sqlite_schema WHERE name = ?")
    .get("requests_open");
  db.close();
  const bytes = Deno.readFileSync(path);
  Deno.writeFileSync(path, bytes.fill(0, (rootpage - 1) * PAGE_BYTES, rootpage * PAGE_BYTES));
}

/** What is left of a young database whose write-ahead log has been lost. */
function leaveOnlyHeader(path) {
  Deno.removeSync(path);
  using db = new DatabaseSync(path);
  db.exec("PRAGMA journal_mode = WAL");
}

const DAMAGES = {
  emptied: (path) => Deno.truncateSync(path),
  deleted: (path) => Deno.removeSync(path),
  "cut in half": (path) => Deno.truncateSync(path, Deno.statSync(path).size / 2),
  "without its log": leaveOnlyHeader,
};

Deno.test("a relay reports a damaged database, and serves its mail once it is restored", async () => {
  await using user = await localTeam();
  await user.ok(["ask", "bo", "still here", "--wait", "0"]);
  await user.relay.stop();
  const path = `${user.stateDir}/relay.db`;
  const sound = Deno.readFileSync(path);

  for (const [name, damage] of Object.entries(DAMAGES)) {
    damage(path);
    const relay = user.start(["relay", "--local"]);
    assert.equal((await relay.says(/ready at|restore .* backup/))[0].slice(0, 7), "restore", name);
    assert.equal((await relay.done).code, 1);
    Deno.writeFileSync(path, sound);
  }

  zeroOpenRequestsIndex(path);
  const relay = await user.startRelay();
  const client = Deno.createHttpClient({ proxy: { transport: "unix", path: relay.url.slice(7) } });
  const headers = { "X-Tincan-Agent": "bo" };
  const polled = await fetch("http://127.0.0.1/v1/poll?hold=0", { client, headers });
  assert.deepEqual([polled.status, (await polled.json()).code], [503, "store_unavailable"]);
  client.close();
  assert.match((await relay.stop()).stderr, /malformed/);

  Deno.writeFileSync(path, sound);
  Deno.removeSync(`${user.stateDir}/audit.checkpoint`);
  await user.startRelay();
  assert.match(await user.ok(["inbox", "--agent", "bo"]), /still here/);
});

Deno.test("a room reports a damaged database, and never a timeout on an empty queue", async () => {
  await using user = account();
  const project = `${user.home}/project`;
  Deno.mkdirSync(project);
  await user.ok(["send", "--room", project, "--to", "bo", "--from", "ada", "--body", "still here"]);
  const path = `${project}/.tincan/room.db`;
  const sound = Deno.readFileSync(path);
  const recv = ["recv", "--room", project, "--as", "bo", "--timeout", "1s"];

  for (const [name, damage] of Object.entries({ ...DAMAGES, zeroed: zeroOpenRequestsIndex })) {
    damage(path);
    const { code, stderr } = await user.run(recv);
    assert.equal(code, 1, name);
    assert.match(stderr, /room\.db|database/, name);
    Deno.writeFileSync(path, sound);
  }
  assert.match(await user.ok(recv), /still here/);
});
