import assert from "node:assert/strict";
import { isAlive } from "../../host/processes.ts";
import { fakeAcpAgent } from "../support/fake_acp_agent.ts";
import { account, localTeam } from "../support/processes.ts";
import { eventually } from "../support/scratch.ts";

async function team(names) {
  const user = await localTeam(names);
  user.putTincanOnPath();
  const resultOf = async (args) => JSON.parse((await user.run([...args, "--json"])).stdout).result;
  return {
    ...user,
    ask: async (to, ...more) =>
      (await resultOf(["ask", to, "work", "--wait", "0", ...more])).request.id,
    get: (id, ...more) => resultOf(["get", id, ...more]),
    once: (exec) => user.run(["listen", "--agent", "bo", "--once", "--exec", exec]),
  };
}

Deno.test("what an --exec run leaves unanswered is given back, and fails after three runs", async () => {
  await using user = await team();
  const id = await user.ask("bo");
  for (const status of ["queued", "queued", "failed"]) {
    await user.once("tincan inbox; echo 'it broke' >&2; exit 3");
    assert.equal((await user.get(id)).status, status);
  }
  assert.match((await user.get(id)).reply.body, /3 runs left it unanswered.*code 3.*it broke/);
  assert.equal((await user.ok(["log", id])).match(/run ended, after .*exit code 3/g).length, 3);
});

Deno.test("a reply is given back if the run that read it fails, and not if it ends well", async () => {
  await using user = await team();
  const id = await user.ask("ada", "--agent", "bo");
  await user.ok(["reply", id, "the answer"]);
  for (const exec of ["tincan inbox; exit 1", "tincan inbox"]) {
    assert.match((await user.once(exec)).stdout, /the answer/);
  }
  assert.match(await user.ok(["inbox", "--agent", "bo"]), /no mail/);
});

Deno.test("a claim that waits on the run's own ask is kept for the run that its reply starts", async () => {
  await using user = await team(["ada", "bo", "cy"]);
  const id = await user.ask("bo");
  await user.once("tincan inbox; tincan ask cy help --wait 0");
  assert.equal((await user.get(id)).status, "claimed");
  const { requests: [help] } = await user.json(["inbox", "--agent", "cy"]);
  await user.ok(["reply", help.id, "here", "--agent", "cy"]);
  assert.match((await user.once(`tincan inbox; tincan reply ${id} done`)).stdout, /here/);
  assert.equal((await user.get(id)).reply.late, undefined);
});

Deno.test("a listener whose runs fail says why to the asker, the roster and the doctor", async () => {
  await using user = await team();
  const id = await user.ask("bo");
  await user.start(["listen", "--agent", "bo", "--exec", "echo 'Not logged in'; exit 1"]).says(
    /finished/,
  );
  await eventually(async () => /failing.*Not logged in/.test((await user.get(id)).why));
  assert.match(await user.ok(["inbox", "--wait", "20s"]), /not been taken.*Not logged in/);
  assert.match(await user.ok(["who"]), /bo +team +failing +.*Not logged in/);
  assert.match(
    (await user.run(["doctor", "--agent", "bo"])).stdout,
    /fail +listener: .*Not logged in/,
  );
});

Deno.test("a forced cancel ends an --exec run, with what it started in another session", async () => {
  await using user = await team();
  const id = await user.ask("bo");
  const exec = "tincan inbox; sh -c 'trap \"\" TERM; set -m; sleep 600 & echo pid=$!; wait'";
  const listener = user.start(["listen", "--agent", "bo", "--exec", exec]);
  const [, pid] = await listener.says(/pid=(\d+)/);
  await user.fails(["cancel", "--force", id, "--agent", "bo"], /only a request's sender/);
  await user.ok(["cancel", "--force", id]);
  await listener.says(/finished/);
  assert.ok(!isAlive(Number(pid)));
});

Deno.test("an --exec run does not outlive a listener that is killed, and its request comes back", async () => {
  await using user = await team();
  const id = await user.ask("bo");
  const listener = user.start([
    "listen",
    "--agent",
    "bo",
    "--exec",
    "tincan inbox; echo pid=$$; sleep 600",
  ]);
  const [, pid] = await listener.says(/pid=(\d+)/);
  await listener.stop("SIGKILL");
  await eventually(() => !isAlive(Number(pid)));
  await user.once(`tincan inbox && tincan reply ${id} done`);
  assert.equal((await user.get(id)).reply.body, "done");
});

Deno.test("listen --run takes any ACP agent", async () => {
  await using user = await team();
  const id = await user.ask("bo");
  const steps = [{ call: "check_inbox" }, {
    call: "reply",
    args: { request_id: id, message: "done" },
  }];
  const app = fakeAcpAgent(`${user.home}/app`, { turns: [{ steps }] });
  await user.ok(["listen", "--agent", "bo", "--once", "--run", "acp", "--", ...app.command]);
  assert.equal((await user.get(id)).reply.body, "done");
});

Deno.test("a forced cancel frees a room's task and tells its worker; a question needs no force", async () => {
  await using user = account();
  const as = (name) => ["--room", user.home, "--as", name];
  const ask = async () =>
    JSON.parse(
      (await user.run(["ask", "bo", "work", "--wait", "0", "--json", ...as("ada")])).stdout,
    ).result.request.id;
  const [first, second] = [await ask(), await ask()];
  await user.ok(["inbox", ...as("bo")]);
  await user.ok(["reply", second, "Which?", "--needs-input", ...as("bo")]);
  await user.ok(["cancel", second, ...as("ada")]);
  await user.ok(["cancel", "--force", first, ...as("@owner")]);
  assert.match(
    await user.ok(["inbox", ...as("bo")]),
    new RegExp(`URGENT.*\n> @owner has cancelled request ${first}`),
  );
});
