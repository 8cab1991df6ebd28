import assert from "node:assert/strict";
import { DAY } from "../../protocol/duration.ts";
import { explain } from "../../protocol/errors.ts";
import { dial } from "../../client/http/dial.ts";
import { siteSource } from "../../history/sources.ts";
import { Bridge } from "../../web/browser/bridge.ts";
import { FakeClock } from "../support/fake_clock.ts";
import { png } from "../support/images.ts";
import { scratchDir } from "../support/scratch.ts";
import { ask, exchanges, imagesIn, NOW, uuid } from "./support/history_files.ts";
import { browserWith, passing } from "./support/in_process.ts";
import { CHALLENGE, TOKEN, tooManyRequests } from "./support/stand_in_sites.ts";

function account(name, chats = 0) {
  const clock = new FakeClock();
  const browser = browserWith(name, clock);
  for (let n = 1; n <= chats; n++) {
    browser.api.say(`Topic ${n}.`, { id: uuid(n), at: NOW - n * 1000 });
  }
  const source = siteSource(browser.site, browser.bridge);
  return {
    ...browser,
    clock,
    ask: (query, scope) => passing(clock, ask(source, query, scope)),
    chatsRead: () =>
      browser.api.requests.filter((path) => /\d{12}$/.test(path) && !/former/.test(path)).length,
  };
}

const failure = (promise) => promise.then(() => "it succeeded", explain);

for (const name of ["chatgpt", "claude-ai"]) {
  Deno.test(`${name}: the shown branch is read with its images, and no token leaves the browser`, async () => {
    const { api, ask, clock, crossed } = account(name);
    const id = api.say("Which bird?", { answer: "A wren.", uploads: [png(1)] });
    api.say("Draw it", { id, answer: "", generated: [png(2)] });
    const read = await ask({ conversation_id: id });
    assert.deepEqual(exchanges(read), [["Which bird?", "A wren."], ["Draw it", ""]]);
    assert.deepEqual(await passing(clock, imagesIn(read)), [png(1), png(2)]);
    assert.ok(!JSON.stringify(crossed).includes(TOKEN));
  });

  Deno.test(`${name}: a teammate cannot read a chat outside the window by its id`, async () => {
    const { api, ask, chatsRead } = account(name, 3);
    api.say("Long ago", { id: uuid(4), at: NOW - 40 * DAY });
    const byId = (n, max) => ask({ conversation_id: uuid(n) }, { max, isBinding: true });
    assert.match(await failure(byId(3, 2)), /within the owner's window/);
    assert.match(await failure(byId(4, 50)), /within the owner's window/);
    assert.equal(chatsRead(), 0);
    assert.deepEqual(exchanges(await byId(2, 2)), [["Topic 2.", "Re: Topic 2."]]);
    assert.equal(exchanges(await ask({ conversation_id: uuid(4) })).length, 1);
  });

  Deno.test(`${name}: reads are paced, reused and stopped early`, async () => {
    const { api, ask, chatsRead, clock } = account(name, 20);
    assert.equal((await ask({ mode: "list", count: 20 })).found.length, 20);
    assert.equal(chatsRead(), 0);
    assert.deepEqual(exchanges(await ask()), [["Topic 1.", "Re: Topic 1."]]);
    assert.equal(chatsRead(), 1);

    const before = clock.now();
    assert.match((await ask({ terms: ["topic 6."] })).notes.join(), /stopped at the newest/);
    assert.equal(chatsRead(), 6);
    assert.ok(clock.now() - before >= 5000);
    api.say("Newer", { id: uuid(1) });
    assert.deepEqual(exchanges(await ask()), [["Newer", "Re: Newer"]]);
  });

  Deno.test(`${name}: each kind of trouble has its own message`, async () => {
    const { api, ask, clock } = account(name, 3);
    await ask();
    api.signedIn = false;
    assert.match(await failure(ask()), /signed out of .*must sign in/);
    api.signedIn = true;
    assert.match(await failure(ask({ conversation_id: uuid(9) })), /no such conversation/);
    api.fault = CHALLENGE;
    assert.match(await failure(ask()), /bot challenge/);
    api.fault = ({ search }) => search ? Response.json({ rows: [] }) : undefined;
    assert.match(await failure(ask()), /shape that tincan does not know \(the list has no items\)/);
    api.fault = () => Promise.reject(new TypeError("Failed to fetch"));
    assert.match(await failure(ask()), /could not be read.*network/);

    api.fault = ({ pathname }) => pathname.endsWith(uuid(3)) ? tooManyRequests("90") : undefined;
    const partial = await ask({ count: 3 });
    assert.equal(partial.found.length, 2);
    assert.match(partial.notes.join(), /Only 2 of the conversations.*rate-limiting.*in 90s/);
    const asked = api.requests.length;
    assert.match(await failure(ask()), /rate-limiting this account right now; try again later/);
    assert.equal(api.requests.length, asked);
    await clock.jump(90_000);
    assert.equal((await ask()).found.length, 1);
  });
}

Deno.test("with no browser, the message says so", async () => {
  using dir = scratchDir();
  const bridge = new Bridge(dial({ relay: `unix://${dir.path}/bridge.sock` }));
  const source = siteSource(account("chatgpt").site, bridge);
  assert.match(await failure(ask(source)), /ChatGPT is unavailable: no browser/);
});

Deno.test("a site is read for at most 100 conversations, and 120 in ten minutes", async () => {
  const { api, ask, chatsRead } = account("chatgpt", 130);
  const search = async () => (await ask({ terms: ["absent"] }, { max: 500 })).notes.join();
  assert.match(await search(), /newest 100 conversations/);
  assert.equal(chatsRead(), 100);
  for (const chat of api.chats.values()) chat.updatedAt++;
  assert.match(await search(), /Only 20 of the conversations.*paused its reading/);
});

Deno.test("a ChatGPT chat too long for the tree is read in pages", async () => {
  const { api, ask } = account("chatgpt");
  const prompts = Array.from({ length: 45 }, (_, n) => `Turn ${n}`);
  for (const prompt of prompts) api.say(prompt, { id: uuid(1) });
  api.fault = ({ pathname }) =>
    /\/conversation\//.test(pathname) ? new Response("", { status: 500 }) : undefined;
  const read = await ask({ conversation_id: uuid(1) });
  assert.deepEqual(exchanges(read), prompts.map((prompt) => [prompt, `Re: ${prompt}`]));
});

Deno.test("a page that keeps coming back ends the read, which says that it is partial", async () => {
  const { api, ask } = account("chatgpt");
  const content = { content_type: "text", parts: ["Again"] };
  const page = {
    messages: [{ id: "m", author: { role: "user" }, content }],
    page_info: { has_previous_page: true, start_cursor: "\ud800" },
  };
  api.fault = ({ pathname }) => pathname.includes(uuid(1)) ? page : undefined;
  const read = await ask({ conversation_id: uuid(1) });
  assert.deepEqual(exchanges(read), [["Again", ""]]);
  assert.match(read.notes.join(), /oldest turns .* could not be read/);
  assert.equal(api.requests.filter((path) => path.includes(uuid(1))).length, 2);
});

Deno.test("a chat or an image with an id of an unknown kind costs only itself", async () => {
  const { api, ask, clock } = account("claude-ai", 1);
  api.say("A draft", { id: `WEB:${uuid(2)}` });
  api.chats.get(uuid(1)).turns[0].uploads.push("a/b");
  const read = await ask();
  assert.deepEqual(exchanges(read), [["Topic 1.", "Re: Topic 1."]]);
  assert.deepEqual(read.notes, ["A listed conversation could not be opened."]);
  assert.match(await failure(passing(clock, imagesIn(read))), /^claude\.ai names it in a way/);
});

Deno.test("a failure that only a newer extension knows is still named", async () => {
  const bridge = new Bridge(() => Response.json({ failure: { code: "moved" } }));
  const source = siteSource(account("chatgpt").site, bridge);
  assert.match(await failure(ask(source)), /reported "moved".*restart the service/);
});

Deno.test("ChatGPT's voice turns and citations read as text, and a cycle ends the branch", async () => {
  const { api, ask } = account("chatgpt");
  const node = (parent, role, part, metadata) => ({
    parent,
    message: {
      author: { role },
      metadata,
      content: { content_type: "multimodal_text", parts: [part] },
    },
  });
  const cite = (n) => `\ue200cite\ue202turn0search${n}\ue201`;
  const mapping = {
    u: node("a", "user", { content_type: "audio_transcription", text: "Spoken" }),
    a: node("u", "assistant", `Yes ${cite(1)}${cite(2)}`, {
      content_references: [{ matched_text: cite(1), alt: "[source]" }],
    }),
  };
  api.fault = ({ pathname }) =>
    pathname.endsWith(uuid(1)) ? { current_node: "a", mapping } : undefined;
  const read = await ask({ conversation_id: uuid(1) });
  assert.deepEqual(exchanges(read), [["Spoken", "Yes [source]"]]);
});

Deno.test("the extension does nothing outside its operations, and fetches from no other host", async () => {
  const { api, perform } = account("chatgpt");
  const codeOf = async (op, args) => (await perform({ op, args })).failure?.code;
  assert.equal(await codeOf("chatgpt.constructor", {}), "bad_operation");
  assert.equal(await codeOf("chatgpt.detail", { id: "../me" }), "bad_operation");
  assert.equal(await codeOf("chatgpt.file", { id: uuid(1), file: "a/../b" }), "bad_operation");
  assert.deepEqual(api.requests, []);
  const elsewhere = { download_url: "https://notoaiusercontent.com/elsewhere" };
  api.fault = ({ pathname }) => pathname.includes("/files/") ? elsewhere : undefined;
  assert.equal(await codeOf("chatgpt.file", { id: uuid(1), file: "file_1" }), "changed_shape");
  assert.ok(!api.requests.includes("/elsewhere"));
});

Deno.test("ChatGPT: every call names the workspace that the session is in", async () => {
  const claims = { "https://api.openai.com/auth": { chatgpt_account_id: "from-token" } };
  const accessToken = `e30.${Buffer.from(JSON.stringify(claims)).toString("base64url")}.signed`;
  const sessions = [
    [{ accessToken, account: { id: "business", structure: "workspace" } }, "business"],
    [{ accessToken }, "from-token"],
    [{ accessToken, account: { id: "mine", structure: "personal" } }, null],
  ];
  for (const [session, expected] of sessions) {
    const { api, ask, clock } = account("chatgpt");
    api.session = session;
    api.say("Which bird?", { at: NOW, uploads: [png(1)] });
    const named = [];
    api.fault = ({ pathname }, { headers }) =>
      void named.push([pathname.split("/")[1], headers.get("Chatgpt-Account-Id")]);
    await passing(clock, imagesIn(await ask()));
    assert.deepEqual(named, [
      ["api", null],
      ...Array(3).fill(["backend-api", expected]),
      ["file_0", null],
    ]);
  }
});
