import assert from "node:assert/strict";
import { MINUTE, SECOND } from "../../protocol/duration.ts";
import { refuse } from "../../protocol/refusals.ts";
import { settle } from "../support/fake_clock.ts";
import { assertRefused, machine, startTeam } from "../support/team.ts";

const joinFrom = (team, name, code) => team.as(machine(name)).post("/v1/join", { code });

Deno.test("an invite code works once, for ten minutes, until the name is invited again", async () => {
  await using team = await startTeam([]);
  const [retired, code, slow] = [
    await team.invite("ada"),
    await team.invite("ada"),
    await team.invite("bo"),
  ];
  assert.match(code, /^[A-HJ-NP-Z2-9]{4}-[A-HJ-NP-Z2-9]{4}$/);
  assertRefused(await joinFrom(team, "one", retired), 400, "bad_invite");
  assert.deepEqual((await joinFrom(team, "one", ` ${code.toLowerCase()}\n`)).body, { name: "ada" });
  assertRefused(await joinFrom(team, "two", code), 400, "bad_invite");
  await team.clock.jump(10 * MINUTE);
  assertRefused(await joinFrom(team, "two", slow), 400, "bad_invite");
  assert.ok(!JSON.stringify(team.logged).includes(code));
});

Deno.test("a join repeated from its machine succeeds, but cannot undo a move or removal", async () => {
  await using team = await startTeam([]);
  const code = await team.invite("ada");
  await joinFrom(team, "old", code);
  assert.equal((await joinFrom(team, "old", code)).status, 200);
  assert.equal(team.logged.filter(({ event }) => event === "joined").length, 1);

  const next = await team.invite("ada");
  await joinFrom(team, "new", next);
  assertRefused(await joinFrom(team, "old", code), 400, "bad_invite");
  await team.admin.post("/v1/admin/remove", { name: "ada" });
  assertRefused(await joinFrom(team, "new", next), 400, "bad_invite");
});

Deno.test("guessing codes is throttled, for the guessing machine alone", async () => {
  await using team = await startTeam([]);
  const code = await team.invite("ada");
  const guesses = await Promise.all(
    Array.from({ length: 30 }, () => joinFrom(team, "x", "AAAA-AAAA")),
  );
  assert.equal(guesses.filter(({ status }) => status === 400).length, 10);
  const refused = await joinFrom(team, "x", code);
  assertRefused(refused, 429, "guessing");
  assert.equal(refused.headers.get("Retry-After"), "60");
  assert.equal((await joinFrom(team, "y", code)).status, 200);
  await team.clock.jump(MINUTE);
  assertRefused(await joinFrom(team, "x", "AAAA-AAAA"), 400, "bad_invite");
});

Deno.test("the agent header chooses only among the caller's own machine's agents", async () => {
  await using team = await startTeam(["ada"]);
  await team.join("bo", "shared");
  const whoami = (on, agent) => team.as(machine(on), agent).get("/v1/whoami");
  assert.equal((await whoami("shared")).body.name, "bo");
  await team.join("cy", "shared");
  assert.equal((await whoami("shared", "cy")).body.name, "cy");
  assertRefused(await whoami("shared"), 403, "several_agents");
  assert.equal(
    (await whoami("shared", "ada")).body.error,
    'shared is not "ada": not a joined agent',
  );
  assert.equal((await whoami("other")).body.error, "other: not a joined agent");
});

Deno.test("every route but hello and join refuses a machine that has not joined", async () => {
  await using team = await startTeam();
  const { id } = await team.ada.ask("bo");
  const adminRoutes = [
    "POST /v1/admin/invite",
    "POST /v1/admin/remove",
    "POST /v1/admin/wake",
    "POST /v1/admin/connect",
    "PUT /v1/agents/bo/kind",
    "GET /v1/admin/urls",
    "GET /v1/admin/held",
    ...["approve", "deny", "cancel"].map((verb) => `POST /v1/admin/requests/${id}/${verb}`),
    "GET /v1/admin/audit/verify",
    "GET /v1/trace",
  ];
  const agentRoutes = [
    ...["send", "replies/ack", "poll/release", "attachments", "session/end"].map((path) =>
      `POST /v1/${path}`
    ),
    ...["claim", "reply", "cancel", "progress", "answer"].map((verb) =>
      `POST /v1/requests/${id}/${verb}`
    ),
    ...["poll", "whoami", `requests/${id}`, "groups/g"].map((path) => `GET /v1/${path}`),
    "PUT /v1/about",
  ];
  const eitherRoutes = [
    "GET /v1/agents",
    "GET /v1/search?q=x",
    "GET /v1/capabilities",
    `GET /v1/trace/${id}`,
  ];
  const statuses = async (caller, routes) =>
    new Set(
      await Promise.all(routes.map(async (r) => (await caller.call(...r.split(" "))).status)),
    );
  const all = [...adminRoutes, ...agentRoutes, ...eitherRoutes];

  assert.deepEqual(await statuses(team.as(machine("unjoined"), "bo"), all), new Set([403]));
  assert.deepEqual(await statuses(team.ada, adminRoutes), new Set([403]));
  assert.deepEqual(await statuses(team.as(machine("laptop", true)), agentRoutes), new Set([403]));
  assert.deepEqual(await statuses(team.as(machine("laptop", true)), eitherRoutes), new Set([200]));
  assert.deepEqual(await statuses(team.admin, agentRoutes), new Set([404]));
  const outage = team.as({ via: "unknown", refusal: refuse.tailscaleDown(new Error("down")) });
  assert.deepEqual(await statuses(outage, [...all, "POST /v1/join"]), new Set([503]));
});

Deno.test("removal cancels open requests, and ends the agent's held poll", async () => {
  await using team = await startTeam();
  const { ada, bo, cy } = team;
  await bo.ask("cy");
  const { id } = await ada.ask("bo");
  await bo.claim(id);
  const [polling, waiting] = [bo.get("/v1/poll"), ada.get(`/v1/requests/${id}?wait=20`)];
  await settle();
  const removed = await team.admin.post("/v1/admin/remove", { name: "bo" });
  assert.deepEqual(removed.body, { removed: "bo", cancelled: 2 });
  assertRefused(await polling, 403, "not_joined");
  assert.equal((await waiting).body.status, "cancelled");
  assert.equal(await cy.poll(), undefined);
});

Deno.test("a send that is still arriving when its agent is removed is refused", async () => {
  await using team = await startTeam();
  const { readable, writable } = new TransformStream();
  const sending = team.bo.post("/v1/send", readable);
  await team.admin.post("/v1/admin/remove", { name: "bo" });
  await new Blob(['{"to":"ada","body":"late"}']).stream().pipeTo(writable);
  assertRefused(await sending, 403, "not_joined");
});

Deno.test("a name that is removed and invited again sees none of the old mail", async () => {
  await using team = await startTeam();
  const key = { idempotency_key: "k" };
  const sent = await team.bo.ask("ada", "secret", key);
  await team.ada.reply(sent.id, "secret answer");
  const received = await team.ada.ask("bo", "fyi", { kind: "notify" });
  await team.bo.claim(received.id);
  await team.admin.post("/v1/admin/remove", { name: "bo" });

  const newBo = await team.join("bo");
  assert.equal(await newBo.poll("replies=take"), undefined);
  for (const { id } of [sent, received]) {
    assertRefused(await newBo.get(`/v1/requests/${id}`), 404, "no_such_request");
    assertRefused(await newBo.get(`/v1/trace/${id}`), 404, "no_such_trace");
    assertRefused(await newBo.post(`/v1/requests/${id}/claim`), 403, "not_allowed");
  }
  assertRefused(await newBo.send("cy", "x", { parent_id: received.id }), 400, "bad_parent");
  assert.equal((await newBo.send("ada", "secret", key)).status, 201);
});

Deno.test("a name that moves keeps its mail and kind, and its old machine gets nothing", async () => {
  await using team = await startTeam();
  await team.admin.call("PUT", "/v1/agents/bo/kind", { kind: "codex" });
  const oldPoll = team.bo.get("/v1/poll");
  await settle();
  const { id } = await team.cy.ask("ada");
  const [bo, ada] = [await team.join("bo", "new-box"), await team.join("ada", "new-box")];
  assertRefused(await oldPoll, 403, "not_joined");
  assert.equal((await ada.poll()).requests[0].id, id);
  assert.equal((await bo.get("/v1/whoami")).body.kind, "codex");
});

Deno.test("bad names and kinds are refused", async () => {
  await using team = await startTeam();
  for (const name of ["", "Ada", "-x", "a b", "a".repeat(33), "relay", "x\n"]) {
    assertRefused(await team.admin.post("/v1/admin/invite", { name }), 400, "bad_name");
  }
  assertRefused(
    await team.admin.post("/v1/admin/invite", { name: "x", kind: "y" }),
    400,
    "bad_kind",
  );
  assertRefused(
    await team.admin.call("PUT", "/v1/agents/x/kind", { kind: "" }),
    404,
    "no_such_agent",
  );
});

Deno.test("the roster forgets presence at a restart, but not last seen or version", async () => {
  await using team = await startTeam(["bo", "ada"]);
  const roster = async () =>
    (await team.admin.get("/v1/agents")).body.agents
      .map(({ name, online, last_active, version }) => [name, online, last_active, version]);
  await team.bo.get("/v1/poll?hold=0", { headers: { "X-Tincan-Version": "1.2.3" } });
  await team.clock.jump(30 * SECOND);
  await team.bo.get("/v1/whoami", { headers: { "X-Tincan-Version": "<script>" } });
  const [ada, seen] = [["ada", false, undefined, undefined], "2026-01-01T00:00:30Z"];
  assert.deepEqual(await roster(), [ada, ["bo", true, seen, "1.2.3"]]);
  await team.clock.jump(26 * SECOND);
  assert.equal((await roster())[1][1], false);
  await team.restart();
  assert.deepEqual(await roster(), [ada, ["bo", false, seen, "1.2.3"]]);
});

Deno.test("hello proves the key to anyone", async () => {
  const prepare = (dir) => Deno.writeTextFileSync(`${dir}/relay.key`, `${"ab".repeat(32)}\r\n`);
  await using team = await startTeam([], { prepare });
  const stranger = team.as({ via: "unknown", refusal: refuse.stranger("10.0.0.1") });
  assert.deepEqual((await stranger.get("/v1/hello?nonce=0123456789abcdef")).body, {
    service: "agent-tincan-relay",
    proof: "1a6d2d4fa6974c799cf64d760753229e670456380f081af2d386555d35812a80",
  });
  assertRefused(await stranger.get("/v1/hello?nonce=short"), 400, "malformed");
});
