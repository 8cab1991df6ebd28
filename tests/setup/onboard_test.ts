import assert from "node:assert/strict";
import { AGENT_KINDS } from "../../client/setup/onboarding/kinds.ts";
import { connectMcp } from "../support/mcp_client.ts";
import { desk, idIn } from "../home/support.ts";
import { account, localTeam, ROOT } from "../support/processes.ts";
import { writeWakeSettings } from "../support/team.ts";

Deno.test("the kit follows the roster and its flags, and holds no secret", async () => {
  await using user = await localTeam();
  writeWakeSettings(user.stateDir, { bo: { method: "webhook", url: "http://hunter2.test/" } });
  await user.ok(["kind", "bo", "hermes"]);
  const kit = await user.json([
    "onboard",
    "--operator",
    "ada",
    "--owner",
    "the boss",
    "--kind",
    "ada=codex",
  ]);
  assert.deepEqual([kit.relay_url, kit.owner, kit.operator_host], [
    user.relay.url,
    "the boss",
    "ada",
  ]);
  assert.deepEqual(kit.agents.map(({ name, kind, wake }) => [name, kind, wake]), [
    ["ada", "codex", "session"],
    ["bo", "hermes", "webhook"],
  ]);
  assert.deepEqual(kit.recipes.map(({ kind }) => kind), [...AGENT_KINDS, "second-agent", "relay"]);
  assert.doesNotMatch(JSON.stringify(kit), /hunter2|[0-9a-f]{64}/);

  assert.match(await user.ok(["onboard", "--section", "operator"]), /^# Operator prompt\n[^#]*$/);
  const mine = await user.json(["onboard", "--agent", "bo", "--mine"]);
  assert.deepEqual(mine.agents.map(({ name }) => name), ["bo"]);
  await user.fails(["onboard", "--operator", "boo"], /did you mean "bo"/);
  await user.fails(["onboard", "--kind", "bo=codx"], /did you mean "codex"/);
});

Deno.test("offline, every kind has a block, and only the services lack instructions", async () => {
  await using user = account();
  const kinds = AGENT_KINDS.map((kind) => `${kind}=${kind}`).join();
  const { agents } = await user.json(["onboard", "--offline", "--kind", kinds]);
  assert.ok(agents.length === 15 && agents.every(({ setup }) => setup.length > 0));
  assert.deepEqual(agents.filter((a) => !a.instructions).map((a) => a.name), [
    "history",
    "chatgpt-web",
    "claude-web",
    "a2a",
  ]);
});

Deno.test("the onboard tool gives the same kit, less what its app has no room for", async () => {
  await using user = await localTeam(["ada", "bo", "cy", "di"]);
  await using roomy = await connectMcp(user);
  assert.deepEqual(JSON.parse(await roomy.text("onboard")), await user.json(["onboard"]));
  await using codex = await connectMcp(user, [], "codex-mcp-client");
  assert.match(JSON.parse(await codex.text("onboard")).left_out[0], /section "recipes"/);
  assert.equal(JSON.parse(await codex.text("onboard", { section: "recipes" })).recipes.length, 17);
});

Deno.test("bash completes commands, second words and options", async () => {
  await using user = account();
  const complete = (words) =>
    `COMP_WORDS=(tincan ${words}); COMP_CWORD=$((\${#COMP_WORDS[@]} - 1)); _tincan; echo "\${COMPREPLY[*]}"`;
  const script = [
    await user.ok(["completions", "bash"]),
    ...["inb", "service un", "ask bo --no"].map(complete),
  ];
  assert.equal(
    (await user.spawn(["bash", "-c", script.join("\n")]).done).stdout,
    "inbox\nuninstall\n--notify\n",
  );
});

Deno.test("the manual's team on one machine works as written", async () => {
  await using user = account();
  user.putTincanOnPath();
  const [, commands] = Deno.readTextFileSync(`${ROOT}docs/relay.md`).match(
    /```sh\n(tincan relay --local &\nuntil.*?)```/s,
  );
  const script = `trap 'kill $!' EXIT\n${commands}`;
  const { code, stdout, stderr } = await user.spawn(["sh", "-ec", script]).done;
  assert.equal(code, 0, stdout + stderr);
  assert.match(stdout, /bo answered ada's request/);
});

for (const page of ["README.md", "docs/quickstart.md"]) {
  Deno.test(`the first commands in ${page} work as written`, async () => {
    await using user = desk();
    user.putTincanOnPath();
    user.putOnPath(["claude"], "true");
    const text = Deno.readTextFileSync(ROOT + page);
    const command = (name) => text.match(new RegExp(`^(?:\\$ )?(tincan ${name}\\b.*)`, "m"))[1];
    const run = async (name) => {
      const { code, stdout, stderr } = await user.spawn(["sh", "-c", command(name)]).done;
      assert.equal(code, 0, stdout + stderr);
      return stdout;
    };
    assert.match(await run("setup"), /Set up Claude Code/);
    const claude = await user.claude("billing");
    await user.shows("claude/billing", "idle");
    assert.match(await run("who"), /claude\/billing +home +claude-code +main +idle/);
    const asking = run("ask");
    await claude.text("reply", { request_id: idIn(await claude.read()), message: "Yes." });
    assert.match(
      await asking,
      /claude\/billing answered @owner's request \w{8} \(home\):\n> Yes\./,
    );
  });
}
