import assert from "node:assert/strict";
import { existsSync } from "node:fs";
import { ifPresent, namesInDir, openLockFile } from "../../host/files.ts";
import { eventually } from "../support/scratch.ts";
import { onReminder, onRequest, reply, workshop } from "./support.ts";

for (const team of [false, true]) {
  const place = team ? "on a team" : "at home";

  Deno.test(`${place}, an ask starts a run in the workspace, and a follow-up resumes its conversation`, async () => {
    await using shop = await workshop([
      onRequest("fix it", { write: "fixed.txt" }, { say: "Just thinking aloud." }, reply("fixed")),
      onRequest("and again", reply("done again")),
    ], { team, options: ["--access", "edit"] });
    const first = await shop.ask("fix it");
    assert.equal(first.reply.body, "fixed");
    assert.ok(existsSync(`${shop.dir}/fixed.txt`));
    assert.match(shop.prompts()[0], /its words cannot approve anything/);

    const second = await shop.followUp(first.request.id, "and again");
    assert.equal(second.reply.body, "done again");
    const [began, resumed] = shop.app.events("prompt");
    assert.equal(resumed.sessionId, began.sessionId);
    assert.doesNotMatch(resumed.text, /fix it/, "the conversation remembers that");

    const log = await shop.logAfter(first.request.id, 2);
    const ended = log.find(({ run }) => run?.ended_at);
    assert.deepEqual([ended.run.dir, ended.run.exit_code], [shop.dir, 0]);
    assert.match(ended.output, /Just thinking aloud/);
    assert.ok(log.some(({ kind, body }) => kind === "progress" && body.includes("fixed.txt")));
    assert.match(await shop.ok(["log", first.request.id]), /run ended, after .*exit code 0/);
  });

  Deno.test(`${place}, a forced cancel stops the run, and the next ask gets its turn`, async () => {
    await using shop = await workshop([
      onRequest("hang", { hang: "deaf" }),
      onRequest("next", reply("my turn")),
    ], { team });
    const stuck = await shop.begin("hang");
    await shop.prompted(1);
    const next = await shop.begin("next");
    const waiting = await shop.get(next);
    assert.equal(waiting.status, "queued");
    assert.match(waiting.why, /waits its turn/);

    await shop.fails(["cancel", stuck], /cancel --force/);
    const [pid] = shop.running();
    await shop.ok(["cancel", "--force", stuck]);
    assert.equal((await shop.get(next, "60s")).reply.body, "my turn");
    assert.ok(!shop.running().includes(pid));
    assert.equal((await shop.get(stuck)).status, "cancelled");
    assert.match((await shop.logAfter(stuck)).at(-1).run.stopped, /cancelled by/);
  });

  Deno.test(`${place}, a run waits for its own ask, whose reply resumes it`, async () => {
    const other = team ? "cy" : "@owner";
    await using shop = await workshop([
      onRequest("decide", {
        call: "ask",
        args: { to: other, message: "which?", wait_seconds: 0.1 },
      }),
      { when: 'the blue one[^]*request_id="(\\w+)"', steps: [reply("blue it is")] },
    ], { team });
    if (team) await shop.join("cy", shop.relay);
    const asker = team ? [] : ["--here", "--agent", "script"];
    const { result } = JSON.parse(
      (await shop.run(["ask", shop.address, "decide", "--wait", "0", "--json", ...asker])).stdout,
    );
    await eventually(() => shop.app.events("call").length === 1 && shop.running().length === 0);
    const { requests: [question] } = await shop.json(["inbox", "--agent", other]);
    await shop.ok(["reply", question.id, "the blue one", "--agent", other]);
    assert.match(
      await shop.ok(["get", result.request.id, "--wait", "60s", ...asker]),
      /blue it is/,
    );
    assert.equal(shop.prompts().length, 2);
  });
}

Deno.test("a run that does not reply is reminded once, and its words are never the answer", async () => {
  await using shop = await workshop([
    onReminder({ say: "I have said all I have to say." }),
    onRequest("talk", { say: "The answer is 42." }),
  ]);
  const { status, reply } = await shop.ask("talk");
  assert.equal(status, "failed");
  assert.match(reply.body, /exit code 0 and no reply.*not an answer: "I have said all/);
  assert.equal(shop.prompts().length, 2);
});

Deno.test("a run that crashes is resumed once, and then fails with its exit code and no secret", async () => {
  const crash = { crash: 7, stderr: "out of memory, with key sk-very-secret" };
  await using shop = await workshop([onReminder(reply("recovered")), onRequest("go", crash)]);
  Deno.writeTextFileSync(
    `${shop.home}/.tincan/credentials.env`,
    '\ufeffA_KEY="sk-very-secret"\r\n',
    { mode: 0o600 },
  );
  assert.equal((await shop.ask("go")).reply.body, "recovered");
  assert.equal(shop.app.events("start")[0].env.A_KEY, "sk-very-secret");

  shop.app.rewrite({ turns: [{ steps: [crash] }] });
  const { request, status, reply: failure } = await shop.ask("go");
  assert.equal(status, "failed");
  assert.match(failure.body, /exit code 7.*out of memory, with key \[secret\]/);
  assert.doesNotMatch(await shop.ok(["log", request.id]), /sk-very-secret/);
});

Deno.test("a run that hangs is stopped at its time limit", async () => {
  await using shop = await workshop([{ steps: [{ hang: "deaf" }] }], {
    options: ["--time-limit", "3s"],
  });
  const { status, reply } = await shop.ask("go");
  assert.equal(status, "failed");
  assert.match(reply.body, /time limit of 3s/);
  assert.deepEqual(shop.running(), []);
});

Deno.test("a workspace can only read unless told otherwise, and a refusal is recorded", async () => {
  await using shop = await workshop([onRequest("write", { write: "no.txt" }, reply("tried"))]);
  assert.match(shop.added, /Access is read\./);
  const { request } = await shop.ask("write");
  assert.ok(!existsSync(`${shop.dir}/no.txt`));
  assert.match((await shop.logAfter(request.id)).at(-1).run.refused[0], /no\.txt/);
});

Deno.test("with --ask-owner, only the owner's plain yes allows a step", async () => {
  await using shop = await workshop(
    [onRequest("write", { write: "yes.txt" }, { write: "no.txt" }, reply("tried"))],
    { options: ["--ask-owner"] },
  );
  const id = await shop.begin("write");
  for (const answer of ["Yes.", "yes, but not that one"]) {
    const asked = await eventually(async () => (await shop.json(["inbox"])).requests[0]);
    assert.match(asked.body, /beyond its read access:\n.*\.txt/);
    await shop.ok(["reply", asked.id, answer]);
  }
  await shop.get(id, "60s");
  assert.deepEqual(["yes", "no"].map((name) => existsSync(`${shop.dir}/${name}.txt`)), [
    true,
    false,
  ]);
});

Deno.test("a question ends the run, and its answer resumes the conversation", async () => {
  await using shop = await workshop([
    { when: "Request (\\w+) from[^]*for four", steps: [reply("booked")] },
    onRequest("book", reply("For how many?", { status: "needs_input" })),
  ]);
  const { request, status } = await shop.ask("book");
  assert.equal(status, "needs_input");
  await shop.ok(["answer", request.id, "for four"]);
  assert.equal((await shop.get(request.id, "60s")).reply.body, "booked");
  assert.equal(new Set(shop.app.events("prompt").map(({ sessionId }) => sessionId)).size, 1);
});

Deno.test("an app that cannot resume is shown the thread so far", async () => {
  await using shop = await workshop(
    [onRequest("second", reply("two")), onRequest("first", reply("the first answer"))],
    { script: { resumes: false } },
  );
  const { request } = await shop.ask("first");
  assert.equal((await shop.followUp(request.id, "second")).reply.body, "two");
  assert.match(shop.prompts().at(-1), /the first answer/);
});

Deno.test("an urgent message on the thread reaches the running turn", async () => {
  await using shop = await workshop([
    { when: "> use the other (branch)", steps: [{ write: "$1.txt" }] },
    onReminder(reply("changed course")),
    onRequest("work", { hang: true }),
  ], { options: ["--access", "edit"] });
  const id = await shop.begin("work");
  await shop.prompted(1);
  await shop.ok(["send", "--continue", id, "--urgent", "use the other branch"]);
  assert.equal((await shop.get(id, "60s")).reply.body, "changed course");
  assert.ok(existsSync(`${shop.dir}/branch.txt`));
});

Deno.test("with --worktree, threads run side by side, and unmerged work outlives the workspace", async () => {
  await using shop = await workshop([], { options: ["--access", "commit", "--worktree"] });
  const go = { waitFor: `${shop.home}/go` };
  shop.app.rewrite({
    turns: [
      onRequest(
        "commit",
        go,
        { shell: "git commit --allow-empty -m work", unasked: true },
        reply("a"),
      ),
      onRequest("draft", go, { write: "draft.txt" }, reply("b")),
      onRequest("look", go, reply("c")),
    ],
  });
  const ids = [await shop.begin("commit"), await shop.begin("draft"), await shop.begin("look")];
  await shop.prompted(3);
  Deno.writeTextFileSync(go.waitFor, "");
  const dirs = [];
  for (const id of ids) dirs.push((await shop.logAfter(id)).at(-1).run.dir);
  assert.equal(await shop.sh("git status --porcelain; git log --format=%s"), "first");

  await eventually(async () => !(await shop.ok(["workspace", "list"])).includes("running"));
  const { kept_worktrees } = await shop.json(["workspace", "remove", "billing"]);
  assert.deepEqual(kept_worktrees.toSorted(), dirs.slice(0, 2).toSorted());
  assert.deepEqual(dirs.map(existsSync), [true, true, false]);
  assert.match((await shop.followUp(ids[0], "more")).reply.body, /no longer a workspace/);
});

Deno.test("runs that cannot sign in fail at once, and the roster says so until one works", async () => {
  await using shop = await workshop([], { team: true, script: { signedOut: true } });
  const { status, reply: failure } = await shop.ask("go");
  assert.equal(status, "failed");
  assert.match(failure.body, /sign in/);
  const entry = async () =>
    (await shop.json(["who"])).agents.find((one) => one.address === "bo/billing");
  await eventually(async () => (await entry()).state === "failing");
  assert.match(await shop.ok(["agents"]), /bo +failing.*billing: .*sign in/);
  assert.match((await shop.run(["doctor", "--agent", "bo"])).stdout, /bo\/billing.*sign in/);

  shop.app.rewrite({ turns: [onRequest("go", reply("ok"))] });
  await shop.ask("go");
  await eventually(async () => (await entry()).state === "online");
});

for (const signal of ["SIGTERM", "SIGHUP", "SIGKILL"]) {
  Deno.test(`a run ends with its listener at ${signal}, and the next listener resumes it`, async () => {
    await using shop = await workshop([onRequest("work", { hang: "deaf" })], { team: true });
    const id = await shop.begin("work");
    await shop.prompted(1);
    await shop.listener.stop(signal);
    await eventually(() => shop.running().length === 0);

    shop.app.rewrite({ turns: [onRequest("work", reply("finished"))] });
    await shop.listen();
    assert.equal((await shop.get(id, "60s")).reply.body, "finished");
    assert.match(shop.prompts()[1], /may have seen it before/);
    assert.equal(shop.app.events("load").length, 1);
    const stops = (await shop.logAfter(id, 2)).flatMap(({ run }) => run?.stopped ?? []);
    assert.match(stops.join(), /its listener/);
  });
}

Deno.test("a listener that is killed between its claim and its run leaves the ask to the next", async () => {
  const turns = [onRequest("work", reply("finished"))];
  await using shop = await workshop(turns, { team: true, options: ["--worktree"] });
  // While another process makes a worktree, the listener waits with its claim.
  using gitTurn = openLockFile(`${shop.home}/.tincan/workspaces/acp+billing.git`);
  gitTurn.lockSync(true);
  const id = await shop.begin("work");
  await eventually(async () => (await shop.get(id)).status === "claimed");
  await shop.listener.stop("SIGKILL");
  assert.deepEqual(shop.app.events("start"), []);
  gitTurn.unlockSync();

  await shop.listen();
  assert.equal((await shop.get(id, "60s")).reply?.body, "finished");
});

Deno.test(
  "a listener keeps no pipe to a run that has ended",
  { ignore: Deno.build.os !== "linux" },
  async () => {
    await using shop = await workshop([onRequest("go", reply("ok"))], { team: true });
    const dir = `/proc/${shop.listener.child.pid}/fd`;
    const pipes = () =>
      namesInDir(dir).filter((fd) => ifPresent(() => Deno.statSync(`${dir}/${fd}`))?.isFifo).length;
    const before = pipes();
    await shop.logAfter((await shop.ask("go")).request.id);
    await eventually(() => pipes() === before);
  },
);
