/** A busy agent's one connection: it must keep every promise that separate HTTP calls keep. */
import assert from "node:assert/strict";
import { SECOND } from "../../protocol/duration.ts";
import { hasStatus } from "../../protocol/errors.ts";
import { MAX_BODY_BYTES } from "../../protocol/limits.ts";
import { jsonLine, LineReader } from "../../protocol/lines.ts";
import { MAX_CALL_LINE, MAX_MULTIPLEXED_CALLS } from "../../protocol/multiplex.ts";
import { refuse } from "../../protocol/refusals.ts";
import { newKey } from "../../host/random.ts";
import { dial } from "../../client/http/dial.ts";
import { Multiplexer } from "../../client/http/multiplexer.ts";
import { ask } from "../../client/operations/ask.ts";
import { Connections, IDLE_SECONDS } from "../../relay/serve/connections.ts";
import { serveTcp } from "../../relay/serve/http_server.ts";
import { localTeam } from "../support/processes.ts";
import { head, rawConnections } from "../support/raw_http.ts";
import { eventually } from "../support/scratch.ts";
import { machine, startTeam } from "../support/team.ts";

/** A team on a fake clock, where ada's machine calls through a real socket. */
async function servedTeam() {
  const stack = new AsyncDisposableStack();
  const team = stack.use(await startTeam());
  const { clock } = team;
  const wire = { caller: machine("ada-box"), httpCalls: [], isDead: false };
  const log = () => {};
  const connections = new Connections({ strangers: 50, members: 50 }, clock, log);
  const server = serveTcp(
    { hostname: "127.0.0.1", port: 0, log, connections },
    (request, _info, limits) => {
      wire.httpCalls.push(new URL(request.url).pathname);
      const identifyAgain = () => wire.isDead ? wire.revived : Promise.resolve(wire.caller);
      return team.relay().handle(request, wire.caller, limits, identifyAgain);
    },
  );
  stack.defer(() => (team.beginStopping(), server.shutdown()));
  const transport = dial({ relay: `http://127.0.0.1:${server.addr.port}` });
  const headers = { "X-Tincan-Agent": "ada" };

  /** The connection as the protocol's page describes it. */
  async function open(more = {}) {
    let calls;
    const leaving = new AbortController();
    stack.defer(() => (leaving.abort(), calls.error()));
    const response = await transport("/v1/multiplex", {
      method: "POST",
      headers: { ...headers, ...more },
      body: new ReadableStream({ start: (controller) => calls = controller }),
      signal: leaving.signal,
    });
    if (!response.ok) return { refusal: await response.json() };
    const lines = new LineReader(response.body.getReader());
    const next = async () => JSON.parse(await lines.next() ?? "null");
    const { routes } = await next();
    const write = (line) => calls.enqueue(line.length ? Buffer.from(line) : jsonLine(line));
    const call = (call, route, more) => {
      const [method, path] = route.split(" ");
      write({ call, method, path, headers, ...more });
    };
    return { routes, write, call, next, end: () => calls.close(), leave: () => leaving.abort() };
  }

  /** The real client, once it has been busy for long enough to have its connection. */
  async function busyClient() {
    const session = team.ada.session(() => transport, { multiplexer: new Multiplexer(clock) });
    await keepBusy(session.client);
    return session;
  }

  function keepBusy(client) {
    return eventually(async () => {
      const before = wire.httpCalls.length;
      await client.renew("any-taker");
      return wire.httpCalls.splice(0).length === before;
    });
  }

  return Object.assign(stack, { team, wire, server, open, busyClient, keepBusy });
}

const adaOnRoster = async (team) => (await team.cy.get("/v1/agents")).body.agents[0];
const polls = (team) => eventually(async () => (await adaOnRoster(team)).online);

Deno.test("calls on one connection are answered as each is ready, and a send twice", async () => {
  await using served = await servedTeam();
  const { team } = served;
  const { routes, call, write, next, end } = await served.open();
  assert.ok(routes.includes("POST /v1/requests/:id/reply"));
  call(1, "GET /v1/poll", { query: { claim: 1, taker: "my-taker" } });
  write("\r\n");
  call(2, "POST /v1/send", { query: { wait: 20 }, body: { to: "bo", body: "two\nlines, é" } });
  const sent = await next();
  assert.deepEqual([sent.call, sent.status, sent.more], [2, 201, true]);
  assert.equal((await team.bo.poll()).requests[0].body, "two\nlines, é");

  const { id } = await team.cy.ask("ada");
  const polled = await next();
  assert.deepEqual([polled.call, polled.answer.requests[0].id, polled.held[0].id], [1, id, id]);

  end();
  await team.bo.reply(sent.answer.id, "done");
  const second = await next();
  assert.deepEqual([second.call, second.answer.reply.body, second.more], [2, "done", undefined]);
  assert.equal(await next(), null, "it closes after the last answer");
});

Deno.test("text arrives unchanged wherever its bytes are split", async () => {
  const lines = ["\ufeffa\ufeff\ufeff", "", "é😀\ufeff"];
  const bytes = Buffer.from(`${lines.join("\n")}\ncut short`);
  for (let at = 1; at < bytes.length; at++) {
    const chunks = ReadableStream.from([bytes.subarray(0, at), bytes.subarray(at)]);
    const reader = new LineReader(chunks.getReader(), MAX_CALL_LINE);
    for (const line of [...lines, undefined]) assert.equal(await reader.next(), line, `at ${at}`);
  }
});

Deno.test("a refused call is answered with its error, and the others go on", async () => {
  await using served = await servedTeam();
  const { call, next } = await served.open();
  for (
    const [route, body, status, code] of [
      ["POST /v1/send", { to: "nobody", body: "hi" }, 404, "no_such_agent"],
      ["POST /v1/send", { to: 7 }, 400, "malformed"],
      ["POST /v1/send", undefined, 400, "malformed"],
      ["POST /v1/admin/invite", { name: "mallory" }, 400, "malformed"],
      ["POST /v1/multiplex", undefined, 400, "malformed"],
      ["POST /v1/send", { to: "bo", body: "hi" }, 201, undefined],
    ]
  ) {
    call(1, route, { body });
    const line = await next();
    assert.deepEqual([line.status, line.answer.code], [status, code], route);
  }
});

Deno.test("each call is identified anew, and one from no agent ends the connection", async (t) => {
  const ways = {
    "the agent is removed": ({ team }) => team.admin.post("/v1/admin/remove", { name: "ada" }),
    "its machine leaves the tailnet": ({ wire }) =>
      wire.caller = { via: "unknown", refusal: refuse.stranger("100.64.0.9") },
    "its address goes to another machine": ({ wire }) => wire.caller = machine("bo-box"),
    "it names another machine's agent": (_, headers) => headers["X-Tincan-Agent"] = "cy",
  };
  for (const [name, change] of Object.entries(ways)) {
    await t.step(name, async () => {
      await using served = await servedTeam();
      const { call, next } = await served.open();
      const headers = { "X-Tincan-Agent": "ada" };
      await change(served, headers);
      call(1, "POST /v1/send", { headers, body: { to: "bo", body: "hi" } });
      assert.equal((await next()).status, 403);
      assert.equal(await next(), null);
      assert.equal(await served.team.bo.poll(), undefined);
    });
  }
});

Deno.test("neither a stranger nor a caller behind a proxy can open one", async () => {
  await using served = await servedTeam();
  assert.equal((await served.open({ Via: "1.1 proxy" })).refusal.code, "cannot_multiplex");
  assert.equal((await served.team.ada.get("/v1/capabilities")).body.multiplex, false);
  served.wire.caller = machine("stranger");
  assert.equal((await served.open()).refusal.code, "not_joined");
});

Deno.test("a poll that is cancelled, or whose caller hangs up, takes nothing more", async () => {
  await using served = await servedTeam();
  const { team } = served;
  const { call, write, next, leave } = await served.open();
  call(1, "GET /v1/poll");
  write({ cancel: 1 });
  assert.deepEqual(await next(), { call: 1, status: 204 });

  call(2, "GET /v1/poll", { query: { wake: "wait" } });
  await eventually(async () => (await adaOnRoster(team)).wake === "wait");
  leave();
  await eventually(async () => !(await adaOnRoster(team)).online);
  assert.equal(await team.cy.statusOf((await team.cy.ask("ada")).id), "queued");
});

Deno.test("a bad line, or one too many, ends the connection with the reason", async (t) => {
  const parked = (call) => jsonLine({ call, method: "GET", path: "/v1/poll" });
  const cases = {
    "is not JSON": "{oops\n",
    "call: Invalid input": '{"method":"GET","path":"/v1/poll"}\n',
    "a line: Invalid input": "null\n",
    [`over ${MAX_CALL_LINE} characters`]: "x".repeat(MAX_CALL_LINE + 1),
    "is not UTF-8": Uint8Array.of(0x22, 0xff, 0x22, 0x0a),
    "still in progress": Buffer.concat([parked(1), parked(1)]).toString(),
    [`has ${MAX_MULTIPLEXED_CALLS} calls`]: Buffer.concat(
      Array.from({ length: MAX_MULTIPLEXED_CALLS + 1 }, (_, n) => parked(n)),
    ).toString(),
  };
  await using served = await servedTeam();
  for (const [reason, text] of Object.entries(cases)) {
    await t.step(reason, async () => {
      const { write, next } = await served.open();
      write(text);
      const errors = [];
      for (let line; (line = await next());) {
        if (!line.call && line.answer) errors.push(line.answer.error);
      }
      assert.equal(errors.length, 1);
      assert.ok(errors[0].includes(reason), errors[0]);
    });
  }
});

Deno.test("a caller that never reads its answers stops being served", async () => {
  await using served = await servedTeam();
  const { team } = served;
  const { id } = await team.ada.ask("bo", "x".repeat(MAX_BODY_BYTES));
  using raw = rawConnections(served.server.addr);
  const opening = head("POST /v1/multiplex", "Transfer-Encoding: chunked");
  const connection = await raw.open(opening, { reads: false });
  const CALLS = 400;
  for (let call = 0; call < CALLS; call++) {
    const line = `${JSON.stringify({ call, method: "GET", path: `/v1/requests/${id}` })}\n`;
    await connection.send(`${line.length.toString(16)}\r\n${line}\r\n`);
    await team.cy.poll();
    await new Promise((resume) => setTimeout(resume));
  }
  connection.read().catch(() => connection.isClosed = true);
  await eventually(() => connection.received.slice(-1000).includes("too_many_calls"));
  assert.ok(connection.received.length < CALLS / 2 * MAX_BODY_BYTES);
});

Deno.test("a silent connection is closed in time, and one in use is not", async () => {
  await using served = await servedTeam();
  const [silent, used] = [await served.open(), await served.open()];
  for (let turn = 0; turn < 2; turn++) {
    await served.team.clock.pass((IDLE_SECONDS - 10) * SECOND);
    used.call(1, "GET /v1/poll", { query: { hold: 0 } });
    assert.equal((await used.next()).status, 204);
  }
  assert.equal(await silent.next().catch(() => null), null);
});

Deno.test("a relay that stops answers the calls in progress, and closes", async () => {
  await using served = await servedTeam();
  const { call, next } = await served.open();
  call(1, "GET /v1/poll");
  await polls(served.team);
  served.team.beginStopping();
  assert.deepEqual([await next(), await next()], [{ call: 1, status: 204 }, null]);
});

Deno.test("a busy client asks over its connection, and hears all that HTTP would say", async () => {
  await using served = await servedTeam();
  const { team, wire } = served;
  const session = await served.busyClient();
  const { client } = session;
  const held = await team.cy.ask("ada");
  await client.claim(held.id);
  const asking = ask(
    session,
    { to: ["bo"], body: "hi", key: newKey() },
    { waitMs: 9000 },
    () => {},
  );
  const { requests: [{ id }] } = (await team.bo.get("/v1/poll")).body;
  await team.bo.reply(id, "hello");
  assert.equal((await asking).reply.body, "hello");
  assert.equal(await team.ada.poll("replies=keep"), undefined, "the reply is marked seen");
  assert.deepEqual(client.openClaims.map(({ id }) => id), [held.id]);

  await assert.rejects(client.claim("0123456789"), (error) => hasStatus(error, 404));
  await team.admin.post("/v1/admin/rename", { name: "ada", to: "ida" });
  await client.renew("any-taker");
  assert.equal(client.connection.options.agent, "ida");
  assert.deepEqual(wire.httpCalls, []);
});

Deno.test("large calls, other routes and calls past the limit go by HTTP", async () => {
  await using served = await servedTeam();
  const { team, wire } = served;
  const { client } = await served.busyClient();
  await client.send({ to: "bo", body: "é".repeat(MAX_CALL_LINE), idempotency_key: "large" });
  await client.roster();
  assert.deepEqual(wire.httpCalls.splice(0), ["/v1/send", "/v1/agents"]);
  const until = team.clock.now() + 20 * SECOND;
  const peeks = Array.from({ length: MAX_MULTIPLEXED_CALLS + 1 }, () => client.peek({ until }));
  await eventually(() => wire.httpCalls.length > 0);
  await team.bo.ask("ada");
  assert.ok((await Promise.all(peeks)).every(({ queued }) => queued === 1));
  assert.deepEqual(wire.httpCalls, ["/v1/poll"]);
});

Deno.test("a client that stops waiting tells the relay, and keeps its connection", async () => {
  await using served = await servedTeam();
  const { team, wire } = served;
  const { client } = await served.busyClient();
  const stop = new AbortController();
  const until = team.clock.now() + 20 * SECOND;
  const polling = client.poll({ until, taker: "my-taker", signal: stop.signal });
  await polls(team);
  stop.abort(new Error("enough"));
  await assert.rejects(polling, /enough/);
  await client.renew("my-taker");
  assert.equal(await team.cy.statusOf((await team.cy.ask("ada")).id), "queued");
  assert.deepEqual(wire.httpCalls, []);
});

Deno.test("a send on a dead connection is repeated by HTTP, and queued once", async () => {
  await using served = await servedTeam();
  const { team, wire } = served;
  const { client } = await served.busyClient();
  const revival = Promise.withResolvers();
  Object.assign(wire, { isDead: true, revived: revival.promise });
  let sent;
  client.send({ to: "bo", body: "once", idempotency_key: "key" }).then((one) => sent = one);
  await eventually(async () => (await team.clock.jump(SECOND / 2), sent));
  assert.ok(wire.httpCalls.includes("/v1/send"));
  wire.isDead = false;
  revival.resolve(wire.caller);
  await served.keepBusy(client);
  assert.deepEqual((await team.bo.poll()).requests.map(({ id }) => id), [sent.id]);
});

Deno.test("a client that has gone quiet goes back to HTTP", async () => {
  await using served = await servedTeam();
  const { client } = await served.busyClient();
  for (let n = 0; n < 20; n++) {
    await served.team.clock.pass(25 * SECOND, 5 * SECOND);
    await client.renew("any-taker");
  }
  assert.deepEqual(served.wire.httpCalls, Array(20).fill("/v1/poll/renew"));
});

Deno.test("a relay that cannot multiplex is asked once", async () => {
  await using team = await startTeam();
  const paths = [];
  const noting = (transport) => (path, init) => (paths.push(path), transport(path, init));
  const { client } = team.ada.session(noting, { multiplexer: new Multiplexer(team.clock) });
  for (let n = 0; n < 40; n++) await client.renew("any-taker");
  assert.deepEqual(paths.filter((path) => path !== "/v1/poll/renew"), ["/v1/capabilities"]);
});

Deno.test("a relay process offers it on its own socket", async () => {
  await using user = await localTeam(["ada"]);
  const transport = dial({ relay: user.relay.url });
  assert.equal((await (await transport("/v1/capabilities", {})).json()).multiplex, true);
  const body = jsonLine({ call: 1, method: "GET", path: "/v1/poll", query: { hold: 0 } });
  const text = await (await transport("/v1/multiplex", { method: "POST", body })).text();
  assert.equal(text.split("\n")[1], '{"call":1,"status":204}');
});
