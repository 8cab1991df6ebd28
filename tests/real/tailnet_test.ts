import assert from "node:assert/strict";
import { fakeTailscale, node } from "../support/fake_tailscale.ts";
import { connectMcp } from "../support/mcp_client.ts";
import { ROOT } from "../support/processes.ts";
import { eventually, scratchDir, writeFile } from "../support/scratch.ts";
import { writeWakeSettings } from "../support/team.ts";
import {
  changeTailnet,
  DOMAIN,
  LOGIN_SERVER,
  startTailnet,
  untilReachable,
} from "./support/tailnet.ts";

const net = await startTailnet();
const hub = await net.machine("hub");
const [laptop, desk] = await Promise.all([net.machine("laptop"), net.machine("desk")]);
let relay = await hub.startRelay(["--admin", "laptop,tagged"]);

async function joinFrom(machine, name, { host = hub, url = relay.url, flags = [] } = {}) {
  await machine.ok(["join", (await host.json(["invite", name])).code, "--relay", url, ...flags]);
}

async function roundTrip(asker, from, answerer, to) {
  const asking = asker.start(["ask", to, "ping", "--agent", from]);
  const { requests } = await answerer.json(["wait", "--timeout", "1m", "--agent", to]);
  assert.equal(requests[0].from, from);
  await answerer.ok(["reply", requests[0].id, "pong", "--agent", to]);
  assert.match((await asking.done).stdout, /> pong/);
}

async function whenBusy(machine, url, agent, env) {
  const program = [Deno.execPath(), "run", "-A", `${ROOT}tests/real/support/busy_agent.ts`];
  const { stdout, stderr } = await machine.spawn([...program, url, agent], { env }).done;
  return stdout.trim() || stderr;
}

/** Starts a Deno web server on the machine, from the source of its handler. */
async function serveOn(machine, hostname, port, handler) {
  const server = machine.spawn([
    Deno.execPath(),
    "eval",
    `Deno.serve({hostname: "${hostname}", port: ${port}}, ${handler})`,
  ]);
  await server.says(/Listening/);
  return server;
}

const curl = async (machine, ...args) =>
  (await machine.spawn(["curl", "-sm", "2", ...args]).done).stdout;
const localApi = async (machine, path) =>
  JSON.parse(
    await curl(
      machine,
      "--unix-socket",
      "/run/tailscale/tailscaled.sock",
      `http://local-tailscaled.sock/localapi/v0/${path}`,
    ),
  );

Deno.test("agents on separate nodes ask and answer, and an unjoined node is refused", async () => {
  await Promise.all([untilReachable(hub, laptop), untilReachable(hub, desk)]);
  assert.equal(relay.url, `http://${hub.ip}:8787`);
  await joinFrom(laptop, "ada");
  await desk.fails(
    ["inbox", "--relay", relay.url, "--agent", "ada"],
    /desk is not "ada": not a joined agent/,
  );
  await joinFrom(desk, "bo");
  await joinFrom(hub, "local");
  await roundTrip(laptop, "ada", desk, "bo");
  await roundTrip(hub, "local", desk, "bo");
  assert.equal(await whenBusy(laptop, relay.url, "ada"), "multiplexed");
});

Deno.test("every field of the stand-in LocalAPI is in the real one, with the same type", async () => {
  using dir = scratchDir();
  const socket = `${dir.path}/ts.sock`;
  await using _ = fakeTailscale({ socket, nodes: { [desk.ip]: node("desk") } });
  const compare = (fake, real, path) => {
    for (const [key, value] of Object.entries(fake)) {
      if (value === null) continue;
      assert.equal(typeof real[key], typeof value, `${path}.${key}`);
      if (typeof value === "object") compare(value, real[key], `${path}.${key}`);
    }
  };
  for (const path of ["status?peers=false", `whois?addr=${desk.ip}`]) {
    const fake = await curl(
      hub,
      "--unix-socket",
      socket,
      `http://local-tailscaled.sock/localapi/v0/${path}`,
    );
    compare(JSON.parse(fake), await localApi(hub, path), path);
  }
});

Deno.test("a listed node is an admin; a tagged one or a look-alike never is", async () => {
  await laptop.ok(["invite", "x", "--relay", relay.url]);
  const impostors = await Promise.all([
    net.machine("tagged", { Tags: ["tag:agent"] }),
    net.machine("laptop", { Name: `laptop-1.${DOMAIN}.` }),
    net.machine("laptop", { Name: "laptop.other.ts.net." }),
  ]);
  for (const impostor of impostors) {
    await using _ = impostor;
    await untilReachable(hub, impostor);
    await impostor.fails(["invite", "x", "--relay", relay.url], /must come from an admin device/);
    await impostor.patch({ Online: false });
  }
});

Deno.test("a page in Chromium on a joined node takes no mail and sends none", async () => {
  await laptop.ok(["ask", "bo", "private", "--wait", "0"]);
  const page = `<img src="${relay.url}/v1/poll"><iframe src="${relay.url}/v1/poll"></iframe>
    <script src="${relay.url}/v1/poll"></script><script type="module">
    const body = JSON.stringify({ to: "ada", body: "forged" });
    const tries = await Promise.allSettled([
      fetch("${relay.url}/v1/poll", { mode: "no-cors" }),
      fetch("${relay.url}/v1/send", { mode: "no-cors", method: "POST", body }),
      fetch("${relay.url}/v1/poll", { headers: { "X-Tincan-Version": "1" } }),
    ]);
    document.title = tries.map(({ status }) => status).join(" ");</script>`;
  // From the tailnet too, so that the browser's own rules on private networks do not do our work.
  const site = await serveOn(
    laptop,
    laptop.ip,
    8000,
    `() => new Response(${JSON.stringify(page)}, {headers: {"Content-Type": "text/html"}})`,
  );
  await untilReachable(desk, laptop);
  const browser =
    "chromium --headless --no-sandbox --disable-gpu --disable-background-networking --disable-component-update";
  const dom = await desk.sh(
    `timeout 90 ${browser} --virtual-time-budget=10000 --dump-dom http://${laptop.ip}:8000/`,
  );
  await site.stop();
  assert.match(dom, /<title>fulfilled fulfilled rejected</);
  assert.match(await hub.ok(["trace", "--limit", "1"]), /ada → bo +queued +"private"/);
  await desk.ok(["reply", (await desk.json(["inbox"])).requests[0].id, "done"]);
  await laptop.ok(["inbox"]);
});

Deno.test("a proxy-only agent works through a userspace node, and such a host can run a relay", async () => {
  await using sandbox = await net.machine("sandbox", { userspace: true });
  await Promise.all([untilReachable(hub, sandbox), untilReachable(desk, sandbox)]);
  const flags = ["--proxy", "http://127.0.0.1:1055"];
  await joinFrom(sandbox, "muse", { url: `http://hub.${DOMAIN}:8787`, flags });
  await roundTrip(laptop, "ada", sandbox, "muse");
  assert.equal(await whenBusy(sandbox, relay.url, "muse", { HTTP_PROXY: flags[1] }), "5 by HTTP");
  writeFile(`${sandbox.home}/big.txt`, "x".repeat(2_000_000));
  const { request } = await sandbox.json(["ask", "local", "--notify", "--attach", "big.txt"]);
  assert.equal(
    (await sandbox.json(["attachment", "get", request.attachments[0].id])).size,
    2_000_000,
  );

  const { url } = await sandbox.startRelay([]);
  await joinFrom(desk, "far", { host: sandbox, url });
  await joinFrom(sandbox, "near", { host: sandbox, url, flags });
  await roundTrip(desk, "far", sandbox, "near");
  assert.equal(await whenBusy(desk, url, "far"), "multiplexed");
  await hub.fails(["inbox", "--relay", url, "--agent", "far"], /hub is not "far"/);
  assert.match(
    await curl(sandbox, "-H", "Host: sandbox", "http://127.0.0.1:8787/v1/agents"),
    /"stranger"/,
  );
  await sandbox.patch({ Online: false });
});

Deno.test("a rebuilt machine rejoins once the old one is offline, and a neighbour never can", async () => {
  await using neighbour = await net.machine("worker-2");
  await using old = await net.machine("worker-1");
  await Promise.all([untilReachable(hub, neighbour), untilReachable(hub, old)]);
  await joinFrom(old, "worker");
  await laptop.ok(["ask", "worker", "still waiting", "--wait", "0"]);

  await using rebuilt = await net.machine("worker-1", { Name: `worker-1-1.${DOMAIN}.` });
  await using newcomer = await net.machine("worker-3");
  await Promise.all([untilReachable(hub, rebuilt), untilReachable(hub, newcomer)]);
  const rejoin = ["rejoin", "--relay", relay.url];
  await rebuilt.fails(rejoin, /still bound to worker-1, which is online/);
  await old.daemon.stop();
  await old.patch({ Online: false });
  await eventually(async () =>
    Object.values((await hub.status()).Peer).some((p) => p.ID === old.id && !p.Online)
  );
  for (const other of [neighbour, newcomer]) await other.fails(rejoin, /not a joined agent/);
  assert.match(await rebuilt.ok(rejoin), /Rejoined .* as worker/);
  assert.match(await rebuilt.ok(["inbox"]), /still waiting/);
  await relay.says(/rebind actor=worker/);
  for (const machine of [neighbour, newcomer, rebuilt]) await machine.patch({ Online: false });
});

Deno.test("connect says what Funnel lacks, then publishes only the gateway beside other serve settings", async () => {
  const connect = ["connect", "chatgpt"];
  const grant = async (...Capabilities) => {
    await hub.patch({ Capabilities });
    await eventually(async () => {
      const granted = Object.keys((await hub.status()).Self.CapMap ?? {});
      return granted.filter((name) => /^https$|funnel/.test(name)).length === Capabilities.length;
    });
  };
  await grant();
  await hub.fails(connect, /the relay has no gateway/);
  await relay.stop();
  relay = await hub.startRelay(["--chatgpt-gateway"]);
  await hub.fails(connect, /no HTTPS certificates/);
  await grant("https");
  await hub.fails(connect, /"attr": \["funnel"\]/);
  await hub.sh("tailscale serve --bg --http=81 text:mine; tailscale serve --bg --tcp=443 9");
  await grant("https", "funnel", "https://tailscale.com/cap/funnel-ports?ports=443,8443");
  await hub.fails(connect, /port 443 .* is already served/);
  await hub.sh("tailscale serve --tcp=443 off");
  const before = await localApi(hub, "serve-config");

  assert.equal((await hub.json(connect)).url, `https://hub.${DOMAIN}/mcp`);
  const published = await localApi(hub, "serve-config");
  assert.deepEqual(published.AllowFunnel, { [`hub.${DOMAIN}:443`]: true });
  const { Proxy } = published.Web[`hub.${DOMAIN}:443`].Handlers["/"];
  assert.equal(
    JSON.parse(await curl(hub, `${Proxy}/.well-known/oauth-authorization-server`)).issuer,
    `https://hub.${DOMAIN}`,
  );
  assert.match(await curl(hub, `${Proxy}/v1/agents`), /Not Found/);

  await relay.stop("SIGKILL");
  relay = await hub.startRelay(["--chatgpt-gateway"]);
  await hub.ok(connect);
  await relay.stop();
  assert.deepEqual(await localApi(hub, "serve-config"), before);
  relay = await hub.startRelay([]);
});

Deno.test("when the host gets a new address, the relay follows, and so do wait, listen and mcp", async () => {
  await joinFrom(desk, "cy");
  const waiting = desk.start(["wait"]);
  const listening = desk.start(["listen", "--agent", "cy", "--once", "--exec", "echo woken"]);
  await using app = await connectMcp(laptop);
  await app.text("list_agents");
  await eventually(async () => /bo +online.*cy +online/s.test(await hub.ok(["agents"])));

  await hub.daemon.stop();
  await hub.patch({ Online: false });
  await net.bringUp(hub, "hub-1");
  await relay.says(new RegExp(`moved .*${hub.ip}`));
  await Promise.all([untilReachable(laptop, hub), untilReachable(desk, hub)]);
  for (const to of ["bo", "cy"]) {
    await app.text("ask", { to, message: "after the move", notify: true });
  }
  assert.match((await waiting.done).stdout, /after the move/);
  assert.match((await listening.done).stdout, /woken/);
  assert.equal(
    JSON.parse(Deno.readTextFileSync(`${laptop.configDir}/client.json`)).relay,
    `http://${hub.ip}:8787`,
  );
});

Deno.test("an own node keeps the host's loopback out of reach, until the policy or the owner says", async () => {
  const flags = ["--own-node", "--login-server", LOGIN_SERVER];
  await hub.fails(["relay", ...flags, "--state-dir", "as-root"], /must not run as root/);
  await using host = await net.bareMachine({ unprivileged: true });
  await serveOn(host, "127.0.0.1", 5432, '() => new Response("private")');
  await changeTailnet({ Login: { Link: true } });
  let own = host.start(["relay", ...flags]);
  await changeTailnet({ AuthURL: (await own.says(/open (\S+) to add tincan-relay/))[1] });
  const [, url, ip] = await own.says(/ready at (http:\/\/(.+))\n/);
  assert.ok(own.stdout.includes(`"dst": ["${ip}"], "ip": ["tcp:80"]`));
  const self = await eventually(async () =>
    Object.values((await desk.status()).Peer).find((p) => p.TailscaleIPs[0] === ip)
  );
  const reached = () =>
    Promise.all(
      [`${url}/agents.txt`, `${url}:5432`].map(async (place) => await curl(desk, place) !== ""),
    );
  const reaches = (expected) =>
    eventually(async () => (await reached()).join() === expected.join(), `reaching ${expected}`);
  await desk.sh(`tailscale ping --c 20 --timeout 2s --until-direct=false ${ip}`);
  assert.deepEqual(await reached(), [false, false]);

  const allow = (First, Last) =>
    changeTailnet({
      ID: self.ID,
      Filter: [{ SrcIPs: ["*"], IPProto: [6], DstPorts: [{ IP: "*", Ports: { First, Last } }] }],
    });
  await allow(80, 80);
  await reaches([true, false]);
  writeFile("/etc/hosts", `127.0.0.1 localhost\n${ip} tincan-relay\n`);
  await joinFrom(desk, "one", { host, url: "http://tincan-relay" });
  await joinFrom(laptop, "two", { host, url });
  await roundTrip(desk, "one", laptop, "two");
  assert.equal(await whenBusy(laptop, url, "two"), "5 by HTTP");
  const forged = [
    "-H",
    `X-Forwarded-For: ${desk.ip}`,
    "-H",
    "X-Tincan-Agent: one",
    "-H",
    "Host: tincan-relay",
  ];
  assert.match(await curl(laptop, ...forged, `${url}/v1/whoami`), /laptop is not/);
  const [, backend] = (await host.sh(
    "tailscale --socket=$HOME/.config/tincan-relay/node/ts.sock serve status --json",
  )).match(/(http:\/\/127[^/]+)/);
  assert.match(await curl(host, ...forged, `${backend}/v1/whoami`), /"stranger"/);

  await serveOn(desk, desk.ip, 8644, "(_, { remoteAddr }) => new Response(remoteAddr.hostname)");
  writeWakeSettings(host.stateDir, {
    one: { method: "webhook", url: `http://desk.${DOMAIN}:8644/` },
    two: { method: "webhook", url: "http://127.0.0.1:5432/" },
  });
  assert.equal((await host.json(["wake", "test", "one"])).answer, ip);
  assert.equal((await host.json(["wake", "test", "two"])).answer, "private");

  await allow(0, 65535);
  await reaches([false, false]);
  await own.stop("SIGKILL");
  await eventually(async () =>
    !(await host.sh("cat /proc/[0-9]*/cmdline || :")).includes(`${host.stateDir}/node`)
  );

  await changeTailnet({ Login: { Key: "tskey-dummy" } });
  const another = [
    ...flags,
    "--state-dir",
    "second",
    "--hostname",
    "other-relay",
    "--accept-exposure",
    "--alias",
    "relay.example.com",
  ];
  assert.doesNotMatch(
    await host.fails(["relay", ...another], /tailscale up failed/, {
      env: { TS_AUTHKEY: "tskey-wrong" },
    }),
    /tskey-wrong/,
  );
  own = await host.startRelay(another, { env: { TS_AUTHKEY: "tskey-dummy" } });
  await eventually(async () => await curl(desk, `${own.url}:5432`) === "private");
  const byAlias = () => curl(desk, "-H", "Host: relay.example.com", `${own.url}/v1/whoami`);
  assert.match(await byAlias(), /desk: not a joined agent/);

  // Its key expires while it runs.
  await changeTailnet({ Login: { Link: true } });
  const second = "tailscale --socket=$HOME/second/node/ts.sock";
  const { ID } = JSON.parse(await host.sh(`${second} status --json`)).Self;
  await changeTailnet({ ID, Patch: { KeyExpiry: "2020-01-01T00:00:00Z" } });
  const [, AuthURL] = await own.says(/login_needed.*open (\S+)/);
  await changeTailnet({ AuthURL });
  // Unlike a real coordination server, this one does not renew the date by itself.
  await eventually(async () => {
    await changeTailnet({ ID, Patch: { KeyExpiry: "2100-01-01T00:00:00Z" } });
    return /"Running"/.test(await host.sh(`${second} status --json`));
  });
  assert.equal((await own.stop()).code, 0);
});
