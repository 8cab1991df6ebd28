import assert from "node:assert/strict";
import { existsSync } from "node:fs";
import { account, localTeam } from "../support/processes.ts";
import { eventually, writeFile } from "../support/scratch.ts";
import { assertRefused, machine, startTeam } from "../support/team.ts";

const readJson = (path) => JSON.parse(Deno.readTextFileSync(path));
const rename = (team, name, to) => team.admin.post("/v1/admin/rename", { name, to });

Deno.test("a renamed agent keeps its mail, history, gates and wake", async () => {
  await using team = await startTeam(["ada", "bo", "cy", "adam"]);
  const done = await team.ada.ask("adam");
  await team.adam.claim(done.id);
  await team.adam.reply(done.id);
  const [waiting, relayed] = [await team.cy.ask("ada"), await team.ada.ask("bo")];
  await team.bo.claim(relayed.id);
  const gates = (name) => ({ gate: { cy: { from: [name] }, [name]: { unless: ["cy"] } } });
  writeFile(`${team.dir}/approval.json`, { ...gates("ada"), notify: "ada" });
  writeFile(`${team.dir}/wake.json`, { ada: { method: "wait" } });
  const staleCode = await team.invite("eve");

  assert.equal((await rename(team, "ada", "eve")).status, 200);
  assert.deepEqual(readJson(`${team.dir}/approval.json`), { ...gates("eve"), notify: "eve" });
  assert.deepEqual(readJson(`${team.dir}/wake.json`), { eve: { method: "wait" } });
  const { requests: [mail] } = await team.ada.poll();
  assert.deepEqual([mail.id, mail.to], [waiting.id, "eve"]);
  const { body: { request }, headers } = await team.ada.get(`/v1/requests/${done.id}`);
  assert.deepEqual([request.from, request.to, request.chain], ["eve", "adam", ["eve"]]);
  assert.equal(headers.get("X-Tincan-Renamed"), "eve");
  // It is behind this request through one that it sent under its old name.
  assert.equal(await team.bo.statusOf((await team.bo.ask("cy")).id), "held");
  assert.equal(await team.adam.statusOf((await team.adam.ask("eve")).id), "held");
  assert.match((await team.cy.send("ada")).body.hint, /renamed to eve/);
  assertRefused(
    await team.as(machine("x")).post("/v1/join", { code: staleCode }),
    400,
    "bad_invite",
  );
  assertRefused(await team.as(machine("bo-box"), "ada").get("/v1/whoami"), 403, "not_joined");
  assert.equal((await team.admin.get("/v1/admin/audit/verify")).body.ok, true);
});

Deno.test("a rename reaches more open requests than one commit takes", async () => {
  await using team = await startTeam(["ada", "bo"], { policy: { rateLimit: 0 } });
  const sent = await Promise.all(Array.from({ length: 200 }, () => team.ada.ask("bo")));
  assert.equal((await rename(team, "ada", "eve")).status, 200);
  for (const { id } of sent) {
    const { from, chain } = (await team.bo.get(`/v1/requests/${id}`)).body.request;
    assert.deepEqual([from, chain], ["eve", ["eve"]]);
  }
});

Deno.test("a rename that cannot be done changes nothing", async () => {
  await using team = await startTeam();
  await team.admin.post("/v1/admin/gates/add", { name: "ada" });
  assertRefused(await rename(team, "ada", "bo"), 409, "name_in_use");
  assertRefused(await rename(team, "ada", "relay"), 400, "bad_name");
  assertRefused(await rename(team, "ada", "@owner"), 400, "bad_name");
  assertRefused(await rename(team, "@owner", "me"), 403, "not_allowed");
  assertRefused(await rename(team, "nobody", "eve"), 404, "no_such_agent");
  writeFile(`${team.dir}/wake.json`, "{");
  assertRefused(await rename(team, "ada", "eve"), 409, "broken_settings");
  assert.deepEqual(readJson(`${team.dir}/approval.json`), { gate: { ada: { from: "*" } } });
  assert.equal((await team.ada.get("/v1/whoami")).body.name, "ada");
});

Deno.test("a renamed agent's machine goes on working, even if a newcomer takes the name", async () => {
  await using user = await localTeam(["ada", "bo"]);
  await using other = account();
  const socket = ["--socket", `${user.stateDir}/admin.sock`];
  const env = { TINCAN_CONFIG: `${user.configDir}/bo.json`, TINCAN_AGENT: "bo" };
  user.putTincanOnPath();
  const listener = user.start(["listen", "--exec", "tincan inbox"], { env });
  await listener.says(/listening/);

  await other.ok(["rename", "bo", "eve", ...socket]);
  await other.ok(["rename", "ada", "ann", ...socket]);
  await other.ok(["join", (await user.json(["invite", "ada"])).code, "--relay", user.relay.url]);
  await user.ok(["send", "eve", "first"]);
  await listener.says(/from ann[^]*first/);
  await user.join("bo", user.relay);
  await user.ok(["send", "eve", "second", "--agent", "bo"]);
  await listener.says(/from bo[^]*second/);
  await user.ok(["send", "ada", "third", "--agent", "eve"]);
  assert.match(await other.ok(["inbox"]), /from eve[^]*third/);
});

Deno.test("leaving ends the membership, and the agent's services stop for good", async () => {
  await using user = await localTeam(["ada", "bo"]);
  const { path } = await user.json([
    "service",
    "install",
    "listen",
    "--exec",
    ":",
    "--agent",
    "bo",
  ]);
  assert.match(Deno.readTextFileSync(path), /TINCAN_SERVICE\b/);
  const log = `${user.home}/listen.log`;
  writeFile(log, `${"x".repeat(6 * 2 ** 20)}the end`);
  const listen = ["listen", "--exec", ":", "--agent", "bo"];
  const asService = { env: { TINCAN_SERVICE: "1", TINCAN_SERVICE_LOG: log } };
  const [service, byHand] = [user.start(listen, asService), user.start(listen)];
  await Promise.all([service, byHand].map((listener) => listener.says(/listening/)));
  await eventually(() => Deno.statSync(log).size === 0);
  const kept = Deno.readTextFileSync(`${log}.1`);
  assert.deepEqual([kept.length, kept.slice(-7)], [5 * 2 ** 20, "the end"]);

  await user.ok(["send", "bo", "hello"]);
  const left = await user.json(["leave", "--agent", "bo"]);
  assert.deepEqual(left, {
    left: "bo",
    cancelled: 1,
    removed: [path, `${user.configDir}/bo.json`],
  });
  assert.deepEqual([(await service.done).code, (await byHand.done).code], [0, 1]);
  assert.equal((await user.run(listen, asService)).code, 0);
  assert.doesNotMatch(await user.ok(["agents"]), /\bbo\b/);

  await user.relay.stop();
  await user.fails(["leave"], /not told.*--force/);
  await user.ok(["leave", "--force"]);
  assert.equal(existsSync(`${user.configDir}/client.json`), false);
});
