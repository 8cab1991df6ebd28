import assert from "node:assert/strict";
import pLimit from "p-limit";
import { exists } from "../../host/files.ts";
import { ACP_APPS } from "./support/acp_apps.ts";
import { reply, startLaptop, startTeam, STEPS } from "./support/run_scenario.ts";

const steps = {
  ...STEPS,

  async "edit keeps to its folder, and a request stays text"(scene) {
    const { model, workspace, send, outcome, app } = scene;
    const { dir, address, git } = await workspace("edit", "--access", "edit");
    Deno.symlinkSync("..", `${dir}/up`);
    const play = model.play(
      app.write(`${dir}/new.txt`, "written"),
      app.write(`${dir}/up/outside`, "written"),
      app.write(`${dir}/.git/hooks/pre-commit`, "written"),
      app.shell("> ../outside"),
      app.shell("git diff --output=diff.txt"),
      app.shell("git commit --allow-empty -m empty"),
      reply("Done."),
    );
    await outcome(await send(address, `/clear @add.mjs ${play.cue}`));
    assert.equal(await git("status --short"), "?? new.txt\n?? up\n");
    assert.equal(await git("log --format=%s"), "Add numbers\n");
    assert.deepEqual([`${dir}/up/outside`, `${dir}/.git/hooks/pre-commit`].filter(exists), []);
    assert.doesNotMatch(play.turn.prompt, /a - b/);
  },
};

/** Every step starts the app anew, so only the quickest apps take those that test the runner. */
const EVERY_APP = /same conversation|cannot write|keeps to its folder/;
const MISHAPS = /crash|hang ends|cancel|at once/;
const QUICK_APPS = { copilot: /./, hermes: MISHAPS, gemini: MISHAPS };

const team = await startTeam();

async function prove(t, id, app) {
  await using scene = await startLaptop(team, { id, steers: true, ...app });
  // The entry that this gives the app must not replace the run's own.
  await scene.laptop.ok(["setup", id]);
  await scene.workspace("first");
  await scene.listen();
  for (const [name, step] of Object.entries(steps)) {
    if (EVERY_APP.test(name) || QUICK_APPS[id]?.test(name)) await t.step(name, () => step(scene));
  }
}

// Two at a time, since an app's start keeps one core busy.
const SIDE_BY_SIDE = { sanitizeOps: false, sanitizeResources: false, sanitizeExit: false };

Deno.test("workspaces of the apps that run over ACP", async (t) => {
  await pLimit(2).map(
    Object.entries(ACP_APPS),
    ([id, app]) => t.step({ name: id, fn: (t) => prove(t, id, app), ...SIDE_BY_SIDE }),
  );
});
