import assert from "node:assert/strict";
import { Buffer } from "node:buffer";
import { explain } from "../../protocol/errors.ts";
import { backUp, restore } from "../../relay/backup/backup.ts";
import { occupyStateDir } from "../../relay/serve/state_dir.ts";
import { fakeTailscale, node } from "../support/fake_tailscale.ts";
import { png } from "../support/images.ts";
import { account, localTeam } from "../support/processes.ts";
import { modeOf, scratchDir, writeFile } from "../support/scratch.ts";
import { assertRefused, machine, startTeam } from "../support/team.ts";

const namesIn = (dir) => [...Deno.readDirSync(dir)].map(({ name }) => name).sort();

async function teamWithMail() {
  const team = await startTeam(["ada", "bo"]);
  team.file = (await team.ada.post("/v1/attachments?name=a.png", png())).body;
  team.request = await team.ada.ask("bo", "a\0b", { attachments: [team.file] });
  return team;
}

/** Puts a restored folder in the place of the team's own. */
const swapFor = (team, file) =>
  team.restart(() => {
    Deno.removeSync(team.dir, { recursive: true });
    return restore(file, team.dir);
  });

Deno.test("a running relay's backup brings back its mail, files, keys and settings, privately", async () => {
  await using team = await teamWithMail();
  using out = scratchDir();
  const settings = { "wake.json": { bo: { method: "wait" } }, "approval.json": { gate: {} } };
  for (const [name, content] of Object.entries(settings)) writeFile(`${team.dir}/${name}`, content);
  await team.clock.pass(5000);
  await team.join("cy");
  await team.admin.post("/v1/admin/remove", { name: "cy" });
  const keysNow = () => ["shared", "publicKey", "gateway"].map((name) => team.relay().keys[name]);
  const keys = keysNow();

  const { agents, requests, attachments, warnings } = await backUp(team.dir, `${out.path}/b`);
  assert.deepEqual([agents, requests, attachments, warnings], [2, 1, 1, []]);
  assert.deepEqual([namesIn(out.path), modeOf(`${out.path}/b`)], [["b"], "600"]);
  await team.ada.ask("bo", "too late for the backup");
  await swapFor(team, `${out.path}/b`);

  assert.deepEqual(keysNow(), keys);
  assert.deepEqual((await team.bo.poll()).requests.map(({ body }) => body), ["a\0b"]);
  assert.deepEqual((await team.bo.get(`/v1/attachments/${team.file.id}`)).bytes, png());
  assert.equal((await team.admin.get("/v1/admin/audit/verify")).body.ok, true);
  for (const [name, content] of Object.entries(settings)) {
    assert.deepEqual(JSON.parse(Deno.readTextFileSync(`${team.dir}/${name}`)), content);
  }
  const paths = [".", ...namesIn(team.dir), `attachments/${team.file.id}`];
  assert.deepEqual(paths.filter((path) => !modeOf(`${team.dir}/${path}`).endsWith("00")), []);
});

Deno.test("a lost attachment is named, and costs no message its backup", async () => {
  await using team = await teamWithMail();
  using out = scratchDir();
  Deno.writeTextFileSync(`${team.dir}/attachments/${team.file.id}`, "rot");
  const { warnings } = await backUp(team.dir, `${out.path}/b`);
  assert.match(warnings.join(), new RegExp(`${team.file.id} is gone or damaged`));
  await swapFor(team, `${out.path}/b`);
  assert.equal((await team.bo.poll()).requests[0].attachments[0].deleted, true);
});

Deno.test("a damaged database never replaces a good backup", async () => {
  await using team = await teamWithMail();
  using out = scratchDir();
  const [file, copy] = [`${out.path}/b`, `${out.path}/copy`];
  await backUp(team.dir, file);
  await restore(file, copy);
  const [good, database] = [file, `${copy}/relay.db`].map((path) => Deno.readFileSync(path));
  for (const [from, to] of [[0, 100], [database.length - 8192, database.length]]) {
    Deno.writeFileSync(`${copy}/relay.db`, database.slice().fill(7, from, to));
    await assert.rejects(backUp(copy, file), (error) => /damaged/.test(explain(error)));
    assert.deepEqual([Deno.readFileSync(file), namesIn(out.path)], [good, ["b", "copy"]]);
  }
});

Deno.test("restore refuses a damaged file and a used folder, and changes neither", async () => {
  await using team = await teamWithMail();
  using out = scratchDir();
  const [good, bad, fresh] = ["good", "bad", "fresh"].map((name) => `${out.path}/${name}`);
  await backUp(team.dir, good);
  const bytes = Deno.readFileSync(good);
  const middle = bytes.length >> 1;
  const tar = await new Response(
    new Blob([bytes]).stream().pipeThrough(new DecompressionStream("gzip")),
  ).bytes();
  const inKey = Buffer.from(tar).indexOf(team.relay().keys.shared);
  const damaged = [
    bytes.slice(0, middle),
    // Many bytes, since one flipped bit may only make gzip copy the same zeros from elsewhere.
    bytes.map((byte, at) => at >= middle && at < middle + 32 ? ~byte : byte),
    tar.with(inKey, tar[inKey] ^ 1),
    new TextEncoder().encode("not a backup"),
    new Uint8Array(),
  ];
  for (const content of damaged) {
    Deno.writeFileSync(bad, content);
    await assert.rejects(restore(bad, fresh), /is damaged, or is not a tincan backup/);
    assert.deepEqual(namesIn(fresh), ["relay.lock"]);
  }
  {
    using _ = occupyStateDir(fresh);
    await assert.rejects(restore(good, fresh), /another relay is using/);
  }
  const before = namesIn(team.dir);
  await assert.rejects(restore(good, team.dir), /is not empty/);
  assert.deepEqual(namesIn(team.dir), before);
  assert.equal((await restore(good, fresh)).requests, 1);
});

Deno.test("agents find a relay restored on another host, with every send it had acknowledged", async () => {
  await using user = account();
  const nodes = { "127.0.0.1": node("box"), "::1": node("box") };
  await using daemon = fakeTailscale({ socket: `${user.home}/ts.sock`, nodes });
  daemon.addresses = ["::1"];
  const old = await user.startRelay(["--port", "0", "--rate-limit", "0"]);
  await user.join("ada", old);
  await user.join("bo", old);
  // Its MagicDNS name is made up, and must not be looked up.
  const config = `${user.configDir}/client.json`;
  writeFile(config, { ...JSON.parse(Deno.readTextFileSync(config)), relay_urls: [] });

  const send = async () => {
    const body = JSON.stringify({ to: "bo", body: "busy" });
    const headers = { "X-Tincan-Agent": "ada" };
    const answer = await fetch(`${old.url}/v1/send`, { method: "POST", headers, body });
    assert.equal(answer.status, 201);
    return (await answer.json()).id;
  };
  const first = await send();
  let isDone = false;
  const saving = user.ok(["backup", "b.tar.gz"]).finally(() => isDone = true);
  for (let sent = 0; !isDone && sent < 5000; sent++) await send();
  assert.match(await saving, /Saved and checked 2 agents/);
  await Promise.all([old.stop(), user.fails(["backup", "b.tar.gz"], /exists.*--force/)]);

  const restored = await user.json(["restore", "b.tar.gz", "--state-dir", "new"]);
  assert.deepEqual(restored.warnings, []);
  daemon.addresses = ["127.0.0.1"];
  await user.startRelay(["--state-dir", "new", "--port", new URL(old.url).port]);
  const { stdout, stderr } = await user.run(["get", first, "--json"]);
  assert.match(stderr, /the relay moved .* to http:\/\/127\.0\.0\.1/);
  assert.equal(JSON.parse(stdout).result.status, "queued");
});

Deno.test("/healthz answers anyone, and fails when the store or the disk does", async () => {
  await using team = await startTeam([]);
  const monitor = team.as(machine("monitor"));
  assert.deepEqual((await monitor.get("/healthz")).body, { ok: true });
  assert.equal((await monitor.transport("/healthz", { method: "HEAD" })).status, 200);
  Deno.removeSync(`${team.dir}/relay.db`);
  assertRefused(await monitor.get("/healthz"), 503, "store_unavailable");

  await using cramped = await startTeam([], { policy: { spareDiskBytes: Infinity } });
  assertRefused(await cramped.admin.get("/healthz"), 507, "disk_full");
});

Deno.test("a backup with a damaged text fails, and leaves the good one in place", async () => {
  await using user = await localTeam();
  await user.ok(["ask", "bo", "pay 100 today", "--wait", "0"]);
  const file = `${user.home}/backup.tar.gz`;
  await user.ok(["backup", file]);
  const good = Deno.readFileSync(file);
  await user.relay.stop();
  const bytes = Buffer.from(Deno.readFileSync(`${user.stateDir}/relay.db`));
  bytes.write("pay 900", bytes.indexOf("pay 100 today"));
  Deno.writeFileSync(`${user.stateDir}/relay.db`, bytes);

  const { code, stdout, stderr } = await user.run(["backup", file, "--force"]);
  assert.equal(code, 1);
  assert.match(stdout, /backup\.tar\.gz\.damaged, but it is DAMAGED/);
  assert.match(stderr, /text of request \w+ is damaged/);
  assert.deepEqual(Deno.readFileSync(file), good);
});

Deno.test("a listener's cursor from before a restore hides no mail, however far the log has come", async () => {
  await using team = await startTeam();
  using backups = scratchDir();
  const { file } = await backUp(team.dir, `${backups.path}/backup`);
  for (let n = 0; n < 3; n++) await team.ada.ask("bo");
  const { cursor } = await team.bo.poll("peek=1");
  await team.restart(async () => {
    Deno.removeSync(team.dir, { recursive: true });
    await restore(file, team.dir);
  });

  const { id } = await team.ada.ask("bo");
  for (let n = 0; n < 5; n++) await team.ada.ask("cy");
  // The fake clock stands still, so this would never end if it were held.
  const { body } = await team.bo.get(`/v1/poll?peek=1&after=${cursor}`);
  assert.deepEqual(body.pending.map(({ id }) => id), [id]);
});
