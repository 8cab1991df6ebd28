import assert from "node:assert/strict";
import { A2aResponder } from "../../client/a2a/a2a_responder.ts";
import { RemoteAgent } from "../../client/a2a/remote_agent.ts";
import { ServiceFiles } from "../../client/service/service_files.ts";
import { localTeam } from "../support/processes.ts";
import { eventually, writeFile } from "../support/scratch.ts";
import { startTeam } from "../support/team.ts";

const LOOPBACK = { hostname: "127.0.0.1", port: 0, onListen() {} };

/**
 * An agent with no streams, which makes a task of every message, even a repeated one.
 * `intercept(method, act)` can delay or drop a call, before or after it has been acted on.
 */
function outsideAgent() {
  const agent = { tasks: [], messages: [], tokens: new Set(), intercept: (_, act) => act() };
  const taskWith = (id) => agent.tasks.find((task) => task.id === id);
  agent.set = (task, state, text) => {
    const message = text &&
      { messageId: crypto.randomUUID(), role: "ROLE_AGENT", parts: [{ text }] };
    task.status = { state: `TASK_STATE_${state}`, message };
    return task;
  };
  const methods = {
    SendMessage({ message }) {
      agent.messages.push(message);
      const id = crypto.randomUUID();
      if (!message.taskId) {
        agent.tasks.push({ id, contextId: message.contextId ?? `c-${id}`, history: [] });
      }
      const task = taskWith(message.taskId ?? id);
      task.history.push(message);
      return { task: agent.set(task, "WORKING") };
    },
    GetTask: ({ id }) => taskWith(id),
    ListTasks: () => ({ tasks: agent.tasks.toReversed() }),
    CancelTask: ({ id }) => agent.set(taskWith(id), "CANCELED"),
  };
  const server = Deno.serve(LOOPBACK, async (request) => {
    agent.tokens.add(request.headers.get("Authorization"));
    if (request.method === "GET") {
      const url = agent.endpoint ?? agent.url;
      const supportedInterfaces = [{ url, protocolBinding: "JSONRPC", protocolVersion: "1.0" }];
      return Response.json({ name: "T", description: "Books\ntrains", supportedInterfaces });
    }
    const { id, method, params } = await request.json();
    const act = () => Response.json({ jsonrpc: "2.0", id, result: methods[method](params) });
    return await agent.intercept(method, act, id);
  });
  agent.url = `http://127.0.0.1:${server.addr.port}`;
  return Object.assign(agent, { [Symbol.asyncDispose]: () => server.shutdown() });
}

async function serving(agent) {
  const user = await localTeam(["ada", "travel"]);
  writeFile(`${user.home}/token`, "\uFEFFs3cret \r\n");
  const args = [
    "a2a",
    "serve",
    "--agent",
    "travel",
    "--card",
    agent.url,
    "--token-file",
    `${user.home}/token`,
  ];
  let service = user.start(args);
  return Object.assign(user, {
    args,
    async crash(whileDown = () => {}) {
      await service.stop("SIGKILL");
      await whileDown();
      service = user.start(args);
    },
    async ask(...words) {
      return JSON.parse((await user.run(["ask", ...words, "--wait", "0", "--json"])).stdout).result
        .request.id;
    },
    async outcome(id, expected) {
      const { result } = JSON.parse(
        (await user.run(["get", id, "--wait", "50s", "--json"])).stdout,
      );
      assert.equal(result.status, expected, JSON.stringify(result) + service.stderr);
      return result.reply;
    },
    /** Kills the service during its next call of `method`, which the agent acts on. */
    crashAt(method) {
      const done = Promise.withResolvers();
      agent.intercept = async (called, act) => {
        if (called !== method) return act();
        agent.intercept = (_, act) => act();
        act();
        done.resolve(await user.crash());
        return new Response("gone", { status: 502 });
      };
      return done.promise;
    },
  });
}

Deno.test("a kill after each call arrives sends nothing twice, and loses no answer", async () => {
  await using agent = outsideAgent();
  await using user = await serving(agent);
  const [, id] = await Promise.all([
    user.crashAt("SendMessage"),
    user.ask("travel", "book it"),
  ]);
  const task = await eventually(() => agent.tasks[0]);
  await user.crashAt("GetTask");
  agent.set(task, "INPUT_REQUIRED", "when?");
  assert.equal((await user.outcome(id, "needs_input")).body, "when?");
  await Promise.all([user.crashAt("SendMessage"), user.ok(["answer", id, "today"])]);
  await eventually(() => agent.messages[1]);
  agent.set(task, "WORKING", "nearly");
  await eventually(async () => (await user.run(["get", id])).stdout.includes("nearly"));

  // The answer comes while the relay is down, and the service is killed with it in hand.
  await user.relay.stop("SIGKILL");
  task.artifacts = [{
    artifactId: "a",
    parts: [{ text: "booked" }, { raw: btoa("x"), filename: "../../t.txt" }],
  }];
  agent.set(task, "COMPLETED");
  await eventually(async () =>
    (await user.shell(
      "ls .config/tincan/outbox/*/reply.json Library/*/tincan/outbox/*/reply.json",
    )).stdout
  );
  await user.crash(() => user.startRelay());
  const { body, attachments } = await user.outcome(id, "answered");
  assert.deepEqual([body, attachments[0].name], ["booked", ".._.._t.txt"]);
  assert.deepEqual(agent.messages.map(({ parts }) => parts[0].text), ["book it", "today"]);
  assert.deepEqual([...agent.tokens], ["Bearer s3cret"]);
});

/** A service on a fake clock, which has taken one request. */
async function answering(agent, team) {
  await team.ada.ask("travel", "pay");
  const [request] = (await team.travel.poll()).requests;
  await team.travel.claim(request.id);
  const files = new ServiceFiles("travel", team.dir);
  const service = new A2aResponder(team.travel.session(), new RemoteAgent(agent.url), files);
  const answer = service.answer(request, new AbortController().signal);
  let hasEnded = false;
  Promise.allSettled([answer]).then(() => hasEnded = true);
  return {
    id: request.id,
    tend: () => service.tend(new AbortController().signal),
    /** Moves the clock on until that holds. */
    until: (holds) => eventually(async () => (await team.clock.jump(5000), holds())),
    async answer() {
      await this.until(() => hasEnded);
      return answer;
    },
  };
}

/** The link breaks on each message, which the agent shows only when the test says so. */
function swallowMessages(agent) {
  const swallowed = { messages: [], looks: 0 };
  agent.intercept = (method, act) => {
    if (method === "ListTasks") swallowed.looks++;
    if (method !== "SendMessage") return act();
    swallowed.messages.push(act);
    return new Response("gone", { status: 502 });
  };
  return swallowed;
}

Deno.test("a message that an agent is slow to show is not sent again, and its answer comes", async () => {
  await using agent = outsideAgent();
  await using team = await startTeam(["ada", "travel"]);
  const swallowed = swallowMessages(agent);
  const service = await answering(agent, team);
  await service.until(() => swallowed.looks > 12);
  swallowed.messages[0]();
  agent.set(agent.tasks[0], "COMPLETED", "paid");
  assert.equal((await service.answer()).body, "paid");
  assert.equal(swallowed.messages.length, 1);
});

Deno.test("a message that an agent never shows fails, and is not sent again", async () => {
  await using agent = outsideAgent();
  await using team = await startTeam(["ada", "travel"]);
  const swallowed = swallowMessages(agent);
  const service = await answering(agent, team);
  await assert.rejects(service.answer(), /not sent twice/);
  assert.equal(swallowed.messages.length, 1);
});

Deno.test("a cancel reaches a task that shows up after it", async () => {
  await using agent = outsideAgent();
  await using team = await startTeam(["ada", "travel"]);
  const swallowed = swallowMessages(agent);
  const service = await answering(agent, team);
  await service.until(() => swallowed.looks > 0);
  await team.ada.session().client.cancel(service.id, { force: true });
  await service.tend();
  assert.equal(await service.answer(), undefined);
  await service.tend();
  swallowed.messages[0]();
  await service.tend();
  assert.equal(agent.tasks[0].status.state, "TASK_STATE_CANCELED");
});

for (const fault of ["is turned away", "finds nobody listening"]) {
  Deno.test(`a message that ${fault} is sent again`, async () => {
    await using agent = outsideAgent();
    await using team = await startTeam(["ada", "travel"]);
    if (fault === "is turned away") agent.intercept = () => new Response(null, { status: 429 });
    else {
      using closed = Deno.listen(LOOPBACK);
      agent.endpoint = `https://127.0.0.1:${closed.addr.port}`;
    }
    const service = await answering(agent, team);
    await eventually(async () =>
      /Still trying/.test((await team.ada.get(`/v1/requests/${service.id}`)).text)
    );
    Object.assign(agent, { intercept: (_, act) => act(), endpoint: undefined });
    agent.set(await service.until(() => agent.tasks[0]), "COMPLETED", "paid");
    assert.equal((await service.answer()).body, "paid");
    assert.equal(agent.messages.length, 1);
  });
}

Deno.test("an agent that cannot say what arrived is not sent it again", async () => {
  await using agent = outsideAgent();
  await using user = await serving(agent);
  const [, id] = await Promise.all([
    user.crashAt("SendMessage"),
    user.ask("travel", "pay"),
  ]);
  agent.intercept = (method, act, id) =>
    method === "ListTasks"
      ? Response.json({ jsonrpc: "2.0", id, error: { code: -32601, message: "no" } })
      : act();
  assert.match((await user.outcome(id, "failed")).body, /not sent twice/);
  assert.equal(agent.messages.length, 1);
});

Deno.test("a cancel is passed on, during work, during a question, or after a crash", async () => {
  await using agent = outsideAgent();
  await using user = await serving(agent);
  for (const [index, moment] of ["work", "question", "crash"].entries()) {
    const id = await user.ask("travel", moment);
    const task = await eventually(() => agent.tasks[index]);
    if (moment === "question") {
      agent.set(task, "INPUT_REQUIRED", "when?");
      await user.outcome(id, "needs_input");
    }
    const cancel = () => user.ok(["cancel", "--force", id]);
    await (moment === "crash" ? user.crash(cancel) : cancel());
    await eventually(() => task.status.state === "TASK_STATE_CANCELED");
    assert.equal(await user.outcome(id, "cancelled"), undefined);
  }
  assert.equal(agent.messages.length, 3);
  assert.match(await user.ok(["agents"]), /travel .* good at "Books trains"/);
});

Deno.test("the token follows no redirect or card to another origin, and its file is private", async () => {
  await using agent = outsideAgent();
  await using elsewhere = outsideAgent();
  await using user = await serving(agent);
  agent.intercept = () => Response.redirect(elsewhere.url, 307);
  assert.match(
    (await user.outcome(await user.ask("travel", "x"), "failed")).body,
    /a redirect leads to another origin/,
  );
  agent.endpoint = elsewhere.url;
  assert.match(
    (await user.outcome(await user.ask("travel", "x"), "failed")).body,
    /its card leads to another origin/,
  );
  await user.fails(user.args, /its card leads to another origin/);
  assert.equal(elsewhere.tokens.size, 0);

  const { path } = await user.json(user.args.with(1, "install"));
  assert.match(path, /a2a-travel/);
  assert.doesNotMatch(Deno.readTextFileSync(path), /s3cret/);
  Deno.chmodSync(`${user.home}/token`, 0o644);
  await user.fails(user.args, /chmod 600/);
});
