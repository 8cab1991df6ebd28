import assert from "node:assert/strict";
import { DEFAULT_POLICY } from "../../protocol/limits.ts";
import { SiteError } from "../../extension/site.ts";
import { uuid } from "../history/support/history_files.ts";
import { passUntil } from "../history/support/in_process.ts";
import { tooManyRequests } from "../history/support/stand_in_sites.ts";
import { png } from "../support/images.ts";
import { modeOf, writeFile } from "../support/scratch.ts";
import { conversationOf, webTeam } from "./web_team.ts";

for (const name of ["chatgpt", "claude-ai"]) {
  Deno.test(`${name}: each asker has a thread, which the first line can change`, async () => {
    await using team = await webTeam(name);
    await using service = team.serve();
    const threadOf = async (text, asker) => conversationOf(await team.answer(text, asker));
    const reply = await team.answer("One");
    const first = conversationOf(reply);
    assert.equal(reply.body, `Re: One\n\nconversation: ${first}`);
    assert.notEqual(await threadOf("Bo's own", team.bo), first);
    assert.equal(await threadOf("Two"), first);
    const second = await threadOf("\ufeffNew Chat \r\n\r\n  indented\r\nline");
    assert.notEqual(second, first);
    assert.equal(await threadOf("Conversation: two potters meet"), second);
    const address = `${team.site.origin}${team.site.page.chatPath}${first}?x=1`;
    assert.equal(await threadOf(`conversation: ${address}\nThree`), first);
    assert.equal(await threadOf(`Conversation:${second.toUpperCase()}\nFour`, team.bo), second);
    assert.deepEqual(team.api.prompts(), [
      ...["One", "Two", "Three", "Bo's own"],
      ...["  indented\nline", "Conversation: two potters meet", "Four"],
    ]);
    assert.equal(team.openTabs.size, 0);
    for (const path of ["state.json", "journal.json"].map((file) => service.files.own(file))) {
      assert.equal(modeOf(path), "600");
      assert.doesNotMatch(Deno.readTextFileSync(path), /potters/);
    }
  });

  Deno.test(`${name}: the answer is this message's, though it was asked before and the owner joins in`, async () => {
    await using team = await webTeam(name);
    await using _ = team.serve();
    const id = team.api.say("Again?", { answer: "The earlier answer" });
    team.onClick = (send) => {
      team.clock.after(12_000, () => {
        team.api.say("The owner's question", { id });
        send({ answer: "The right answer" });
        team.api.say("Again?", { id, answer: "The owner's answer" });
      });
      return id;
    };
    assert.match(
      (await team.answer(`conversation: ${id}\nAgain?`)).body,
      /^The right answer\n\nconv/,
    );
  });
}

Deno.test("a message keeps its own indentation, and none of its threading line's spaces", async () => {
  await using team = await webTeam();
  await using _ = team.serve();
  await team.answer("\n    if ready:\n        fire()");
  await team.answer("new chat: Hello");
  assert.deepEqual(team.api.prompts(), ["    if ready:\n        fire()", "Hello"]);
  assert.match((await team.answer(`new chat${" ".repeat(250_000)}?`)).body, /over the limit/);
});

Deno.test("what cannot be sent is refused with the reason, and nothing is typed", async () => {
  await using team = await webTeam();
  await using service = team.serve();
  const refusal = async (text, more) => {
    const { status, body } = await team.answer(text, team.ada, more);
    assert.equal(status, "failed");
    assert.match(body, /Nothing was sent/);
    return body;
  };
  assert.match(await refusal(`${"é".repeat(16_384)}!`), /over the limit of 32 KB/);
  assert.match(await refusal("new chat"), /there is no message/);
  assert.match(await refusal(`conversation: ${team.api.say("Private")}`), /there is no message/);
  assert.match(
    await refusal(`conversation: https://chatgpt.com/c/WEB:${uuid(1)}\nHi`),
    /names no ChatGPT/,
  );
  assert.match(await refusal(`conversation: ${uuid(1)}\nHi`), /no such conversation/);
  team.onClick = () => Promise.reject(new SiteError("page", "finding the send button"));
  assert.match(await refusal("Hi"), /failed at the step of finding the send button/);
  writeFile(service.files.own("allow.txt"), "bo");
  assert.equal((await team.answer("Hi")).status, "declined");
  assert.deepEqual([team.api.prompts(), team.openTabs.size], [["Private"], 0]);
});

Deno.test("a deleted thread is replaced, and a long answer and many images are cut openly", async () => {
  await using team = await webTeam("claude-ai");
  await using _ = team.serve();
  team.api.chats.delete(conversationOf(await team.answer("é".repeat(16_384))));
  const generated = Array.from({ length: 9 }, (_, n) => png(n));
  team.onClick = (send) => send({ answer: `a${"é".repeat(40_000)}`, generated });
  const { body, attachments } = await team.answer("More");
  const [words, notes] = body.split("\n\n");
  assert.equal(words, `a${"é".repeat(32_767)}`);
  assert.match(notes, /earlier conversation is gone.*Only 8 of the 9 images.*cut at 64 KB/);
  assert.equal(attachments.length, 8);
});

Deno.test("an unfinished answer is read on the schedule for 8 minutes, while the agent stays present", async () => {
  await using team = await webTeam("chatgpt", {
    policy: { ...DEFAULT_POLICY, claimLeaseMs: 60_000 },
  });
  await using _ = team.serve();
  const times = [];
  team.onClick = (send) => (times.push(team.clock.now()), send({ finished: false }));
  team.api.fault = ({ pathname }) =>
    void (pathname.includes("/conversation/") && times.push(team.clock.now()));
  const request = await team.ada.ask("chatgpt-web", "Think hard");
  await passUntil(team.clock, () => times.length === 1);
  const waiting = await team.bo.ask("chatgpt-web", "new chat");
  await passUntil(team.clock, () => times.length === 10, 1000);
  const gaps = times.slice(1, 7).map((at, index) => Math.floor((at - times[index]) / 1000));
  assert.deepEqual(gaps, [5, 5, 8, 12, 20, 20]);
  const { agents } = (await team.ada.get("/v1/agents")).body;
  assert.equal(agents.find(({ name }) => name === "chatgpt-web").online, true);
  assert.equal(await team.ada.statusOf(request.id), "claimed");
  assert.equal(await team.bo.statusOf(waiting.id), "queued");

  const late = await team.replyTo(request);
  assert.match(
    late.body,
    /^The message was sent, but no finished answer came within 8m\. Do not send/,
  );
  assert.ok(times.at(-1) - times[0] > 7 * 60_000 && times.at(-1) - times[0] <= 8 * 60_000);
  team.api.chats.get(conversationOf(late)).turns[0].finished = true;
  assert.match((await team.answer(late.body.split("\n").at(-1))).body, /^Re: Think hard\n\nconv/);
  assert.deepEqual(team.api.prompts(), ["Think hard"]);
});

Deno.test("with no stop reason, claude.ai's answer is done once four reads agree", async () => {
  await using team = await webTeam("claude-ai");
  await using _ = team.serve();
  team.onClick = (send) => send({ finished: false });
  const drafts = ["", "Grow", "Grow", "Grow", "Grown", "Grown", "Grown", "Grown", "Read too often"];
  team.api.fault = ({ pathname }) => {
    const id = pathname.match(/personal\/chat_conversations\/(.+)/)?.[1];
    if (id) team.api.chats.get(id).turns[0].answer = drafts.shift();
  };
  assert.match((await team.answer("Go")).body, /^Grown\n\nconv/);
  assert.equal(drafts.length, 1);
});

Deno.test("a 429 after the send backs off from 30 s, and the next request fails at once", async () => {
  await using team = await webTeam();
  await using _ = team.serve();
  const times = [];
  team.onClick = (send) => {
    team.api.fault = () => (times.push(team.clock.now()), tooManyRequests());
    return send();
  };
  const reply = await team.answer("Hello");
  assert.match(
    reply.body,
    /^The message was sent, but ChatGPT is rate-limiting.*Do not send it again/,
  );
  assert.ok(team.api.chats.has(conversationOf(reply)));
  const gaps = times.slice(1).map((at, index) => Math.round((at - times[index]) / 10_000) * 10);
  assert.deepEqual(gaps, [30, 60, 120, 240]);
  assert.match(
    (await team.answer("Next", team.bo)).body,
    /^ChatGPT is rate-limiting this account right now; try again later/,
  );
  assert.equal(times.length, 5);
});

Deno.test("an image that lands after the end of its turn is waited for", async () => {
  await using team = await webTeam();
  await using _ = team.serve();
  team.onClick = (send) => {
    const id = send({ answer: "" });
    team.api.files.set("file_late", png(5));
    team.clock.after(25_000, () => team.api.chats.get(id).turns[0].generated.push("file_late"));
    return id;
  };
  assert.equal((await team.answer("Draw")).attachments.length, 1);
});

Deno.test("a notify is sent once, and gets no reply", async () => {
  await using team = await webTeam();
  await using _ = team.serve();
  const { id } = await team.ada.ask("chatgpt-web", "Remember this", { kind: "notify" });
  await team.answer("And this");
  assert.equal(await team.ada.statusOf(id), "claimed");
  assert.deepEqual(team.api.prompts(), ["Remember this", "And this"]);
});

Deno.test("a request's text is sent without its attachments, and the reply says so", async () => {
  await using team = await webTeam();
  await using _ = team.serve();
  const { id } = (await team.ada.post("/v1/attachments?name=a.png", png())).body;
  const { status, body } = await team.answer("Look", team.ada, { attachments: [{ id }] });
  assert.equal(status, "answered");
  assert.match(body, /^Re: Look\n\nThe request's attachments were left out/);
  assert.doesNotMatch((await team.answer("Again")).body, /left out/);
  assert.deepEqual(team.api.prompts(), ["Look", "Again"]);
});
