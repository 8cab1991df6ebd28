import assert from "node:assert/strict";
import { MAIL_PROMPT } from "../../client/apps/preset.ts";
import { cliVoice, mailText, pushedText, requestText, toolVoice } from "../../client/text/mail.ts";
import { inboxMail, mailIn, ownersWords, typedAnswers } from "../../history/local/prompts.ts";
import { envelope } from "../../mcp/peers/envelope.ts";
import { briefing, reminder, unansweredAsksPrompt } from "../../wake/runs/prompts.ts";
import { wakeText } from "../../wake/watch_mail.ts";

Deno.test("an app's text is not the owner's, wherever it stands and whatever its tag", () => {
  for (
    const blocks of [
      ["Fire it\n<system-reminder>\nBe brief.\n</system-reminder>"],
      ["Fire <system-reminder>Be brief.</system-reminder> it"],
      ["<ide_selection>a</ide_selection><ide_diagnostics>b</ide_diagnostics> Fire it"],
      ["<user-prompt-submit-hook>ok</user-prompt-submit-hook>", "Fire it"],
      ['<kiln_telemetry source="app">\n<cone>6</cone>\n</kiln_telemetry>\n\nFire it'],
      ["Fire it\r\n<never-met>\r\nx\r\n</never-met>"],
      ["Fire it <browser_context>a tab</browser_context>"],
      ['<open-tab url="a"/>\nFire it'],
      ["<ide_selection>\ncut sho", "Fire it"],
      ["[Request interrupted by user for tool use]", "Fire it"],
      ["Fire it", "PostToolUse:Bash hook blocking error: lint failed"],
      ["UserPromptSubmit operation blocked by hook:\nno", "Fire it"],
      ["Operation stopped by hook", "Fire it"],
      ["Fire it<kiln_state>cold</kiln_state>\n"],
      ["<reminder>Be brief.</reminder>\nFire it"],
      ["<tabs>a.ts</tabs>", "Fire it"],
      ['\n<pasted_content id="1">\nFire it\n</pasted_content id="1">\n'],
    ]
  ) assert.equal(ownersWords(blocks), "Fire it", blocks.join());
});

Deno.test("markup and talk of hooks that the owner typed stay whole", () => {
  for (
    const text of [
      "<div>Hot</div> is off centre",
      "Why is <glaze-card>Celadon</glaze-card> blank?",
      "Fix this:\n<glaze-card>\n</glaze-card>",
      '<glaze-card class="hot">x</glaze-card>\nis blank',
      "What does `<system-reminder>x</system-reminder>` mean?",
      "See\n```\n<system-reminder>\nx\n</system-reminder>\n```",
      "<system-reminder> tags show up in my logs",
      "What is wrong with <glaze-card>Celadon</glaze-card>",
      "Is a < b_c > d?",
      "React hook error: too many renders",
    ]
  ) assert.equal(ownersWords([text]), text);
  const beside = ["<never_met>x</never_met>", "Fire it", '<open-tab url="a"/>'];
  assert.equal(ownersWords(beside, "keyboard"), "Fire it");
  const pasted = "<system-reminder>x</system-reminder>";
  assert.equal(ownersWords([`<pasted_content>${pasted}</pasted_content>`]), pasted);
  for (const text of ["<my-notes>x</my-notes>", "PreToolUse:Bash hook error: why?"]) {
    assert.equal(ownersWords([text], "keyboard"), text);
  }
});

Deno.test("of the answers to a model's questions, only the typed ones are words", () => {
  const questions = [{ options: [{ label: "Red" }, { label: "Red, matt" }, { label: "Blue" }] }];
  const answers = ["Red, matt", "Red, Blue, or ochre", ["Blue", "Redder"]];
  assert.equal(typedAnswers(questions, answers), "or ochre\nRedder");
});

Deno.test("mail is known, with its sender, in each form that tincan gives it to a model", () => {
  const prompt = "Which cone?\n\n> Not 10.";
  const request = {
    ...{ id: "0a1b2c3d", kind: "ask", from: "muse", from_workspace: "kiln", to: "codex" },
    ...{ body: prompt, chain: ["muse"], created_at: new Date(0).toISOString(), claimed: true },
  };
  const voice = cliVoice("codex", {});
  const mail = { sender: "muse/kiln", prompt };
  const pushed = `[tincan 12ab] ${pushedText([{ ...request, urgent: true }], [], voice)}`;
  const wrapped = `<cross-session-message from-name="x">\n${pushed}\n</cross-session-message>`;
  const from = { runtime: "other", name: "muse" };
  for (const text of [pushed, wrapped]) assert.deepEqual(mailIn(text), mail);
  assert.deepEqual(mailIn(envelope({ id: "m", from, text: prompt }, {})), {
    sender: "muse",
    prompt,
  });
  assert.deepEqual(inboxMail(mailText({ requests: [request], replies: [] }, voice, 0)), mail);

  const inRun = `Do this.\n\n${requestText(request, voice, 0)}`;
  assert.deepEqual(mailIn(inRun, true), { ...mail, unattended: true });
  assert.equal(mailIn(inRun), undefined);
  assert.equal(inboxMail(inRun), undefined);
  const earlier = [{ id: "1", from: "muse", status: "answered", body: "Hot?", reply: "Yes." }];
  for (const more of [{}, { thread_id: "1" }, { thread_id: "1", earlier }]) {
    const asked = requestText({ ...request, ...more }, toolVoice({ agent: "codex" }), 0);
    const briefed = `${briefing({ address: "codex/kiln", allows: "read" })}\n\n${asked}`;
    for (const text of [asked, briefed]) {
      assert.deepEqual(mailIn(text), { ...mail, unattended: true });
    }
  }
  for (const text of [reminder("0a1b"), unansweredAsksPrompt([])]) {
    assert.deepEqual(mailIn(text), { sender: "tincan", prompt: text, unattended: true });
  }
  for (const text of [MAIL_PROMPT, wakeText(0, 1)]) assert.ok(mailIn(text).isWake);
});
