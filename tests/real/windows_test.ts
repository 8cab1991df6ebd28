/** The bundle, on Deno's build for Windows, under Wine. */
import assert from "node:assert/strict";
import { bundle } from "../../scripts/build/build.ts";
import { fakeTailscale, node } from "../support/fake_tailscale.ts";
import { account, ROOT } from "../support/processes.ts";
import { modeOf, writeFile } from "../support/scratch.ts";
import { toolPath } from "./support/tools.ts";
import { DENO_EXE, windowsPath, wineAccount } from "./support/wine.ts";
import { sha256 } from "../../host/sha256.ts";
import { namesInDir } from "../../host/files.ts";
import { windowsInstallScript } from "../../relay/dist/install_script.ts";

const APP = `${Deno.makeTempDirSync()}/app`;
const [pc] = await Promise.all([wineAccount(), bundle(APP, { version: "1.0.0" })]);
const RUN_BUNDLE = ["run", "-A", "--no-config", windowsPath(`${APP}/start.js`)];

async function output(process) {
  const { code, stdout, stderr } = await process.done;
  assert.equal(code, 0, stdout + stderr);
  return stdout;
}

/** A relay that takes every caller on loopback for one machine of its tailnet. */
async function startRelay(linux) {
  const nodes = { "127.0.0.1": node("pc") };
  const tailscale = fakeTailscale({ socket: `${linux.home}/ts.sock`, nodes });
  const start = () => linux.startRelay(["--port", "8787"]);
  const { stop } = await start();
  const dispose = () => stop().then(tailscale[Symbol.asyncDispose]);
  return { url: "http://127.0.0.1:8787", stop, start, [Symbol.asyncDispose]: dispose };
}

// Started now, since the tests below spend much of their time waiting.
const onWindows = pc.wine(
  [DENO_EXE, "test", "-A", "--no-check", "--no-config", "tests/real/on_windows.ts"],
  { env: { TINCAN_COMMAND: JSON.stringify([DENO_EXE, ...RUN_BUNDLE]), NO_COLOR: "1" }, cwd: ROOT },
);

Deno.test("a Windows agent asks and answers through a Linux relay, and upgrades while it runs", async () => {
  await using linux = account();
  await using relay = await startRelay(linux);
  await linux.join("tux", relay);

  // Deno's own file stands in for the compiled one, which cannot be built without dl.deno.land.
  const exe = `${pc.home}/tincan.exe`;
  Deno.copyFileSync(toolPath("denoExe"), exe);
  const env = { TINCAN_PACKED_FILE: windowsPath(exe) };
  const tincan = (...args) => pc.wine([windowsPath(exe), ...RUN_BUNDLE, ...args], { env });
  const json = async (...args) => JSON.parse(await output(tincan(...args, "--json")));

  const { code } = await linux.json(["invite", "win"]);
  await output(tincan("join", code, "--relay", relay.url));
  // Wine turns an access list into a mode, in which the last digit is everyone else.
  assert.match(modeOf(`${pc.profile}/AppData/Roaming/tincan`), /0$/);
  assert.match(modeOf(`${pc.profile}/AppData/Roaming`), /5$/);

  writeFile(`${pc.home}/my notes.txt`, "from\r\nWindows");
  const asking = tincan("ask", "tux", "ünï ✓?", "--attach", ".\\my notes.txt", "--wait", "60");
  const mail = await linux.ok(["inbox", "--wait", "60"]);
  assert.match(mail, /my notes.txt[^]*Windows/);
  assert.match(mail, /ünï ✓\?/);
  await linux.ok(["reply", mail.match(/Request (\w+)/)[1], "from Linux"]);
  assert.match(await output(asking), /from Linux/);

  const waiting = tincan("wait");
  const build = Buffer.concat([Deno.readFileSync(exe), Buffer.from("new")]);
  writeFile(`${linux.stateDir}/dist/VERSION`, "2.0.0\n");
  Deno.writeFileSync(`${linux.stateDir}/dist/tincan_windows_amd64.exe`, build);
  // What `deno.exe version` runs.
  writeFile(`${pc.home}/version`, 'console.log("tincan 2.0.0")');
  assert.equal((await json("upgrade")).installed, "2.0.0");
  assert.equal(Deno.statSync(exe).size, build.length);

  await linux.ok(["ask", "win", "still there?", "--wait", "0"]);
  await output(waiting);
  assert.match(
    await output(pc.wine([DENO_EXE, ...RUN_BUNDLE, "doctor"])),
    /knows this agent as win/,
  );
  const id = waiting.stdout.match(/Request (\w+)/)[1];
  await relay.stop();
  assert.match(await output(tincan("reply", id, "yes")), /kept/i);
  await relay.start();
  assert.match((await tincan("inbox").done).stderr, /kept reply to \w+ has now been sent/);
  assert.match(await linux.ok(["get", id]), /> yes/);
  assert.deepEqual(namesInDir(`${pc.profile}/AppData/Roaming/tincan/outbox`), []);

  await output(tincan("uninstall", "--yes", "--purge"));
  assert.throws(() => Deno.statSync(exe), Deno.errors.NotFound);
});

Deno.test("a room that everyone may read is refused", async () => {
  writeFile(`${pc.home}/download/.tincan/room.db`, "");
  Deno.chmodSync(`${pc.home}/download/.tincan`, 0o755);
  const receive = [DENO_EXE, ...RUN_BUNDLE, "recv", "--as", "a", "--timeout", "1"];
  const { stderr } = await pc.wine([...receive, "--room", "download"]).done;
  assert.match(stderr, /refusing the room .*download\\.tincan, which is not private/);
});

// Wine cannot run PowerShell, so this is its build for Linux, and a script stands in for tincan.exe.
Deno.test("install.ps1 installs from a relay or a release, and never a damaged file", async () => {
  await using linux = account({ DOTNET_SYSTEM_GLOBALIZATION_INVARIANT: "1" });
  await using relay = await startRelay(linux);
  const [dist, dir] = [`${linux.stateDir}/dist`, `${linux.home}/My [Tools]`];
  const file = "tincan_windows_amd64.exe";
  const standIn = `#!/bin/sh\n[ "$1" = version ] && echo tincan 2.0.0 || echo "ran $*"\n`;
  writeFile(`${dist}/${file}`, standIn);
  const sums = `${sha256(standIn).toUpperCase()} *${file}\r\n`;
  const files = { "checksums.txt": sums, [file]: standIn };
  const answer = ({ url }) => {
    const body = files[new URL(url).pathname.slice(1)];
    return new Response(body ?? "none", { status: body ? 200 : 404 });
  };
  await using releases = Deno.serve({ hostname: "127.0.0.1", port: 0, onListen() {} }, answer);
  const release_url = `http://127.0.0.1:${releases.addr.port}`;
  writeFile(`${linux.home}/install.ps1`, windowsInstallScript({ release_url }));
  const powerShell = (line) =>
    linux.spawn([toolPath("powershell"), "-NoProfile", "-Command", line], {
      env: { TINCAN_INSTALL_DIR: dir },
    });

  const { message, code } = await linux.json(["invite", "win"]);
  const line = message.match(/^ *(& .*)$/m)[1].replace(/http:[^']+(?=\/install)/, relay.url);
  assert.match(
    await output(powerShell(line)),
    RegExp(`Installed tincan 2.0.0[^]*ran join ${code}`),
  );
  assert.match((await powerShell(line.replace(code, "AAAA-AAAA")).done).stderr, /the relay says/);

  const fromRelease = "Get-Content -Raw install.ps1 | iex";
  assert.match(await output(powerShell(fromRelease)), /Installed tincan 2.0.0/);
  files[file] += "#";
  assert.match((await powerShell(fromRelease).done).stderr, /does not match its checksum/);
  assert.deepEqual(namesInDir(dir), ["tincan.exe"]);
  assert.equal(Deno.readTextFileSync(`${dir}/tincan.exe`), standIn);
});

Deno.test("the tests for Windows itself pass", async () => console.log(await output(onWindows)));
