import assert from "node:assert/strict";
import "./support/isolated.ts";
import { chromium } from "playwright-core";
import { findProgram } from "../../host/programs.ts";
import { connectConnector, gatewayTeam, postCode } from "../support/connector.ts";
import { account } from "../support/processes.ts";
import { toolPath } from "./support/tools.ts";

const LOOPBACK = { hostname: "127.0.0.1", port: 0, onListen() {} };

Deno.test("a person logs in through the page in Chromium, and lands back in the app", async () => {
  await using user = await gatewayTeam(["ada"]);
  await using app = Deno.serve(LOOPBACK, () => new Response("back in the app"));
  await using browser = await chromium.launch({ executablePath: findProgram("chromium") });
  const { url, code } = await user.json(["connect", "chatgpt"]);

  const logIn = async (address) => {
    const page = await browser.newPage();
    const complaints = [];
    page.on(
      "console",
      (message) =>
        /Content Security Policy/.test(message.text()) && complaints.push(message.text()),
    );
    await page.goto(address.href);
    const enter = async (text) => {
      await page.getByLabel("One-time code").fill(text);
      await page.getByRole("button", { name: "Connect" }).click();
    };
    await enter("AAAA-AAAA");
    assert.match(await page.getByRole("alert").textContent(), /code is wrong/);
    await enter(code);
    await page.getByText("back in the app").waitFor();
    assert.deepEqual(complaints, []);
    return page.url();
  };
  await using connector = await connectConnector(
    url,
    logIn,
    `http://127.0.0.1:${app.addr.port}/callback`,
  );
  assert.match((await connector.call("list_agents", {})).content[0].text, /chatgpt \(you\)/);
});

Deno.test("the gateway passes the conformance scenarios that need no fixture tools", async () => {
  await using user = await gatewayTeam([]);
  const { url, code } = await user.json(["connect", "chatgpt"]);
  await using connector = await connectConnector(url, (page) => postCode(page, code));
  // The checker cannot log in, so this adds the token on its way.
  await using loggedIn = Deno.serve(LOOPBACK, ({ method, headers, body }) => {
    const Authorization = `Bearer ${connector.saved.tokens.access_token}`;
    return fetch(url, { method, body, headers: { ...Object.fromEntries(headers), Authorization } });
  });
  for (const scenario of ["server-initialize", "ping", "tools-list", "dns-rebinding-protection"]) {
    const target = ["--url", `http://127.0.0.1:${loggedIn.addr.port}/mcp`, "--scenario", scenario];
    const { code, stdout, stderr } = await user.spawn([
      toolPath("node"),
      toolPath("conformance"),
      "server",
      ...target,
    ]).done;
    assert.deepEqual(
      [code, /Passed: ([1-9]\d*)\/\1, 0 failed/.test(stdout)],
      [0, true],
      stdout + stderr,
    );
  }
});

Deno.test("a client's document is fetched over checked HTTPS, and only from a public address", async () => {
  // This address is on the namespace's own loopback device, and there is no route out.
  const PUBLIC = "11.0.0.1";
  await using owner = account();
  const { code: status, stderr } = await owner.spawn([
    "sh",
    "-ec",
    `
    key="-newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes"
    openssl req -x509 $key -subj /CN=authority -keyout ca.key -out ca
    openssl req -x509 $key -subj /CN=app -CA ca -CAkey ca.key -keyout key -out cert \\
      -addext basicConstraints=CA:FALSE -addext subjectAltName=DNS:app.test,DNS:inside.test
    printf '127.0.0.1 localhost inside.test\\n${PUBLIC} app.test impostor.test\\n' >hosts
    mount --bind hosts /etc/hosts
    PATH=$PATH:/usr/sbin:/sbin ip address add ${PUBLIC}/32 dev lo`,
  ]).done;
  assert.equal(status, 0, stderr);
  const [key, cert] = ["key", "cert"].map((name) => Deno.readTextFileSync(`${owner.home}/${name}`));
  const [redirect, fetched] = ["https://app.test/callback", []];
  await using _site = Deno.serve({ port: 443, key, cert, onListen() {} }, ({ url }) => {
    fetched.push(url);
    return Response.json({ client_id: url, client_name: "App", redirect_uris: [redirect] });
  });

  // A proxy would look the name up for itself, so this dead one must be passed by.
  await using user = await gatewayTeam([], {
    DENO_CERT: `${owner.home}/ca`,
    HTTPS_PROXY: "http://127.0.0.1:9",
  });
  const { url, code } = await user.json(["connect", "chatgpt"]);
  const id = "https://app.test/client.json";
  await using connector = await connectConnector(url, (page) => postCode(page, code), redirect, id);
  assert.match((await connector.call("list_agents", {})).content[0].text, /chatgpt \(you\)/);
  for (const [host, reason] of [["inside", /public address/], ["impostor", /cert/i]]) {
    connector.saved.page.searchParams.set("client_id", `https://${host}.test/client.json`);
    assert.match(await (await fetch(connector.saved.page)).text(), reason);
  }
  assert.deepEqual(fetched, [id]);
});
