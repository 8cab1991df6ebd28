/**
 * Tests that run on Windows itself: under Wine from windows_test.ts, and natively in the workflow.
 * TINCAN_COMMAND is the program under test, as a JSON list of words.
 */
import assert from "node:assert/strict";
import { join } from "node:path";
import { isAlive } from "../../host/processes.ts";
import { runProgram } from "../../host/programs.ts";

const TINCAN = JSON.parse(Deno.env.get("TINCAN_COMMAND"));

async function until(look) {
  for (const end = Date.now() + 60_000; Date.now() < end;) {
    const found = await look();
    if (found) return found;
    await new Promise((resolve) => setTimeout(resolve, 50));
  }
  assert.fail(`gave up waiting for ${look}`);
}

/** An empty account, whose folder's name needs quoting. `agent` is a program that npm installed. */
function account() {
  const home = Deno.realPathSync(Deno.makeTempDirSync({ prefix: "Zoë O'Neil & Co " }));
  const [bin, project] = [join(home, "bin"), join(home, "billing")];
  const env = {
    USERPROFILE: home,
    APPDATA: join(home, "AppData", "Roaming"),
    LOCALAPPDATA: join(home, "AppData", "Local"),
    // As Git Bash sets it.
    HOME: "/c/elsewhere",
    PATH: `${bin};${Deno.env.get("PATH")}`,
  };
  const running = new Set();
  function write(name, text) {
    Deno.mkdirSync(join(home, name, ".."), { recursive: true });
    Deno.writeTextFileSync(join(home, name), text);
    return join(home, name);
  }
  Deno.mkdirSync(join(project, ".git"), { recursive: true });

  function start(args, options = {}) {
    const child = new Deno.Command(TINCAN[0], {
      args: [...TINCAN.slice(1), ...args],
      cwd: project,
      env,
      stdin: "null",
      stdout: "piped",
      stderr: "piped",
      ...options,
    }).spawn();
    const process = { child, stdout: "" };
    const read = async () => {
      for await (const text of child.stdout.pipeThrough(new TextDecoderStream())) {
        process.stdout += text;
      }
    };
    process.done = Promise.all([child.status, options.stderr ? "" : child.stderr.text(), read()])
      .then(
        ([{ code }, stderr]) => (running.delete(process), { code, stdout: process.stdout, stderr }),
      );
    process.kill = () => (isAlive(child.pid) && child.kill("SIGKILL"), process.done);
    running.add(process);
    return process;
  }
  async function ok(args, options) {
    const { code, stdout, stderr } = await start(args, options).done;
    assert.equal(code, 0, `tincan ${args.join(" ")}\n${stdout}${stderr}`);
    return stdout;
  }
  return {
    ...{ home, project, env, write, start, ok },
    json: async (args) => JSON.parse(await ok([...args, "--json"])),
    read: (name) => Deno.readTextFileSync(join(home, name)),
    has: (name) => [...Deno.readDirSync(join(home, name, ".."))].some((e) => name.endsWith(e.name)),
    /** Installs a script for Node.js with the launchers that npm writes. */
    install(name, script) {
      write(`bin/node_modules/${name}/cli.cjs`, script);
      write(`bin/${name}`, "#!/bin/sh\nexit 1\n");
      write(
        `bin/${name}.cmd`,
        [
          "@ECHO off",
          "SET dp0=%~dp0",
          'IF EXIST "%dp0%\\node.exe" (SET "_prog=%dp0%\\node.exe") ELSE (SET "_prog=node")',
          `"%_prog%"  "%dp0%\\node_modules\\${name}\\cli.cjs" %*`,
        ].join("\r\n"),
      );
    },
    [Symbol.asyncDispose]: () => Promise.all([...running].map(({ kill }) => kill())),
  };
}

Deno.test("racing receivers never share a message, and killed ones lose none", async () => {
  await using user = account();
  // With both outputs piped, five would take every thread that Deno reads with on two cores.
  const receive = () =>
    user.start(["recv", "--as", "worker", "--timeout", "90", "--format", "body"], {
      stderr: "inherit",
    });
  const send = (body) => user.ok(["send", "--to", "worker", "--from", "boss", "--body", body]);
  const parked = async () => (await user.ok(["status"])).match(/worker/);

  // They race to make the room, too.
  const receivers = Array.from({ length: 5 }, receive);
  await until(parked);
  const killed = await Promise.all(receivers.splice(0, 2).map(({ kill }) => kill()));
  assert.deepEqual(killed.map(({ stdout }) => stdout), ["", ""]);
  await Promise.all(["one", "two", "three"].map(send));
  const got = await Promise.all(receivers.map(({ done }) => done));
  assert.deepEqual(got.map(({ stdout }) => stdout.trim()).sort(), ["one", "three", "two"]);

  // This one dies with a message in hand: nobody reads its output, which is too long for a pipe.
  const long = "ünï\r\n".repeat(20_000);
  await user.ok([
    "send",
    "--to",
    "worker",
    "--from",
    "boss",
    "--body-file",
    user.write("long.txt", long),
  ]);
  const stuck = new Deno.Command(TINCAN[0], {
    args: [...TINCAN.slice(1), "recv", "--as", "worker"],
    cwd: user.project,
    env: user.env,
    stdout: "piped",
  }).spawn();
  const output = stuck.stdout.getReader({ mode: "byob" });
  await output.read(new Uint8Array(1));
  stuck.kill("SIGKILL");
  await Promise.all([stuck.status, output.cancel()]);
  assert.equal((await user.json(["recv", "--as", "worker", "--timeout", "45"])).body, long);
  assert.equal((await user.start(["recv", "--as", "worker", "--timeout", "1"]).done).code, 3);
});

Deno.test("listen runs its command in cmd, and a run's whole tree ends with its listener", async () => {
  await using user = account();
  const tincan = TINCAN.map((word) => `"${word}"`).join(" ");
  const script = user.write(
    "hang.js",
    `const args = ["eval", "setInterval(() => {}, 1000)"];
    const { pid } = new Deno.Command(Deno.execPath(), { args, detached: true }).spawn();
    Deno.writeTextFileSync("pids", JSON.stringify([Deno.pid, pid]));`,
  );
  const place = ["--room", user.project, "--as", "worker"];
  const exec = `echo %TINCAN_WAITING% >count && ${tincan} recv --as worker >mail && ` +
    `"${Deno.execPath()}" run -A "${script}"`;
  const listener = user.start(["listen", ...place, "--exec", exec]);
  await user.ok(["send", "--to", "worker", "--from", "boss", "--body", "go"]);
  const pids = JSON.parse(await until(() => user.has("billing/pids") && user.read("billing/pids")));
  assert.equal(user.read("billing/count").trim(), "1");
  assert.equal(JSON.parse(user.read("billing/mail")).body, "go");
  assert.deepEqual(pids.map(isAlive), [true, true]);
  await listener.kill();
  await until(() => !pids.some(isAlive));

  // The next listener settles what that one left.
  await user.ok(["send", "--to", "worker", "--from", "boss", "--body", "again"]);
  assert.equal((await user.start(["listen", ...place, "--once", "--exec", "exit 7"]).done).code, 7);
  assert.deepEqual([...Deno.readDirSync(join(user.home, ".tincan/runs/live"))], []);
});

Deno.test("a program from npm gets its arguments as text, and one in the folder is not run", async () => {
  await using user = account();
  user.install("echo-args", "console.log(JSON.stringify(process.argv.slice(2)))");
  user.write("billing/echo-args.cmd", "@echo planted");
  user.write("bin/plain.bat", "@echo %1");
  const run = (...command) => runProgram(command, { env: user.env, cwd: user.project });
  const args = ['" & echo x > owned & "', "%PATH%", "two\nlines", "a\\", "", "^|!x!"];
  assert.deepEqual(JSON.parse((await run("echo-args", ...args)).stdout), args);
  await assert.rejects(run("plain", args[0]), /plain.bat is a batch file/);
});

/** An ACP agent that answers every request through `tincan reply`. */
const ACP_AGENT = `
const [program, ...words] = ${JSON.stringify(TINCAN)};
require("node:readline").createInterface({ input: process.stdin }).on("line", (line) => {
  const { id, method, params } = JSON.parse(line);
  const request = JSON.stringify(params).match(/Request (\\w+) from/)?.[1];
  if (request) require("node:child_process").execFileSync(program, [...words, "reply", request, process.cwd()]);
  const result = { protocolVersion: 1, agentCapabilities: {}, sessionId: "s", stopReason: "end_turn" };
  if (method && id !== undefined) console.log(JSON.stringify({ jsonrpc: "2.0", id, result }));
});`;

Deno.test("an ask at home starts a run in its workspace, which outlives the asker", async () => {
  await using user = account();
  user.install("agent", ACP_AGENT);
  await user.ok(["workspace", "add", "billing", "~\\billing", "--app", "acp", "--", "agent"]);
  const asked = await user.start(["ask", "acp/billing", "where?", "--wait", "0", "--json"]).done;
  assert.equal(asked.stderr, "");
  const { id } = JSON.parse(asked.stdout).result.request;
  assert.ok((await user.ok(["get", id, "--wait", "45"])).includes(`> ${user.project}`));
});

Deno.test("setup writes Windows' own files, and its entry serves a session at home", async () => {
  await using user = account();
  const file = "AppData/Roaming/Claude/claude_desktop_config.json";
  user.write(file, '{\r\n  "theme": "dark"\r\n}\r\n');
  user.write(".codex/config.toml", 'model = "o3"\r\n');
  user.write(".claude.json", "{}\r\n");
  await user.ok(["setup"]);
  for (const name of [file, ".codex/config.toml", ".claude.json"]) {
    assert.match(user.read(name), /agent-tincan/);
    assert.doesNotMatch(user.read(name), /[^\r]\n/);
  }
  const { checks } = await user.json(["doctor"]);
  assert.deepEqual(
    checks.filter(({ name, status }) => status !== "ok" && name !== "mcp launches"),
    [],
  );

  const { args } = JSON.parse(user.read(".claude.json")).mcpServers["agent-tincan"];
  const server = user.start(args.slice(args.indexOf("mcp")), { stdin: "piped" });
  const stdin = server.child.stdin.getWriter();
  let id = 0;
  async function call(method, params) {
    const line = JSON.stringify({ jsonrpc: "2.0", id: ++id, method, params });
    await stdin.write(new TextEncoder().encode(`${line}\r\n`));
    return await until(() =>
      server.stdout.split("\n").slice(0, -1).find((one) => JSON.parse(one).id === id)
    );
  }
  const clientInfo = { name: "claude-code", version: "1" };
  await call("initialize", { protocolVersion: "2025-06-18", capabilities: {}, clientInfo });
  await call("tools/call", { name: "check_inbox", arguments: {} });
  const asking = user.ok([
    "ask",
    "claude/billing",
    "ready?",
    "--here",
    "--wait",
    "45",
    "--agent",
    "@owner",
  ]);
  const request_id = await until(async () =>
    (await call("tools/call", { name: "check_inbox", arguments: {} })).match(/Request (\w+)/)?.[1]
  );
  await call("tools/call", { name: "reply", arguments: { request_id, message: "all set" } });
  assert.match(await asking, /all set/);
  await stdin.close();
  assert.equal((await server.done).code, 0);
});

Deno.test("history reads a local conversation with Windows' line ends", async () => {
  await using user = account();
  const sessionId = crypto.randomUUID();
  const rows = [["user", "why is the zebra late"], ["assistant", [{
    type: "text",
    text: "Traffic.",
  }]]]
    .map(([type, content], at) => ({
      ...{ type, sessionId, cwd: user.project, uuid: `u${at}`, parentUuid: at ? "u0" : null },
      timestamp: new Date().toISOString(),
      message: { role: type, content },
    }));
  const lines = rows.map((row) => `${JSON.stringify(row)}\r\n`).join("");
  user.write(
    `.claude/projects/${user.project.replace(/[^a-z0-9]/gi, "-")}/${sessionId}.jsonl`,
    lines,
  );
  const here = { cwd: user.project.toLowerCase() };
  assert.match(await user.ok(["history", "claude"], here), /zebra late[^]*Traffic/);
  assert.match(await user.ok(["history", "zebra late"]), /Traffic/);
});

Deno.test("what needs a Unix socket is refused in one sentence that names WSL", async () => {
  await using user = account();
  const commands = ["relay", "peers", "history install", "agents --relay unix:///relay.sock"];
  for (const command of commands) {
    const { code, stderr } = await user.start(command.split(" ")).done;
    assert.match(stderr, /^tincan: [^.\n]+ needs a Unix socket, [^.\n]+ WSL[^.\n]*\n$/);
    assert.equal(code, 1);
  }
});
