import assert from "node:assert/strict";
import { connectMcp } from "../support/mcp_client.ts";
import { localTeam } from "../support/processes.ts";
import { eventually } from "../support/scratch.ts";

async function teamWithMail() {
  const user = await localTeam();
  await user.ok(["ask", "bo", "a secret", "--wait", "0"]);
  return user;
}

/** Runs a preset once, with stand-ins for its programs, and gives the arguments it used. */
async function presetArguments(user, preset, env = {}) {
  user.putOnPath(["codex", "claude", "cmux"], 'printf "%s\\0" "$@"');
  const { stdout, stderr } = await user.run(
    ["listen", "--run", preset, "--once", "--agent", "bo"],
    { env },
  );
  assert.doesNotMatch(stdout, /dangerous|bypass|danger-full|skip-permissions|a secret/i);
  return { args: stdout.split("\0").slice(0, -1), stderr };
}

Deno.test("the command runs as the listening agent, and --once gives its exit code", async () => {
  await using user = await teamWithMail();
  user.putTincanOnPath();
  const exec = 'echo "count=$TINCAN_WAITING"; tincan inbox; exit 7';
  const { code, stdout } = await user.run(["listen", "--agent", "bo", "--exec", exec, "--once"]);
  assert.deepEqual([code, stdout.split("\n", 2)], [7, ["count=1", "bo has 1 request."]]);
  await user.fails(["listen"], /exactly one of --exec, --run and --session/);
  await user.fails(["listen", "--run", "cmux"], /cmux is not on PATH/);
});

Deno.test("two listeners never run at once, and stopping one ends all that it started", async () => {
  await using user = await teamWithMail();
  const listen = ["listen", "--agent", "bo", "--exec", "echo started; sleep 600; echo late"];
  const first = user.start(listen);
  await first.says(/started/);
  assert.match((await user.run([...listen, "--once"])).stderr, /skipped/);
  // The output ends only when `sleep`, which shares it, has gone too.
  const { code, stdout } = await first.stop();
  assert.deepEqual([code, stdout], [0, "started\n"]);
});

Deno.test("codex runs in its sandbox, and may write only under the allowed roots", async () => {
  await using user = await teamWithMail();
  const { home } = user;
  for (const dir of ["code/app", "code-private", ".ssh"]) {
    Deno.mkdirSync(`${home}/${dir}`, { recursive: true });
  }
  Deno.symlinkSync(`${home}/.ssh`, `${home}/code/link`);
  const roots = ["code/app/", "code/link", "code/../.ssh", "code-private", "code/absent"];
  const env = {
    TINCAN_CODEX_WRITE_ROOTS: [...roots.map((root) => `${home}/${root}`), "code"].join(":"),
  };

  const { args, stderr } = await presetArguments(user, "codex", env);
  assert.equal(
    args.slice(0, 12).join(" "),
    "exec --sandbox workspace-write -c approval_policy=never " +
      "-c sandbox_workspace_write.network_access=true --skip-git-repo-check " +
      `--cd ${home}/tincan-codex --add-dir ${home}/code/app`,
  );
  assert.equal(args.filter((arg) => arg === "--add-dir").length, 1);
  assert.equal(stderr.match(/may not write/g).length, 5);
  assert.match(args.at(-1), /check_inbox.*tincan history codex --list 20 --all/);

  const other = {
    ...env,
    TINCAN_CODEX_ALLOWED_ROOTS: `${home}/code-private`,
    TINCAN_CODEX_WORKDIR: "~/w",
  };
  const moved = (await presetArguments(user, "codex", other)).args.slice(8, 12);
  assert.deepEqual(moved, ["--cd", `${home}/w`, "--add-dir", `${home}/code-private`]);
});

Deno.test("cmux is given a line that starts claude as the claude preset does", async () => {
  await using user = await teamWithMail();
  const direct = (await presetArguments(user, "claude")).args;
  assert.deepEqual(direct.slice(-2), ["--allowedTools", "mcp__agent-tincan"]);
  const { args } = await presetArguments(user, "cmux");
  assert.equal(args[0], "new-workspace");
  const { stdout } = await user.shell(args[args.indexOf("--command") + 1]);
  assert.deepEqual(stdout.split("\0").slice(0, -1), direct.slice(1));
});

Deno.test("mcp --channel announces mail to its app and claims nothing", async () => {
  await using user = await localTeam();
  await using app = await connectMcp(user, ["--channel", "--agent", "bo"]);
  const notices = [];
  app.client.fallbackNotificationHandler = (notice) => void notices.push(notice);
  assert.deepEqual(app.client.getServerCapabilities().experimental, { "claude/channel": {} });
  await user.ok(["ask", "bo", "a secret", "--wait", "0"]);

  const { method, params } = await eventually(() => notices[0]);
  assert.deepEqual([method, params.meta.from], ["notifications/claude/channel", "ada"]);
  assert.doesNotMatch(params.content, /secret/);
  assert.match(await user.ok(["agents"]), /bo +online +wake=channel .*1 waiting/);
});
