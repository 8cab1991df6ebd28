import assert from "node:assert/strict";
import { existsSync } from "node:fs";
import { inTerminal, localTeam } from "../support/processes.ts";
import { modeOf, writeFile } from "../support/scratch.ts";
import { assertRefused, machine, startTeam } from "../support/team.ts";

const readJson = (path) => JSON.parse(Deno.readTextFileSync(path));

Deno.test("a gate that an admin device adds holds at once, and only grows", async () => {
  await using team = await startTeam();
  const laptop = team.as(machine("laptop", true));
  const add = (change) => laptop.post("/v1/admin/gates/add", { name: "bo", ...change });
  const remove = (change) => laptop.post("/v1/admin/gates/remove", { name: "bo", ...change });
  const statuses = async () => [
    await team.ada.statusOf((await team.ada.ask("bo")).id),
    await team.cy.statusOf((await team.cy.ask("bo")).id),
  ];
  await add({ from: ["ada"] });
  assert.equal(modeOf(`${team.dir}/approval.json`), "600");
  assert.deepEqual(await statuses(), ["held", "queued"]);
  await add({ from: ["cy"] });
  assert.deepEqual(await statuses(), ["held", "held"]);
  await remove({ from: ["ada"] });
  assert.deepEqual(await statuses(), ["queued", "held"]);
  await add({});
  assertRefused(await add({ from: ["ada"] }), 409, "other_gate");
  assertRefused(await add({ unless: ["ada"] }), 409, "other_gate");
  assert.deepEqual(await statuses(), ["held", "held"]);
  await remove({});
  assert.deepEqual(await statuses(), ["queued", "queued"]);
  assert.equal(existsSync(`${team.dir}/approval.json`), false);
  assertRefused(await remove({}), 404, "no_such_setting");
});

Deno.test("settings are checked against the roster, and agents cannot open a gate", async () => {
  await using team = await startTeam();
  const add = (caller, change) => caller.post("/v1/admin/gates/add", { name: "bo", ...change });
  for (const change of [{ name: "bob" }, { from: ["adda"] }, { unless: ["x"] }, { notify: "x" }]) {
    assertRefused(await add(team.admin, change), 404, "no_such_agent");
  }
  const wake = { name: "bob", wake: { method: "none" } };
  assertRefused(await team.admin.post("/v1/admin/wakes/set", wake), 404, "no_such_agent");
  assertRefused(await add(team.ada, {}), 403, "not_admin");
  await add(team.admin, {});
  const agentOnAdminDevice = team.as(machine("ada-box", true), "ada");
  const opened = await agentOnAdminDevice.post("/v1/admin/gates/remove", { name: "bo" });
  assertRefused(opened, 403, "not_allowed");
});

Deno.test("a file written by hand keeps its other settings, and a broken one its bytes", async () => {
  await using team = await startTeam();
  const path = `${team.dir}/approval.json`;
  writeFile(path, '\ufeff{"Gate": {" CY": {"From": ["Ada"]}},\r\n"hold_ttl": "5m"}');
  await team.admin.post("/v1/admin/gates/add", { name: "cy", from: ["bo"] });
  assert.deepEqual(readJson(path), { gate: { cy: { from: ["ada", "bo"] } }, hold_ttl: "5m" });
  for (const broken of ["", '{"gate": {"cy": ', '{"gates": {}}']) {
    writeFile(path, broken);
    const answer = await team.admin.post("/v1/admin/gates/add", { name: "bo" });
    assertRefused(answer, 409, "broken_settings");
    assert.equal(Deno.readTextFileSync(path), broken);
  }
});

Deno.test("the commands edit gates and wakes, and never show a secret", async () => {
  await using user = await localTeam();
  await user.ok(["gate", "add", "Bo", "--from", " ADA,"]);
  assert.match(await user.ok(["gate", "list"]), /^Requests to bo from ada are held/);
  await user.fails(["gate", "add", "bo", "--from", ""], /name at least one agent/);
  assert.match(await user.ok(["gate", "remove", "bo"]), /no gate/);

  const path = `${user.stateDir}/wake.json`;
  const set = ["wake", "set", "bo", "--url", "-", "--hmac-secret"];
  const said = await user.ok(set, { stdin: "\ufeffhttp://127.0.0.1:9/s3cret\r\n\r\n s3cret \r\n" });
  const entry = { method: "webhook", url: "http://127.0.0.1:9/s3cret", hmac_secret: "s3cret" };
  assert.deepEqual(readJson(path), { bo: entry });
  const refused = await user.fails(set, /must be an http/, { stdin: "s3cret\ns3cret" });
  await user.fails(set, /too few lines/, { stdin: "http://127.0.0.1:9\n" });
  assert.deepEqual(readJson(path), { bo: entry });

  const prompting = user.spawn(inTerminal(set.with(4, "http://127.0.0.1:9")), { stdin: "open" });
  await prompting.says(/Enter the HMAC secret/);
  await prompting.child.stdin.getWriter().write(new TextEncoder().encode("s3cretx\x7fé\r"));
  await prompting.says(/wake is now webhook/);
  assert.equal(readJson(path).bo.hmac_secret, "s3creté");
  assert.doesNotMatch(said + refused + prompting.stdout + user.relay.stderr, /s3cret/);

  await user.ok(["wake", "remove", "bo"]);
  await user.fails(["wake", "test", "bo"], /tincan wake set/);
});
