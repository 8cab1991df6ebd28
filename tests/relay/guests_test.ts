import assert from "node:assert/strict";
import { checkGuestsNamed } from "../../client/service/allowlist.ts";
import { ServiceFiles } from "../../client/service/service_files.ts";
import { logEntryText } from "../../client/text/log.ts";
import { searchText, traceText } from "../../client/text/listings.ts";
import { pushedText, requestText, toolVoice } from "../../client/text/mail.ts";
import { a2aCaller, stateOf, wordsOf } from "../support/a2a.ts";
import { scratchDir, writeFile } from "../support/scratch.ts";
import { assertRefused, startTeam } from "../support/team.ts";

const ORIGIN = "https://gateway.test";

async function guestTeam(terms = { needs_approval: false }) {
  const team = await startTeam(["ada", "bo", "cy"], {
    network: { gatewayUrl: () => Promise.resolve(ORIGIN) },
  });
  team.fetch = (request) => team.relay().a2a(request, ORIGIN);
  team.connect = async (name, may_ask, more = terms) => {
    const { body, text } = await team.admin.post("/v1/admin/guests", { name, may_ask, ...more });
    assert.ok(body.token, text);
    return { ...body, ...a2aCaller(body.cards[may_ask[0]], body.token, team.fetch) };
  };
  team.acme = await team.connect("acme", ["ada"]);
  team.approve = (id) => team.admin.post(`/v1/admin/requests/${id}/approve`);
  return team;
}

const inRun = (team, id) =>
  team.ada.session(undefined, { session: `run-${id}`, workspace: "billing" }).client;

Deno.test("a guest's request and its answers are held, whatever approval.json says", async () => {
  await using team = await guestTeam({});
  const { acme, ada } = team;
  writeFile(`${team.dir}/approval.json`, "{broken");
  const task = await acme.send("hello");
  assert.equal(wordsOf(task), "Waiting for the owner's approval.");
  Deno.removeSync(`${team.dir}/approval.json`);
  for (let second = 0; second < 4; second++) await team.clock.pass(1000);
  assert.equal(await ada.poll(), undefined);
  await team.approve(task.id);
  await ada.claim(task.id);
  await ada.reply(task.id, "which?", { status: "needs_input" });
  await acme.send("that one", { taskId: task.id });
  const [held] = (await team.admin.get("/v1/admin/held")).body;
  assert.deepEqual([held.id, held.guests], [task.id, ["acme"]]);
  await team.admin.post(`/v1/admin/requests/${task.id}/deny`, {});
  assert.equal(stateOf(await acme.get(task.id)), "REJECTED");
});

Deno.test("parts, notes, questions and files cross, and a repeat sends nothing", async () => {
  await using team = await guestTeam();
  const { acme, ada } = team;
  const parts = [{ text: "look" }, { data: { n: 1 } }, { url: "http://files.test/a" }, {
    raw: btoa("a,b"),
    filename: "../t.csv",
    mediaType: "text/csv",
  }];
  const message = acme.message(parts);
  const events = acme.stream("SendStreamingMessage", { message });
  const next = async () => (await events.next()).value?.result;
  const { id } = (await next()).task;
  assert.equal((await acme.send(parts, message)).id, id);
  const { requests: [request, ...others] } = await ada.poll();
  assert.deepEqual([request.body, others], ['look\n{"n":1}\nhttp://files.test/a', []]);
  assert.equal((await ada.get(`/v1/attachments/${request.attachments[0].id}`)).text, "a,b");
  await ada.claim(id);
  assert.equal(stateOf((await next()).statusUpdate), "WORKING");
  await ada.post(`/v1/requests/${id}/progress`, { note: "half way" });
  assert.equal(wordsOf((await next()).statusUpdate), "half way");
  await ada.reply(id, "first?", { status: "needs_input" });
  assert.equal(wordsOf((await next()).statusUpdate), "first?");
  assert.equal(await next(), undefined);

  const answer = { taskId: id, messageId: "answer-1" };
  await acme.send("one", answer);
  await ada.claim(id);
  await ada.reply(id, "second?", { status: "needs_input" });
  assert.equal(stateOf(await acme.send("one", answer)), "INPUT_REQUIRED");
  await acme.send("two", { taskId: id });

  await team.restart();
  const resumed = acme.stream("SubscribeToTask", { id });
  await resumed.next();
  const file = (await ada.post("/v1/attachments?name=out.txt", "result")).body;
  await ada.reply(id, "done", { attachments: [{ id: file.id }] });
  const [{ artifactUpdate }, { statusUpdate }] = (await Array.fromAsync(resumed)).map((
    { result },
  ) => result);
  const [text, raw] = artifactUpdate.artifact.parts;
  assert.deepEqual([text.text, raw.filename, atob(raw.raw), stateOf(statusUpdate)], [
    "done",
    "out.txt",
    "result",
    "COMPLETED",
  ]);
  assert.equal((await acme.call("SubscribeToTask", { id })).error.code, -32004);
  assert.equal((await acme.trySend("more", { taskId: id })).error.code, -32004);
  assert.equal((await acme.call("CancelTask", { id })).error.code, -32002);
});

Deno.test("a context is a thread, under the relay's name for it or the guest's", async () => {
  await using team = await guestTeam();
  const { acme, ada } = team;
  for (const given of [undefined, "my context"]) {
    const first = await acme.send("one", { contextId: given });
    const second = await acme.send("two", { contextId: first.contextId });
    assert.deepEqual([first.contextId, second.contextId], [given ?? first.id, given ?? first.id]);
    assert.equal((await ada.claim(second.id)).thread_id, first.id);
    assert.equal((await acme.ok("ListTasks", { contextId: first.contextId })).totalSize, 2);
    assert.equal(stateOf(await acme.ok("CancelTask", { id: second.id })), "CANCELED");
  }
  const page = await acme.ok("ListTasks", { pageSize: 3 });
  const rest = await acme.ok("ListTasks", { pageToken: page.nextPageToken });
  assert.equal(new Set([...page.tasks, ...rest.tasks].map(({ id }) => id)).size, 4);
  assert.equal((await acme.ok("ListTasks", { status: "TASK_STATE_CANCELED" })).totalSize, 2);
});

Deno.test("a guest reaches only its own agents and tasks, and is no teammate", async () => {
  await using team = await guestTeam();
  const { acme, ada, bo, admin } = team;
  const other = await team.connect("other", ["ada"]);
  for (const { id } of [await other.send("secret"), await bo.ask("ada"), { id: "0".repeat(20) }]) {
    for (const method of ["GetTask", "CancelTask", "SubscribeToTask"]) {
      assert.equal((await acme.call(method, { id })).error.code, -32001);
    }
    assert.equal((await acme.trySend("x", { taskId: id })).error.code, -32001);
    assert.equal(
      (await ada.claim((await acme.send("x", { contextId: id })).id)).thread_id,
      undefined,
    );
  }
  assert.equal((await acme.ok("ListTasks", {})).totalSize, 3);

  const urls = ["bo", "nobody", "ada/billing", "@owner"].map((name) =>
    acme.cards.ada.replace("/ada/", `/${name}/`)
  );
  const answers = await Promise.all(
    urls.map(async (url) => (await team.fetch(new Request(url))).text()),
  );
  assert.equal(new Set(answers).size, 1);
  for (const url of [...urls, other.cards.ada]) {
    assert.equal((await a2aCaller(url, acme.token, team.fetch).post({})).status, 404);
  }
  assert.equal(team.relay().grants.agentFor(acme.token), undefined);
  assert.deepEqual((await ada.get("/v1/agents")).body.agents.map(({ name }) => name), [
    "ada",
    "bo",
    "cy",
  ]);
  assertRefused(await bo.send("acme"), 409, "is_guest");
  assertRefused(await admin.post("/v1/admin/invite", { name: "acme" }), 409, "is_guest");
  assertRefused(await admin.post("/v1/admin/connect", { name: "acme" }), 409, "name_in_use");
  const connect = (name, target) => admin.post("/v1/admin/guests", { name, may_ask: [target] });
  assertRefused(await connect("bo", "ada"), 409, "name_in_use");
  for (const target of ["@owner", "other"]) {
    assertRefused(await connect("new", target), 403, "not_allowed");
  }
  assert.ok(!Deno.readTextFileSync(`${team.dir}/relay.db-wal`).includes(acme.token));
});

Deno.test("a permit follows a rename, and no refusal names anyone", async () => {
  await using team = await guestTeam();
  const { acme, admin } = team;
  await team.bo.session(undefined, { workspace: "payroll" }).client.roster();
  const away = await team.connect("away", ["bo/docs"]);
  await admin.post("/v1/admin/rename", { name: "ada", to: "zed" });
  const task = await acme.send("hello");
  await admin.post("/v1/admin/remove", { name: "zed" });
  await team.join("ada");
  const seen = [await acme.get(task.id), await acme.trySend("x"), await away.trySend("x")];
  assert.deepEqual([stateOf(seen[0]), seen[1].error.code, seen[2].error.code], [
    "CANCELED",
    -32603,
    -32603,
  ]);
  assert.doesNotMatch(JSON.stringify(seen), /zed|\bbo\b|\bcy\b|payroll/);
});

Deno.test("a run's steps and last words are kept from its guest, and other mail from the run", async () => {
  await using team = await guestTeam();
  const { acme, ada, bo } = team;
  const earlier = await bo.ask("ada", "salary figures");
  await ada.reply(earlier.id);
  const { id } = await acme.send("figures");
  const run = inRun(team, id);
  await run.runs.claim(id);
  await run.progress(id, "adding up");
  assert.equal(wordsOf(await acme.get(id)), "adding up");
  await run.progress(id, "cat /home/ada/secret", true);
  const working = await acme.get(id);
  assert.deepEqual((await run.search("figures")).map(({ request_id }) => request_id), [id]);
  assert.doesNotMatch(JSON.stringify(await run.log({})), /salary/);
  await assert.rejects(run.trace(earlier.id));
  await assert.rejects(run.get(earlier.id, { until: 0 }));
  await run.abandon(id, "the run of ada/billing said secret");
  const failed = await acme.get(id);
  assert.deepEqual([working, failed].map(stateOf), ["WORKING", "FAILED"]);
  assert.doesNotMatch(JSON.stringify([working, failed]), /secret|billing|ada/);
  // The run goes on after its request has ended.
  const late = await run.send({ to: "bo", body: "x", idempotency_key: "k" });
  assert.deepEqual([late.status, late.guests], ["held", ["acme"]]);
});

Deno.test("what is asked for a guest outside its list is held, at any depth", async () => {
  await using team = await guestTeam();
  const { ada, bo } = team;
  const acme = await team.connect("acme", ["ada", "bo"]);
  await ada.claim((await acme.send("hello")).id);
  const inside = await ada.ask("bo");
  assert.deepEqual([inside.status, inside.guests], [undefined, ["acme"]]);
  await bo.claim(inside.id);
  await team.admin.post("/v1/admin/rename", { name: "acme", to: "corp" });
  for (const [to, kind] of [["cy", "ask"], ["cy", "notify"], ["@owner", "ask"]]) {
    const { status, guests } = await bo.ask(to, "x", { kind });
    assert.deepEqual([status, guests], ["held", ["corp"]]);
  }
});

Deno.test("wherever a request is shown, its guest is called an outsider", async () => {
  await using team = await guestTeam();
  const { id } = await team.acme.send("hello");
  const request = await team.ada.claim(id);
  const { client } = team.ada.session();
  const [voice, plain] = [toolVoice({ agent: "ada" }), (_, text) => text];
  const texts = [
    requestText(request, voice, 0),
    requestText(await team.ada.ask("bo"), voice, 0),
    pushedText([request], [], voice),
    logEntryText((await client.log({})).entries[0], plain),
    searchText(await client.search("hello"), 0),
    traceText(await client.trace(id), plain, 0),
  ];
  for (const text of texts) assert.match(text, /an outsider/);
});

Deno.test("only its name in an allowlist lets a guest use a service", () => {
  using dir = scratchDir();
  const check = () => checkGuestsNamed(new ServiceFiles("history", dir.path), { guests: ["acme"] });
  assert.throws(check, /a guest, acme/);
  writeFile(`${dir.path}/history-allow.txt`, "*");
  assert.throws(check, /a guest, acme/);
  writeFile(`${dir.path}/history-allow.txt`, "*\nAcme");
  check();
});

Deno.test("a token ends with remove, another connect or its time, and its stream with it", async () => {
  await using team = await guestTeam();
  const endings = [
    () => team.admin.post("/v1/admin/remove", { name: "acme" }),
    () => team.connect("acme", ["ada"]),
    () => team.clock.pass(30_000),
  ];
  for (const end of endings) {
    const acme = await team.connect("acme", ["ada"], { expires_in_ms: 10_000 });
    const events = acme.stream("SendStreamingMessage", { message: acme.message("hello") });
    await events.next();
    await end();
    assert.match((await Array.fromAsync(events)).at(-1).error.message, /token has ended/);
    assert.equal((await acme.post({})).status, 401);
  }
});

Deno.test("bad and excessive calls are refused", async () => {
  await using team = await guestTeam();
  const { acme } = team;
  const codeOf = async (...args) => (await (await acme.post(...args)).json()).error.code;
  assert.equal(await codeOf("{"), -32700);
  for (const body of ["[]", "{}"]) assert.equal(await codeOf(body), -32600);
  assert.equal(await codeOf({ method: "nope" }), -32601);
  assert.equal(await codeOf({ method: "ListTasks" }, { "A2A-Version": "2.0" }), -32009);
  assert.equal(await codeOf({ method: "SendMessage" }), -32602);
  for (const parts of [[], [{}], "x".repeat(300_000), [{ raw: "A".repeat(14_500_000) }]]) {
    assert.equal((await acme.trySend(parts)).error.code, -32602);
  }
  assert.equal((await acme.post("x".repeat(17 << 20))).status, 413);

  const { id } = await acme.send("hello");
  const streams = [];
  for (let n = 0; n < 17; n++) {
    streams.push(await acme.post({ method: "SubscribeToTask", params: { id } }));
  }
  assert.deepEqual(streams.slice(-2).map(({ status }) => status), [200, 429]);
  for (const { body } of streams) await body.cancel();
  for (let n = 1; n < 30; n++) await acme.send("hello");
  assert.match((await acme.trySend("hello")).error.message, /slow down/);
  await team.clock.pass(61_000);
  for (let n = 30; n < 50; n++) await acme.send("hello");
  assert.match((await acme.trySend("hello")).error.message, /50 requests open/);
});

Deno.test("the owner, and nobody else, can see each guest's terms", async () => {
  await using team = await guestTeam();
  await team.connect("brief", ["bo", "cy"], { expires_in_ms: 10_000 });
  await team.admin.post("/v1/admin/rename", { name: "bo", to: "bea" });
  await team.admin.post("/v1/admin/remove", { name: "cy" });
  assert.deepEqual((await team.admin.get("/v1/admin/guests")).body.guests, [
    { name: "acme", may_ask: ["ada"], needs_approval: false },
    { name: "brief", may_ask: ["bea"], needs_approval: true, expires_at: "2026-01-01T00:00:10Z" },
  ]);
  assert.equal((await team.ada.get("/v1/admin/guests")).status, 403);

  await team.clock.pass(10_000);
  const { text } = await team.admin.get("/ui");
  assert.match(
    text,
    /acme<.*can ask ada, with no approval, until it is removed.*brief<.*has expired/s,
  );
});
