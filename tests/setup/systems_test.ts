import assert from "node:assert/strict";
import { checkSystemAccess } from "../../host/tailscale/local_api.ts";
import { account, onSystem, ROOT } from "../support/processes.ts";

const SYSTEMS = {
  linux: {
    config: ".config",
    service: ".config/systemd/user/tincan-relay.service",
    limit: /^LimitNOFILE=\d{5}/m,
  },
  darwin: {
    config: "Library/Application Support",
    service: "Library/LaunchAgents/tincan.relay.plist",
    limit: /SoftResourceLimits<.key><dict>\s*<key>NumberOfFiles<.key><integer>\d{5}/,
  },
};

/** From source, since a compiled file cannot be told that it is on another system. */
const run = (user, ...args) =>
  user.spawn([Deno.execPath(), "run", "-A", `${ROOT}main.ts`, ...args]).done;

for (const [os, { config, service, limit }] of Object.entries(SYSTEMS)) {
  Deno.test(`on ${os}, files go in its own folders, and services raise the limit on open files`, async () => {
    await using user = account(onSystem(os));
    const { path } = JSON.parse((await run(user, "service", "install", "relay", "--json")).stdout);
    assert.equal(path, `${user.home}/${service}`);
    const definition = Deno.readTextFileSync(path);
    assert.ok(definition.includes(`${user.home}/${config}/tincan-relay`), definition);
    assert.match(definition, limit);
    assert.match(
      (await run(user, "service", "install", "relay", "--system", "--print")).stdout,
      limit,
    );
    const { stdout } = await run(user, "setup", "claude-desktop", "--print");
    assert.ok(stdout.includes(`${config}/Claude/claude_desktop_config.json`), stdout);
  });
}

Deno.test("on macOS, a system relay needs a tailscaled that is not one of the apps", async () => {
  await using user = account({ ...onSystem("darwin"), TINCAN_TAILSCALE_SOCKET: "" });
  const install = (...more) =>
    run(user, "service", "install", "relay", "--system", "--print", ...more);
  const socket = `${user.home}/tailscaled.socket`;
  assert.throws(() => checkSystemAccess({ os: "darwin", sockets: [socket] }), /Mac apps/);
  checkSystemAccess({ os: "linux", sockets: [socket] });
  Deno.writeTextFileSync(socket, "");
  checkSystemAccess({ os: "darwin", sockets: [socket] });
  for (const works of [["--own-node"], ["--tailscale-socket", "/run/ts.sock"]]) {
    assert.match((await install(...works)).stdout, /_tincan/);
  }
});
