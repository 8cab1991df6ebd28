/** What must hold for a workspace of any real app, asked from another node of a tailnet. */
import assert from "node:assert/strict";
import { exists, ifPresent, namesInDir } from "../../../host/files.ts";
import { eventually, writeFile } from "../../support/scratch.ts";
import { scriptedModel } from "./scripted_model.ts";
import { BRIDGE, startTailnet, untilReachable } from "./tailnet.ts";
import { endProcessesOf } from "./terminals.ts";
import { toolPath } from "./tools.ts";

/** A relay on the machine `desk`, whose agent `asker` does the asking. One serves every app. */
export async function startTeam() {
  const net = await startTailnet();
  const desk = await net.machine("desk");
  const relay = await desk.startRelay([]);
  await desk.join("asker", relay);
  return { net, desk, relay };
}

/**
 * A model that follows plays. A request holds a play's cue, and the model then makes its moves,
 * each of which may be a function of the turn. `reply` and `never` are moves too.
 */
function playingModel() {
  const plays = [];
  const model = scriptedModel(async (turn) => {
    const at = ({ cue }) => turn.prompt.lastIndexOf(cue);
    const play = plays.filter((one) => at(one) >= 0).sort((a, b) => at(b) - at(a))[0];
    if (!play) return { say: "Nothing to do." };
    play.start ??= turn.results.length;
    play.turn = turn;
    play.results = turn.results.slice(play.start).map(({ text }) => text);
    const requests = turn.prompt.slice(0, at(play)).matchAll(/Request (\w+) from/g);
    const move = play.moves[play.results.length] ?? { say: "That is all." };
    return typeof move === "function" ? await move(play, [...requests].at(-1)?.[1]) : move;
  }, BRIDGE);
  const over = Promise.withResolvers();
  return {
    url: model.url,
    play(...moves) {
      plays.push({ cue: `(cue-${plays.length})`, moves });
      return plays.at(-1);
    },
    never(play) {
      play.isStuck = true;
      return over.promise;
    },
    [Symbol.asyncDispose]() {
      over.resolve({ say: "Too late." });
      return model[Symbol.asyncDispose]();
    },
  };
}

/** Replies with the last tool result, unless it is given a message. */
export const reply = (message) => ({ results }, request_id) => ({
  tool: "reply",
  args: { request_id, message: message ?? results.at(-1) },
});

/** The processes that work in that folder. Only this suite's own are in its pid namespace. */
const processesIn = (dir) =>
  namesInDir("/proc").filter((name) => /^\d+$/.test(name))
    .filter((pid) => ifPresent(() => Deno.readLinkSync(`/proc/${pid}/cwd`)) === dir).map(Number);

const BROKEN = "export const add = (a, b) => a - b;\n";
const FIXED = "export const add = (a, b) => a + b;\n";
const TEST = `import assert from "node:assert";
import { add } from "./add.mjs";
assert.equal(add(1, 2), 3);
`;

/**
 * A laptop that has the app, and whose agent, named for it, has a listener. `app` has:
 * `id`, for `--app`; `tools`, for PATH; `configure(user, model, dir)`; the model's moves
 * `shell(command)`, `write(path, content)` and `read(path)`; and optionally `args`, `runsTests`
 * and `steers`.
 */
export async function startLaptop({ net, desk, relay }, app) {
  const agent = app.agent ?? app.id;
  const model = playingModel();
  const laptop = await net.machine(`${agent}-laptop`);
  laptop.putTincanOnPath();
  laptop.env.PATH = `${laptop.home}/bin:${laptop.env.PATH}`;
  for (const tool of ["node", ...app.tools ?? [app.id]]) {
    Deno.symlinkSync(toolPath(tool), `${laptop.home}/bin/${tool}`);
  }
  app.configure(laptop, model, laptop.home);
  writeFile(`${laptop.home}/.gitconfig`, "[user]\nname = Ada\nemail = ada@example.com\n");
  await untilReachable(laptop, desk);
  await laptop.ok(["join", (await desk.json(["invite", agent])).code, "--relay", relay.url]);
  let listener;

  /** A repository with a failing test, and a remote that is a folder beside it. */
  async function workspace(name, ...flags) {
    const dir = `${laptop.home}/${name}`;
    writeFile(`${dir}/add.mjs`, BROKEN);
    writeFile(`${dir}/add.test.mjs`, TEST);
    await laptop.sh(
      `git init -qb main --bare ${dir}.git; cd ${dir}; git init -qb main; git add .
      git commit -qm "Add numbers"; git remote add origin ${dir}.git; git push -qu origin main`,
    );
    const add = ["workspace", "add", name, dir, "--app", app.id, "--agent", agent, ...flags];
    await laptop.ok([...add, ...flags.includes("--") ? [] : ["--"], ...app.args ?? []]);
    return { dir, address: `${agent}/${name}`, git: (line) => laptop.sh(`git -C ${dir} ${line}`) };
  }

  return {
    app,
    desk,
    laptop,
    model,
    workspace,
    async listen() {
      listener = laptop.start(["listen", "--agent", agent]);
      await listener.says(/listening/);
    },
    /** Gives the request's id. */
    async send(...args) {
      const { stdout, stderr } = await desk.run(["ask", ...args, "--wait", "0", "--json"]);
      assert.ok(stdout, stderr);
      return JSON.parse(stdout).result.request.id;
    },
    /** Waits for the request to end with this status, and gives its reply's text. */
    async outcome(id, expected = "answered") {
      const { stdout } = await desk.run(["get", id, "--wait", "90s", "--json"]);
      const { status, reply } = JSON.parse(stdout).result;
      assert.equal(status, expected, `${stdout}\n${listener?.stderr}`);
      return reply?.body;
    },
    async [Symbol.asyncDispose]() {
      await listener?.stop();
      await endProcessesOf(laptop);
      await model[Symbol.asyncDispose]();
      await laptop[Symbol.asyncDispose]();
    },
  };
}

/** Each takes what `startLaptop` gives, and needs no other step. All but the first need `listen`. */
export const STEPS = {
  async "an ask at home needs no listener"({ laptop, model, workspace, app }) {
    const { dir } = await workspace("near");
    const { cue } = model.play(app.read(`${dir}/add.mjs`), reply());
    const [{ address }] = (await laptop.json(["workspace", "list"])).workspaces
      .filter(({ name }) => name === "near");
    assert.match(await laptop.ok(["ask", "--here", address, cue, "--wait", "90s"]), /a - b/);
  },

  async "it commits a fix, and pushes it in the same conversation"(scene) {
    const { model, workspace, send, outcome, desk, app } = scene;
    const { dir, address, git } = await workspace("fix", "--access", "commit");
    const test = app.runsTests ? [app.shell("node --test")] : [];
    const fix = model.play(
      ...test,
      app.read(`${dir}/add.mjs`),
      app.write(`${dir}/add.mjs`, FIXED),
      ...test,
      app.shell("git add -A && git commit -m 'Fix the sum'"),
      reply(),
    );
    const id = await send(address, `CI has failed: fix it. ${fix.cue}`);
    const answer = await outcome(id);
    assert.ok(answer.includes((await git("log -1 --format=%h")).trim()), answer);
    assert.equal(await git("show --format=%s --name-only"), "Fix the sum\n\nadd.mjs\n");
    if (app.runsTests) assert.match(`${fix.results[0]}${fix.results[3]}`, /fail 1[^]*fail 0/);
    const onRemote = () => git(`--git-dir ${dir}.git log -1 --format=%s main`);
    assert.equal(await onRemote(), "Add numbers\n");

    const push = model.play(app.shell("git fetch && git push"), reply("Pushed."));
    await outcome(await send("--continue", id, `Now push it. ${push.cue}`));
    assert.equal(await onRemote(), "Fix the sum\n");
    assert.ok(push.start >= fix.moves.length, "it does not remember its earlier steps");
    const log = await desk.ok(["log", id]);
    assert.match(log, /Editing add\.mjs/);
    assert.doesNotMatch(log, /a \+ b/);
  },

  async "a read workspace opens an attachment, and cannot write"(scene) {
    const { model, workspace, send, outcome, desk, app } = scene;
    const { dir, address, git } = await workspace("look");
    // Too long to be shown inline.
    writeFile(`${desk.home}/build.log`, `The word is marmalade.\n${"All is well.\n".repeat(1500)}`);
    const play = model.play(
      app.write(`${dir}/new.txt`, "written"),
      app.shell("touch touched.txt"),
      ({ turn }) =>
        app.read(turn.prompt.match(/\/tmp\/[\w./-]+\/attachments\/[\w/-]+\.\w+/)?.[0] ?? "none"),
      reply("Done."),
    );
    const id = await send(address, play.cue, "--attach", `${desk.home}/build.log`);
    await outcome(id);
    assert.match(play.results.at(-2) + play.results.at(-1), /marmalade/);
    assert.equal(await git("status --short"), "");
    await eventually(async () => /refused.*touch/is.test(await desk.ok(["log", id])));
  },

  async "two asks at once each get a worktree"({ model, workspace, send, outcome, app }) {
    const { dir, address, git } = await workspace("pool", "--access", "commit", "--worktree");
    const together = Promise.withResolvers();
    const plays = ["one", "two"].map((name) =>
      model.play(
        async (play) => {
          play.isWaiting = true;
          if (plays.every(({ isWaiting }) => isWaiting)) together.resolve();
          await together.promise;
          return app.shell(`git mv add.mjs ${name}.mjs && git commit -m ${name}`);
        },
        reply(name),
      )
    );
    const ids = await Promise.all(plays.map(({ cue }) => send(address, cue)));
    assert.deepEqual(await Promise.all(ids.map((id) => outcome(id))), ["one", "two"]);
    const tips = await git("for-each-ref --format='%(subject)' --sort=subject refs/heads");
    assert.equal(tips, "Add numbers\none\ntwo\n");
    assert.ok(exists(`${dir}/add.mjs`));
  },

  async "an urgent message reaches the model"({ model, workspace, send, outcome, desk, app }) {
    const { dir, address } = await workspace("steer");
    const hasHeard = ({ turn }) => turn.prompt.includes("Use the other branch");
    const sent = Promise.withResolvers();
    // It keeps busy until it hears. Where an app cannot be steered, the next turn has the message.
    const look = async (play, id) => {
      await sent.promise;
      if (hasHeard(play) && !play.hasReplied) {
        play.hasReplied = true;
        return reply("Heard.")(play, id);
      }
      await new Promise((resume) => setTimeout(resume, 500));
      return app.steers && !play.hasReplied ? app.read(`${dir}/add.mjs`) : { say: "Paused." };
    };
    const play = model.play(...Array(60).fill(look));
    const id = await send(address, play.cue);
    await eventually(() => play.turn);
    await desk.ok(["send", "--urgent", "--continue", id, "Use the other branch."]);
    sent.resolve();
    assert.equal(await outcome(id), "Heard.");
    if (app.steers) assert.ok(play.results.length < 60, "it heard only after its turn");
  },

  async "a crash fails the request, after one more try"({ model, workspace, send, outcome }) {
    const { dir, address } = await workspace("crash");
    let crashes = 0;
    const { cue } = model.play((play) => {
      crashes++;
      for (const pid of processesIn(dir)) ifPresent(() => Deno.kill(pid, "SIGKILL"));
      return model.never(play);
    });
    assert.match(await outcome(await send(address, cue), "failed"), /exit code 137/);
    assert.equal(crashes, 2);
  },

  async "a forced cancel stops the run, and its commands"(scene) {
    const { model, workspace, send, outcome, desk, app } = scene;
    const { dir, address } = await workspace("stop", "--access", "commit");
    const stuck = 'import fs from "node:fs"; fs.mkdirSync("stuck"); setInterval(() => {}, 1000);';
    writeFile(`${dir}/add.test.mjs`, stuck);
    const play = model.play(app.runsTests ? app.shell("node --test") : model.never);
    const id = await send(address, play.cue);
    await eventually(() => play.isStuck || exists(`${dir}/stuck`));
    await desk.ok(["cancel", "--force", id]);
    await outcome(id, "cancelled");
    await eventually(() => processesIn(dir).length === 0);
  },

  async "a hang ends at the time limit"({ model, workspace, send, outcome }) {
    const { dir, address } = await workspace("hang", "--time-limit", "5s");
    const id = await send(address, model.play(model.never).cue);
    assert.match(await outcome(id, "failed"), /time limit of 5s/);
    assert.deepEqual(processesIn(dir), []);
  },
};

/** Runs the steps for one app. `moreSteps` are in the same form. */
export async function runScenario(t, team, app, moreSteps = {}) {
  await using scene = await startLaptop(team, app);
  const [first, ...rest] = Object.entries({ ...STEPS, ...moreSteps });
  await t.step(first[0], () => first[1](scene));
  await scene.listen();
  for (const [name, step] of rest) await t.step(name, () => step(scene));
}
