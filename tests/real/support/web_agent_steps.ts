/** What a web agent must do on either site, in real Chromium. The two sites run side by side. */
import assert from "node:assert/strict";
import { CHALLENGE, tooManyRequests } from "../../history/support/stand_in_sites.ts";
import { png } from "../../support/images.ts";
import { eventually } from "../../support/scratch.ts";
import { conversationOf } from "../../web/web_team.ts";
import { answerOf, attachedBytes } from "./browser.ts";

const MULTI_LINE = 'First <b>line</b> & "more"\n\n  indented `code` é 😀\n</script>last';
const THUMBNAIL = '<div data-testid="file-thumbnail">taxes.pdf</div>';

const html = (page) => new Response(page, { headers: { "Content-Type": "text/html" } });

export function webAgent(user, browser, name, agent) {
  const site = browser.sites[name];
  const serve = () => user.start(["web", "serve", "--site", name]);
  let service = serve();
  const ask = (text, asker = "ada") => answerOf(user, asker, agent, text);
  const timesSent = (text) => site.sent.filter((message) => message.text === text).length;
  const restart = async () => {
    await service.stop("SIGKILL");
    service = serve();
  };
  let thread;

  return {
    async "a new chat takes many lines exactly, in a hidden tab"() {
      const reply = await ask(MULTI_LINE);
      [thread] = site.chats.keys();
      assert.equal(reply.body, `Re: ${MULTI_LINE}\n\nconversation: ${thread}`);
      assert.deepEqual(site.sent, [{ text: MULTI_LINE, visibility: "hidden" }]);
    },

    async "the owner's draft is neither changed nor sent, in a new chat or an old one"() {
      const keystrokes = site.typedAt.length;
      const drafts = [
        { text: "Private words" },
        { text: "Private words", afterMs: 1000 },
        { file: '<div><p>Steuer 2026.pdf</p><i role="button" aria-label="Entfernen"></i></div>' },
        { file: '<img src="blob:https://example.test/1">', afterMs: 1000 },
      ];
      for (const draft of drafts) {
        for (const request of ["No", "new chat\nNo"]) {
          site.draft = draft;
          const { body } = await ask(request);
          assert.match(body, /owner has an unsent draft.*Nothing was sent/);
          assert.doesNotMatch(body, /Private/);
          assert.equal(site.draft, draft);
        }
      }
      assert.deepEqual([site.typedAt.length, site.sent.length], [keystrokes, 1]);
    },

    async "a file that is restored after the typing stops the send, and the text is taken back"() {
      site.draft = {};
      site.onTyped = () => (site.onTyped = () => undefined, { file: THUMBNAIL });
      assert.match((await ask("No")).body, /owner has an unsent draft.*Nothing was sent/);
      assert.deepEqual([site.draft, site.sent.length], [{ text: "" }, 1]);
    },

    async "a second asker gets a thread of its own, and an image, through a 429 after the send"() {
      site.onSend = () => {
        site.fault = () => (site.fault = () => undefined, tooManyRequests("1"));
        return { answer: "", generated: [png(77)] };
      };
      const reply = await ask("Draw a jug", "bo");
      site.onSend = () => undefined;
      assert.equal(conversationOf(reply), [...site.chats.keys()][1]);
      assert.deepEqual(await attachedBytes(user, "bo", reply.attachments[0]), png(77));
      assert.equal(timesSent("Draw a jug"), 1);
    },

    async "signed out, a challenge and a 429 before the send type nothing"() {
      const keystrokes = site.typedAt.length;
      site.signedIn = false;
      assert.match((await ask("No")).body, /signed out.*Nothing was sent/);
      site.signedIn = true;
      site.fault = () => tooManyRequests("1");
      assert.match((await ask("No")).body, /rate-limiting this account.*Nothing was sent/);
      site.fault = () => undefined;
      await eventually(async () => (await user.run(["history", name, "--list", "1"])).code === 0);
      site.onPage = () =>
        html(
          '<a data-testid="login-button"></a><script>history.pushState(0, "", "/login")</script>',
        );
      assert.match((await ask("No")).body, /signed out.*Nothing was sent/);
      // One site shows the challenge, and the other leaves the conversation for its new-chat page.
      const [onPage, problem] = name === "chatgpt" ? [CHALLENGE, /bot challenge/] : [
        (path) => path === "/new" ? undefined : Response.redirect("https://claude.ai/new"),
        /step of opening the conversation/,
      ];
      site.onPage = onPage;
      assert.match((await ask("No")).body, problem);
      site.onPage = () => undefined;
      assert.equal(site.typedAt.length, keystrokes);
    },

    async "killed just after the click, it finds its new chat and does not send again"() {
      site.onSend = restart;
      const reply = await ask("new chat\nAfter", "bo");
      site.onSend = () => undefined;
      assert.match(reply.body, /^Re: After\n/);
      assert.equal(timesSent("After"), 1);
    },

    async "no tab of the extension's is left open"() {
      const urls = async () => (await browser.tabs()).map(({ url }) => url).sort();
      await eventually(async () => (await urls()).join() === browser.ownerTabs.join());
    },

    async "killed just before the click, it continues the asker's thread and sends once"() {
      site.onTyped = () => (site.onTyped = () => undefined, restart());
      const reply = await ask("Before");
      assert.equal(reply.body, `Re: Before\n\nconversation: ${thread}`);
      assert.equal(timesSent("Before"), 1);
    },

    "the owner's tab was never typed in, and no placeholder id was stored"() {
      assert.ok(site.typedAt.length > 0);
      assert.deepEqual(site.typedAt.filter((address) => address.includes("owner")), []);
      const threads = JSON.parse(Deno.readTextFileSync(`${user.configDir}/${agent}-state.json`));
      assert.deepEqual(Object.values(threads).map((id) => site.chats.has(id)), [true, true]);
    },
  };
}
