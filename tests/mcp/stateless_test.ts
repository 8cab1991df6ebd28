/** MCP revision 2026-07-28, which has no handshake and no ping. */
import assert from "node:assert/strict";
import { Client, StreamableHTTPClientTransport } from "@modelcontextprotocol/client";
import { StdioClientTransport } from "@modelcontextprotocol/client/stdio";
import { readLaunches } from "../../client/setup/launch_records.ts";
import { connectConnector, gatewayTeam, postCode } from "../support/connector.ts";
import { account, localTeam, TINCAN } from "../support/processes.ts";
import { eventually } from "../support/scratch.ts";

const REVISION = "2026-07-28";

/** The SDK's current client. By default it speaks nothing older. */
async function connect(transport, name = "test-app", mode = { pin: REVISION }) {
  const client = new Client({ name, version: "1" }, { versionNegotiation: { mode } });
  await client.connect(transport);
  const text = async (name, args = {}) =>
    (await client.callTool({ name, arguments: args })).content[0].text;
  return { client, text, [Symbol.asyncDispose]: () => client.close() };
}

function stdio(user, args, env = {}) {
  const [command, ...rest] = [...TINCAN, "mcp", ...args];
  return new StdioClientTransport({
    command,
    args: rest,
    env: { ...user.env, ...env },
    cwd: user.home,
  });
}

Deno.test("with no handshake, mail is read at the app's next call, and otherwise comes again", async () => {
  await using user = await localTeam();
  await user.ok(["send", "bo", "A notice."]);
  {
    const transport = stdio(user, ["--agent", "bo"]);
    await using app = await connect(transport);
    const [{ onmessage }, requests] = [transport, []];
    transport.onmessage = (message) => {
      if (message.method) requests.push(message);
      onmessage(message);
    };
    assert.match(await app.text("check_inbox"), /A notice/);
    await app.client.listTools();
    assert.deepEqual(requests, []);
  }
  {
    await using app = await connect(stdio(user, ["--agent", "bo"]));
    await app.client.listen({ toolsListChanged: true });
    assert.match(await app.text("check_inbox"), /A notice/);
    assert.match(await app.text("check_inbox"), /has no mail/);
  }
  assert.doesNotMatch(await user.ok(["inbox", "--agent", "bo"]), /A notice/);
  const [launch] = readLaunches(`${user.configDir}/bo.json`);
  assert.deepEqual([launch.app, launch.initialized, launch.called_tool], ["test-app", true, true]);
});

Deno.test("with no handshake, a session joins home and shows that it has its tools", async () => {
  await using user = account();
  const TINCAN_READY_FILE = `${user.home}/ready`;
  await using app = await connect(stdio(user, ["--app", "codex"], { TINCAN_READY_FILE }));
  assert.match(app.client.getInstructions(), /never ask twice/);
  const { experimental } = app.client.getServerCapabilities();
  assert.deepEqual(experimental["codex/tool-catalog-cache"], { cacheable: false });
  assert.throws(() => Deno.statSync(TINCAN_READY_FILE));
  await app.client.listTools();
  Deno.statSync(TINCAN_READY_FILE);
  await eventually(async () => /^codex/m.test(await user.ok(["who"])));
});

Deno.test("a known app, or one with a channel, is led to the handshake", async () => {
  await using user = account();
  const revisionOf = async (name, args) => {
    await using app = await connect(stdio(user, args), name, "auto");
    return app.client.getNegotiatedProtocolVersion();
  };
  assert.equal(await revisionOf("test-app", []), REVISION);
  assert.equal(await revisionOf("claude-code", []), "2025-11-25");
  assert.equal(await revisionOf("test-app", ["--channel"]), "2025-11-25");
});

Deno.test("the gateway serves the revision, and the name in a request picks the result's limit", async () => {
  await using user = await gatewayTeam(["ada"]);
  const { url, code } = await user.json(["connect", "chatgpt"]);
  await using login = await connectConnector(url, (page) => postCode(page, code));
  const headers = { Authorization: `Bearer ${login.saved.tokens.access_token}` };
  for (const [name, isWhole] of [["test-app", true], ["codex-mcp-client", false]]) {
    const transport = new StreamableHTTPClientTransport(new URL(url), { requestInit: { headers } });
    await using app = await connect(transport, name);
    const body = `${name} ${"word ".repeat(3000)}`.trim();
    await user.ok(["send", "chatgpt", body]);
    const text = await app.text("check_inbox");
    assert.deepEqual([text.includes(`> ${name} word`), text.includes(body)], [true, isWhole]);
    assert.match(await app.text("check_inbox"), /has no mail/);
  }
});
