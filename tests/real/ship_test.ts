import "./support/isolated.ts";
import assert from "node:assert/strict";
import { DatabaseSync } from "node:sqlite";
import { PLATFORM } from "../../host/build.ts";
import { fakeTailscale, node } from "../support/fake_tailscale.ts";
import { account, DENO_DIR, localTeam, ROOT } from "../support/processes.ts";
import { eventually, writeFile } from "../support/scratch.ts";
import { startTinyproxy } from "./support/tinyproxy.ts";
import { toolPath } from "./support/tools.ts";

const FILE = `tincan_${PLATFORM}`;
const task = (...args) => [Deno.execPath(), "task", "-q", ...args];

async function succeed(process) {
  const { code, stdout, stderr } = await process.done;
  assert.equal(code, 0, stdout + stderr);
  return stdout;
}

/** Built once, into the namespace's own /tmp. */
async function release(version) {
  await using builder = account({ TINCAN_RELEASE_URL: "http://releases.test" });
  const dir = `/tmp/release-${version}`;
  const flags = ["--packed", "--target", PLATFORM, "--version", version, "--out", dir];
  await succeed(builder.spawn(task("dist", ...flags), { cwd: ROOT }));
  return dir;
}
const [OLD, NEW] = [await release("1.0.0"), await release("1.1.0")];

/** An account with only the system's basic tools: no Deno, no Node, and no cache of either. */
function bareAccount() {
  const user = account();
  const tools = "sh curl uname mkdir mktemp rm mv chmod grep sed tr cut sha256sum".split(" ");
  Deno.mkdirSync(`${user.home}/bin`);
  for (const tool of tools) Deno.symlinkSync(`/usr/bin/${tool}`, `${user.home}/bin/${tool}`);
  delete user.env.DENO_DIR;
  user.env.PATH = `${user.home}/bin:${user.home}/.local/bin`;
  user.sh = (script, options) => user.spawn(["/bin/sh", "-c", script], options);
  return user;
}

/** A relay that runs from the old release, on a stand-in tailnet. */
async function relayHost() {
  const stack = new AsyncDisposableStack();
  const owner = stack.use(account());
  const socket = `${owner.home}/ts.sock`;
  stack.use(fakeTailscale({ socket, nodes: { "127.0.0.1": node("box") } }));
  await owner.spawn([`${OLD}/${FILE}`, "relay", "--tailscale-socket", socket]).says(/ready/);
  const lineFor = async (name) => {
    const message = await owner.ok(["invite", name]);
    assert.match(
      message,
      /has no build for darwin_amd64, darwin_arm64, linux_\w+, windows_amd64\. /,
    );
    return message.match(/^ *(sh -c .*)$/m)[1];
  };
  return Object.assign(stack, { owner, lineFor });
}

Deno.test("the invite's line installs from the relay; the agent answers, then upgrades", async () => {
  await using host = await relayHost();
  await using agent = bareAccount();
  assert.match(
    await succeed(agent.sh(await host.lineFor("bo"))),
    /Installed tincan 1.0.0.*Joined .* as bo/s,
  );
  await host.owner.join("ada", { url: "http://127.0.0.1:8787" });
  const asking = host.owner.start(["ask", "bo", "ready?"]);
  const [, id] = (await succeed(agent.sh("tincan wait"))).match(/Request (\w+)/);
  await succeed(agent.sh(`tincan reply ${id} yes`));
  assert.match(await succeed(asking), /> yes/);
  assert.match(await succeed(agent.sh("tincan upgrade")), /up to date/);

  const offer = (dir) =>
    succeed(host.owner.spawn(["cp", "-rT", dir, `${host.owner.stateDir}/dist`]));
  await offer(NEW);
  const { checks } = JSON.parse(await succeed(agent.sh("tincan doctor --json")));
  await succeed(agent.sh(checks.find(({ name }) => name === "version").fix));
  assert.equal(await succeed(agent.sh("tincan version")), "tincan 1.1.0\n");

  await offer(OLD);
  assert.match((await agent.sh("tincan upgrade").done).stderr, /older than this 1.1.0.*--force/);
  writeFile(`${host.owner.stateDir}/dist/VERSION`, "9.0.0");
  assert.match((await agent.sh("tincan upgrade").done).stderr, /offers 1.0.0, which is older/);
  assert.match(await succeed(agent.sh("tincan upgrade --force")), /from 1.1.0 to 1.0.0/);
});

Deno.test("an upgrade that is killed, or whose build does not run, leaves the old one working", async () => {
  await using host = await relayHost();
  await using agent = bareAccount();
  await succeed(agent.sh(await host.lineFor("bo")));
  const offer = (script) =>
    writeFile(`${host.owner.stateDir}/dist/${FILE}`, `#!/bin/sh\n${script}\n`);
  offer("kill -9 $PPID");
  assert.equal((await agent.sh("exec tincan upgrade").done).code, 137);
  const goMark = Buffer.from("#!/bin/sh\necho tincan 9.0.0 #\xff Go buildinf:", "latin1");
  Deno.writeFileSync(`${host.owner.stateDir}/dist/${FILE}`, goMark);
  assert.match((await agent.sh("tincan upgrade --force").done).stderr, /holds the Go program/);
  offer("echo wrong processor >&2; exit 1");
  assert.match(
    (await agent.sh("tincan upgrade").done).stderr,
    /does not run here \(wrong processor\)/,
  );
  assert.deepEqual([...Deno.readDirSync(`${agent.home}/.local/bin`)].map(({ name }) => name), [
    "tincan",
  ]);
  assert.equal(await succeed(agent.sh("tincan inbox")), "bo has no mail.\n");
});

Deno.test("the invite's line works through TINCAN_PROXY, and knows a wrong proxy", async () => {
  await using host = await relayHost();
  await using agent = bareAccount();
  const line = await host.lineFor("muse");
  for (const status of [200, 403]) {
    const listen = { hostname: "127.0.0.1", port: 0, onListen() {} };
    await using wrong = Deno.serve(listen, () => new Response("echo a proxy's page", { status }));
    const env = { http_proxy: `http://127.0.0.1:${wrong.addr.port}` };
    const { code, stdout, stderr } = await agent.sh(line, { env }).done;
    assert.deepEqual([code, stdout, /it is the wrong one.*TINCAN_PROXY/.test(stderr)], [
      1,
      "",
      true,
    ]);
  }

  const proxy = await startTinyproxy(host.owner);
  await succeed(agent.sh(line, { env: { TINCAN_PROXY: proxy.url, no_proxy: "127.0.0.1" } }));
  await succeed(agent.sh("tincan inbox"));
  for (const path of ["install.sh", `v1/dist/${FILE}`, "v1/poll"]) {
    await proxy.says(new RegExp(path));
  }
});

Deno.test("first runs that race or are killed all work, whatever the working folder holds", async () => {
  await using user = bareAccount();
  const cache = `${user.home}/.cache/tincan`;
  const victim = user.spawn(["/usr/bin/setsid", `${OLD}/${FILE}`, "version"]);
  await eventually(async () =>
    (await user.sh(`echo ${cache}/unpacking.*/package/den?`).done).stdout.endsWith("deno\n")
  );
  Deno.kill(-victim.child.pid, "SIGKILL");
  await victim.done;
  // As when an app gives up on a slow server: the unpacking ends all the same.
  assert.match((await user.sh(`echo ${cache}/app-*/start.js`).done).stdout, /app-\w+\/start/);
  Deno.removeSync(cache, { recursive: true });
  writeFile(`${cache}/unpacking.killed/package/deno`, "half of it");

  for (const name of ["deno.json", "package.json"]) writeFile(`${user.home}/${name}`, "{ broken");
  writeFile(`${user.home}/.env`, "TINCAN_RELAY=http://127.0.0.1:9");
  const racers = [1, 2, 3].map(() => user.spawn([`${OLD}/${FILE}`, "inbox"]).done);
  for (const { stderr } of await Promise.all(racers)) assert.match(stderr, /^tincan: not joined/);
});

Deno.test("the first run of a version leaves a session's server nothing large to compile", async () => {
  await using user = bareAccount();
  await succeed(user.spawn([`${OLD}/${FILE}`, "version"]));
  using cache = new DatabaseSync(`${user.home}/.cache/deno/v8_code_cache_v2`);
  const compiled = cache.prepare("SELECT specifier FROM codecache").all();
  const files = compiled.map(({ specifier }) => specifier).join("\n");
  for (const chunk of [/\/mcp-.*\.js$/m, /\/room-.*\.js$/m]) assert.match(files, chunk);
});

Deno.test("what is running goes on when the cache is deleted", async () => {
  await using user = bareAccount();
  const relay = user.spawn([`${OLD}/${FILE}`, "relay", "--local"]);
  relay.url = (await relay.says(/ready at (.+)\n/))[1];
  const other = { env: { DENO_DIR } };
  for (const name of ["ada", "bo"]) {
    const { code } = await user.json(["invite", name], other);
    await user.ok(["join", code, "--relay", relay.url], other);
  }
  const waiting = user.spawn([`${OLD}/${FILE}`, "wait", "--agent", "bo"]);
  await eventually(async () => /bo +online/.test(await user.ok(["agents"], other)));
  Deno.removeSync(`${user.home}/.cache/tincan`, { recursive: true });

  // The relay has yet to load its code for pages.
  writeFile(`${user.home}/notes.txt`, "notes");
  await user.ok(["send", "bo", "see this", "--attach", "notes.txt"], other);
  assert.match(await succeed(waiting), /see this[^]*notes.txt/);
  const page = ["curl", "-fsS", "--unix-socket", `${user.stateDir}/admin.sock`, "http://x/ui"];
  assert.match(await succeed(user.spawn(page)), /<html/);
});

Deno.test("entries and services name the link on PATH, and an upgrade replaces its target", async () => {
  await using host = await relayHost();
  await using agent = bareAccount();
  await succeed(agent.sh(await host.lineFor("bo")));
  const [link, target] = [`${agent.home}/.local/bin/tincan`, `${agent.home}/1.0.0/tincan`];
  Deno.mkdirSync(`${agent.home}/1.0.0`);
  Deno.renameSync(link, target);
  await succeed(agent.sh(`${target} setup cursor`));
  Deno.symlinkSync(target, link);
  assert.match(await succeed(agent.sh("tincan doctor")), /upgrade may delete, not its link/);
  await succeed(agent.sh("tincan setup cursor"));
  assert.ok(Deno.readTextFileSync(`${agent.home}/.cursor/mcp.json`).includes(link));
  const unit = await succeed(agent.sh(`${target} service install listen --exec true --print`));
  assert.deepEqual([unit.includes(link), unit.includes(target)], [true, false], unit);
  await succeed(host.owner.spawn(["cp", "-rT", NEW, `${host.owner.stateDir}/dist`]));
  await succeed(agent.sh("tincan upgrade"));
  assert.equal(Deno.readLinkSync(link), target);
  assert.equal(await succeed(agent.sh(`${target} version`)), "tincan 1.1.0\n");
});

Deno.test("an old version's cache goes once nothing runs from it, and uninstall leaves none", async () => {
  await using user = bareAccount();
  const cache = `${user.home}/.cache/tincan`;
  const kinds = () => [...Deno.readDirSync(cache)].map(({ name }) => name.split("-")[0]).sort();
  const installed = `${user.home}/tincan`;
  Deno.copyFileSync(`${NEW}/${FILE}`, installed);
  const relay = user.spawn([`${OLD}/${FILE}`, "relay", "--local"]);
  await relay.says(/ready/);
  writeFile(`${cache}/deno-0123`, "an older runtime");
  await succeed(user.spawn([installed, "version"]));
  assert.deepEqual(kinds(), ["app", "app", "deno", "deno"]);
  await relay.stop();
  // The first release takes no lock, so it is known by its command line.
  const start = `${cache}/app-0123/start.js`;
  writeFile(start, "echo started; read line");
  const early = user.spawn(["/bin/sh", start], { stdin: "open" });
  await early.says(/started/);
  await succeed(user.spawn([installed, "version"]));
  assert.deepEqual([kinds(), Deno.statSync(start).isFile], [["app", "app", "deno", "deno"], true]);
  await early.stop();
  await succeed(user.spawn([installed, "version"]));
  assert.deepEqual(kinds(), ["app", "deno"]);

  await succeed(user.spawn([installed, "uninstall", "--yes"]));
  for (const path of [installed, cache]) assert.throws(() => Deno.statSync(path), /No such file/);
});

Deno.test("a fresh clone installs itself, and the result passes the end-to-end tests", async () => {
  await using user = account();
  await succeed(user.spawn(["git", "clone", "-q", `file://${ROOT}`, "clone"]));
  const inClone = { cwd: `${user.home}/clone` };
  assert.match(
    (await user.spawn(task("install"), inClone).done).stderr,
    /could not download.*--packed/,
  );
  assert.match(await succeed(user.spawn(task("install", "--packed"), inClone)), /not on your PATH/);

  const suites = ["cli/conversation", "cli/attachments", "cli/listen", "mcp/tools", "setup/doctor"];
  const test = [
    Deno.execPath(),
    "test",
    "-A",
    "--no-check",
    "--parallel",
    ...suites.map((s) => `tests/${s}_test.ts`),
  ];
  const env = { TINCAN_BIN: `${user.home}/.local/bin/tincan`, NO_COLOR: "1" };
  assert.match(
    await succeed(user.spawn(test, { ...inClone, env })),
    /ok \| \d\d passed \| 0 failed/,
  );
});

Deno.test("the everyday commands load none of Node's built-ins but SQLite", async () => {
  await using user = await localTeam();
  const env = { DENO_STARTUP_PHASES: "1", DENO_LOG_LAZY_LOAD: "1" };
  const builtInsOf = async (...args) => {
    const { code, stderr } = await user.spawn([`${OLD}/${FILE}`, ...args], { env }).done;
    assert.equal(code, 0, stderr);
    return [...new Set(stderr.match(/(?<= )node:\w+/g))];
  };
  // The first run also loads what it compiles for the others.
  await builtInsOf("version");
  for (const command of ["who", "send bo hello", "inbox --agent bo", "mcp"]) {
    assert.deepEqual(await builtInsOf(...command.split(" ")), [], command);
  }
  const inRoom = () => builtInsOf("send", "--room", ".", "--as", "a", "b", "hello");
  // The first use of a room also runs git.
  await inRoom();
  assert.deepEqual(await inRoom(), ["node:sqlite"]);
});

Deno.test("deno compile embeds the whole bundle", async () => {
  // With the full runtime in place of its stub, the output does not run, but it can be read.
  await using user = account({ DENORT_BIN: Deno.execPath() });
  await succeed(user.spawn(task("dist", "--target", PLATFORM, "--out", user.home), { cwd: ROOT }));
  const executable = Buffer.from(Deno.readFileSync(`${user.home}/${FILE}`));
  for (
    const text of [
      "TINCAN_BUILD",
      "CREATE TABLE requests",
      "anthropic/alwaysLoad",
      "set-up guide for an AI agent",
    ]
  ) {
    assert.ok(executable.includes(text), text);
  }
  assert.ok(executable.includes('"code_cache_key":null'));
});

Deno.test("the release knows its own URL, and its scripts and workflow pass their linters", async () => {
  await using user = account();
  assert.match(
    (await user.spawn([`${NEW}/${FILE}`, "dist", "fetch"]).done).stderr,
    /releases\.test/,
  );
  assert.match((await user.spawn(["sh", `${NEW}/install.sh`]).done).stderr, /releases\.test/);
  const guide = Deno.readTextFileSync(`${NEW}/agents.txt`);
  assert.match(guide, /^A\. RUN[^]*curl -fsSL http:..releases.test.install.sh[^]*^B\. [^]*^C\. /m);
  const check = ["sh", `${ROOT}scripts/check_compiled.sh`, `${NEW}/${FILE}`];
  user.putOnPath(["deno"], `exec ${Deno.execPath()} "$@"`);
  assert.match(await succeed(user.spawn([...check, "1.1.0"])), /Start-up time .* \d+ ms/);
  assert.match((await user.spawn([...check, "1.2.0"]).done).stderr, /1.1.0, not 1.2.0/);
  await succeed(user.spawn(["sha256sum", "--check", "checksums.txt"], { cwd: NEW }));
  const scripts =
    "shellcheck install.sh .ci/run scripts/*.sh scripts/build/*.sh tests/real/support/*.sh";
  await succeed(user.spawn(["sh", "-c", scripts], { cwd: ROOT }));
  await succeed(user.spawn([toolPath("actionlint"), ".github/workflows/ci.yml"], { cwd: ROOT }));
});

Deno.test("zsh and fish complete commands and options", async () => {
  await using user = account();
  const fish = `${await user.ok([
    "completions",
    "fish",
  ])}\ncomplete -C 'tincan inb'; complete -C 'tincan service install --sys'`;
  assert.match(await succeed(user.spawn(["fish", "-c", fish])), /^inbox\t.*\n--system\t/);
  const zsh = `compdef() { :; }; compadd() { echo $@; }\n${await user.ok(["completions", "zsh"])}`;
  const offered = await succeed(
    user.spawn(["zsh", "-fc", `${zsh}\nwords=(tincan wake ''); CURRENT=3; _tincan`]),
  );
  assert.equal(offered, "-- set remove test\n");
});
