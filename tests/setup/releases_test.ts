import assert from "node:assert/strict";
import { createHash } from "node:crypto";
import { executableName, isOlder, PLATFORMS } from "../../protocol/releases.ts";
import { PLATFORM } from "../../host/build.ts";
import { account, ROOT } from "../support/processes.ts";
import { writeFile } from "../support/scratch.ts";
import { assertRefused, machine, startTeam } from "../support/team.ts";

const sha256 = (text) => createHash("sha256").update(text).digest("hex");
const standIn = (version) => `#!/bin/sh\necho "tincan ${version}"\n`;

/** A release host in GitHub's layout, whose executables are one-line scripts. */
function releaseHost() {
  const host = { damaged: false };
  const server = Deno.serve({ hostname: "127.0.0.1", port: 0, onListen() {} }, ({ url }) => {
    const { pathname } = new URL(url);
    if (pathname.startsWith("/latest/download/")) {
      return Response.redirect(url.replace("latest/download", "download/v2.0.0"));
    }
    const [, version, name] = pathname.match(/^\/download\/v([12]\.0\.0)\/(.+)/) ?? [];
    if (!version) return new Response("none", { status: 404 });
    const sums = PLATFORMS.map((p) => `${sha256(standIn(version))}  ${executableName(p)}\r\n`).join(
      "",
    );
    const executable = standIn(version) + (host.damaged ? "#" : "");
    return new Response({ "checksums.txt": sums, VERSION: version }[name] ?? executable);
  });
  const url = `http://127.0.0.1:${server.addr.port}`;
  return Object.assign(host, { url, [Symbol.asyncDispose]: () => server.shutdown() });
}

Deno.test("versions are ordered by release, then candidate, then commits since the tag", () => {
  const order = [
    "0.0.0+9.gabc",
    "0.0.0+10.g123",
    "0.9.0",
    "0.10.0-rc2",
    "0.10.0-rc10",
    "v0.10.0",
    "0.10.0+1.gf",
  ];
  for (const [i, a] of order.entries()) {
    for (const [j, b] of order.entries()) assert.equal(isOlder(a, b), i < j, `${a} ${b}`);
  }
  assert.equal(isOlder("", "1.0.0"), false);
});

Deno.test("install.sh installs the latest or a pinned release, and never a damaged one", async () => {
  await using host = releaseHost();
  await using user = account({ TINCAN_RELEASE_URL: host.url });
  const install = (env) => user.spawn(["sh", `${ROOT}install.sh`], { env }).done;
  const installed = (dir) =>
    [...Deno.readDirSync(dir)].map(({ name }) => Deno.readTextFileSync(`${dir}/${name}`));
  const usual = `${user.home}/.local/bin`;

  assert.match((await install()).stdout, /Installed tincan 2.0.0.*\n.* is not on your PATH/);
  const pinned = await install({ TINCAN_VERSION: "1.0.0", TINCAN_INSTALL_DIR: `${user.home}/bin` });
  assert.doesNotMatch(pinned.stdout, /PATH/);
  assert.deepEqual(installed(`${user.home}/bin`), [standIn("1.0.0")]);

  assert.match((await install({ TINCAN_VERSION: "v3.0.0" })).stderr, /cannot download.*HTTP 404/);
  host.damaged = true;
  const damaged = await install({ TINCAN_VERSION: "v1.0.0" });
  assert.deepEqual([damaged.code, /does not match its checksum/.test(damaged.stderr)], [1, true]);
  assert.deepEqual(installed(usual), [standIn("2.0.0")]);
});

Deno.test("dist fetch fills a running relay's folder, or leaves it as it was", async () => {
  await using host = releaseHost();
  await using user = account({ TINCAN_RELEASE_URL: host.url });
  await user.startRelay();
  await user.ok(["dist", "fetch"]);
  host.damaged = true;
  await user.fails(["dist", "fetch", "--version", "1.0.0"], /SHA-256/);
  await user.fails(["dist", "fetch", "--version", "3.0.0"], /found no release v3.0.0/);
  assert.equal([...Deno.readDirSync(`${user.stateDir}/dist`)].length, 7);
  assert.equal((await user.json(["upgrade", "--check"])).available, "2.0.0");
});

Deno.test("builds are for members and holders of a live invite, and nothing else is served", async () => {
  await using team = await startTeam(["ada"]);
  assertRefused(await team.ada.get("/v1/dist"), 404, "no_such_build");
  const name = executableName(PLATFORM);
  for (const file of [name, "VERSION", "notes"]) writeFile(`${team.dir}/dist/${file}`, "1.0.0\n");
  const files = [{ name, sha256: sha256("1.0.0\n") }];
  assert.deepEqual((await team.ada.get("/v1/dist")).body, { version: "1.0.0", files });
  for (const other of ["VERSION", "notes", "..%2Frelay.key"]) {
    assertRefused(await team.admin.get(`/v1/dist/${other}`), 404, "no_such_build");
  }

  const newcomer = team.as(machine("new"));
  const fetchWith = (code) =>
    newcomer.get(`/v1/dist/${name}`, { headers: { "X-Tincan-Invite": code } });
  const code = await team.invite("bo");
  assertRefused(await fetchWith(""), 403, "not_joined");
  assert.equal((await fetchWith(code)).text, "1.0.0\n");
  assert.match((await newcomer.get("/agents.txt")).text, /http:\/\/relay.test:8787\/install.sh/);
  for (let guess = 0; guess < 10; guess++) {
    assertRefused(await fetchWith("AAAA-AAAA"), 400, "bad_invite");
  }
  assertRefused(await fetchWith(code), 429, "guessing");
});
