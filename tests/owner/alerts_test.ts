import assert from "node:assert/strict";
import { DAY, MINUTE, SECOND } from "../../protocol/duration.ts";
import { fakeTailscale } from "../support/fake_tailscale.ts";
import { account, localTeam } from "../support/processes.ts";
import { receiver } from "../support/receiver.ts";
import { eventually, modeOf, writeFile } from "../support/scratch.ts";
import { assertRefused, machine, startTeam, writeWakeSettings } from "../support/team.ts";

/** A team whose alerts are set. `news` gives the notifications that got through since its last call. */
async function alertedTeam(settings = {}) {
  const hook = { status: 200, tries: [], sent: [] };
  const fetch = (url, { body }) => {
    if (url.includes("wake")) return Promise.resolve(new Response("", { status: 401 }));
    hook.tries.push(JSON.parse(body));
    if (hook.status === 200) hook.sent.push(JSON.parse(body));
    return Promise.resolve(new Response(`no ${url}`, { status: hook.status }));
  };
  const team = await startTeam(undefined, { network: { fetch } });
  const set = { url: "https://hook.test/s3cret-path", ...settings };
  assert.equal((await team.admin.post("/v1/admin/alerts/set", set)).status, 200);
  writeFile(`${team.dir}/approval.json`, { gate: { cy: { from: "*" } } });
  const news = async (ms = 6 * SECOND) => {
    await team.clock.pass(ms);
    return hook.sent.splice(0);
  };
  const kinds = async (ms) => (await news(ms)).flatMap(({ alerts }) => alerts.map((a) => a.kind));
  const owner = team.as({ via: "admin-socket" }, "@owner");
  return Object.assign(team, { hook, news, kinds, owner });
}

Deno.test("a hold is alerted within a second, with who, a link and no text, and only once", async () => {
  await using team = await alertedTeam();
  const { id } = await team.ada.ask("cy", "the launch code");
  const [alert] = await team.news(SECOND);
  assert.match(alert.text, new RegExp(`^ada's request ${id} to cy is held for your approval`));
  assert.equal(alert.link, `http://relay.test:8787/ui?chain=${id}#request-${id}`);
  assert.doesNotMatch(JSON.stringify(alert), /launch code/);
  await team.restart();
  assert.deepEqual(await team.news(20 * SECOND), []);
  assert.doesNotMatch(JSON.stringify(team.logged), /s3cret/);
});

Deno.test("mail for the owner is alerted, and ordinary work is not", async () => {
  await using team = await alertedTeam();
  const work = await team.ada.ask("bo");
  assert.deepEqual(await team.kinds(20 * SECOND), []);
  await team.bo.reply(work.id);
  await team.ada.ask("@owner");
  await team.ada.ask("@owner", "done", { kind: "notify" });
  assert.deepEqual(await team.kinds(), ["ask", "message"]);
});

Deno.test("a reply to the owner is alerted only if nobody was waiting for it", async () => {
  await using team = await alertedTeam();
  const awaited = await team.owner.ask("ada");
  const waiting = team.owner.get(`/v1/requests/${awaited.id}?wait=20&keep=1`);
  await team.clock.pass(SECOND);
  await team.ada.reply(awaited.id);
  assert.equal((await waiting).body.status, "answered");
  assert.deepEqual(await team.kinds(), []);

  await team.ada.reply((await team.owner.ask("ada")).id);
  assert.deepEqual(await team.kinds(2 * SECOND), ["reply"]);
});

Deno.test("failed, expired and late work is alerted", async () => {
  await using team = await alertedTeam();
  await team.bo.reply((await team.ada.ask("bo")).id, "my last words", { status: "failed" });
  const [failed] = await team.news();
  assert.match(failed.text, /to bo has failed/);
  assert.doesNotMatch(JSON.stringify(failed), /last words/);
  const { id } = await team.ada.ask("bo", "hurry", { ttl_ms: 2000 });
  assert.deepEqual(await team.kinds(), ["expired"]);
  await team.bo.reply(id);
  assert.deepEqual(await team.kinds(), ["late_reply"]);
});

Deno.test("work is stuck soon if its wake fails, and otherwise once it is late", async () => {
  await using team = await alertedTeam();
  writeWakeSettings(team.dir, { ada: { method: "webhook", url: "http://wake.test" } });
  await team.bo.ask("ada");
  await team.ada.ask("bo");
  const [broken, ...others] = await team.news(20 * SECOND);
  assert.match(broken.text, /to ada is stuck: waking ada by webhook failed/);
  assert.deepEqual([broken.alerts.length, others], [1, []]);
  await team.clock.jump(10 * MINUTE);
  const [late] = await team.news();
  assert.deepEqual(late.alerts.map(({ kind, to }) => [kind, to]), [["stuck", "bo"]]);
});

for (const with_text of [false, true]) {
  Deno.test(`what was said is ${with_text ? "sent if asked for" : "left out"}`, async () => {
    await using team = await alertedTeam({ with_text });
    const failing = [{ reason: "private words", since: new Date().toISOString() }];
    const report = () => team.bo.session().client.runs.report({ workspaces: [], failing });
    await team.ada.ask("bo", "private words");
    await team.clock.jump(10 * MINUTE - SECOND);
    await report();
    const alerts = (await team.news(12 * SECOND)).flatMap(({ alerts }) => alerts);
    assert.deepEqual(alerts.map(({ kind }) => kind).sort(), ["failing_listener", "stuck"]);
    for (const one of alerts) assert.equal(/private words/.test(JSON.stringify(one)), with_text);
    await team.restart();
    await report();
    assert.deepEqual(await team.news(), []);
  });
}

Deno.test("the rest of a burst is merged, and fits a receiver's limit", async () => {
  await using team = await alertedTeam({ with_text: true });
  for (let round = 0; round < 5; round++) {
    for (let n = 0; n < 4; n++) await team.ada.ask("cy", "🙂".repeat(500));
    await team.clock.pass(SECOND);
  }
  const sent = await team.news();
  assert.deepEqual(sent.map(({ alerts }) => alerts.length), [4, 16]);
  assert.match(sent[1].text, /And \d+ more/);
  assert.ok(new TextEncoder().encode(sent[1].text).length < 2000);
});

Deno.test("alerts outlast an outage and a restart, unless they were dealt with meanwhile", async () => {
  await using team = await alertedTeam();
  team.hook.status = 503;
  const [kept, approved] = [await team.ada.ask("cy"), await team.bo.ask("cy")];
  assert.deepEqual(await team.news(), []);
  assert.equal(new Set(team.hook.tries.map(({ id }) => id)).size, 1);
  const { body: status } = await team.admin.get("/v1/admin/alerts");
  assert.deepEqual([status.unsent, status.last.ok, status.last.result], [2, false, "HTTP 503"]);
  assert.doesNotMatch((await team.admin.post("/v1/admin/alerts/test")).text, /s3cret/);

  await team.admin.post(`/v1/admin/requests/${approved.id}/approve`);
  await team.restart(() => team.hook.status = 200);
  const sent = (await team.news()).flatMap(({ alerts }) => alerts);
  assert.deepEqual(sent.map(({ request_id }) => request_id), [kept.id]);
});

Deno.test("only the owner changes alerts, and a command only through the admin socket", async () => {
  await using team = await alertedTeam();
  const set = (caller, json) => caller.post("/v1/admin/alerts/set", json);
  const laptop = team.as(machine("laptop", true));
  assertRefused(await set(laptop, { exec: "true" }), 403, "needs_admin_socket");
  assertRefused(await set(laptop, { " EXEC": "true" }), 403, "needs_admin_socket");
  assertRefused(await team.ada.get("/v1/admin/alerts"), 403, "not_admin");
  const agent = team.as(machine("laptop", true), "ada");
  assertRefused(await agent.post("/v1/admin/alerts/off"), 403, "not_allowed");
  for (const bad of [{}, { ntfy: "https://ntfy.sh/" }, { ntfy: "topic" }, { url: "file:///x" }]) {
    assertRefused(await set(laptop, bad), 400, "malformed");
  }
  await laptop.post("/v1/admin/alerts/off");
  await team.ada.ask("cy");
  assert.deepEqual(await team.news(), []);
  assertRefused(await laptop.post("/v1/admin/alerts/test"), 409, "no_alerts");
});

Deno.test("a key's expiry is alerted at each stage, for the relay and its agents' machines", async () => {
  const [sent, nodeKeys] = [[], []];
  const fetch = (_, { body }) => Promise.resolve(new Response(`${sent.push(JSON.parse(body))}`));
  await using team = await startTeam(undefined, { network: { fetch, nodeKeys } });
  await team.admin.post("/v1/admin/alerts/set", { url: "https://hook.test" });
  const keyOf = (name, days) => {
    const expiresAt = team.clock.now() + days * DAY;
    return { id: `node-${name}`, name, isRelay: name === "hub", expiresAt };
  };
  nodeKeys.push(keyOf("hub", 170), keyOf("ada-box", 20), keyOf("printer", 2));
  for (const days of [0, 1, 13, 7]) {
    await team.clock.jump(days * DAY);
    await team.clock.pass(6 * SECOND);
  }
  const said = sent.map(({ text }) => text.match(/key of ada-box (expires in \w+|expired)/)[1]);
  assert.deepEqual(said, ["expires in 19d", "expires in 5d", "expired"]);
  assert.equal(team.logged.filter(({ problem }) => problem?.includes("ada-box")).length, 3);
  assert.match((await team.admin.get("/ui")).text, /key of ada-box expired/);
  const keysFor = async (agent) => (await agent.get("/v1/capabilities")).body.expiring_keys?.length;
  assert.deepEqual([await keysFor(team.ada), await keysFor(team.bo)], [1, undefined]);
});

Deno.test("the relay reads its key's expiry from Tailscale, for the log and the doctor", async () => {
  await using host = account();
  await using daemon = fakeTailscale({ socket: `${host.home}/ts.sock`, nodes: {} });
  daemon.keyExpiry = new Date(Date.now() + 3.5 * DAY).toISOString();
  const relay = await host.startRelay(["--port", "0"]);
  await relay.says(/warning .*key of the relay's node, hub, expires in 3d/);
  assert.match((await host.run(["doctor"])).stdout, /warn +tailscale key: .* expires in 3d/);
});

Deno.test("the commands keep secrets, and a command gets an alert only as data", async () => {
  await using user = await localTeam();
  await using hook = receiver();
  assert.match(await user.ok(["gate", "add", "bo"]), /tincan alerts set/);
  const set = ["alerts", "set", "--url", "-", "--bearer-token"];
  let output = await user.ok(set, { stdin: `${hook.url}/s3cret-path\r\ns3cret-token\r\n` });
  output += await user.ok(["alerts", "test"]);
  assert.equal(hook.calls[0].headers.get("Authorization"), "Bearer s3cret-token");
  assert.equal(modeOf(`${user.stateDir}/alerts.json`), "600");
  hook.respond = () => new Response("s3cret-token is wrong", { status: 401 });
  const failed = await user.run(["alerts", "test"]);
  assert.equal(failed.code, 1);
  output += failed.stdout + (await user.run(["doctor"])).stdout;
  assert.match(output, /warn +alerts: .*failed \(HTTP 401\)/);
  assert.doesNotMatch(output + user.relay.stderr, /s3cret/);

  const exec = 'printf %s "$TINCAN_ALERT_TEXT" >text; cat >draft; mv draft alert.json';
  await user.ok(["alerts", "set", "--exec", exec, "--with-text"]);
  await user.ok(["ask", "bo", "$(touch ran) `touch ran`", "--wait", "0"]);
  await user.relay.says(/ alerted /);
  const read = (name) => Deno.readTextFileSync(`${user.home}/${name}`);
  assert.equal(JSON.parse(read("alert.json")).text, read("text"));
  assert.match(read("text"), /\$\(touch ran\)/);
  assert.throws(() => read("ran"), Deno.errors.NotFound);

  await user.ok(["backup", "backup.tar.gz"]);
  assert.match((await user.shell("tar tzf backup.tar.gz")).stdout, /alerts\.json/);
  await user.ok(["alerts", "off"]);
  assert.match(await user.ok(["held"]), /tincan alerts set/);
});

Deno.test("with no relay, alerts are for home, and outlive the command that caused them", async () => {
  await using user = account();
  await using hook = receiver();
  assert.match(await user.ok(["alerts", "set", "--url", hook.url]), /^Home's alerts go to/);
  hook.respond = () => new Response("", { status: hook.calls.length === 1 ? 503 : 200 });
  await user.ok(["ask", "@owner", "May I?", "--here", "--agent", "codex", "--wait", "0"]);
  await eventually(async () => (await user.json(["alerts"])).last?.ok);
  assert.equal(hook.calls.length, 2);
  assert.match(hook.calls[1].body.text, /^codex asks you/);
  await user.ok(["alerts", "off"]);
  using lock = Deno.openSync(`${user.home}/.tincan/home/alerts.lock`);
  await eventually(() => lock.tryLockSync(true));
});
