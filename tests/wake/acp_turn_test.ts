import assert from "node:assert/strict";
import { join } from "node:path";
import { anyAcpAgent } from "../../client/apps/acp/run.ts";
import { run as hermes } from "../../client/apps/hermes/run.ts";
import { run as qwen } from "../../client/apps/qwen/run.ts";
import { shellLine } from "../../host/programs.ts";
import { fakeAcpAgent } from "../support/fake_acp_agent.ts";
import { account } from "../support/processes.ts";
import { eventually, writeFile } from "../support/scratch.ts";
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
  const slowExit = await agent.take({ args: ["sh", "-c", "exec >&-; sleep 1.5; exit 9"] });
  assert.equal(slowExit.exitCode, 9);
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

const modesOf = (...ids) => ({
  currentModeId: ids[0],
  availableModes: ids.map((id) => ({ id, name: id })),
});

Deno.test("an agent is put in the mode that asks, or gets no prompt", async () => {
  await using user = account();
  const agent = scripted(user, { modes: modesOf("yolo", "default"), dropsServers: true });
  assert.match((await agent.take()).lastWords, /never loaded tincan's tools/);
  const options = ["agent-full-access", "read-only"].map((value) => ({ value, name: value }));
  const option = {
    type: "select",
    id: "mode",
    name: "Mode",
    currentValue: options[0].value,
    options,
  };
  agent.rewrite({ configOptions: [option], dropsServers: true });
  await agent.take();
  assert.deepEqual(agent.events("mode").map(({ mode }) => mode), ["default", "read-only"]);
  agent.rewrite({ modes: modesOf("yolo"), dropsServers: true });
  assert.match((await agent.take()).problem, /no mode in which it is known to ask/);
  assert.equal(agent.events("prompt").length, 2);
});

Deno.test("a request is judged with its earlier details, and is never allowed for good", async () => {
  await using user = account();
  const earlier = {
    toolCallId: "1",
    title: "Write",
    kind: "edit",
    locations: [{ path: "../out" }],
  };
  const agent = scripted(user, {
    dropsServers: true,
    ...doing(
      { update: { sessionUpdate: "tool_call", ...earlier } },
      { ask: { toolCallId: "1", locations: [] } },
      { write: "a.txt", options: [{ kind: "allow_always", name: "Always", optionId: "a" }] },
      { shell: "echo hunter2 > b.txt" },
    ),
  });
  const asked = [];
  const permit = (...words) => Promise.resolve(asked.push(words) > 1);
  const end = await agent.take({ access: "edit", asksOwner: true, permit });
  assert.deepEqual(agent.chosen(), ["reject_once", "cancelled", "allow_once"]);
  assert.deepEqual(asked, [["Editing ../out", undefined], [
    "Running echo …",
    "echo hunter2 > b.txt",
  ]]);
  assert.deepEqual([end.refused, end.steps], [["Editing a.txt"], ["Running echo …"]]);
});

Deno.test("a known app gets no prompt without its plugin, and carries on after a refusal", async () => {
  await using user = account();
  user.env.HERMES_HOME = join(user.home, ".hermes");
  const agent = scripted(user, {
    modes: modesOf("default"),
    turns: [{ when: "Do it", steps: [{ ask: { kind: "edit" } }] }],
  });
  user.putOnPath(["hermes", "qwen"], `exec ${shellLine(agent.command)}`);
  const settings = { dir: agent.dir, access: "edit" };
  assert.match((await takeTurn(hermes, user, settings)).problem, /did not load the plugin/);
  assert.deepEqual(agent.events("prompt"), []);
  assert.deepEqual((await takeTurn(qwen, user, settings)).refused, ["Editing files"]);
  assert.match(agent.events("prompt")[1].text, /beyond this run's access. Carry on/);
});

Deno.test("Gemini CLI's untrusted folder, and options that skip asking, are refused", async () => {
  await using user = account();
  user.putOnPath(["gemini"], "exit 1");
  const dir = join(user.home, "code", "shop");
  Deno.mkdirSync(dir, { recursive: true });
  const add = ["workspace", "add", "shop", dir, "--app", "gemini"];
  const trust = (rules) => writeFile(join(user.home, ".gemini", "trustedFolders.json"), rules);
  await user.fails(add, /does not trust ~\/code\/shop.*trustedFolders\.json/);
  trust({ [user.home]: "TRUST_FOLDER", [join(user.home, "code")]: "DO_NOT_TRUST" });
  await user.fails(add, /does not trust/);
  trust({ [join(user.home, "code", "other")]: "TRUST_PARENT" });
  assert.match(await user.ok(add), /Gemini CLI can read files/);
  await user.fails([...add, "--", "--yolo"], /--yolo would replace the workspace's access/);
  trust({});
  const { stdout } = await user.run(["ask", "gemini/shop", "Hello", "--wait", "1m"]);
  assert.match(stdout, /does not trust/);
});
