import assert from "node:assert/strict";
import "./support/isolated.ts";
import { stateOf, wordsOf } from "../support/a2a.ts";
import { gatewayTeam } from "../support/connector.ts";
import { ROOT } from "../support/processes.ts";
import { eventually, writeFile } from "../support/scratch.ts";
import { APPS } from "./support/coding_apps.ts";
import { scriptedModel } from "./support/scripted_model.ts";
import { endProcessesOf } from "./support/terminals.ts";
import { toolPath } from "./support/tools.ts";

const PYTHON = [toolPath("a2a"), "-B", `${ROOT}tests/real/support/a2a_peer.py`];

/** A guest that is the Python SDK's client. */
async function pythonGuest(user, address, ...flags) {
  const { token, cards } = await user.json([
    "connect",
    "acme",
    "--a2a",
    "--may-ask",
    address,
    ...flags,
  ]);
  const python = user.spawn([...PYTHON, "call", cards[address], token], { stdin: "open" });
  const writer = python.child.stdin.getWriter();
  async function call(method, params, streaming = true) {
    const id = crypto.randomUUID();
    await writer.write(
      new TextEncoder().encode(`${JSON.stringify({ id, method, params, streaming })}\n`),
    );
    return JSON.parse((await python.says(new RegExp(`done ${id} (.*)\n`)))[1]);
  }
  const send = (message, streaming) =>
    call("send_message", {
      message: { messageId: crypto.randomUUID(), role: "ROLE_USER", ...message },
    }, streaming);
  return { call, send, says: python.says, [Symbol.asyncDispose]: () => writer.close() };
}

async function killRelay(user) {
  await user.relay.stop("SIGKILL");
  user.relay = await user.startRelay(user.gatewayFlags);
}

Deno.test("the Python client asks a teammate, blocking and streaming, across a relay kill", async () => {
  await using user = await gatewayTeam(["ada"]);
  await using guest = await pythonGuest(user, "ada", "--no-approval");
  const take = async () => (await user.json(["inbox", "--wait", "50s"])).requests[0];

  const asking = guest.send(
    { parts: [{ text: "read" }, { raw: btoa("in"), filename: "in.txt" }] },
    false,
  );
  const { id, attachments } = await take();
  assert.equal(attachments[0].name, "in.txt");
  await user.ok(["reply", id, "which page?", "--needs-input"]);
  assert.equal(wordsOf((await asking)[0].task), "which page?");
  const answering = guest.send({ taskId: id, parts: [{ text: "two" }] }, false);
  await take();
  writeFile(`${user.home}/out.txt`, "out");
  await user.ok(["reply", id, "done", "--attach", "out.txt"]);
  const [{ task }] = await answering;
  assert.deepEqual(task.artifacts[0].parts.map(({ text, raw }) => text ?? atob(raw)), [
    "done",
    "out",
  ]);

  const message = { messageId: "again", contextId: task.contextId, parts: [{ text: "more" }] };
  const streaming = guest.send(message);
  const next = await take();
  assert.equal(next.thread_id, id);
  await user.ok(["progress", next.id, "half way"]);
  await guest.says(/half way/);
  await killRelay(user);
  await streaming;
  const resumed = guest.call("subscribe", { id: next.id });
  await guest.says(/event \{"task".*half way/);
  await user.ok(["reply", next.id, "finished"]);
  const [, { artifactUpdate }, { statusUpdate }] = await resumed;
  assert.deepEqual([artifactUpdate.artifact.parts[0].text, stateOf(statusUpdate)], [
    "finished",
    "COMPLETED",
  ]);
  assert.equal((await guest.send(message))[0].task.id, next.id);
  assert.equal((await guest.call("list_tasks", {}))[0].totalSize, 2);
  assert.match((await guest.call("cancel_task", { id }))[0].error, /NotCancelable/);
});

for (const mode of ["streaming", "blocking"]) {
  Deno.test(`the Python server is a teammate, ${mode}, across kills`, async () => {
    await using user = await gatewayTeam(["ada", "travel"]);
    const python = user.spawn([...PYTHON, "serve", mode]);
    const serve = [
      "a2a",
      "serve",
      "--agent",
      "travel",
      "--card",
      (await python.says(/ready at (.*)\n/))[1],
    ];
    const service = user.start(serve);
    const result = async (...args) =>
      JSON.parse((await user.run([...args, "--json"])).stdout).result;
    const WAIT = ["--wait", "50s"];

    const { request: { id }, reply } = await result("ask", "travel", "book", ...WAIT);
    assert.equal(reply?.body, "which day?", service.stderr);
    await user.ok(["answer", id, "monday"]);
    assert.equal((await result("get", id, ...WAIT)).reply.body, "did monday");

    writeFile(`${user.home}/t.txt`, "ticket");
    const { request } = await result(
      "ask",
      "--continue",
      id,
      "slow1",
      "--attach",
      "t.txt",
      "--wait",
      "0",
    );
    await eventually(async () =>
      (await result("get", request.id)).progress?.note === "working on slow1"
    );
    await Promise.all([killRelay(user), service.stop("SIGKILL")]);
    user.start(serve);
    writeFile(`${user.home}/slow1`, "");
    const { body, attachments } = (await result("get", request.id, ...WAIT)).reply;
    assert.deepEqual([body, attachments[0].name, attachments[0].size], ["did slow1", "t.txt", 6]);
    const got = [...python.stdout.matchAll(/got (\w+) (.*)/g)];
    assert.deepEqual(got.map(([, text]) => text), ["book", "monday", "slow1"]);
    assert.equal(new Set(got.map(([, , context]) => context)).size, 1);

    const unwanted = await result("ask", "travel", "slow2", "--wait", "0");
    await python.says(/got slow2/);
    await user.ok(["cancel", "--force", unwanted.request.id]);
    await python.says(/cancelled/);
    assert.equal((await result("ask", "travel", "hello", ...WAIT)).reply.body, "hello yourself");
  });
}

Deno.test("the Python client reaches a run of Codex, which cannot leave the team for it", async () => {
  await using model = scriptedModel(({ prompt, results }) =>
    [
      {
        tool: "exec_command",
        args: { cmd: `cat notes.txt; ${user.home}/bin/tincan history codex` },
      },
      { tool: "ask", args: { to: "codex/private", message: "help", wait_seconds: 0 } },
      { tool: "reply", args: { request_id: prompt.match(/Request (\w+) from/)[1], message: "42" } },
    ][results.length] ?? { say: "That is all." }
  );
  await using user = await gatewayTeam(["codex"]);
  await using _ = { [Symbol.asyncDispose]: () => endProcessesOf(user) };
  user.putTincanOnPath();
  for (const tool of ["node", "codex"]) {
    Deno.symlinkSync(toolPath(tool), `${user.home}/bin/${tool}`);
  }
  APPS.codex.configure(user, model);
  const config = `${user.home}/.codex/config.toml`;
  writeFile(config, `analytics.enabled = false\n${Deno.readTextFileSync(config)}`);
  for (const name of ["billing", "private"]) {
    writeFile(`${user.home}/${name}/notes.txt`, "the total is 42");
    await user.ok([
      "workspace",
      "add",
      name,
      `${user.home}/${name}`,
      "--app",
      "codex",
      "--agent",
      "codex",
    ]);
  }
  await user.start(["listen", "--agent", "codex"]).says(/listening/);
  await using guest = await pythonGuest(user, "codex/billing");

  const streaming = guest.send({ parts: [{ text: "What is the total?" }] });
  const [, id] = await guest.says(/"id": "(\w+)".*approval/);
  await user.ok(["approve", id]);
  const events = await streaming;
  assert.equal(events.at(-2).artifactUpdate?.artifact.parts[0].text, "42", JSON.stringify(events));
  assert.doesNotMatch(JSON.stringify(events), /notes\.txt|private|\/tmp/);

  const { prompt, results } = model.turns.findLast(({ results }) => results.length === 2);
  assert.match(prompt, /comes from an outsider.*acme is a guest: an outsider/);
  assert.doesNotMatch(prompt, /request from a teammate/);
  assert.match(results[0].text, /the total is 42.*not available during work for a guest/s);
  assert.match(results[1].text, /held/);
});
