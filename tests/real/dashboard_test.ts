import assert from "node:assert/strict";
import "./support/isolated.ts";
import { chromium } from "playwright-core";
import { findProgram } from "../../host/programs.ts";
import { connectConnector, gatewayTeam, postCode } from "../support/connector.ts";
import { fakeTailscale, node } from "../support/fake_tailscale.ts";
import { png } from "../support/images.ts";
import { account, ROOT } from "../support/processes.ts";
import { writeFile } from "../support/scratch.ts";

/** Not loopback, so Chromium treats it as it does a tailnet: no Sec-Fetch headers, no clipboard. */
const ADDRESS = "100.64.0.1";
const HOSTILE = `</pre><script>ran()</script><img src=x onerror=ran()>"'><svg onload=ran()>`;

const launch = () => chromium.launch({ executablePath: findProgram("chromium") });

/** A relay whose browser is on a machine that is both an admin and the home of its agents. */
async function tailnetTeam() {
  const stack = new AsyncDisposableStack();
  const user = stack.use(account());
  const added = await user.spawn([
    "/usr/bin/env",
    "PATH=/usr/sbin:/usr/bin:/sbin:/bin",
    "ip",
    "address",
    "replace",
    `${ADDRESS}/32`,
    "dev",
    "lo",
  ]).done;
  assert.equal(added.code, 0, added.stderr);
  const nodes = { [ADDRESS]: node("laptop") };
  stack.use(fakeTailscale({ socket: `${user.home}/ts.sock`, nodes })).addresses = [ADDRESS];
  const { url } = await user.startRelay(["--port", "0", "--admin", "laptop"]);
  const call = async (agent, path, body, type = "application/json") => {
    const response = await fetch(`${url}/v1/${path}`, {
      method: body ? "POST" : "GET",
      headers: { "X-Tincan-Agent": agent, "Content-Type": type },
      body: body?.constructor === Object ? JSON.stringify(body) : body,
    });
    assert.ok(response.ok, path);
    return response.status === 204 ? undefined : await response.json();
  };
  const join = async (name) =>
    call("", "join", { code: (await call("", "admin/invite", { name })).code });
  await join("ada");
  writeFile(`${user.stateDir}/approval.json`, { gate: { bo: { from: "*" } } });
  const page = await stack.use(await launch()).newPage();
  return Object.assign(stack, { url, call, join, page });
}

Deno.test("a request appears without a reload, approval releases it, and hostile text stays text", async () => {
  await using team = await tailnetTeam();
  const { url, call, page } = team;
  const complaints = [];
  await page.exposeFunction("ran", () => complaints.push("a message ran"));
  page.on("console", (message) => message.type() === "error" && complaints.push(message.text()));
  page.on("pageerror", (error) => complaints.push(error.message));
  await page.goto(`${url}/ui`);
  assert.equal(await page.evaluate(() => globalThis.isSecureContext), false);

  await page.getByLabel("Name").fill("bo");
  await page.keyboard.press("Enter");
  await page.getByRole("button", { name: "Copy" }).click();
  await page.getByText("Copied.").waitFor();
  const [, code] = (await page.getByLabel("Paste this").inputValue()).match(/tincan join (\S+)/);
  await call("", "join", { code });
  await page.getByLabel("Paste this").waitFor({ state: "hidden" });
  for (const [name, state] of [["cy", "visible"], ["no good", "hidden"]]) {
    await page.getByLabel("Name").fill(name);
    await page.keyboard.press("Enter");
    await page.getByLabel("Paste this").waitFor({ state });
    await page.locator("#invite-form:not([aria-busy])").waitFor();
  }
  assert.match(complaints.pop(), /status of 400/);
  await page.getByLabel("Name").fill("half-typed");

  const upload = (name, body, type) =>
    call("ada", `attachments?name=${encodeURIComponent(name)}`, body, type);
  const attachments = [
    await upload('"><img src=x onerror=ran()>.png', png(), "image/png"),
    await upload(
      "a.svg",
      '<svg xmlns="http://www.w3.org/2000/svg" onload="ran()"/>',
      "image/svg+xml",
    ),
    await upload("a.html", HOSTILE, "text/html"),
  ];
  const { id } = await call("ada", "send", { to: "bo", body: HOSTILE, attachments });
  await page.getByRole("heading", { name: "1 request needs you" }).waitFor();
  assert.equal(await page.locator(".body").textContent(), HOSTILE);
  assert.equal(await page.locator("input:focus").inputValue(), "half-typed");
  await page.waitForFunction(() => document.querySelector(".file img").naturalWidth === 16);
  assert.equal(await page.locator("main img").count(), 1);

  assert.equal(await call("bo", "poll?hold=0"), undefined);
  await page.getByRole("button", { name: "Approve" }).press("Enter");
  assert.equal((await call("bo", "poll")).requests[0].id, id);

  const above = await call("ada", "send", { to: "bo", body: "first this" });
  const denied = await call("ada", "send", { to: "bo", body: "and this" });
  await page.locator(`#stuck-${denied.id}`).getByLabel("Reason").fill("not ");
  await call("ada", `requests/${above.id}/cancel`, {});
  await page.locator(`#stuck-${above.id}`).waitFor({ state: "detached" });
  await page.keyboard.type("today");
  await page.keyboard.press("Enter");
  await page.getByText("Denied the request").waitFor();
  assert.equal((await call("ada", `requests/${denied.id}`)).reply.body, "not today");

  await page.keyboard.press("/");
  await page.keyboard.type(HOSTILE);
  await page.keyboard.press("Enter");
  await page.getByRole("heading", { name: "1 match" }).waitFor();
  assert.equal(await page.getByRole("searchbox").inputValue(), HOSTILE);
  await page.locator("#hits a").click();
  await page.getByText("a.html").click();
  await page.locator("details pre", { hasText: HOSTILE }).waitFor();
  await page.getByTitle("Enlarge").click();
  assert.ok((await page.locator("#enlarged img").boundingBox()).width > 500);
  await page.keyboard.press("Escape");
  await page.getByRole("button", { name: "Cancel" }).click();
  await page.locator(".badge", { hasText: "cancelled" }).waitFor();
  for (const file of attachments.slice(1)) {
    await assert.rejects(page.goto(`${url}/ui/files/${file.id}`), /Download is starting/);
  }
  assert.deepEqual(complaints, []);
});

Deno.test("another site can neither frame, read nor act, and no page can take an agent's mail", async () => {
  await using team = await tailnetTeam();
  const { url, call, page } = team;
  await team.join("bo");
  const file = await call("ada", "attachments", png(), "image/png");
  const held = await call("ada", "send", { to: "bo", body: "risky", attachments: [file] });
  const html = () => new Response("<body>", { headers: { "Content-Type": "text/html" } });
  await using site = Deno.serve({ hostname: ADDRESS, port: 0, onListen() {} }, html);

  await page.goto(`http://${ADDRESS}:${site.addr.port}/`);
  const outcomes = await page.evaluate(async ([url, id, fileId]) => {
    const add = (tag, fields) =>
      document.body.appendChild(Object.assign(document.createElement(tag), fields));
    const loads = (element) =>
      new Promise((resolve) => {
        element.onload = () => resolve(true);
        element.onerror = () => resolve(false);
      });
    const works = (attempt) => attempt.then(() => true, () => false);
    const action = `${url}/ui/requests/${id}/approve`;
    await loads(add("iframe", { src: `${url}/ui` }));
    const posted = loads(add("iframe", { name: "sink", src: `${url}/ui` }));
    add("form", { action, method: "POST", target: "sink" }).submit();
    await posted;
    await works(fetch(action, { method: "POST", mode: "no-cors", body: "{}" }));
    const headers = { "X-Tincan-Page": "1", "Content-Type": "application/json" };
    return [
      await works(fetch(action, { method: "POST", headers, body: "{}" })),
      await works(fetch(`${url}/ui`)),
      await loads(add("img", { src: `${url}/ui/files/${fileId}` })),
    ];
  }, [url, held.id, file.id]);
  assert.deepEqual(outcomes, [false, false, false]);
  assert.equal(page.frames()[1].url(), "chrome-error://chromewebdata/");
  assert.equal((await call("ada", `requests/${held.id}`)).status, "held");

  await page.goto(url);
  await page.getByRole("link", { name: "Overview" }).click();
  await page.getByRole("heading", { name: "1 request needs you" }).waitFor();

  // With one agent left on the machine, a call needs no header to be taken for that agent.
  await call("", "admin/remove", { name: "bo" });
  assert.equal((await (await page.goto(`${url}/v1/poll?hold=0`)).json()).code, "browser");
  assert.match((await call("", "poll?hold=0")).requests[0].body, /bo was removed/);
});

Deno.test("a search opens at its hit, a phone writes to a long name, and stopping asks first", async () => {
  await using team = await tailnetTeam();
  const { url, call, page } = team;
  const name = "w".repeat(32);
  await team.join(name);
  const { id } = await call("ada", "send", { to: name, body: "filler\n\n".repeat(100) });
  await call(name, `requests/${id}/reply`, { body: `${"more\n\n".repeat(100)}Zürich` });
  await page.setViewportSize({ width: 320, height: 600 });
  await page.goto(`${url}/ui?q=zuri`);
  await page.locator("#hits a").click();
  await page.waitForFunction(() => {
    const { top } = [...CSS.highlights.get("hit") ?? []][0]?.getBoundingClientRect() ?? {};
    return top > 0 && top < innerHeight;
  });

  await page.getByRole("link", { name: "Write" }).click();
  await page.getByLabel("To", { exact: true }).fill(name);
  await page.getByLabel("Message", { exact: true }).fill("slow");
  await page.getByLabel("Attach files").setInputFiles(`${ROOT}LICENSE`);
  await page.getByRole("button", { name: "Ask" }).click();
  const [slow] = (await call(name, "poll")).requests;
  assert.deepEqual([slow.from, slow.attachments[0].name], ["@owner", "LICENSE"]);
  await page.waitForURL(/chain/);
  await call(name, `requests/${slow.id}/claim`, {});
  for (const query of ["", `?history&agent=${name}`, `?chain=${slow.id}`]) {
    await page.goto(`${url}/ui${query}`);
    assert.equal(await page.evaluate(() => document.documentElement.scrollWidth), 320, query);
  }
  await page.getByRole("button", { name: "Stop the request" }).click();
  await page.getByRole("button", { name: "Leave it running" }).click();
  assert.equal((await call(name, `requests/${slow.id}`)).status, "claimed");
  await page.getByRole("button", { name: "Stop the request" }).click();
  await page.getByRole("button", { name: "Yes, stop it" }).click();
  await page.getByText("Cancelled by the owner").waitFor();
});

Deno.test("an error page turns into the dashboard, and a double tap on Connect logs in", async () => {
  await using user = await gatewayTeam(["ada"]);
  await using browser = await launch();
  const page = await browser.newPage();
  const [url] = await user.start(["dashboard"]).says(/http:\S+(?=\n)/);
  await user.relay.stop();
  await page.goto(url);
  await page.getByText("come back by itself").waitFor();
  await user.startRelay(user.gatewayFlags);
  await page.getByRole("heading", { name: "Nothing is stuck" }).waitFor();
  await page.goto(`data:text/html,<a href="${url}?history">A link on another site</a>`);
  await page.getByRole("link").click();
  await page.getByRole("heading", { name: "History" }).waitFor();

  const { url: gateway, code } = await user.json(["connect", "claude"]);
  await using app = await connectConnector(gateway, async (login) => {
    await page.goto(String(login));
    await page.getByLabel("One-time code").fill(code);
    // The first tap reaches the gateway, but the second overtakes its answer.
    await postCode(login, code);
    const answered = page.waitForResponse((response) => response.request().method() === "POST");
    await page.getByRole("button", { name: "Connect" }).click({ noWaitAfter: true });
    return (await answered).headers().location;
  }, new URL("/callback", gateway).href);
  assert.match((await app.call("list_agents", {})).content[0].text, /claude-ai/);
});

Deno.test("the demo's team fits a phone and a laptop in both themes, and its end is noticed", async () => {
  await using user = account();
  const demo = user.spawn([Deno.execPath(), "run", "-A", `${ROOT}scripts/demo.ts`, "--dashboard"]);
  await using browser = await launch();
  const page = await browser.newPage();
  const [url] = await demo.says(/http:\S+(?=\n)/);
  await page.goto(url);
  await page.getByRole("heading", { name: "3 requests need you" }).waitFor();
  const chain = await page.getByRole("link", { name: "Build the launch page" }).last().getAttribute(
    "href",
  );

  const backgrounds = new Set();
  for (const query of ["", "?history", "?write", chain]) {
    await page.goto(url + query);
    for (const [width, colorScheme] of [[320, "dark"], [1280, "light"]]) {
      await page.setViewportSize({ width, height: 800 });
      await page.emulateMedia({ colorScheme });
      assert.equal(await page.evaluate(() => document.documentElement.scrollWidth), width);
      backgrounds.add(await page.evaluate(() => getComputedStyle(document.body).backgroundColor));
    }
  }
  assert.equal(backgrounds.size, 2);
  assert.equal(await page.locator(".said").count(), 4);
  await page.setViewportSize({ width: 320, height: 800 });
  const code = await page.locator(".markdown pre").evaluate((pre) => [
    pre.scrollWidth > pre.clientWidth,
    getComputedStyle(pre).fontFamily.endsWith("monospace"),
  ]);
  assert.deepEqual(code, [true, true]);
  assert.equal(await page.getByAltText("icon.png").evaluate((img) => img.naturalWidth), 128);

  assert.equal((await demo.stop()).code, 0);
  await page.getByRole("alert").getByText("did not answer").waitFor();
});

Deno.test("a guest is listed with whom it may ask, and fits a phone", async () => {
  await using user = await gatewayTeam(["ada"]);
  await user.ok(["connect", "acme", "--a2a", "--may-ask", "ada"]);
  await using browser = await launch();
  const page = await browser.newPage({ viewport: { width: 360, height: 740 } });
  await page.goto((await user.start(["dashboard"]).says(/http:\S+(?=\n)/))[0]);
  assert.match(await page.locator("#guest-acme").innerText(), /acme.*ada/s);
  assert.equal(await page.evaluate(() => document.documentElement.scrollWidth), 360);
});
