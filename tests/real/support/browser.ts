/** Real Chromium with the built extension, and both stand-in sites behind real TLS. */
import assert from "node:assert/strict";
import { createHash, X509Certificate } from "node:crypto";
import { createRequire } from "node:module";
import { findProgram } from "../../../host/programs.ts";
import { standIn } from "../../history/support/stand_in_sites.ts";
import { eventually, writeFile } from "../../support/scratch.ts";

const HOSTS = ["chatgpt.com", "claude.ai", "*.oaiusercontent.com"];
const COOKIE = "session=stand-in-cookie";

/** The browser's copy of ProseMirror and of what it imports, by package name. */
function editorModules() {
  const view = import.meta.resolve("prosemirror-view");
  const beside = (from, name) => createRequire(from).resolve(name).replace(/\.cjs$/, ".js");
  const names = ["view", "state", "model", "transform"].map((part) => `prosemirror-${part}`);
  const paths = Object.fromEntries(names.map((name) => [name, beside(view, name)]));
  return { ...paths, orderedmap: beside(paths["prosemirror-model"], "orderedmap") };
}

const MODULES = { ...editorModules(), page: `${import.meta.dirname}/chat_page.js` };

/** The pages are in German, and only ChatGPT's button submits a form. */
const BUTTONS = {
  "/c/": '<button type="submit" aria-label="Aufforderung senden" disabled></button>',
  "/chat/":
    '<button type="button" data-testid="chat-input-send" aria-label="Nachricht senden" disabled></button>',
};

function chatPage(setup) {
  const imports = Object.fromEntries(Object.keys(MODULES).map((name) => [name, `/module/${name}`]));
  const html = `<!doctype html><title>Chat</title>
    <script type="importmap">${JSON.stringify({ imports })}</script>
    <script type="application/json" id="setup">${JSON.stringify(setup)}</script>
    <form><fieldset>${BUTTONS[setup.chatPath]}<span>Modell 4.5</span></fieldset></form>
    <script type="module" src="/module/page"></script>`;
  const headers = {
    "Content-Type": "text/html",
    "Set-Cookie": `${COOKIE}; Path=/; HttpOnly; Secure; SameSite=Strict`,
  };
  return new Response(html, { headers });
}

/** A stand-in API, with a page in front of it whose behaviour a test can change. */
function siteWithPage(name, chatPath) {
  const site = Object.assign(standIn(name), {
    /** What the page posted at each click, and its address at each keystroke. */
    sent: [],
    typedAt: [],
    /** What every page restores: `text`, a `file` as HTML, and `afterMs` to do it late. */
    draft: {},
    /** May give a response in place of the page. */
    onPage: () => undefined,
    /** May give the turn's answer and images. */
    onSend: () => undefined,
    /** May give a draft that the page restores only now. */
    onTyped: () => undefined,
    async serve(request) {
      const { pathname, hostname } = new URL(request.url);
      const [, first, second] = pathname.split("/");
      if (first === "module") {
        const headers = { "Content-Type": "text/javascript" };
        return new Response(Deno.readFileSync(MODULES[second]), { headers });
      }
      if (pathname === "/favicon.ico") return new Response(null, { status: 404 });
      if (pathname === "/page/typed") {
        const { path, text } = await request.json();
        site.typedAt.push(path);
        site.draft = { ...site.draft, text };
        return Response.json(await site.onTyped() ?? {});
      }
      if (pathname === "/page/send") {
        const message = await request.json();
        site.sent.push(message);
        site.draft = {};
        return Response.json({
          id: site.say(message.text, { id: message.id, ...await site.onSend(message) }),
        });
      }
      if (hostname.startsWith("files.")) return site.handle(request);
      if (!first.endsWith("api")) {
        const setup = { chatPath, draft: site.draft, placeholder: name === "chatgpt" };
        return await site.onPage(pathname) ?? chatPage(setup);
      }
      const hasCookie = request.headers.get("Cookie") === COOKIE;
      return hasCookie ? site.handle(request) : Response.json({}, { status: 401 });
    },
  });
  return site;
}

async function certificate(user) {
  const { code, stderr } = await user.spawn([
    ..."openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN=stand-in"
      .split(" "),
    ...[
      "-addext",
      `subjectAltName=${HOSTS.map((host) => `DNS:${host}`)}`,
      "-keyout",
      "key",
      "-out",
      "cert",
    ],
  ]).done;
  assert.equal(code, 0, stderr);
  const [key, cert] = ["key", "cert"].map((name) => Deno.readTextFileSync(`${user.home}/${name}`));
  const publicKey = new X509Certificate(cert).publicKey.export({ type: "spki", format: "der" });
  return { key, cert, pin: createHash("sha256").update(publicKey).digest("base64") };
}

/** Installs as an owner would, then starts the browser with a tab of the owner's on each site. */
export async function startBrowser(user) {
  const chromium = findProgram("chromium");
  assert.ok(chromium, "this suite needs chromium on PATH");
  const sites = {
    chatgpt: siteWithPage("chatgpt", "/c/"),
    "claude-ai": siteWithPage("claude-ai", "/chat/"),
  };
  const { key, cert, pin } = await certificate(user);
  const stop = new AbortController();
  const server = Deno.serve(
    { hostname: "127.0.0.1", port: 0, key, cert, signal: stop.signal, onListen() {} },
    (request) =>
      sites[new URL(request.url).hostname === "claude.ai" ? "claude-ai" : "chatgpt"].serve(request),
  );

  const profile = `${user.home}/profile`;
  writeFile(`${profile}/Default/Preferences`, { extensions: { ui: { developer_mode: true } } });
  const { extension_dir } = await user.json([
    "history",
    "install",
    "--no-service",
    "--browser-dir",
    profile,
  ]);
  const rules = [
    ...HOSTS.map((host) => `MAP ${host} 127.0.0.1:${server.addr.port}`),
    "MAP * ~NOTFOUND",
  ];
  // No driver is attached: one would make background tabs visible, and so hide their faults.
  const process = user.spawn([
    chromium,
    ..."--headless=new --disable-gpu --no-first-run --no-proxy-server --remote-debugging-port=0"
      .split(" "),
    ..."--disable-background-networking --disable-component-update".split(" "),
    ...Deno.uid() === 0 ? ["--no-sandbox"] : [],
    `--user-data-dir=${profile}`,
    `--load-extension=${extension_dir}`,
    `--host-resolver-rules=${rules}`,
    `--ignore-certificate-errors-spki-list=${pin}`,
  ]);
  const [, port] = await process.says(/DevTools listening on ws:\/\/127\.0\.0\.1:(\d+)/);
  const devtools = async (path, method) =>
    await (await fetch(`http://127.0.0.1:${port}/json/${path}`, { method })).text();
  const tabs = async () =>
    JSON.parse(await devtools("list")).filter(({ type, url }) =>
      type === "page" && url.startsWith("https:")
    );
  const ownerTabs = ["https://chatgpt.com/?owner", "https://claude.ai/new?owner"];
  // Soon after it starts, Chromium replaces its certificate verifier and fails the loads that are
  // under way (ERR_CERT_VERIFIER_CHANGED). Its error page is titled with the bare host.
  const loads = async (url) => {
    const { id } = JSON.parse(await devtools(`new?${url}`, "PUT"));
    const tab = async () => (await tabs()).find((tab) => tab.id === id);
    await eventually(async () => ["Chat", new URL(url).host].includes((await tab())?.title), url);
    if ((await tab()).title === "Chat") return true;
    await devtools(`close/${id}`);
    await eventually(async () => !await tab());
  };
  for (const url of ownerTabs) await eventually(() => loads(url), `${url} loads`);

  return {
    sites,
    extensionDir: extension_dir,
    ownerTabs,
    tabs,
    devtools,
    async [Symbol.asyncDispose]() {
      await process.stop();
      stop.abort();
      await server.finished;
    },
  };
}

/** The id of the native host's process. */
export async function hostPid(user) {
  const { stdout } = await user.spawn([
    "ss",
    "-xlpH",
    "src",
    `${user.configDir}/browser/bridge.sock`,
  ]).done;
  return Number(stdout.match(/pid=(\d+)/)?.[1]);
}

/** Asks, and waits for the reply however long it takes. */
export async function answerOf(user, asker, to, message, flags = []) {
  const run = async (args) => {
    const { stdout, stderr } = await user.run([
      ...args,
      "--agent",
      asker,
      "--wait",
      "20",
      "--json",
    ]);
    assert.ok(stdout, stderr);
    return JSON.parse(stdout).result;
  };
  let result = await run(["ask", to, ...flags, message]);
  for (let waits = 0; !result.reply && waits < 5; waits++) {
    result = await run(["get", result.request.id]);
  }
  assert.ok(result.reply, `${to} never replied`);
  return result.reply;
}

export async function attachedBytes(user, asker, { id }) {
  const path = `${user.home}/attachment-${id}`;
  await user.ok(["attachment", "get", id, "--agent", asker, "-o", path]);
  return Deno.readFileSync(path);
}
