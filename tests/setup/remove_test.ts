import assert from "node:assert/strict";
import { existsSync, readdirSync } from "node:fs";
import { account, inTerminal, localTeam } from "../support/processes.ts";
import { writeFile } from "../support/scratch.ts";

const PROGRAMS = [
  "claude",
  "codex",
  "copilot",
  "gemini",
  "hermes",
  "openclaw",
  "opencode",
  "pi",
  "qwen",
];
const read = (path) => Buffer.from(Deno.readFileSync(path)).toString();

function filesOf({ home }) {
  const names = readdirSync(home, { recursive: true })
    .filter((name) => !/tincan-relay/.test(name) && Deno.statSync(`${home}/${name}`).isFile);
  return Object.fromEntries(names.map((name) => [name, read(`${home}/${name}`)]));
}

const HOOK = '{"type": "command", "command": "mine"}';
const STARTS = {
  "no files": {},
  "empty tables": {
    ".claude.json": '{\r\n\t"mcpServers": {},\r\n\t"n": 1.50\r\n}',
    ".claude/settings.json": '{"permissions": {"allow": [ ]}}\n',
    ".codex/config.toml": "[mcp_servers]\n",
    ".gemini/settings.json": '\ufeff{\n  "hooks": {\n    "AfterTool": []\n  }\n}\n',
    ".qwen/settings.json": "{}",
    ".cursor/mcp.json": "",
    ".hermes/config.yaml": "mcp_servers: null # none\nz: 1\n",
    ".openclaw/openclaw.json": "// nothing yet\n",
    ".config/opencode/opencode.jsonc": '{\n  "mcp": {\n    // none\n  },\n}\n',
  },
  "settings of the user's": {
    ".claude.json": '{"n":1}',
    ".claude/settings.json": '{\n  "permissions": {\n    "allow": ["Bash(ls)"]\n  }\n}\n',
    ".codex/config.toml": "model = 'x'\r\n\r\n[mcp_servers.db]\r\ncommand = 'db' # mine",
    ".gemini/settings.json": `{\n  "hooks": {\n    "AfterTool": [{"hooks": [${HOOK}]}]\n  }\n}\n`,
    ".qwen/settings.json": '{\n    "theme": "dark" // mine\n}\n',
    ".cursor/mcp.json": '{"mcpServers": {"two": {"command": "/bin/sh", "args": ["-c", ":"]}}}',
    ".hermes/config.yaml": "# mine\nmodel: x\n\n",
    ".openclaw/openclaw.json": "{mcp: {other: 1,},}",
    ".config/opencode/plugin/mine.ts": "export {};",
  },
};

for (const [name, files] of Object.entries(STARTS)) {
  Deno.test(`setup and then --remove give back every byte, from ${name}`, async () => {
    await using user = account();
    user.putOnPath(PROGRAMS, "exit 1");
    for (const [name, text] of Object.entries(files)) writeFile(`${user.home}/${name}`, text);
    const before = filesOf(user);
    await user.ok(["setup", "--allow-tools"]);
    const after = filesOf(user);
    assert.match(await user.ok(["setup", "--remove", "--print"]), /Would remove .*config.toml/);
    assert.deepEqual(filesOf(user), after);
    await user.ok(["setup", "--remove"]);
    assert.deepEqual(filesOf(user), before);
  });
}

Deno.test("--remove takes one app's listener, and leaves what was added since", async () => {
  await using user = await localTeam();
  user.putOnPath(["codex", "gemini"], "exit 1");
  user.putOnPath(["systemctl"], `echo "$@" >>"$HOME/calls"; echo active`);
  user.putOnPath(["launchctl"], `echo "$@" >>"$HOME/calls"; echo state = running`);
  await user.ok(["setup", "codex"]);
  await user.ok(["setup", "gemini", "--agent", "bo"]);
  const [toml, json] = [`${user.home}/.codex/config.toml`, `${user.home}/.gemini/settings.json`];
  const added = '[projects."/x"]\ntrust_level = "trusted"\n';
  writeFile(toml, read(toml) + added);
  const settings = JSON.parse(read(json));
  settings.hooks.AfterTool[0].hooks.push(JSON.parse(HOOK));
  writeFile(json, settings);
  const services = async () => (await user.json(["service", "status"])).services.map((s) => s.name);

  await user.ok(["setup", "codex", "--remove"]);
  assert.equal(read(toml), added);
  assert.deepEqual(await services(), ["listen-bo"]);
  assert.match(read(`${user.home}/calls`), /(stop|bootout) .*listen-ada/);
  await user.ok(["setup", "gemini", "--remove"]);
  assert.deepEqual(JSON.parse(read(json)), {
    hooks: { AfterTool: [{ hooks: [JSON.parse(HOOK)] }] },
  });
  assert.deepEqual(await services(), []);
});

Deno.test("uninstall lists and asks, keeps data unless told, and always keeps worktrees", async () => {
  await using user = await localTeam(["ada"]);
  user.putOnPath(["codex"], "exit 1");
  await user.ok(["setup", "codex"]);
  await user.ok(["skills", "install"]);
  const work = `${user.home}/.tincan/worktrees/billing`;
  const mail = `${user.home}/.tincan/messages.jsonl`;
  for (const path of [`${work}/.git`, `${work}/new.txt`, mail]) writeFile(path, "x");
  const before = filesOf(user);

  const unasked = await user.run(["uninstall"]);
  assert.match(
    unasked.stdout,
    /removes:[^]*listen-ada[^]*config.toml[^]*SKILL.md[^]*keeps:[^]*mail/,
  );
  assert.match(unasked.stderr, /nothing was removed.*--yes/);
  assert.deepEqual([unasked.code, filesOf(user)], [1, before]);

  const asking = user.spawn(inTerminal(["uninstall"]), { stdin: "open" });
  await asking.says(/Go on\?/);
  await asking.child.stdin.getWriter().write(new TextEncoder().encode("y\n"));
  await asking.says(/is uninstalled/);
  const left = () => Object.keys(filesOf(user)).map((name) => name.split("/").at(-1)).sort();
  assert.deepEqual(left(), [".git", "client.json", "codex", "messages.jsonl", "new.txt"]);

  assert.match((await user.run(["uninstall", "--purge", "-y"])).stderr, /a relay is using it/);
  await user.relay.stop();
  await user.ok(["uninstall", "--purge", "-y"]);
  assert.deepEqual(left(), [".git", "codex", "new.txt"]);
  assert.equal(existsSync(user.stateDir), false);
});

Deno.test("--purge leaves other files in TINCAN_HOME, and all data if an app cannot be edited", async () => {
  await using user = account();
  const env = { TINCAN_HOME: user.home };
  for (const name of ["notes.txt", "messages.jsonl", ".codex/config.toml"]) {
    writeFile(`${user.home}/${name}`, "not [ toml");
  }
  const { code, stderr } = await user.run(["uninstall", "--purge", "--yes"], { env });
  assert.match(stderr, /config.toml has a syntax error/);
  assert.deepEqual([code, Object.keys(filesOf(user)).length], [1, 3]);
  Deno.removeSync(`${user.home}/.codex/config.toml`);
  await user.ok(["uninstall", "--purge", "--yes"], { env });
  assert.deepEqual(Object.keys(filesOf(user)), ["notes.txt"]);
});
