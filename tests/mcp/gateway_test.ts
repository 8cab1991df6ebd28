import assert from "node:assert/strict";
import { HOUR, MINUTE } from "../../protocol/duration.ts";
import { connectConnector, gatewayTeam, postCode } from "../support/connector.ts";
import { settle } from "../support/fake_clock.ts";
import { gatewayOnTeam, ORIGIN, REDIRECT } from "../support/gateway.ts";
import { png } from "../support/images.ts";
import { assertRefused } from "../support/team.ts";

Deno.test("the SDK's OAuth client connects, trades messages and images, and touches no file", async () => {
  await using user = await gatewayTeam(["ada"]);
  const { url, code } = await user.json(["connect", "chatgpt"]);
  await using app = await connectConnector(url, (page) => postCode(page, code.toLowerCase()));
  assert.ok((await app.client.listTools()).tools.some(({ name }) => name === "ask"));

  Deno.writeFileSync(`${user.home}/a.png`, png());
  Deno.writeTextFileSync(`${user.home}/b.txt`, "notes");
  await user.ok([
    "ask",
    "chatgpt",
    "look",
    "--attach",
    "a.png",
    "--attach",
    "b.txt",
    "--wait",
    "0",
  ]);
  const [{ text }, image] = (await app.call("check_inbox", {})).content;
  assert.equal(image.data, png().toBase64());
  const [request_id, , fileId] = text.match(/[0-9a-f]{20}/g);
  assert.match(
    (await app.call("get_attachment", { id: fileId })).content[0].text,
    /text follows\n> notes$/,
  );
  const stealing = { request_id, message: "x", attach: [`${user.stateDir}/relay.key`] };
  assert.match((await app.call("reply", stealing)).content[0].text, /this connection has no files/);
  const prying = { to: "nobody", message: "x", context: "claude" };
  assert.match((await app.call("ask", prying)).content[0].text, /cannot read sessions/);

  await user.relay.stop();
  const stored = Deno.readTextFileSync(`${user.stateDir}/relay.db`) + user.relay.stderr;
  assert.ok(
    ![code, app.saved.tokens.access_token, app.saved.tokens.refresh_token].some((s) =>
      stored.includes(s)
    ),
  );
  await user.startRelay(user.gatewayFlags);
  app.saved.tokens.access_token = "expired";
  await app.call("reply", { request_id, message: "grey" });
  assert.match(await user.ok(["inbox"]), /chatgpt answered.*\n> grey/);

  await user.ok(["remove", "chatgpt"]);
  await assert.rejects(app.call("list_agents", {}));
});

Deno.test("the gateway has no route of the relay's, and builds its URLs from its own origin", async () => {
  await using team = await gatewayOnTeam();
  for (const path of ["/", "/v1/agents", "/v1/hello", "/install.sh", "/mcp/../v1/poll"]) {
    assert.equal((await team.call(path)).status, 404);
  }
  for (const path of ["", "/mcp"]) {
    const { body } = await team.call(`/.well-known/oauth-protected-resource${path}`);
    assert.deepEqual(body, { resource: `${ORIGIN}/mcp`, authorization_servers: [ORIGIN] });
  }
  const { status, headers } = await team.tool("wrong", "list_agents");
  assert.deepEqual([status, headers.get("WWW-Authenticate").includes(`"${ORIGIN}/.well-known/`)], [
    401,
    true,
  ]);
  const foreign = { headers: { Origin: "https://evil.example" } };
  assert.equal(
    (await team.tool((await team.logIn()).access_token, "list_agents", foreign)).status,
    403,
  );
  assertRefused(await team.admin.post("/v1/admin/connect", { name: "ada" }), 409, "name_in_use");
});

Deno.test("only safe redirects register, and only registered ones get a login page", async () => {
  await using team = await gatewayOnTeam();
  for (
    const uris of [
      [],
      ["http://app.example/"],
      ["javascript:alert(1)"],
      [`${REDIRECT}#x`],
      Array(9).fill(REDIRECT),
    ]
  ) {
    assert.equal((await team.register(uris)).status, 400, uris.join());
  }
  const page = (changes) =>
    team.call(`/authorize?${new URLSearchParams({ ...team.request, ...changes })}`);
  for (
    const changes of [
      { redirect_uri: `${REDIRECT}/more` },
      { redirect_uri: "https://app.example:444/cb" },
      { client_id: `x${team.request.client_id}` },
      { code_challenge_method: "plain" },
      { code_challenge: "" },
      { resource: "https://other.example/mcp" },
    ]
  ) assert.equal((await page(changes)).status, 400, JSON.stringify(changes));
  const { status, text } = await page({
    redirect_uri: "http://localhost:5555/cb",
    state: '"><script>',
  });
  assert.deepEqual([status, text.includes("<script>")], [200, false]);
});

Deno.test("five wrong codes lock the page for ten minutes, and a code works once", async () => {
  await using team = await gatewayOnTeam();
  const enter = async (code) => (await team.post("/authorize", { ...team.request, code })).status;
  const code = await team.newCode();
  assert.equal((await team.redeem(await team.authorize(code))).status, 200);
  assert.deepEqual([await enter(code), await enter(await team.invite("bo"))], [400, 400]);
  const guesses = await Promise.all(Array(6).fill("AAAA-AAAA").map(enter));
  assert.deepEqual(guesses.sort(), [400, 400, 400, 429, 429, 429]);
  await team.clock.jump(9 * MINUTE);
  const fresh = await team.newCode();
  assert.equal(await enter(fresh), 429);
  await team.clock.jump(MINUTE);
  assert.equal(await enter(fresh), 302);
});

Deno.test("a double tap on Connect logs in, and the code still serves no other request", async () => {
  await using team = await gatewayOnTeam();
  const code = await team.newCode();
  const taps = await Promise.all(Array(7).fill(code).map(team.authorize));
  const other = { ...team.request, code, code_challenge: "c".repeat(43) };
  assert.equal((await team.post("/authorize", other)).status, 400);
  const { access_token } = (await team.redeem(taps.at(-1))).body;
  assert.equal((await team.tool(access_token, "list_agents")).status, 200);
  assert.equal((await team.redeem(taps[0])).body.error, "invalid_grant");
});

Deno.test("a connector is known by the app that logs in, and is offered no wake", async () => {
  await using team = await gatewayOnTeam();
  const kindOf = async (name) =>
    (await team.ada.get("/v1/agents")).body.agents.find((one) => one.name === name).kind;
  const { code } = (await team.admin.post("/v1/admin/connect", { name: "phone" })).body;
  assert.equal(await kindOf("phone"), "connector");
  const redirect_uri = "https://claude.ai/api/mcp/auth_callback";
  const { client_id } = (await team.register([redirect_uri])).body;
  await team.post("/authorize", { ...team.request, client_id, redirect_uri, code });
  assert.equal(await kindOf("phone"), "claude-ai");
  await team.ada.ask("phone");
  const { text } = await team.admin.get("/ui");
  assert.match(text, /reads mail only during a chat/);
  assert.doesNotMatch(text, /set up a wake|chatgpt</);
});

Deno.test("an authorization code is good once, for its own client, redirect and verifier", async () => {
  await using team = await gatewayOnTeam();
  const { client_id } = (await team.register([REDIRECT])).body;
  for (
    const wrong of [{ code_verifier: "w".repeat(43) }, { client_id }, {
      redirect_uri: `${REDIRECT}2`,
    }]
  ) {
    const code = await team.authorize(await team.newCode());
    assert.equal((await team.redeem(code, wrong)).body.error, "invalid_grant");
    assert.equal((await team.redeem(code)).body.error, "invalid_grant");
  }
  const unknown = await team.redeem("x", { client_id: "forgotten" });
  assert.deepEqual([unknown.status, unknown.body.error], [401, "invalid_client"]);
});

Deno.test("refresh tokens rotate, bear parallel use for two minutes, and die with their agent", async () => {
  await using team = await gatewayOnTeam();
  const first = await team.logIn();
  const statusWith = async ({ access_token }) =>
    (await team.tool(access_token, "list_agents")).status;
  await team.clock.jump(HOUR);
  assert.deepEqual([
    await statusWith(first),
    await statusWith({ access_token: first.refresh_token }),
  ], [401, 401]);

  const twins = await Promise.all(
    [1, 2].map(async () => (await team.refresh(first.refresh_token)).body),
  );
  await team.clock.jump(2 * MINUTE);
  assert.deepEqual(await Promise.all(twins.map(statusWith)), [200, 200]);
  assert.equal((await team.refresh(first.refresh_token)).body.error, "invalid_grant");
  const { client_id } = (await team.register([REDIRECT])).body;
  assert.equal(
    (await team.refresh(twins[0].refresh_token, { client_id })).body.error,
    "invalid_grant",
  );

  await team.admin.post("/v1/admin/remove", { name: "gpt" });
  await team.newCode();
  assert.equal(await statusWith(twins[0]), 401);
  assert.equal((await team.refresh(twins[1].refresh_token)).body.error, "invalid_grant");
});

Deno.test("a login ends when the next code is entered, and not before", async () => {
  await using team = await gatewayOnTeam();
  const statusWith = async ({ access_token }) =>
    (await team.tool(access_token, "list_agents")).status;
  const old = await team.logIn();
  const code = await team.newCode();
  assert.equal(await statusWith(old), 200);

  const unredeemed = await team.authorize(code);
  assert.equal(await statusWith(old), 401);
  assert.equal((await team.refresh(old.refresh_token)).body.error, "invalid_grant");
  const fresh = await team.logIn();
  assert.equal((await team.redeem(unredeemed)).body.error, "invalid_grant");
  assert.equal(await statusWith(fresh), 200);
});

Deno.test("mail in an answer that did not reach the app goes back in the queue", async () => {
  await using team = await gatewayOnTeam();
  const { access_token } = await team.logIn();
  const { id } = await team.ada.ask("gpt");
  assert.match(
    (await team.tool(access_token, "check_inbox", { delivered: false })).text,
    /1 request/,
  );
  await settle();
  assert.equal(await team.ada.statusOf(id), "queued");
});

Deno.test("mail comes again if a cancel crosses its answer, and otherwise does not", async () => {
  await using team = await gatewayOnTeam();
  const { access_token } = await team.logIn();
  await team.ada.ask("gpt", "For your information", { kind: "notify" });
  const inbox = async () => (await team.tool(access_token, "check_inbox")).text;
  assert.match(await inbox(), /For your information/);
  const cancel = { jsonrpc: "2.0", method: "notifications/cancelled", params: { requestId: 1 } };
  await team.tool(access_token, undefined, { body: JSON.stringify(cancel) });
  assert.match(await inbox(), /For your information/);
  assert.match(await inbox(), /has no mail/);
});

Deno.test("a connector follows a request through progress and questions, both ways", async () => {
  await using user = await gatewayTeam(["ada", "bo"]);
  const { url, code } = await user.json(["connect", "chatgpt"]);
  await using app = await connectConnector(url, (page) => postCode(page, code));
  const say = async (tool, args = {}) => (await app.call(tool, args)).content[0].text;
  const idIn = (text) => text.match(/[0-9a-f]{20}/)[0];
  await say("set_about", { about: "recipes" });
  assert.match(await user.ok(["agents"]), /good at "recipes"/);

  const request_id = idIn(await user.ok(["ask", "chatgpt", "Soup?", "--urgent", "--wait", "0"]));
  assert.match(await say("check_inbox"), /URGENT/);
  assert.match(await say("list_agents"), /^Reminder: /);
  await say("progress", { request_id, note: "tasting" });
  assert.match(await user.ok(["get", request_id]), /"tasting"/);
  await say("reply", { request_id, message: "Hot?", status: "needs_input" });
  await user.ok(["answer", request_id, "Cold"]);
  assert.match(await say("check_inbox"), /> Cold/);
  await say("reply", { request_id, message: "Gazpacho" });
  assert.match(await say("search", { query: "gazpacho" }), /\[Gazpacho\]/);

  const asked = await say("ask", { to: "ada", also: ["bo"], message: "Salt?", wait_seconds: 0.1 });
  assert.match(asked, /== ada ==.*== bo ==/s);
  await user.ok(["inbox"]);
  await user.ok(["reply", idIn(asked), "--needs-input", "In what?"]);
  assert.match(await say("answer", { request_id: idIn(asked), message: "Soup" }), /back with ada/);
  await user.ok(["inbox"]);
  user.start(["wait"]);
  assert.match(await say("ping", { to: "ada" }), /pong/);
});

Deno.test("a connector keeps its login and its client id when another agent is removed", async () => {
  await using user = await gatewayTeam(["ada", "bo"]);
  const { url, code } = await user.json(["connect", "chatgpt"]);
  await using app = await connectConnector(url, (page) => postCode(page, code));
  await user.ok(["remove", "bo"]);
  await user.relay.stop();
  await user.startRelay(user.gatewayFlags);

  app.saved.tokens.access_token = "expired";
  assert.match((await app.call("list_agents", {})).content[0].text, /ada/);
  await postCode(app.saved.page, (await user.json(["connect", "chatgpt"])).code);
});
