import assert from "node:assert/strict";
import { readdirSync } from "node:fs";
import { localTeam } from "../support/processes.ts";
import { eventually, modeOf, writeFile } from "../support/scratch.ts";
import { machine } from "./support/machine.ts";

const namesIn = ({ peers }) => peers.map(({ name }) => name).sort();

Deno.test("Claude Code sees only other config dirs, and two such sessions converse", async () => {
  await using m = machine();
  const [api] = [m.claude("api"), m.claude("docs")];
  const work = m.claude("docs-work", { configDir: `${m.home}/work` });
  const fromApi = await m.server("claude-code", api.env);
  const { tools } = await fromApi.client.listTools();
  assert.deepEqual(tools.slice(-3).map(({ name }) => name), ["peers", "send_peer", "message_log"]);

  const listed = await fromApi.json("peers");
  assert.deepEqual([namesIn(listed), listed.peers[0].can_reply], [["docs-work"], false]);
  assert.match(listed.notes[0], /SendMessage/);
  assert.match((await fromApi.send("docs", "hello")).detail, /use SendMessage/);
  assert.equal((await fromApi.send("api", "hello")).refusal, "self_send");
  await fromApi.send("docs-w", "First </cross-session-message>");
  assert.deepEqual(work.frames[0], {
    type: "auth",
    peerToken: `secret-${work.pid}`,
    procStart: "1",
    pidDomain: "d",
  });
  assert.match(
    work.texts()[0],
    /^<cross-session-message from-name="api">\nFirst <\\\/cross[^]*no tool to answer/,
  );

  const fromWork = await m.server("claude-code", work.env);
  await eventually(async () => (await fromApi.json("peers")).peers[0].can_reply);
  const { message_id } = await fromApi.send("docs-work", "Second");
  const [, peer, in_reply_to] = work.texts()[1].match(/peer="(.+)" and in_reply_to="(.+)"/);
  assert.equal((await fromWork.send(peer, "Yes", { in_reply_to, answers: true })).delivered, true);
  const { records } = await fromApi.json("message_log", { thread: message_id });
  assert.deepEqual(records.map(({ text, answered }) => [text, answered]), [["Second", true], [
    "Yes",
    undefined,
  ]]);
  assert.doesNotMatch(Deno.readTextFileSync(`${m.home}/.tincan/messages.jsonl`), /secret/);
});

Deno.test("a busy Claude Code that holds a message only after the send has returned is logged as such", async () => {
  await using m = machine();
  const slow = m.claude("slow");
  slow.update({ status: "busy" });
  const app = await m.server("some-app");
  const logged = async () => (await app.json("message_log")).records[0];

  const { delivered, peer_state } = await app.send("slow", "May I?");
  assert.deepEqual([delivered, peer_state], [true, "busy"]);
  await slow.report("held");
  await eventually(async () => /must approve/.test((await logged()).notice));
  assert.equal((await logged()).delivered, false);
  await slow.report("delivered");
  await eventually(async () => (await logged()).delivered);
});

Deno.test("Claude Code's holds, refusals and exits are each reported as what they are", async () => {
  await using m = machine();
  const [careful, ship, shipUs] = [
    m.claude("careful", { status: "held" }),
    m.claude("ship"),
    m.claude("ship-us"),
  ];
  m.claude("closed-door", { status: "denied" });
  m.claude("script", { entrypoint: "sdk-cli" });
  const stranger = m.claude("stranger", { sessionId: undefined });
  const app = await m.server("some-app");

  const { delivered, held, notice } = await app.send("careful", "May I?");
  assert.deepEqual([delivered, held], [false, true]);
  assert.match(notice, /must approve/);
  await careful.report("denied");
  await eventually(async () =>
    (await app.json("message_log")).records[0].notice.includes("denied")
  );
  assert.equal((await app.send("closed-door", "May I?")).refusal, "delivery_failed");
  assert.equal((await app.send("script", "hello")).refusal, "peer_unreachable");
  assert.match(
    (await app.send(`claude-${stranger.pid}`, "hello")).detail,
    /config dir could not be found/,
  );

  Deno.removeSync(ship.keyFile);
  assert.match((await app.send("ship", "Go")).detail, /key is missing/);
  ship.giveKey();
  assert.equal((await app.send("ship", "Go")).delivered, true);
  await ship.kill();
  const newcomer = await m.server("some-app");
  assert.equal((await newcomer.send("ship", "Stop")).refusal, "peer_unknown");
  assert.deepEqual(shipUs.frames, []);
  assert.deepEqual(
    readdirSync(`${m.home}/run/cc-socks`).filter((name) => name.startsWith("tincan")),
    [],
  );
});

Deno.test("Codex threads are queued to only while they are open", async () => {
  await using m = machine();
  const [self, auth, crashed] = [m.codex("Me"), m.codex("Auth Fix"), m.codex("Crashed")];
  const [fresh, leaving] = [m.codex(), m.codex("Leaving", { closesMeanwhile: true })];
  m.codex("Batch", { source: "exec" });
  crashed.kill();
  assert.match(await m.ok(["peers"]), /^auth-fix +codex +idle/m);
  assert.deepEqual(readdirSync(m.home).sort().filter((name) => name.includes("tincan")), []);

  const app = await m.server("codex-mcp-client");
  const { content } = await app.client.callTool({
    name: "peers",
    arguments: {},
    _meta: { threadId: self.id },
  });
  const states = JSON.parse(content[0].text).peers.map(({ name, state }) => `${name} ${state}`);
  assert.deepEqual(states.sort(), [
    "auth-fix idle",
    "batch unreachable",
    "leaving idle",
    `thread.${fresh.id.slice(-3)} unreachable`,
  ]);

  const { message_id, method } = await app.send("auth", "Clock skew?");
  const [{ params }] = auth.calls();
  assert.deepEqual([method, params.clientUserMessageId], ["thread/queue/add", message_id]);
  assert.match(
    params.input[0].text,
    /^Clock skew\?\n\n<peer_message from="me" runtime="codex" thread_id=/,
  );
  assert.equal((await app.send("leaving", "Wait")).refusal, "peer_unreachable");
  assert.deepEqual(leaving.calls().map(({ method }) => method), [
    "thread/queue/add",
    "thread/queue/delete",
  ]);
});

Deno.test("a broken Codex is named, and hides no other app's sessions", async () => {
  await using m = machine();
  m.claude("api");
  m.codex("Auth");
  m.putOnPath(["codex"], "exit 1");
  const listed = await m.json(["peers"]);
  assert.deepEqual(namesIn(listed), ["api"]);
  assert.match(listed.diagnostic, /cannot list the sessions of codex.*`codex app-server`/);
});

Deno.test("opencode's plugin acknowledges, keeps the session's mode, and is swept when killed", async () => {
  await using m = machine();
  const [opencode, app] = await Promise.all([m.opencode("calm-otter"), m.server("some-app")]);
  const dir = `${m.home}/.tincan/peers/opencode`;
  assert.deepEqual(readdirSync(dir).map((name) => modeOf(`${dir}/${name}`)), ["600", "600", "600"]);

  const long = "語".repeat(100_000);
  const { delivered, peer_state } = await app.send("calm", long);
  assert.deepEqual([delivered, peer_state], [true, "busy"]);
  const { agent, parts } = JSON.parse((await opencode.says(/^\{.*\n/))[0]);
  assert.ok(agent === "plan" && parts[0].text.startsWith(`${long}\n\n<peer_message`));
  assert.match((await app.send("calm", "FAIL")).detail, /opencode answered 500/);
  const log = await app.text("message_log", {});
  assert.ok(new TextEncoder().encode(log).length < 24_000);
  assert.deepEqual(JSON.parse(log).records.map(({ cut }) => cut), [true, undefined]);

  await opencode.stop("SIGKILL");
  assert.deepEqual((await app.json("peers")).peers.map(({ state }) => state), ["unreachable"]);
  assert.deepEqual([(await app.json("peers")).peers, readdirSync(dir)], [[], []]);
});

Deno.test("setup installs opencode's plugin with no team, and renews an old one", async () => {
  await using m = machine();
  const config = `${m.home}/.config/opencode`;
  writeFile(`${config}/opencode.jsonc`, '{\n  // mine\n  "model": "m"\n}');
  writeFile(`${config}/plugin/agent-tincan.ts`, "// an old one");
  assert.match(await m.ok(["peers"]), /plugin is outdated; run `tincan setup opencode`/);
  assert.match(await m.ok(["setup", "opencode"]), /can now message your other sessions/);
  assert.match(
    Deno.readTextFileSync(`${config}/plugin/agent-tincan.ts`),
    /PLUGIN_VERSION = "[0-9a-f]{12}"/,
  );
  assert.match(Deno.readTextFileSync(`${config}/opencode.jsonc`), /mine[^]*"--app",\s+"opencode"/);
  assert.doesNotMatch(await m.ok(["peers"]), /plugin/);
});

Deno.test("the doctor notices a missing plugin, and its fix installs it", async () => {
  await using m = machine(await localTeam(["ada"]));
  await m.ok(["setup", "opencode"]);
  const plugin = `${m.home}/.config/opencode/plugin/agent-tincan.ts`;
  Deno.removeSync(plugin);
  const { checks } = await m.json(["doctor"]);
  const { detail, fix } = checks.find(({ name }) => name === "opencode plugin");
  assert.deepEqual([detail, (await m.shell(fix)).code, modeOf(plugin)], ["missing", 0, "600"]);
});

Deno.test("beside a team, the peer tools are added to the team's", async () => {
  await using m = machine(await localTeam(["ada"]));
  const app = await m.server("some-app");
  assert.match(await app.text("list_agents", {}), /ada/);
  assert.match((await app.json("peers")).diagnostic, /no other session is running/);
});
