import assert from "node:assert/strict";
import { dirname } from "node:path";
import { saveLaunch } from "../../client/setup/launch_records.ts";
import { fakeTailscale, node } from "../support/fake_tailscale.ts";
import { account, localTeam } from "../support/processes.ts";
import { writeFile } from "../support/scratch.ts";

async function doctor(user, args = []) {
  const { code, stdout } = await user.run(["doctor", "--json", ...args]);
  const report = JSON.parse(stdout);
  assert.equal(code, report.ok ? 0 : 1);
  assert.doesNotMatch(stdout, /hunter2/);
  const problems = report.checks.filter(({ status }) => status !== "ok");
  for (const { fix } of problems) assert.ok(fix, "every problem has a fix");
  return { ...report, problems };
}

const entry = (more) => ({ command: "tincan", args: ["mcp"], env: { KEY: "hunter2" }, ...more });
const servers = (entries) => ({ mcpServers: entries });

Deno.test("the doctor follows the path from the config to the relay, and says where it breaks", async () => {
  await using user = account();
  const failing = async () =>
    (await doctor(user)).problems.filter((p) => p.status === "fail").map((p) => p.name);
  assert.deepEqual(await failing(), ["config"]);
  const relay = await user.startRelay();
  await user.join("ada", relay);

  Deno.chmodSync(`${user.configDir}/client.json`, 0o644);
  const { ok, checks, problems, launches } = await doctor(user);
  assert.deepEqual([ok, launches], [true, undefined]);
  assert.equal(
    checks.filter(({ name, status }) => /self-test/.test(name) && status === "ok").length,
    2,
  );
  await user.shell(problems[0].fix);
  assert.match(await user.ok(["doctor"]), /^ok +config: ada.*\nok +relay: .*\nok +relay moves/);

  await user.ok(["remove", "ada"]);
  assert.deepEqual(await failing(), ["relay"]);
});

Deno.test("each kind of broken entry, in each app's own format, gets its own diagnosis", async () => {
  await using user = await localTeam(["ada"]);
  user.putTincanOnPath();
  const support = dirname(user.configDir).slice(user.home.length + 1);
  const files = {
    ".claude.json": {
      projects: {
        "/one": { ...servers({ tincan: entry() }), disabledMcpServers: ["tincan"] },
        "/two": servers({ tincan: entry({ env: { TINCAN_CONFIG: "/no/such.json" } }) }),
      },
    },
    ".codex/config.toml": '[mcp_servers.agent-tincan]\r\ncommand = "tincan"\r\nargs = ["mcp"]\r\n',
    ".config/opencode/opencode.jsonc":
      '// mine\n{"mcp": {"tincan": {"command": ["/gone/tincan", "mcp"]},}}',
    ".gemini/settings.json": servers({
      tincan: entry(),
      files: { command: "x", args: ["/src/tincan"] },
    }),
    ".gemini/mcp-server-enablement.json": { tincan: { enabled: false } },
    ".openclaw/openclaw.json": "{mcp: {servers: {tincan: {command: 'tincan mcp'}}}}",
    ".hermes/config.yaml": "mcp_servers:\n  tincan:\n    command: tincan\n    args: serve\n",
    [`${support}/Claude/claude_desktop_config.json`]: `\ufeff${
      JSON.stringify(servers({ "Agent Tincan": entry() }))
    }`,
    ".cursor/mcp.json": servers({ tincan: entry(), "agent-tincan": entry() }),
    ".vscode/mcp.json": { servers: { tincan: entry({ command: "${userHome}/bin/tincan" }) } },
    "extra.json": servers({ tincan: entry({ command: "~/bin/tincan" }) }),
    "broken.yaml": "key: hunter2\n  : [",
  };
  for (const [path, content] of Object.entries(files)) writeFile(`${user.home}/${path}`, content);

  const { problems } = await doctor(user, ["--config", "extra.json", "--config", "broken.yaml"]);
  const expected = [
    /claude.json is disabled/,
    /claude.json uses a TINCAN_CONFIG that no agent has joined with/,
    /claude_desktop_config.json has a space in its name/,
    /config.toml lacks default_tools_approval_mode/,
    /mcp.json is a duplicate of "agent-tincan"/,
    /mcp.json is a duplicate of "tincan"/,
    /settings.json is disabled, in .*enablement.json/,
    /config.yaml lacks the argument "mcp"/,
    /openclaw.json has "mcp" in its command/,
    /opencode.jsonc runs \/gone\/tincan, which does not exist/,
    /extra.json runs ~\/bin\/tincan, but apps need an absolute path/,
    /broken.yaml has a syntax error at line \d/,
    /Claude Desktop cannot read .* byte order mark/,
    /has never started tincan mcp/,
  ];
  const details = problems.map(({ detail }) => detail).filter((detail) =>
    !/another copy|lacks --app/.test(detail)
  );
  assert.equal(details.length, expected.length, details.join("\n"));
  expected.forEach((pattern, at) => assert.match(details[at], pattern));
});

Deno.test("each app's file is held to that app's own dialect of JSON", async () => {
  await using user = account();
  user.putTincanOnPath();
  const member = JSON.stringify(servers({ tincan: entry() })).slice(1, -1);
  const cases = [
    [`{\n// hunter2\n${member}}`, "a comment near line 2", ["Claude Code"]],
    [`{\n\n${member},}`, "a trailing comma near line 3", ["Claude Code", "Gemini CLI"]],
    [`\ufeff{${member}}`, "the byte order mark", ["Gemini CLI"]],
    [`{'a': 1, ${member}}`, "what is not JSON near line 1", ["Claude Code", "Gemini CLI"]],
  ];
  for (const [text, fault, apps] of cases) {
    for (const file of [".claude.json", ".gemini/settings.json", ".openclaw/openclaw.json"]) {
      writeFile(`${user.home}/${file}`, text);
    }
    const found = (await doctor(user)).problems.filter(({ detail }) => /cannot read/.test(detail));
    assert.deepEqual(found.map(({ detail }) => detail.split(" cannot")[0]), apps);
    for (const { status, detail } of found) {
      assert.ok(status === "fail" && detail.includes(fault), detail);
    }
  }
  assert.match(await user.ok(["setup", "gemini", "--print"]), /Gemini CLI cannot read/);
});

Deno.test("a dead proxy from the environment is named, unless the relay is exempt from it", async () => {
  const closed = Deno.listen({ hostname: "127.0.0.1", port: 0 });
  const dead = `127.0.0.1:${closed.addr.port}`;
  closed.close();
  await using user = account({ HTTP_PROXY: `http://me:hunter2@${dead}` });
  writeFile(`${user.configDir}/client.json`, { relay: `http://${dead}`, agent: "ada" });
  const relayCheck = async () => (await doctor(user)).problems.find(({ name }) => name === "relay");
  const { detail, fix } = await relayCheck();
  assert.match(detail, /through HTTP_PROXY=http:..127.0.0.1:\d+ /);
  assert.match(fix, /unset HTTP_PROXY, or add 127.0.0.1 to NO_PROXY/);
  user.env.no_proxy = "example.com, 127.0.0.0/8";
  assert.doesNotMatch(JSON.stringify(await relayCheck()), /proxy/i);
});

Deno.test("a pasted fix repairs the entry as its own agent, and leaves the rest of the file", async () => {
  await using user = await localTeam();
  const path = `${user.home}/.cursor/mcp.json`;
  const asBo = { command: "tincan mcp", env: { TINCAN_CONFIG: `${user.configDir}/bo.json` } };
  writeFile(
    path,
    `// my servers\n${JSON.stringify(servers({ other: { command: "x" }, "my tincan": asBo }))}`,
  );
  const { fix } = (await doctor(user)).problems[0];
  assert.match((await user.shell(fix)).stdout, /cursor now acts as bo/);

  const repaired = Deno.readTextFileSync(path);
  assert.match(repaired, /^\/\/ my servers\n.*"other".*"agent-tincan".*bo\.json/s);
  assert.deepEqual((await doctor(user)).problems, []);
  await user.shell(fix);
  assert.equal(Deno.readTextFileSync(path), repaired);
});

Deno.test("a gated relay on this machine is noticed, wherever its state and its address are", async () => {
  await using user = account();
  await using daemon = fakeTailscale({
    socket: `${user.home}/ts.sock`,
    nodes: { "127.0.0.1": node("box") },
  });
  // Like an own node's, this address is on no interface. Only Linux lets it be bound.
  if (Deno.build.os === "linux") daemon.addresses = ["127.0.0.2"];
  writeFile(`${user.home}/elsewhere/approval.json`, { gate: { ada: { from: "*" } } });
  const relay = await user.startRelay(["--state-dir", "elsewhere", "--port", "0"]);
  const { code } = await user.json(["invite", "ada", "--socket", "elsewhere/admin.sock"]);
  await user.ok(["join", code, "--relay", relay.url]);

  const { status, detail } = (await doctor(user)).checks.find(({ name }) => /gates/.test(name));
  assert.equal(status, "warn");
  assert.match(detail, /^the relay runs on this machine/);
});

Deno.test("the doctor names the faults in the relay's settings and in an allowlist", async () => {
  await using user = account();
  const relay = await user.startRelay();
  const gates = `${dirname(relay.url.replace("unix://", ""))}/approval.json`;
  const found = async (pattern) =>
    (await doctor(user)).problems.filter(({ name }) => pattern.test(name))
      .map(({ status, detail }) => `${status} ${detail}`).join("\n");
  writeFile(gates, '{"gate":{},}');
  assert.match(await found(/relay settings/), /^fail .*approval.json is not valid JSON/);

  for (const name of ["ada", "history"]) await user.join(name, relay);
  assert.match(
    await user.ok(["ask", "history", "Hello"]),
    /held, because .*approval.json has a fault/,
  );
  assert.match(await user.ok(["held"]), /Held by a fault in approval.json/);
  writeFile(gates, { gate: { history: { from: ["adda"] } } });
  writeFile(`${user.configDir}/history-allow.txt`, "- ada\n- nobody");
  assert.match(await found(/relay settings/), /^warn .+ names "adda".*mean "ada"\?\)$/);
  assert.match(await found(/allowlist/), /^warn .+history-allow.txt names "nobody"/);
});

Deno.test("an agent without admin access learns only that the settings have a fault", async () => {
  await using user = account();
  await using daemon = fakeTailscale({
    socket: `${user.home}/ts.sock`,
    nodes: { "127.0.0.1": node("box") },
  });
  daemon.addresses = ["127.0.0.1"];
  writeFile(`${user.home}/elsewhere/approval.json`, { gate: { ada: { from: ["stranger"] } } });
  const relay = await user.startRelay(["--state-dir", "elsewhere", "--port", "0"]);
  const { code } = await user.json(["invite", "ada", "--socket", "elsewhere/admin.sock"]);
  await user.ok(["join", code, "--relay", relay.url]);
  const report = JSON.stringify(await doctor(user));
  assert.match(report, /have a fault, which only the owner may see/);
  assert.doesNotMatch(report, /stranger/);
});

Deno.test("an app that starts the server but never speaks to it is found out", async () => {
  await using user = await localTeam(["ada"]);
  for (const pid of [1, 2, 3]) {
    saveLaunch(`${user.configDir}/client.json`, { started_at: new Date().toISOString(), pid });
  }
  const { status, detail } = (await doctor(user)).problems.at(-1);
  assert.deepEqual([status, /never initialized it/.test(detail)], ["fail", true]);
});

Deno.test("setup --print changes nothing, and setup names an app that is missing", async () => {
  await using user = await localTeam(["ada"]);
  assert.match(
    await user.ok(["setup", "codex", "--print"]),
    /^In .*config.toml: add the server\n\[mcp_servers.agent-tincan\]\n.*"mcp", "--app", "codex", "--wake"\].*TINCAN_CONFIG.*approve.*listen --run codex\nNothing/s,
  );
  assert.throws(() => Deno.statSync(`${user.home}/.codex`), Deno.errors.NotFound);
  await user.fails(["setup", "codex"], /codex is not on PATH/, {
    env: { PATH: `${user.home}/bin` },
  });
  await user.fails(["setup", "codx"], /did you mean "codex"/);
});

Deno.test("setup takes only its own names off an app's list of disabled servers", async () => {
  await using user = await localTeam(["ada"]);
  user.putOnPath(["claude"], "");
  const broken = servers({ tincan: { command: "tincan" } });
  const project = { ...broken, disabledMcpServers: ["tincan", "mail"] };
  writeFile(`${user.home}/.claude.json`, { ...broken, projects: { [user.home]: project } });
  await user.ok(["setup", "claude-code"]);
  const { mcpServers, ...rest } = JSON.parse(Deno.readTextFileSync(`${user.home}/.claude.json`));
  assert.deepEqual(Object.keys(mcpServers), ["agent-tincan"]);
  assert.deepEqual(rest, {
    projects: { [user.home]: { mcpServers: {}, disabledMcpServers: ["mail"] } },
  });
});

Deno.test("setup leaves another program's server that only has tincan in its name", async () => {
  await using user = await localTeam(["ada"]);
  const path = `${user.home}/.cursor/mcp.json`;
  const others = {
    "tincan-lrs": entry({ command: "npx", args: ["tincan-lrs-mcp"] }),
    courses: entry({ command: "/opt/tincan-xapi", args: [] }),
  };
  writeFile(path, servers({ ...others, old: entry({ command: "/gone/tincan", args: [] }) }));
  await user.ok(["setup", "cursor"]);
  const { "agent-tincan": added, ...rest } = JSON.parse(Deno.readTextFileSync(path)).mcpServers;
  assert.deepEqual([rest, added.args.slice(-3)], [others, ["mcp", "--app", "cursor"]]);
});
