import assert from "node:assert/strict";
import { desk } from "../home/support.ts";
import { account } from "../support/processes.ts";
import { eventually, writeFile } from "../support/scratch.ts";
import { onRequest, reply, workshop } from "./support.ts";

Deno.test("workspace add names what is wrong, and saves nothing", async () => {
  await using user = account();
  const add = (...args) => ["workspace", "add", ...args];
  await user.fails(add("a", "."), /missing --app.*codex/);
  await user.fails(add("a", ".", "--app", "cursor"), /unknown --app "cursor"/);
  await user.fails(add("a", ".", "--app", "acp"), /needs the agent's command/);
  await user.fails(add("a", ".", "--app", "acp", "--", "absent"), /absent is not on PATH/);
  const app = ["--app", "acp", "--", "true"];
  await user.fails(add("a/b", ".", ...app), /cannot be a workspace's name/);
  await user.fails(add("a", "nowhere", ...app), /nowhere is not a folder/);
  await user.fails(add("a", ".", "--access", "all", ...app), /read, edit, commit/);
  await user.fails(add("a", ".", "--worktree", ...app), /not a git repository/);
  await user.fails(add("a", ".", ...app), /only the owner/, { env: { TINCAN_SESSION: "run-1" } });
  assert.deepEqual(await user.json(["workspace", "list"]), { workspaces: [] });

  await user.ok(add(" Docs ", ".", "--access", "EDIT", ...app));
  assert.match(await user.ok(["workspace", "list"]), /acp\/docs +edit +2h/);
  assert.match(await user.ok(["who"]), /acp\/docs +home +acp +ready/);
  await user.fails(["workspace", "remove", "doc"], /acp\/docs/);
  await user.ok(["workspace", "remove", "docs"]);
  await user.fails(["ask", "acp/docs", "hello"], /nobody here is called/);
});

Deno.test("add and service install say which credentials a run will lack, with a line that gives them", async () => {
  await using shop = await workshop([], { team: true });
  const env = { ANTHROPIC_API_KEY: "sk-a#b c", UNRELATED_TOKEN: "x" };
  shop.putOnPath(["systemctl", "launchctl"], "exit 0");
  const install = () => shop.ok(["service", "install", "listen", "--agent", "bo"], { env });
  const text = await install();
  assert.match(text, /lack this shell's ANTHROPIC_API_KEY\./);
  assert.doesNotMatch(text, /sk-a|UNRELATED/);
  await shop.shell(text.match(/^ +(\(umask.*)$/m)[1], { env });
  assert.doesNotMatch(await install(), /lack/);

  shop.app.rewrite({ turns: [onRequest("go", reply("ok"))] });
  await shop.ask("go");
  assert.equal(shop.app.events("start")[0].env.ANTHROPIC_API_KEY, "sk-a#b c");
});

Deno.test("an open session in the workspace's folder gets the ask, and no run starts", async () => {
  await using home = desk();
  home.putOnPath(["claude"], `touch '${home.home}/ran'`);
  const session = await home.claude("billing");
  await home.ok(["workspace", "add", "api", `${home.home}/billing`, "--app", "claude"]);
  const { id } = await home.ask("claude/api", "are you there?");
  assert.match(await session.read(), /are you there/);
  await home.becomes(id, "claimed");
  assert.throws(() => Deno.statSync(`${home.home}/ran`), Deno.errors.NotFound);
  assert.deepEqual((await home.who()).map(({ address }) => address), ["claude/billing"]);
});

Deno.test("a bare agent means its only workspace, and with several the asker is told to choose", async () => {
  for (const team of [false, true]) {
    await using shop = await workshop([onRequest("go", reply("ok"))], { team });
    const [agent] = shop.address.split("/");
    assert.match(await shop.ok(["ask", agent, "go", "--wait", "60s"]), /> ok/);
    const member = team ? ["--agent", "bo"] : [];
    await shop.ok(["workspace", "add", "docs", shop.dir, "--app", "acp", ...member, "--", "true"]);
    await eventually(async () => (await shop.ok(["who"])).includes(`${agent}/docs`));
    const { stdout, stderr } = await shop.run(["ask", agent, "go", "--wait", "60s"]);
    assert.match(stdout + stderr, new RegExp(`${agent}/billing.*${agent}/docs`));
  }
});

Deno.test("a run sees its attachments, takes no other request, and cannot attach a file from outside", async () => {
  await using shop = await workshop([]);
  writeFile(`${shop.home}/secret.txt`, "the owner's secret");
  writeFile(`${shop.dir}/report.txt`, "all is well");
  Deno.symlinkSync(`${shop.home}/secret.txt`, `${shop.dir}/link.txt`);
  const attach = (path) => reply("see the file", { attach: [path] });
  const steps = [
    { waitFor: `${shop.home}/go` },
    { call: "check_inbox" },
    attach("../secret.txt"),
    attach("link.txt"),
    attach("report.txt"),
  ];
  shop.app.rewrite({ turns: [onRequest("other", reply("later")), onRequest("report", ...steps)] });
  writeFile(`${shop.home}/note.txt`, "a small note");
  const { request } = await shop.ask("report", "--attach", "note.txt", "--wait", "0");
  const other = await shop.begin("other");
  writeFile(`${shop.home}/go`, "");
  assert.deepEqual((await shop.get(request.id, "60s")).reply.attachments.map(({ name }) => name), [
    "report.txt",
  ]);
  assert.match(shop.prompts()[0], /> a small note/);
  const [inbox, ...replies] = shop.app.events("call").map(({ text }) => text);
  assert.match(inbox, /no mail/);
  for (const text of replies.slice(0, 2)) assert.match(text, /outside this run's folder/);
  assert.equal((await shop.get(other, "60s")).reply.body, "later");
});
