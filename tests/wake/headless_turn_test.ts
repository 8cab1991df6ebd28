import assert from "node:assert/strict";
import { inCmux } from "../../client/apps/claude_code/run.ts";
import { runSupport as claude } from "../../client/apps/claude_code/turn.ts";
import { runSupport as codex } from "../../client/apps/codex/turn.ts";
import { commandStep } from "../../client/apps/run_steps.ts";
import { account } from "../support/processes.ts";
import { scratchDir, writeFile } from "../support/scratch.ts";
import { takeTurn } from "../support/turns.ts";

/** An account with a stand-in for both apps. */
function accountWithApp(script) {
  const user = account();
  user.putOnPath(["claude", "codex"], `printf '%s\\0' "$@" >args\n${script}`);
  Object.assign(user.env, {
    CLAUDE_CONFIG_DIR: `${user.home}/.claude`,
    CODEX_HOME: `${user.home}/.codex`,
  });
  const read = (name) => Deno.readTextFileSync(`${user.home}/${name}`);
  return {
    home: user.home,
    read,
    args: () => read("args").split("\0").slice(0, -1),
    turn: (support, settings) => takeTurn(support, user, { dir: user.home, ...settings }),
    [Symbol.asyncDispose]: user[Symbol.asyncDispose],
  };
}

const printing = (...events) => `cat <<'END'\n${events.map(JSON.stringify).join("\n")}\nEND`;

const PROMPT = `--help /clear @.env ${"é".repeat(128 * 1024)}`;

Deno.test("a step names programs and files, and no other word", () => {
  using dir = scratchDir();
  writeFile(`${dir.path}/src/a b.ts`, "");
  const steps = {
    "npm test && git commit -am 'hunter2'": "npm test; git commit …",
    "cat > 'src/a b.ts' <<EOF\nhunter2\nEOF": "cat … src/a b.ts",
    "/bin/bash -lc 'cat <<'\"'EOF'\"'\nhunter2\nEOF'": "cat",
    "TOKEN='hunter2 hunter2' curl -H \"Key: hunter2\" https://u:hunter2@a.test": "curl …",
    "echo 'one\nhunter2' | tee x 2>&1": "echo …; tee …",
    'echo "a \\" ; hunter2': "echo …",
    "mysql -phunter2 # note; hunter2": "mysql …",
    "python3 - <<< hunter2": "python3 …",
    "words=(one\nhunter2)": "a command",
  };
  for (const [line, step] of Object.entries(steps)) {
    assert.equal(commandStep(line, dir.path), `Running ${step}`);
  }
});

Deno.test("Codex gets its prompt as input, and the owner's arguments before `resume`", async () => {
  const change = { id: "1", type: "file_change", changes: [{ path: "src/a.ts" }] };
  await using user = accountWithApp(`cat >input\n${
    printing(
      { type: "thread.started", thread_id: "t1" },
      { type: "item.started", item: change },
      { type: "item.completed", item: change },
      { type: "item.completed", item: { type: "agent_message", text: "Not logged in, I hear." } },
      { type: "turn.completed" },
    )
  }`);
  const end = await user.turn(codex, { prompt: PROMPT, conversation: "t1", args: ["-m", "big"] });
  assert.equal(user.read("input"), PROMPT);
  assert.match(user.args().join(" "), /^exec --sandbox read-only .* -m big .* resume t1 -$/);
  assert.ok(user.args().includes("mcp_servers.agent-tincan.required=true"));
  assert.deepEqual(
    [end.conversation, end.steps, end.lastWords, end.problem],
    ["t1", ["Editing src/a.ts"], "Not logged in, I hear.", undefined],
  );
});

Deno.test("Codex's other servers are off, and the user's own entry cannot change ours", async () => {
  await using user = accountWithApp("");
  const config = (entry) =>
    writeFile(
      `${user.home}/.codex/config.toml`,
      `[mcp_servers.files]\ncommand = "x"\n[mcp_servers.agent-tincan]\ncommand = "y"\n${entry}`,
    );
  const servers = async () => {
    await user.turn(codex);
    const text = user.args().join("\n");
    return [/"([\w-]+)"=\{"enabled"=false/g, /mcp_servers\.([\w-]+)\.required/g]
      .map((pattern) => [...text.matchAll(pattern)].map(([, name]) => name));
  };
  config("enabled = false");
  assert.deepEqual(await servers(), [["files"], ["agent-tincan"]]);
  config('env = { TINCAN_AGENT = "other" }');
  assert.deepEqual(await servers(), [["files", "agent-tincan"], ["run-agent-tincan"]]);
});

Deno.test("a claude that reads its input to the end gets it, whether or not it speaks first", async () => {
  const init = printing({ type: "system", subtype: "init", session_id: "s1" });
  for (const script of [`cat >input\n${init}`, `${init}\ncat >input`]) {
    await using user = accountWithApp(script);
    const end = await user.turn(claude, { prompt: PROMPT });
    const { message, client_composed } = JSON.parse(user.read("input").split("\n").at(-2));
    assert.deepEqual([message.content, client_composed, end.conversation], [PROMPT, true, "s1"]);
    assert.doesNotMatch(user.args().join(" "), /é/);
  }
});

Deno.test("Claude Code keeps the user's sign-in and bans, and the owner's settings, but no more", async () => {
  await using user = accountWithApp('while [ "$1" != --settings ]; do shift; done; cp "$2" used');
  writeFile(`${user.home}/.claude/settings.json`, {
    env: { ANTHROPIC_API_KEY: "hunter2" },
    permissions: { allow: ["Bash"], deny: ["Read(./.env)"], defaultMode: "bypassPermissions" },
    sandbox: { excludedCommands: ["git *"] },
    hooks: { PreToolUse: [] },
  });
  await user.turn(claude, { args: ['--settings={"permissions":{"allow":["WebSearch"]}}'] });
  const { env, permissions, sandbox, hooks } = JSON.parse(user.read("used"));
  assert.deepEqual([env, hooks, sandbox.excludedCommands], [
    { ANTHROPIC_API_KEY: "hunter2" },
    undefined,
    undefined,
  ]);
  const deny = ["Read(./.env)", "Agent(isolation:*)"];
  assert.deepEqual(permissions, { allow: ["WebSearch"], deny, ask: [] });
  assert.doesNotMatch(user.args().join(" "), /hunter2|WebSearch"/);
});

Deno.test("an app that cannot work says why, even if a child keeps its output open", async () => {
  for (const [support, fix] of [[claude, /claude auth login/], [codex, /codex login/]]) {
    await using user = accountWithApp("echo Not logged in; exit 3");
    const { exitCode, lastWords, problem } = await user.turn(support, { prompt: PROMPT });
    assert.deepEqual([exitCode, lastWords], [3, "Not logged in"]);
    assert.match(problem, fix);
  }
  await using user = accountWithApp("sleep 60 2>&- & echo $! >pid; exit 4");
  assert.equal((await user.turn(codex)).exitCode, 4);
  Deno.kill(Number(user.read("pid")));
});

Deno.test("an argument that would replace the access is a problem", async () => {
  const problems = (support, ...args) => support.problems({ dir: "/", access: "read", args });
  assert.match((await problems(codex, "--sandbox=danger-full-access"))[0], /use --access/);
  assert.match((await problems(claude, "--dangerously-skip-permissions"))[0], /use --access/);
  assert.deepEqual(await problems(codex, "--model", "big"), []);
});

Deno.test("cmux's socket mode is diagnosed", () => {
  for (
    const error of [
      "Error: ERROR: Access denied - only processes started inside cmux can connect",
      "Error: Failed to write to socket (Broken pipe, errno 32)",
      "Error: Socket not found at /tmp/cmux.sock",
    ]
  ) assert.match(inCmux.diagnose(error), /socket mode.*socketControlMode/);
  assert.equal(inCmux.diagnose("no such folder"), undefined);
});
