/** The additions that make a round trip three calls: none may weaken a guarantee. */
import assert from "node:assert/strict";
import { toBytes } from "../../protocol/bytes.ts";
import { MINUTE, SECOND } from "../../protocol/duration.ts";
import { FRESH_POLL_MS } from "../../protocol/limits.ts";
import { dial } from "../../client/http/dial.ts";
import { ask } from "../../client/operations/ask.ts";
import { takeMail } from "../../client/operations/take_mail.ts";
import { settle } from "../support/fake_clock.ts";
import { localTeam } from "../support/processes.ts";
import { head, rawConnections } from "../support/raw_http.ts";
import { eventually } from "../support/scratch.ts";
import { assertRefused, startTeam } from "../support/team.ts";

const unseenBy = async (agent) => (await agent.poll("peek=1&replies=keep"))?.replies.length ?? 0;

Deno.test("a poll claims the asks that it takes, and no notify", async () => {
  await using team = await startTeam();
  const [{ id }, notify] = [
    await team.ada.ask("bo"),
    await team.ada.ask("bo", "fyi", { kind: "notify" }),
  ];
  const statuses = async () =>
    (await team.bo.poll("claim=1&taker=one-poll")).requests.map(({ status }) => status);
  assert.deepEqual(await statuses(), ["claimed", undefined]);
  assert.deepEqual(await statuses(), ["claimed", undefined], "a lost answer can be had again");
  assert.equal(await team.ada.statusOf(id), "claimed");
  assert.equal(await team.ada.statusOf(notify.id), "delivered");

  await team.bo.post("/v1/poll/release", { taker: "one-poll" });
  assert.equal(await team.ada.statusOf(id), "queued");
});

Deno.test("a poll that has waited may be a dead connection, so it only leases", async () => {
  await using team = await startTeam();
  const polling = team.bo.get("/v1/poll?claim=1");
  await team.clock.jump(FRESH_POLL_MS);
  const { id } = await team.ada.ask("bo");
  assert.equal((await polling).body.requests[0].status, undefined);
  assert.equal(await team.ada.statusOf(id), "delivered");
  await team.clock.pass(2 * MINUTE + 10 * SECOND, 10 * SECOND);
  assert.equal(await team.ada.statusOf(id), "queued");
});

Deno.test("a claim that a poll made lasts as long as any other", async () => {
  await using team = await startTeam();
  const { id } = await team.ada.ask("bo");
  await team.bo.poll("claim=1");
  await team.clock.pass(29 * MINUTE, MINUTE);
  assert.equal(await team.ada.statusOf(id), "claimed");
  await team.clock.pass(2 * MINUTE, MINUTE);
  assert.equal(await team.ada.statusOf(id), "queued");
});

/** Makes a call that has two answers. `next` gives each in turn. */
async function post(agent, path, body) {
  const response = await agent.transport(path, { method: "POST", body: JSON.stringify(body) });
  const lines = response.body.pipeThrough(new TextDecoderStream()).getReader();
  const next = async () => JSON.parse((await lines.read()).value);
  return { status: response.status, next, leave: () => lines.cancel() };
}

Deno.test("a send that waits gives its request at once, and then its reply, unseen", async () => {
  await using team = await startTeam();
  const parent = await team.cy.ask("ada");
  await team.ada.claim(parent.id);
  const { status, next } = await post(team.ada, "/v1/send?wait=20", { to: "bo", body: "slow" });
  const { id } = await next();
  assert.deepEqual([status, await team.ada.statusOf(id)], [201, "queued"]);
  await team.clock.jump(15 * SECOND);
  await team.bo.reply(id, "two\nlines");
  const { answer, held } = await next();
  assert.equal(answer.reply.body, "two\nlines");
  assert.deepEqual(held.map(({ id, waiting }) => [id, waiting]), [[parent.id, undefined]]);
  assert.equal(await unseenBy(team.ada), 1);
});

Deno.test("when that wait is over, it says where the request stands", async () => {
  await using team = await startTeam();
  const { next } = await post(team.ada, "/v1/send?wait=999", { to: "bo", body: "slow" });
  await next();
  await team.clock.jump(25 * SECOND);
  const { answer } = await next();
  assert.equal(answer.status, "queued");
  assert.match(answer.why, /bo/);
});

Deno.test("a reply can go on to poll, and a refused one takes nothing", async () => {
  await using team = await startTeam();
  const [first, second] = [await team.ada.ask("bo"), await team.ada.ask("bo")];
  const path = (id, more = "") => `/v1/requests/${id}/reply?hold=5&claim=1${more}`;
  assertRefused(await team.bo.post(path("0".repeat(20)), { body: "x" }), 404, "no_such_request");
  assertRefused(await team.bo.post(path(first.id, "&taker=!"), { body: "x" }), 400, "malformed");
  assert.equal(await team.ada.statusOf(first.id), "queued");

  const { next } = await post(team.bo, path(first.id), { body: "done" });
  assert.equal((await next()).body, "done");
  const { answer, held } = await next();
  assert.deepEqual(answer.requests.map(({ id, status }) => [id, status]), [[second.id, "claimed"]]);
  assert.equal(held[0].id, second.id);
});

Deno.test("an agent that is removed during that poll is given a refusal, and no mail", async () => {
  await using team = await startTeam();
  const { id } = await team.ada.ask("bo");
  const { next } = await post(team.bo, `/v1/requests/${id}/reply?hold=25`, { body: "done" });
  await next();
  await team.admin.post("/v1/admin/remove", { name: "bo" });
  const { code, held } = await next();
  assert.deepEqual([code, held], ["not_joined", undefined]);
});

Deno.test("a caller that hangs up after its reply takes nothing", async () => {
  await using team = await localTeam();
  const { result: { request: { id } } } = JSON.parse(
    (await team.run(["ask", "bo", "one", "--wait", "0", "--json"])).stdout,
  );
  using connections = rawConnections({ transport: "unix", path: `${team.stateDir}/relay.sock` });
  const line = `POST /v1/requests/${id}/reply?hold=25&claim=1&wake=wait`;
  const body = JSON.stringify({ body: "done" });
  const bo = await connections.open(
    head(line, "X-Tincan-Agent: bo", `Content-Length: ${body.length}`) + body,
  );
  await eventually(() => bo.received.includes("done"));
  const isOnline = async () => (await team.json(["agents"])).agents.at(-1).online;
  assert.ok(await isOnline());
  bo.socket.close();
  await eventually(async () => !await isOnline());
  const { stdout } = await team.run(["ask", "bo", "two", "--wait", "0", "--json"]);
  assert.equal(JSON.parse(stdout).result.status, "queued");
});

/** A round trip with a worker that takes 5 seconds, up to its next poll. Gives the paths called. */
async function roundTrip(team, change = (transport) => transport) {
  const paths = [];
  const noting = (transport) => (path, init) => {
    paths.push(new URL(path, "http://relay").pathname.replace(/[0-9a-f]{20}/, "ID"));
    return change(transport)(path, init);
  };
  const [ada, bo] = [team.ada.session(noting), team.bo.session(noting)];
  const asking = ask(ada, { to: ["bo"], body: "x", key: "k" }, { waitMs: 20 * SECOND }, () => {});
  await settle();
  const taking = { taker: "one-taker", until: Infinity };
  const [{ id }] = (await takeMail(bo, taking, () => {})).requests;
  await team.clock.pass(5 * SECOND, SECOND);
  await bo.client.reply(id, { body: "done" }, { thenPoll: taking });
  assert.equal((await asking).reply.body, "done");
  assert.equal(await unseenBy(team.ada), 0);
  const next = await team.cy.ask("bo");
  assert.equal((await takeMail(bo, taking, () => {})).requests[0].id, next.id);
  assert.deepEqual([...ada.warnings, ...bo.warnings], []);
  return paths;
}

Deno.test("after a worker's first poll, a round trip is a send, a reply and an ack", async () => {
  await using team = await startTeam();
  assert.deepEqual(
    await roundTrip(team),
    ["/v1/send", "/v1/poll", "/v1/requests/ID/reply", "/v1/replies/ack"],
  );
});

Deno.test("with a relay that ignores the additions, every step has its own call", async () => {
  await using team = await startTeam();
  const paths = await roundTrip(
    team,
    (transport) => (path, init) =>
      transport(
        init.method === "POST" ? path.replace(/\?.*/, "") : path.replace("claim=1", ""),
        init,
      ),
  );
  for (const path of ["/v1/requests/ID/claim", "/v1/requests/ID"]) assert.ok(paths.includes(path));
  assert.equal(paths.filter((path) => path === "/v1/poll").length, 2);
});

Deno.test("a second answer that is cut off is asked for again, and nothing is sent twice", async () => {
  await using team = await startTeam();
  const paths = await roundTrip(team, (transport) => async (path, init) => {
    const response = await transport(path, init);
    if (response.headers.get("Content-Type") !== "application/x-ndjson") return response;
    const lines = response.body.getReader();
    const chunks = [(await lines.read()).value, toBytes('{"held":[],"answer":{"sta')];
    await lines.cancel();
    const pull = (stream) =>
      chunks.length > 0 ? stream.enqueue(chunks.shift()) : stream.error(new Error("reset"));
    return new Response(
      new ReadableStream({ pull }, { highWaterMark: 0 }),
      response,
    );
  });
  assert.equal(paths.filter((path) => path === "/v1/send").length, 1);
  assert.ok(paths.includes("/v1/requests/ID"));
});

Deno.test("an ask gets its reply through a proxy that holds back the first answer", async () => {
  await using team = await startTeam();
  const buffering = (transport) => async (path, init) => {
    const response = await transport(path, init);
    if (response.status === 204) return response;
    const aborted = new Promise((_, reject) =>
      init.signal.onabort = () => reject(init.signal.reason)
    );
    return new Response(await Promise.race([response.bytes(), aborted]), response);
  };
  const message = { to: ["bo"], body: "x", key: "k" };
  const asking = ask(team.ada.session(buffering), message, { waitMs: 20 * SECOND }, () => {});
  await team.clock.pass(15 * SECOND, SECOND);
  const { requests } = await team.bo.poll();
  assert.equal(requests.length, 1);
  await team.bo.reply(requests[0].id, "done");
  assert.equal((await asking).reply.body, "done");
});

Deno.test("texts read from memory are those that a restart reads, however many or large", async () => {
  await using team = await startTeam(["ada", "bo"], { policy: { rateLimit: 0 } });
  const large = Array.from({ length: 12 }, (_, n) => `${n} é`.padEnd(250_000, "x"));
  const ids = [];
  for (const body of [...large, "a\0b", "\uFEFFmark", "half \uD83D"]) {
    const { id } = await team.ada.ask("bo", body);
    await team.bo.reply(id, body);
    ids.push(id);
  }
  const results = () =>
    Promise.all(ids.map(async (id) => (await team.ada.get(`/v1/requests/${id}?keep=1`)).text));
  const before = await results();
  await team.restart();
  assert.deepEqual(before, await results());
});

for (const way of ["directly", "through a proxy that knows its name"]) {
  Deno.test(`a second answer of any size arrives whole, or is given up, ${way}`, async () => {
    await using team = await startTeam();
    const paths = [];
    const loopback = { hostname: "127.0.0.1", port: 0, onListen() {} };
    await using server = Deno.serve(loopback, async (request) => {
      const { pathname, search } = new URL(request.url);
      paths.push(pathname);
      const { method, headers } = request;
      return team.ada.transport(pathname + search, { method, headers, body: await request.text() });
    });
    const url = `http://127.0.0.1:${server.addr.port}`;
    const address = way === "directly"
      ? { relay: url }
      : { relay: "http://relay.test", proxy: url };
    const { client } = team.ada.session(() => dial(address));
    const stop = new AbortController();
    const waiting = { until: team.clock.now() + 20 * SECOND, signal: stop.signal };
    const send = (body, key) =>
      client.send({ to: "bo", body, idempotency_key: key }, { thenGet: waiting });

    for (const size of [1, 1000, 4096, 80_000]) {
      const body = "€".repeat(size);
      const { id } = await send(body, `k${size}`);
      await team.bo.reply(id, body);
      assert.equal((await client.get(id, waiting)).reply.body, body);
    }
    const getting = client.get((await send("never answered", "k")).id, waiting);
    stop.abort();
    await assert.rejects(getting, { name: "AbortError" });
    assert.deepEqual(paths, Array(5).fill("/v1/send"));
    team.beginStopping();
  });
}
