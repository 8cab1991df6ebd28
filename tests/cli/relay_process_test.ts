import assert from "node:assert/strict";
import { request } from "node:http";
import { fakeTailscale, node, SUFFIX } from "../support/fake_tailscale.ts";
import { existsSync } from "node:fs";
import { account, localTeam } from "../support/processes.ts";
import { eventually, modeOf, writeFile } from "../support/scratch.ts";

/** A relay process on 127.0.0.1, which the stand-in tailscaled calls `box`. ::1 is `laptop`. */
async function tailnetTeam(args = []) {
  const stack = new AsyncDisposableStack();
  const user = stack.use(account());
  const socket = `${user.home}/ts.sock`;
  const nodes = { "127.0.0.1": node("box"), "::1": node("laptop") };
  const daemon = stack.use(fakeTailscale({ socket, nodes }));
  const relay = await user.startRelay(["--tailscale-socket", socket, "--port", "0", ...args]);
  return Object.assign(stack, { user, daemon, relay });
}

/** Sends exactly these headers, which `fetch` would not. */
function statusOf(url, method, headers) {
  return new Promise((resolve, reject) => {
    request(url, { method, headers, agent: false }, (response) => {
      response.resume().on("end", () => resolve(response.statusCode));
    }).on("error", reject).end();
  });
}

Deno.test("with no Tailscale the relay names both ways to run", async () => {
  await using user = account();
  const socket = `${user.home}/other.sock`;
  await using daemon = fakeTailscale({ socket, nodes: {} });
  const withDaemon = ["relay", "--tailscale-socket", socket, "--state-dir", "other"];
  await user.fails([...withDaemon, "--listen", "0.0.0.0"], /not a tailnet address/);
  daemon.state = "NeedsLogin";
  await Promise.all([
    user.fails(["relay"], /cannot reach Tailscale.*tailscale up.*relay --local/),
    user.fails(withDaemon, /NeedsLogin.*tailscale up.*relay --local/),
  ]);
});

Deno.test("the relay waits for Tailscale at boot, and follows its host's address", async () => {
  await using user = account();
  const relay = user.start(["relay", "--port", "0"]);
  await relay.says(/waiting_for_tailscale/);
  const nodes = { "127.0.0.1": node("box"), "::1": node("box") };
  await using daemon = fakeTailscale({ socket: `${user.home}/ts.sock`, nodes });
  Object.assign(daemon, { state: "Starting", addresses: ["::1"] });
  await relay.says(/state is Starting/);
  daemon.state = "Running";
  relay.url = (await relay.says(/ready at (.+)\n/))[1];
  await user.join("ada", relay);
  await user.join("bo", relay);
  // Its MagicDNS name is made up, and must not be looked up.
  for (const path of ["client", "bo"].map((name) => `${user.configDir}/${name}.json`)) {
    writeFile(path, { ...JSON.parse(Deno.readTextFileSync(path)), relay_urls: [] });
  }

  daemon.addresses = ["127.0.0.1"];
  await relay.says(/moved/);
  const { code, stderr } = await user.run(["ask", "bo", "found you", "--wait", "0"]);
  assert.deepEqual([code, /moved from http:\/\/\[::1\].* to http:\/\/127/.test(stderr)], [0, true]);
  assert.match(await user.ok(["wait", "--agent", "bo"]), /found you/);
  assert.equal((await user.run(["inbox"])).stderr, "");
});

Deno.test("the state is private and locked, and the lock names its holder", async () => {
  await using user = await localTeam(["ada"]);
  const modes = [...Deno.readDirSync(user.stateDir)].filter(({ isDirectory }) => !isDirectory)
    .map(({ name }) => modeOf(`${user.stateDir}/${name}`));
  assert.deepEqual([modeOf(user.stateDir), ...new Set(modes)], ["700", "600"]);
  await user.fails(["relay", "--local"], new RegExp(`another relay .*pid ${user.relay.child.pid}`));
  await user.ok(["inbox"]);
});

Deno.test("a stopped relay releases its polls, and logs one line per event with no text", async () => {
  await using user = await localTeam();
  await user.ok(["ask", "bo", "my secret", "--wait", "0"]);
  const waiting = user.start(["wait"]);
  await eventually(async () => /ada +online/.test(await user.ok(["agents"])));
  const { code, stderr } = await user.relay.stop();
  assert.equal(code, 0);
  assert.deepEqual(
    stderr.trim().split("\n").map((line) => line.match(/^\d{4}-\S+Z (\w+)/)[1]),
    ["listening", "invited", "joined", "invited", "joined", "queued", "stopping"],
  );
  assert.doesNotMatch(stderr, /secret/);
  assert.throws(() => Deno.statSync(`${user.stateDir}/admin.sock`), Deno.errors.NotFound);

  await user.startRelay();
  await user.ok(["ask", "ada", "still there?", "--agent", "bo", "--wait", "0"]);
  assert.match((await waiting.done).stdout, /still there/);
});

Deno.test("on a tailnet the caller is the machine behind the connection", async () => {
  await using net = await tailnetTeam(["--admin", "laptop"]);
  const { user, relay, daemon } = net;
  await user.fails(["inbox", "--relay", relay.url], /box: not a joined agent/);
  await user.fails(["invite", "x", "--relay", relay.url], /must come from an admin device/);
  await user.join("ada", relay);
  await user.join("bo", relay);
  await user.ok(["ask", "bo", "over tcp", "--wait", "0"]);
  assert.match(await user.ok(["inbox", "--agent", "bo"]), /over tcp/);
  const { relay_urls } = JSON.parse(Deno.readTextFileSync(`${user.configDir}/client.json`));
  assert.deepEqual(relay_urls, [relay.url.replace("127.0.0.1", `hub.${SUFFIX}`), relay.url]);

  const whoami = () => statusOf(`${relay.url}/v1/whoami`, "GET", { "X-Tincan-Agent": "ada" });
  daemon.failWith = 500;
  assert.equal(await eventually(async () => [await whoami()].find((s) => s !== 200)), 503);
});

Deno.test("an admin machine invites over the tailnet, on IPv6 too", async () => {
  await using net = await tailnetTeam(["--listen", "::1", "--admin", "x, Laptop"]);
  const { relay } = await net.user.json(["invite", "ada", "--relay", net.relay.url]);
  assert.match(relay, /^http:\/\/\[::1\]:\d+$/);
});

Deno.test("--admin-login admits an admin machine only if it is one of those logins'", async () => {
  for (const [logins, code] of [["x@example.com, Owner@Example.com", 0], ["x@example.com", 1]]) {
    const flags = ["--listen", "::1", "--admin", "laptop", "--admin-login", logins];
    await using net = await tailnetTeam(flags);
    const invite = await net.user.start(["invite", "ada", "--relay", net.relay.url]).done;
    assert.equal(invite.code, code, invite.stderr);
    if (code !== 0) assert.match(invite.stderr, /must come from an admin device/);
  }
});

Deno.test("nothing that a web page can send takes mail", async () => {
  await using net = await tailnetTeam();
  await net.user.join("ada", net.relay);
  const { host, port } = new URL(net.relay.url);
  const call = (method, headers) => {
    const path = method === "POST" ? "requests/0/claim" : "poll?hold=0";
    return statusOf(`${net.relay.url}/v1/${path}`, method, headers);
  };
  const browser = { "User-Agent": "Mozilla/5.0 (X11; Linux x86_64)" };
  const refused = [
    ["GET", browser],
    ["GET", { Host: `rebound.example:${port}` }],
    ["GET", { Origin: "http://evil.example" }],
    ["GET", { Origin: "null" }],
    ["GET", { "Sec-Fetch-Site": "cross-site" }],
    ["OPTIONS", { Origin: `http://${host}`, "Access-Control-Request-Method": "GET" }],
    ["POST", { Origin: `http://${host}`, "Content-Type": "text/plain" }],
    ["POST", { "Sec-Fetch-Mode": "no-cors" }],
  ];
  for (const [method, headers] of refused) {
    assert.equal(await call(method, headers), 403, JSON.stringify(headers));
  }
  const allowed = [{ ...browser, "X-Tincan-Version": "1" }, { Host: `HUB.${SUFFIX}.:${port}` }, {
    Host: "hub",
  }];
  for (const headers of allowed) assert.equal(await call("GET", headers), 204);
});

Deno.test("--proxy carries relay traffic whatever NO_PROXY says, and its password is never shown", async () => {
  await using net = await tailnetTeam();
  const { user, relay } = net;
  const carried = [];
  await using proxy = Deno.serve({ hostname: "127.0.0.1", port: 0, onListen() {} }, (request) => {
    const authorised = request.headers.get("Proxy-Authorization") === `Basic ${btoa("me:p@ss")}`;
    if (!authorised) return new Response("who?", { status: 407 });
    carried.push(new URL(request.url).pathname);
    const { url, method, headers, body } = request;
    return fetch(url, { method, headers, body });
  });
  const through = (password) => `http://me:${password}@127.0.0.1:${proxy.addr.port}`;
  const { code } = await user.json(["invite", "ada"]);
  await user.ok(["join", code, "--relay", relay.url, "--proxy", through("p%40ss")]);
  const before = carried.length;
  // With --json, an empty inbox makes no second call to look for mail that was just read.
  await user.json(["inbox"], { env: { NO_PROXY: "127.0.0.1" } });
  assert.deepEqual(carried.slice(before), ["/v1/poll"]);

  const env = { TINCAN_PROXY: through("hunter2") };
  assert.doesNotMatch(await user.fails(["inbox"], /proxy wants another/, { env }), /hunter2/);
});

Deno.test("a first start that fails leaves nothing behind, and a later one loses nothing", async () => {
  await using user = account();
  await using _ = fakeTailscale({ socket: `${user.home}/ts.sock`, nodes: {} });
  const wrong = () => user.fails(["relay", "--listen", "100.64.0.9"], /not a tailnet address/);
  await wrong();
  assert.equal(existsSync(user.stateDir), false);
  await (await user.startRelay()).stop();
  await wrong();
  assert.ok(existsSync(`${user.stateDir}/relay.db`));
});

Deno.test("a relay answers to the aliases that it is given, and says that it ignores TS_AUTHKEY", async () => {
  await using user = account({ TS_AUTHKEY: "tskey-secret" });
  const nodes = { "127.0.0.1": node("box") };
  await using _ = fakeTailscale({ socket: `${user.home}/ts.sock`, nodes });
  await user.fails(["relay", "--alias", "*.example.com"], /is not a host name/);
  const relay = await user.startRelay([
    "--port",
    "0",
    "--alias",
    "Relay.Example.com., http://b.test",
  ]);
  const call = async (host) =>
    (await user.spawn(["curl", "-sH", `Host: ${host}`, `${relay.url}/agents.txt`]).done).stdout;
  for (const host of ["relay.example.com:80", "b.test"]) {
    assert.match(await call(host), /^A\. RUN/m);
  }
  assert.match(await call("example.com"), /wrong_host.*--alias/);
  assert.match(relay.stderr, /TS_AUTHKEY is ignored without --own-node/);
  assert.doesNotMatch(relay.stderr, /tskey-secret/);
  assert.match(await user.ok(["invite", "ada"]), /no build for .*\n +deno task dist --out .*dist/);
  const env = { TINCAN_RELEASE_URL: "http://releases.test" };
  assert.match(await user.ok(["invite", "ada"], { env }), /\n +tincan dist fetch\n/);
});
