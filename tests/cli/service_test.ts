import assert from "node:assert/strict";
import { launchd } from "../../host/service/launchd.ts";
import { systemd } from "../../host/service/systemd.ts";
import { account, localTeam } from "../support/processes.ts";
import { modeOf } from "../support/scratch.ts";

const AWKWARD = {
  name: "listen-bo",
  description: "a listener",
  command: ["/my apps/100%/tincan", "--exec", 'echo "$HOME" <a&b> \\ %h\nnext'],
  env: { PATH: "/my apps:/$bin:/50%" },
};

Deno.test("a systemd unit quotes spaces, percent signs, dollars and newlines", () => {
  const lines = systemd({ system: false }).render(AWKWARD).split("\n");
  for (
    const line of [
      String.raw`ExecStart="/my apps/100%%/tincan" "--exec" "echo \"$$HOME\" <a&b> \\ %%h\nnext"`,
      'Environment="PATH=/my apps:/$bin:/50%%"',
      "Restart=on-failure",
    ]
  ) assert.ok(lines.includes(line), line);
});

Deno.test("a launchd job escapes XML, and restarts after a failure", () => {
  const plist = launchd({ system: true }).render(AWKWARD);
  assert.ok(plist.includes('<string>echo "$HOME" &#60;a&#38;b&#62; \\ %h\nnext</string>'));
  assert.match(plist, /KeepAlive<\/key><dict>\s*<key>SuccessfulExit<\/key><false\/>/);
});

Deno.test("a service is installed, listed and removed, and never started", async () => {
  await using user = await localTeam();
  user.putOnPath(
    ["systemctl", "launchctl"],
    'echo "$@" >> "$HOME/calls"; printf "active\\nstate = running\\n"',
  );
  assert.match(await user.ok(["service", "status"]), /Not installed/);

  const relay = await user.json([
    "service",
    "install",
    "relay",
    "--local",
    "--state-dir",
    "my state",
  ]);
  assert.ok(Deno.readTextFileSync(relay.path).includes(`${user.home}/my state`));
  assert.match(
    relay.steps.join("\n"),
    /enable --now.*\nloginctl enable-linger|launchctl bootstrap/,
  );
  const listener = await user.json([
    "service",
    "install",
    "listen",
    "--exec",
    "true",
    "--agent",
    "bo",
  ]);
  const unit = Deno.readTextFileSync(listener.path);
  assert.ok(unit.includes(`${user.configDir}/bo.json`) && unit.includes(`${user.home}/bin:`));
  assert.equal(modeOf(listener.path), "600");
  assert.throws(() => Deno.statSync(`${user.home}/calls`), Deno.errors.NotFound);

  assert.match(await user.ok(["service", "status"]), /^listen-bo +running.*\nrelay +running/);
  await user.ok(["service", "uninstall", "listen", "--agent", "bo"]);
  assert.deepEqual((await user.json(["service", "status"])).services.map(({ name }) => name), [
    "relay",
  ]);
});

Deno.test("a service that could not start is refused, and a system one has its own user", async () => {
  await using user = account();
  const install = ["service", "install"];
  await user.fails([...install, "relay", "--amdin", "x"], /did you mean "--admin"/);
  await user.fails([...install, "relay", "--port", "x"], /--port "x"/);
  await user.fails([...install, "listen", "--exec", "true"], /no agent has joined/);
  await user.fails([...install, "relay", "--system", "--local", "--print"], /neither --local/);
  assert.match(
    await user.ok([...install, "relay", "--system", "--print"]),
    /User=tincan|>_tincan</,
  );
});
