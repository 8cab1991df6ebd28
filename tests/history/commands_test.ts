import assert from "node:assert/strict";
import { nativeMessage } from "../fuzz/inputs.ts";
import { png } from "../support/images.ts";
import { account, localTeam } from "../support/processes.ts";
import { eventually, modeOf } from "../support/scratch.ts";
import { claude, minutesAgo, uuid, writeRows } from "./support/history_files.ts";

function withHistory(user) {
  const at = (minutes) => ({ timestamp: minutesAgo(minutes, Date.now()) });
  writeRows(claude.path(`${user.home}/.claude`, uuid(1)), [
    claude.user([{ type: "text", text: "Is this café red?" }, claude.image(png(9))], at(9)),
    claude.said("Grey.", "a", at(9)),
    claude.user("Thanks", at(8)),
  ]);
  writeRows(claude.path(`${user.home}/.claude`, uuid(2)), [
    claude.user("Scripted", { ...at(2), entrypoint: "sdk-cli" }),
  ]);
  return user;
}

Deno.test("`tincan history` shows, lists, searches and saves images", async () => {
  await using user = withHistory(account());
  const history = (...args) => ["history", "claude-code", ...args];
  assert.match(
    await user.ok(history("--id", uuid(1))),
    /> Is this café red\?.*> Grey\..*> Thanks/s,
  );
  const listed = await user.run(history("--list", "5", "--all", "--max", "1"));
  assert.match(listed.stdout, /0002 {2}"Scripted" in "\/src\/kiln"\n$/);
  assert.match(listed.stderr, /only the newest 1 conversation/);

  const { conversations } = await user.json(
    history("--search", "CAFE\u0301", "--images-dir", "out"),
  );
  const [{ prompt, images }] = conversations[0].turns;
  assert.equal(prompt, "Is this café red?");
  assert.deepEqual([Deno.readFileSync(images[0].path), modeOf(images[0].path)], [png(9), "600"]);

  await user.fails(history("--latest", "--list", "2"), /do not go together/);
  await user.fails(history("--list", "2", "--images-dir", "out"), /--list shows no turns/);
  await user.fails(history("--id", "0000"), /more than one conversation/);
  await user.fails(["history", "codex"], /no Codex history in .*set CODEX_HOME/);
});

Deno.test("`history install` sets up the browsers and the service, and the doctor follows the path", async () => {
  await using user = withHistory(await localTeam(["ada"]));
  await user.fails(["history", "install"], /tincan invite history --kind history/);
  await user.join("history", user.relay);
  await user.fails(["history", "install", "--extension-dir", ".claude"], /holds other files/);
  const { extension_dir, manifests, path } = await user.json(["history", "install"]);
  assert.equal(manifests.length, 4);
  assert.match(Deno.readTextFileSync(path), /history.*serve/s);
  const { permissions } = JSON.parse(Deno.readTextFileSync(`${extension_dir}/manifest.json`));
  assert.deepEqual(permissions, ["nativeMessaging", "alarms", "scripting"]);

  user.start(["history", "serve"]);
  const question = "Send the last image I gave Claude Code";
  const { result } = await user.json(["ask", "history", question, "--wait", "20"]);
  assert.equal(result.reply.attachments[0].name, "image-1.png");

  Deno.writeTextFileSync(`${extension_dir}/worker.js`, "// an older build");
  Deno.removeSync(manifests[0]);
  const { checks } = JSON.parse((await user.run(["doctor", "--json"])).stdout);
  const statusOf = (name) => checks.find((check) => check.name === name).status;
  assert.deepEqual(
    ["history service", "extension files", "native host", "extension"].map(statusOf),
    ["ok", "warn", "fail", "warn"],
  );
});

Deno.test("the native host keeps its socket private, refreshes the extension and ends with the browser", async () => {
  await using user = account();
  const { extension_dir, manifests } = await user.json(["history", "install", "--no-service"]);
  const worker = Deno.readTextFileSync(`${extension_dir}/worker.js`);
  Deno.writeTextFileSync(`${extension_dir}/worker.js`, "// an older build");

  const { path, allowed_origins } = JSON.parse(Deno.readTextFileSync(manifests[0]));
  const host = user.spawn([path, allowed_origins[0]], { stdin: "open" });
  const hello = Buffer.from(JSON.stringify({ hello: { version: "0", files: {} } }));
  const writer = host.child.stdin.getWriter();
  for (const piece of [[hello.length, 0], [0, 0], hello]) await writer.write(Buffer.from(piece));
  await eventually(() => host.stdout.includes('"op":"extension.reload"'));
  assert.equal(Deno.readTextFileSync(`${extension_dir}/worker.js`), worker);
  const dir = `${user.configDir}/browser`;
  assert.deepEqual([modeOf(dir), modeOf(`${dir}/bridge.sock`)], ["700", "600"]);

  Deno.writeTextFileSync(`${extension_dir}/files.json`, "[cut short");
  const doctor = user.start(["doctor", "--json"]);
  for (const id of [2, 3]) {
    await eventually(() => host.stdout.includes(`"id":${id}`));
    await writer.write(nativeMessage(JSON.stringify({ id, result: [] })));
  }
  const { checks } = JSON.parse((await doctor.done).stdout);
  const statusOf = (name) => checks.find((check) => check.name === name).status;
  assert.deepEqual(["extension files", "ChatGPT", "claude.ai"].map(statusOf), ["warn", "ok", "ok"]);

  await writer.close();
  assert.equal((await host.done).code, 0);
});

Deno.test("the services take their config from --config, and read the allowlist beside it", async () => {
  await using user = await localTeam(["ada", "history", "claude-web"]);
  const dir = `${user.home}/elsewhere`;
  Deno.mkdirSync(dir);
  const commands = { history: "history serve", "claude-web": "web serve --site claude-ai" };
  for (const [agent, command] of Object.entries(commands)) {
    const serve = [...command.split(" "), "--config", `elsewhere/${agent}-config.json`];
    await user.fails(serve, /--config elsewhere.*no such file/);
    Deno.renameSync(`${user.configDir}/${agent}.json`, `${dir}/${agent}-config.json`);
    Deno.writeTextFileSync(`${dir}/${agent}-allow.txt`, agent);
    user.start(serve);
    const { stdout } = await user.run(["ask", agent, "Hello", "--json"]);
    assert.equal(JSON.parse(stdout).result.status, "declined");
  }
});
