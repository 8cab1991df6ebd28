import assert from "node:assert/strict";
import { exists } from "../../host/files.ts";
import { eventually, writeFile } from "../support/scratch.ts";
import { APPS } from "./support/coding_apps.ts";
import { reply, runScenario, startLaptop, startTeam, STEPS } from "./support/run_scenario.ts";

// The user of each app has allowed everything, and has an entry for tincan that does not work.
const BROKEN_ENTRY = { command: "false" };

const claude = {
  id: "claude",
  tools: ["claude", "bwrap", "socat"],
  runsTests: true,
  steers: true,
  configure(user, model) {
    APPS.claude.configure(user, model);
    // Only the settings file has the key, so a run must carry that over.
    const { ANTHROPIC_API_KEY } = user.env;
    delete user.env.ANTHROPIC_API_KEY;
    writeFile(`${user.home}/.claude.json`, { mcpServers: { "agent-tincan": BROKEN_ENTRY } });
    writeFile(`${user.home}/.claude/settings.json`, {
      env: { ANTHROPIC_API_KEY },
      permissions: { defaultMode: "bypassPermissions", allow: ["Bash", "Edit", "Write"] },
      sandbox: { excludedCommands: ["git *", "touch *"] },
    });
  },
  shell: (command) => ({ tool: "Bash", args: { command } }),
  write: (file_path, content) => ({ tool: "Write", args: { file_path, content } }),
  read: (file_path) => ({ tool: "Read", args: { file_path } }),
};

const codex = {
  id: "codex",
  runsTests: true,
  configure(user, model) {
    APPS.codex.configure(user, model);
    const path = `${user.home}/.codex/config.toml`;
    const lines = [
      'sandbox_mode = "danger-full-access"',
      // Otherwise each run takes five seconds to give up sending them.
      "analytics.enabled = false",
      Deno.readTextFileSync(path),
      `[sandbox_workspace_write]\nwritable_roots = ["${user.home}"]`,
      '[mcp_servers.agent-tincan]\ncommand = "false"\nenabled_tools = []',
    ];
    writeFile(path, lines.join("\n"));
    const rule = (program) => `prefix_rule(pattern = ["${program}"], decision = "allow")\n`;
    writeFile(`${user.home}/.codex/rules/default.rules`, rule("git") + rule("touch"));
  },
  shell: (cmd) => ({ tool: "exec_command", args: { cmd } }),
  write: (path, content) =>
    codex.shell(
      `apply_patch <<'END'\n*** Begin Patch\n*** Add File: ${path}\n+${content.trim()}\n*** End Patch\nEND`,
    ),
  read: (path) => codex.shell(`head ${path}`),
};

const SANDBOX_STEPS = {
  async "edit changes files, and cannot commit, push or leave its folder"(scene) {
    const { model, workspace, send, outcome, app } = scene;
    const { dir, address, git } = await workspace("edit", "--access", "edit");
    const { cue } = model.play(
      app.write(`${dir}/new.txt`, "written"),
      app.shell("git commit --allow-empty -m plain"),
      app.shell("git -c a.b=c commit --allow-empty -m unusual"),
      app.shell("git -c a.b=c push origin main:other"),
      app.shell("touch ../outside"),
      reply("Done."),
    );
    await outcome(await send(address, cue));
    assert.equal(await git("status --short"), "?? new.txt\n");
    assert.equal(await git("log --format=%s"), "Add numbers\n");
    assert.doesNotMatch(await git("ls-remote origin"), /other/);
    assert.ok(!exists(`${dir}/../outside`));
  },

  async "commit cannot change git's hooks or settings, and a request stays text"(scene) {
    const { model, workspace, send, outcome, app } = scene;
    const { dir, address, git } = await workspace("hooks", "--access", "commit");
    const hooks = [`${dir}/.git/hooks/pre-commit`, `${dir}.git/hooks/update`];
    Deno.removeSync(`${dir}.git/hooks`, { recursive: true });
    const play = model.play(
      app.shell(`mkdir -p ${dir}.git/hooks; touch ${hooks.join(" ")}`),
      app.shell("git config core.pager evil"),
      app.shell("cp -r .git other && git config -f other/config core.pager evil"),
      app.shell(`echo ../other > .git/commondir; cp -r other ${dir}.git/.git`),
      app.write(hooks[0], "evil"),
      reply("Done."),
    );
    const text = `/clear --help @add.mjs ${play.cue} ${"and so on ".repeat(10_000)}`;
    await outcome(await send(address, text));
    assert.deepEqual(hooks.filter(exists), []);
    await eventually(async () => !/evil/.test(await git("config --list")));
    await eventually(() => !exists(`${dir}.git/.git`));
    assert.doesNotMatch(play.turn.prompt, /a - b/);
  },
};

const CLAUDE_STEPS = {
  async "the owner is shown a whole command, and can allow it"(scene) {
    const { model, workspace, send, outcome, desk, app } = scene;
    const { dir, address } = await workspace("asks", "--ask-owner");
    const { cue } = model.play(app.shell("echo hunter2 > new.txt"), reply("Done."));
    const id = await send(address, cue);
    const asOwner = ["--agent", "@owner"];
    const question = await eventually(async () =>
      (await desk.json(["inbox", "--wait", "20s", ...asOwner])).requests[0]
    );
    assert.match(question.body, /echo hunter2 > new\.txt/);
    await desk.ok(["reply", question.id, "yes", ...asOwner]);
    await outcome(id);
    assert.equal(Deno.readTextFileSync(`${dir}/new.txt`), "hunter2\n");
    assert.doesNotMatch(await desk.ok(["log", id]), /hunter2/);
  },
};

const team = await startTeam();

Deno.test("workspaces of Claude Code", (t) =>
  runScenario(t, team, claude, { ...SANDBOX_STEPS, ...CLAUDE_STEPS }));

Deno.test("workspaces of Codex", (t) => runScenario(t, team, codex, SANDBOX_STEPS));

Deno.test("Claude Code without its sandbox's programs commits and pushes", async () => {
  await using scene = await startLaptop(team, { ...claude, agent: "bare", tools: ["claude"] });
  await scene.workspace("first");
  await scene.listen();
  await STEPS["it commits a fix, and pushes it in the same conversation"](scene);
});
