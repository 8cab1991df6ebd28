import assert from "node:assert/strict";
import { join } from "node:path";
import { anyAcpAgent } from "../../client/apps/acp/run.ts";
import { fakeAcpAgent } from "../support/fake_acp_agent.ts";
import { account } from "../support/processes.ts";
import { eventually } from "../support/scratch.ts";
import { startTurn, takeTurn } from "../support/turns.ts";

function scripted(user, script) {
  const agent = fakeAcpAgent(join(user.home, "agent"), script);
  const dir = join(user.home, "project");
  Deno.mkdirSync(dir);
  const settings = (more) => ({ dir, args: agent.command, ...more });
  return {
    ...agent,
    dir,
    take: (more) => takeTurn(anyAcpAgent, user, settings(more)),
    start: (more) => startTurn(anyAcpAgent, user, settings(more)),
    chosen: () => agent.events("permission").map(({ chosen }) => chosen),
  };
}

const doing = (...steps) => ({ turns: [{ steps }] });

Deno.test("an ACP agent gets tincan's tools, and is refused what is beyond its access", async () => {
  await using user = account();
  const agent = scripted(
    user,
    doing({ say: "First." }, { call: "list_agents" }, { write: "a.txt" }, { shell: "ls" }, {
      say: "Done.",
    }),
  );
  const end = await agent.take();
  assert.deepEqual(agent.chosen(), ["allow_once", "reject_once", "allow_once"]);
  assert.equal(agent.events("call").length, 1);
  assert.deepEqual([end.exitCode, end.problem, end.refused], [0, undefined, ["Editing a.txt"]]);
  assert.deepEqual(end.steps, ["Running ls"]);
  assert.equal(end.lastWords, "Done.");
});

Deno.test("a conversation is resumed without its replay, or is said to be gone", async () => {
  await using user = account();
  const agent = scripted(user, doing());
  const { conversation } = await agent.take();
  for (const resumes of ["load", "resume"]) {
    agent.rewrite({ resumes });
    const end = await agent.take({ conversation });
    assert.deepEqual([end.conversation, end.lastWords, end.steps], [conversation, "", []]);
    assert.equal(agent.events(resumes).length, 1);
  }
  assert.equal((await agent.take({ conversation: "unknown" })).cannotResume, true);
  agent.rewrite({ resumes: false });
  assert.equal((await agent.take({ conversation })).cannotResume, true);
  assert.equal(agent.events("prompt").length, 3);
});

Deno.test("a crash, an error and a missing sign-in are told apart", async () => {
  await using user = account();
  const agent = scripted(user, doing({ crash: 7, stderr: "out of memory" }));
  const crash = await agent.take();
  assert.deepEqual([crash.exitCode, crash.lastWords, crash.problem], [
    7,
    "out of memory",
    undefined,
  ]);
  agent.rewrite(doing({ error: -32603, message: "The model is overloaded" }));
  const error = await agent.take();
  assert.deepEqual([error.exitCode, error.lastWords, error.problem], [
    1,
    "The model is overloaded",
    undefined,
  ]);
  for (const script of [{ signedOut: true }, doing({ error: -32000 })]) {
    agent.rewrite(script);
    assert.match((await agent.take()).problem, /not signed in. To fix it, start it by hand/);
  }
  assert.match((await agent.take({ args: ["false"] })).problem, /exited with code 1 before/);
});

Deno.test("an urgent text interrupts a prompt and loses nothing, and a stop cancels it", async () => {
  await using user = account();
  const agent = scripted(user, {
    turns: [{ when: "Use tabs", steps: [{ shell: "ls", unasked: true }, { hang: true }] }, {
      steps: [{ hang: true }],
    }],
  });
  const { seen, stop, ended } = agent.start({ prompt: "/logout now" });
  await eventually(() => agent.events("prompt").length === 1);
  assert.equal(await seen.steer("Use tabs"), true);
  const [first, second] = agent.events("prompt");
  assert.equal(first.text, "Message:\n/logout now");
  assert.match(second.text, /Use tabs.*\/logout now/s);
  assert.equal(second.sessionId, first.sessionId);
  stop();
  await ended;
  assert.equal(agent.events("cancel").length, 2);
  assert.equal(await seen.steer("Too late"), false);
});
