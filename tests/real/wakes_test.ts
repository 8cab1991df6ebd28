import assert from "node:assert/strict";
import { launchd } from "../../host/service/launchd.ts";
import { fakeTailscale, node } from "../support/fake_tailscale.ts";
import { png } from "../support/images.ts";
import { account, TINCAN } from "../support/processes.ts";
import { eventually, writeFile } from "../support/scratch.ts";
import { writeWakeSettings } from "../support/team.ts";
import { APPS, teamWithTools } from "./support/coding_apps.ts";
import { GATEWAYS, startGateway } from "./support/gateways.ts";
import { answerOneRequest, scriptedModel } from "./support/scripted_model.ts";
import { startTinyproxy } from "./support/tinyproxy.ts";

const serverFor = (user, agent) => ({
  "agent-tincan": { command: `${user.home}/bin/tincan`, args: ["mcp", "--agent", agent] },
});

async function replyFrom(user, agent) {
  await user.ok(["ask", agent, "Are you awake?", "--wait", "0"]);
  return (await user.json(["wait", "--timeout", "2m"])).replies[0].reply.body;
}

Deno.test("Hermes accepts a signed wake and answers; what it ignores or refuses has failed", async () => {
  await using model = scriptedModel(answerOneRequest({ message: "Awake." }));
  await using user = await teamWithTools(["ada", "hermes"], ["hermes"]);
  const { configure, wake } = GATEWAYS.hermes;
  configure(user, model, serverFor(user, "hermes"));
  await startGateway(user, "hermes");
  writeWakeSettings(user.stateDir, { hermes: wake });
  assert.equal(await replyFrom(user, "hermes"), "Awake.");
  assert.match(model.turns[0].prompt, /1 request waiting/);

  const test = async (changes) => {
    writeWakeSettings(user.stateDir, { hermes: { ...wake, ...changes } });
    return (await user.run(["wake", "test", "hermes"])).stdout;
  };
  assert.match(await test({ hmac_secret: "wrong" }), /failed: HTTP 401/);
  assert.match(
    await test({ url: wake.url.replace(/tincan$/, "picky") }),
    /failed: HTTP 200 but ignored/,
  );
});

Deno.test("OpenClaw accepts a wake and starts a run", async () => {
  await using model = scriptedModel(() => ({ say: "Awake." }));
  await using user = await teamWithTools(["ada", "claw"], ["openclaw"]);
  const { configure, wake } = GATEWAYS.openclaw;
  configure(user, model);
  await startGateway(user, "openclaw");
  writeWakeSettings(user.stateDir, { claw: wake });
  await user.ok(["ask", "claw", "Are you awake?", "--wait", "0"]);
  await eventually(() => model.turns.some(({ prompt }) => prompt.includes("1 request waiting")));
  await user.relay.says(/ woke .*HTTP 200/);

  writeWakeSettings(user.stateDir, { claw: { ...wake, bearer_token: "wrong" } });
  assert.match((await user.run(["wake", "test", "claw"])).stdout, /failed: HTTP 401/);
});

for (const app of ["codex", "claude"]) {
  Deno.test(`listen --run ${app} makes the real ${app} answer, with no other set-up`, async () => {
    await using model = scriptedModel(answerOneRequest({ message: "Awake." }));
    await using user = await teamWithTools(["ada", app], [app]);
    APPS[app].configure(user, model);
    const listener = user.start(["listen", "--run", app, "--agent", app, "--once"]);
    assert.equal(await replyFrom(user, app), "Awake.");
    assert.equal((await listener.done).code, 0);
  });
}

Deno.test("wait works through tinyproxy with a password, which is cut and restored", async () => {
  await using user = account();
  const socket = `${user.home}/ts.sock`;
  await using _ = fakeTailscale({ socket, nodes: { "127.0.0.1": node("box") } });
  const relay = await user.startRelay(["--tailscale-socket", socket, "--port", "0"]);
  const proxy = await startTinyproxy(user);
  await user.join("ada", relay);
  await user.join("muse", relay, { env: { TINCAN_PROXY: proxy.url } });

  const waiting = user.start(["wait", "--agent", "muse"]);
  await proxy.says(/GET http.*\/v1\/poll/);
  await proxy.stop("SIGKILL");
  await waiting.says(/Still trying/);
  await user.ok(["ask", "muse", "sent during the cut", "--wait", "0"]);
  await startTinyproxy(user);
  const { code, stdout, stderr } = await waiting.done;
  assert.deepEqual([code, stderr.includes("hunter2")], [0, false]);

  Deno.writeFileSync(`${user.home}/a.png`, png());
  await user.ok([
    "reply",
    stdout.match(/Request (\w+)/)[1],
    "--attach",
    "a.png",
    "--agent",
    "muse",
  ]);
  const wrong = ["inbox", "--agent", "muse", "--proxy", "http://muse:wrong@127.0.0.1:3130"];
  await user.fails(wrong, /proxy wants another user name or password/);
});

Deno.test("systemd accepts the units, and plistlib reads the launchd job back", async () => {
  await using user = await teamWithTools(["ada"], []);
  const awkward = `echo "$HOME" 'a b' <&> %h \\ ;\nnext`;
  const install = ["service", "install"];
  const units = [
    (await user.json([...install, "relay", "--local", "--state-dir", "50% of $x"])).path,
    (await user.json([...install, "listen", "--exec", awkward])).path,
    `${user.home}/tincan-system.service`,
  ];
  writeFile(
    units[2],
    await user.ok([...install, "relay", "--system", "--admin", "laptop", "--print"]),
  );
  for (const unit of units) {
    assert.deepEqual(await user.spawn(["systemd-analyze", "verify", unit]).done, {
      code: 0,
      stdout: "",
      stderr: "",
    });
  }

  const command = [...TINCAN, "listen", "--exec", awkward];
  const stdin = launchd({ system: true }).render({ name: "listen-ada", command, env: {} });
  const read =
    "import json, plistlib, sys; print(json.dumps(plistlib.loads(sys.stdin.buffer.read())))";
  const { stdout } = await user.spawn(["python3", "-c", read], { stdin }).done;
  assert.deepEqual(JSON.parse(stdout).ProgramArguments, command);
});
