import assert from "node:assert/strict";
import { APPS, teamWithTools } from "./support/coding_apps.ts";
import { scriptedModel } from "./support/scripted_model.ts";

/** How each app's model runs a shell command, and how the app is started in its usual sandbox. */
const SHELLS = {
  claude: {
    call: (command) => ({ tool: "Bash", args: { command, timeout: 600_000 } }),
    start: () => ["claude", "-p", "listen as worker", "--allowedTools", "Bash(tincan *)"],
  },
  codex: {
    call: (cmd) => ({ tool: "exec_command", args: { cmd, login: false, yield_time_ms: 30_000 } }),
    start: (
      more = [],
    ) => ["codex", "exec", "--sandbox", "workspace-write", ...more, "listen as worker"],
  },
};

/** Follows the listen skill for one message. */
const listenOnce = (app) => ({ results }) => {
  const channel = results[0]?.text.match(/"reply_to": "(r-\w+)"/)?.[1];
  if (results.length === 0) return SHELLS[app].call("tincan recv --as worker");
  return channel && results.length === 1
    ? SHELLS[app].call(`tincan reply --channel ${channel} --body done`)
    : { say: "Bye." };
};

/** A repository and a worktree of it, outside /tmp, which Codex's sandbox leaves writable. */
async function projectFor(app, model) {
  const user = await teamWithTools([], [app]);
  APPS[app].configure(user, model);
  user.base = Deno.makeTempDirSync({ dir: "/run" });
  const git = "git -c user.name=t -c user.email=t@example.com";
  await user.shell(
    `cd ${user.base}; git init -q repo; cd repo; ${git} commit -qm x --allow-empty; git worktree add -q ../tree`,
  );
  await user.ok(["skills", "install"]);
  return user;
}

const runIn = (user, folder, command) =>
  user.spawn(["timeout", "90", ...command], { cwd: `${user.base}/${folder}` }).done;
const askWorker = (user) =>
  user.ok([
    "ask",
    "--to",
    "worker",
    "--from",
    "orch",
    "--body",
    "work",
    "--timeout",
    "60",
    "--format",
    "body",
  ], {
    cwd: `${user.base}/repo`,
  });

for (const app of Object.keys(SHELLS)) {
  Deno.test(`${app} is offered the skills, and listens and replies from its own shell`, async () => {
    await using model = scriptedModel(listenOnce(app));
    await using user = await projectFor(app, model);
    const [answer] = await Promise.all([askWorker(user), runIn(user, "repo", SHELLS[app].start())]);
    assert.equal(answer, "done\n");
    for (const skill of ["listen", "tell"]) {
      assert.ok(model.turns[0].prompt.includes(`- ${skill}: `), skill);
    }
  });
}

Deno.test("in a worktree, Codex's sandbox cannot write the shared room, and the error's fix works", async () => {
  await using model = scriptedModel(listenOnce("codex"));
  await using user = await projectFor("codex", model);
  const asking = askWorker(user);
  await runIn(user, "tree", SHELLS.codex.start());
  const fix = model.turns.at(-1).results[0].text.match(/because of a sandbox.*(--add-dir) (\S+)/);
  assert.equal(fix?.[2], `${user.base}/repo/.tincan`, model.turns.at(-1).results[0].text);
  await runIn(user, "tree", SHELLS.codex.start(fix.slice(1)));
  assert.equal(await asking, "done\n");
});
