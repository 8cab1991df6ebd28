import assert from "node:assert/strict";
import { namesInDir } from "../../host/files.ts";
import { connectMcp } from "../support/mcp_client.ts";
import { localTeam } from "../support/processes.ts";
import { eventually, modeOf, writeFile } from "../support/scratch.ts";

/** A team on which bo holds a request of ada's. */
async function teamAtWork(relayArgs = []) {
  const user = await localTeam(["ada", "bo", "cy"], relayArgs);
  const id = (await user.ok(["ask", "bo", "Well?", "--wait", "0"])).match(/[0-9a-f]{20}/)[0];
  await user.ok(["inbox", "--agent", "bo"]);
  const outbox = `${user.configDir}/outbox`;
  const kept = () => namesInDir(outbox).filter((name) => hasRecord(`${outbox}/${name}`));
  return Object.assign(user, {
    id,
    kept,
    answer: async () => JSON.parse((await user.run(["get", id, "--json"])).stdout).result.reply,
    /** Replies, and kills the command while it is still trying. */
    async replyAndDie(...args) {
      const before = kept().length;
      const replying = user.start(["reply", id, "--agent", "bo", ...args]);
      await eventually(() => kept().length > before);
      await replying.stop("SIGKILL");
    },
  });
}

const hasRecord = (folder) => namesInDir(folder).includes("reply.json");

Deno.test("a reply outlives an outage, a kill and its files, and goes once", async () => {
  await using user = await teamAtWork();
  await user.relay.stop();
  writeFile(`${user.home}/a/notes.txt`, "first");
  writeFile(`${user.home}/b/notes.txt`, "second");
  await user.replyAndDie("Done.", "--attach", "a/notes.txt", "--attach", "b/notes.txt");
  for (const dir of ["a", "b"]) Deno.removeSync(`${user.home}/${dir}`, { recursive: true });
  assert.equal(modeOf(`${user.configDir}/outbox/${user.kept()[0]}/reply.json`), "600");

  await user.startRelay();
  assert.equal(await user.answer(), undefined);
  const calls = await Promise.all([1, 2, 3].map(() => user.run(["agents", "--agent", "bo"])));
  assert.equal(calls.filter(({ stderr }) => /has now been sent/.test(stderr)).length, 1);
  const { body, attachments } = await user.answer();
  assert.deepEqual([body, attachments.map(({ name, size }) => [name, size])], [
    "Done.",
    [["notes.txt", 5], ["notes.txt", 6]],
  ]);
  assert.deepEqual(namesInDir(`${user.configDir}/outbox`), []);
});

Deno.test("a reply to a relay that hangs is kept, and removed once it has gone", async () => {
  await using user = await teamAtWork();
  user.relay.child.kill("SIGSTOP");
  const replying = user.start(["reply", user.id, "Done.", "--agent", "bo"]);
  await eventually(() => user.kept().length === 1);
  user.relay.child.kill("SIGCONT");
  assert.match((await replying.done).stdout, /bo replied/);
  assert.deepEqual(user.kept(), []);
});

Deno.test("a finished answer that was kept past its request's end arrives as late", async () => {
  await using user = await teamAtWork(["--claim-lease", "1s"]);
  await user.relay.stop();
  await user.replyAndDie("Done.");
  await user.startRelay();
  await eventually(async () => (await user.run(["cancel", user.id])).code === 0);
  await user.ok(["inbox", "--agent", "bo"]);
  const { body, late } = await user.answer();
  assert.deepEqual({ body, late }, { body: "Done.", late: true });
});

Deno.test("the command and the tool say that a reply is kept when the disk is full", async () => {
  await using user = await teamAtWork();
  await user.relay.stop();
  const path = user.relay.url.replace("unix://", "");
  await Deno.remove(path).catch((error) => assert.ok(error instanceof Deno.errors.NotFound));
  const full = { error: "the relay's disk is full", code: "disk_full" };
  const standIn = Deno.serve({ path, onListen() {} }, () => Response.json(full, { status: 507 }));
  await using bo = await connectMcp(user, ["--agent", "bo"]);
  try {
    const said = /not delivered yet: the relay's disk is full. It is kept in/;
    assert.match(await user.ok(["reply", user.id, "Done.", "--agent", "bo"]), said);
    assert.match(await bo.text("reply", { request_id: user.id, message: "Done." }), said);
    await user.fails(["reply", user.id, "x", "--attach", "gone", "--agent", "bo"], /no such file/);
    assert.equal(user.kept().length, 2);
  } finally {
    await standIn.shutdown();
  }
  await user.startRelay();
  await eventually(() => user.kept().length === 0);
  assert.equal((await user.answer()).body, "Done.");
});

for (
  const command of [["wait", "--agent", "bo"], ["listen", "--exec", "true", "--agent", "cy"]]
) {
  Deno.test(`a running \`${command.join(" ")}\` sends bo's kept reply`, async () => {
    await using user = await teamAtWork();
    await user.relay.stop();
    await user.start(command).says(/Still trying/);
    await user.replyAndDie("Done.");
    await user.startRelay();
    assert.equal((await eventually(user.answer)).body, "Done.");
  });
}

Deno.test("a kept reply that the relay refuses is set aside, and its agent is told", async () => {
  await using user = await teamAtWork();
  await user.ok(["reply", user.id, "First.", "--status", "declined", "--agent", "bo"]);
  await user.relay.stop();
  await user.replyAndDie("Second.");
  await user.startRelay();
  await using bo = await connectMcp(user, ["--agent", "bo"]);
  const [, path] = (await bo.text("list_agents")).match(/was not delivered.* It is in (.*)/);
  assert.equal(JSON.parse(Deno.readTextFileSync(`${path}/reply.json`)).body, "Second.");
  assert.doesNotMatch(await bo.text("list_agents"), /not delivered/);
});

Deno.test("a result does not overtake the kept reply that it follows", async () => {
  await using user = await teamAtWork();
  await user.relay.stop();
  await user.replyAndDie("On it.");
  await user.startRelay();
  await user.ok(["reply", user.id, "Done.", "--agent", "bo"]);
  assert.match(await user.ok(["get", user.id, "--agent", "ada"]), /> Done.\nEarlier.*\n> On it./);
});

Deno.test("a kept reply waits for its own team", async () => {
  await using user = await teamAtWork();
  await user.relay.stop();
  await user.replyAndDie("For ada only.");

  const seen = [];
  const path = `${user.home}/other.sock`;
  await using _ = Deno.serve({ path, onListen() {} }, async (request) => {
    seen.push(await request.text());
    return Response.json({ error: "request not found", code: "no_such_request" }, { status: 404 });
  });
  await user.run(["agents", "--agent", "bo", "--relay", path]);
  const config = `${user.configDir}/bo.json`;
  const saved = Deno.readTextFileSync(config);
  writeFile(config, { agent: "bo", relay: `unix://${path}` });
  await user.run(["agents", "--agent", "bo"]);
  assert.ok(seen.length > 0);
  assert.doesNotMatch(seen.join(), /For ada only/);

  writeFile(config, saved);
  await user.startRelay();
  await user.ok(["agents", "--agent", "bo"]);
  assert.equal((await user.answer()).body, "For ada only.");
});
