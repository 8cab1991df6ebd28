import "./support/isolated.ts";
import assert from "node:assert/strict";
import { localTeam } from "../support/processes.ts";
import { eventually, writeFile } from "../support/scratch.ts";
import { toolPath } from "./support/tools.ts";

const SERVER = "http://127.0.0.1:2586";
const TOPIC = `${SERVER}/s3cret-topic`;

Deno.test("ntfy gets each alert once, through a wrong token, an outage and a restart", async () => {
  await using user = await localTeam();
  const config = `${user.home}/server.yml`;
  writeFile(config, {
    "base-url": SERVER,
    "listen-http": "127.0.0.1:2586",
    "cache-file": `${user.home}/cache.db`,
    "auth-file": `${user.home}/auth.db`,
    "auth-default-access": "deny-all",
  });
  const env = { NTFY_CONFIG_FILE: config, NTFY_PASSWORD: "s3cret-password" };
  const ntfy = (...args) => user.spawn([toolPath("ntfy"), ...args], { env });
  const serve = async () => {
    const server = ntfy("serve");
    await server.says(/Listening on/);
    return server;
  };
  const server = await serve();
  await ntfy("user", "add", "--role", "admin", "me").done;
  const [token] = await ntfy("token", "add", "me").says(/tk_\w+/);
  const published = async () => {
    const headers = { Authorization: `Bearer ${token}` };
    const lines = await (await fetch(`${TOPIC}/json?poll=1`, { headers })).text();
    return lines.split("\n").filter(Boolean).map((line) => JSON.parse(line));
  };

  await user.ok(["alerts", "set", "--ntfy", TOPIC]);
  const refused = await user.run(["alerts", "test"]);
  assert.match(refused.stdout, /failed: HTTP 403[^]*--bearer-token/);
  const withPassword = TOPIC.replace("//", "//me:s3cret-password@");
  await user.ok(["alerts", "set", "--ntfy", "-"], { stdin: withPassword });
  let output = refused.stdout + await user.ok(["alerts", "test", "--json"]);
  const set = ["alerts", "set", "--ntfy", `${TOPIC}/`, "--bearer-token", "--with-text"];
  output += await user.ok(set, { stdin: token });

  await user.ok(["gate", "add", "bo"]);
  await user.ok(["ask", "bo", "Déployer? 🚀", "--wait", "0"]);
  const held = await eventually(async () => (await published())[1]);
  assert.match(held.message, /^ada's request \w+ to bo is held for your approval: "Déployer\? 🚀"/);
  assert.deepEqual([held.title, held.priority], ["tincan: approval needed", 4]);
  assert.match(held.sequence_id, /^\w{32}$/);

  await server.stop();
  // Together these are more than ntfy takes in one message.
  for (let n = 0; n < 7; n++) await user.ok(["send", "@owner", "語".repeat(2000)]);
  await user.relay.says(/alert_failed/);
  output += (await user.relay.stop()).stderr;
  await serve();
  await user.startRelay();
  await eventually(async () => (await user.json(["alerts"])).unsent === 0);
  const titles = (await published()).map(({ title }) => title);
  assert.deepEqual(titles, ["tincan: test", "tincan: approval needed", "tincan: 7 alerts"]);
  assert.doesNotMatch(output + await user.ok(["alerts"]), /s3cret|tk_/);
});
