import assert from "node:assert/strict";
import { explain } from "../../protocol/errors.ts";
import { parseQuestion } from "../../history/query/parse_question.ts";
import { checkQuery } from "../../history/query/query.ts";

const ID = "0a1b2c3d-1111-4222-8333-444455556666";

/** A question, and its query: source, mode, [terms], id, count, `+` to send images, `!` to need them. */
const PHRASINGS = `
What was the last thing I asked ChatGPT? Send the image => chatgpt latest +
what did i last ask chatgpt => chatgpt latest
WHAT DID I ASK CODEX? => codex latest
latest Claude Code prompt => claude-code latest
What's my most recent question to claude.ai? => claude-ai latest
Hey, can you remind me what I just asked Chat GPT, please? => chatgpt latest
Show my last Codex conversation => codex latest
What did Claude on the web say last? => claude-ai latest
What was I working on in Claude Code? => claude-code latest
what did the owner ask codex most recently => codex latest
Give me the previous prompt from claude-code and its answer => claude-code latest
What did I ask ChatGPT yesterday? => chatgpt latest 10
What was my last ChatGPT prompt? No images. => chatgpt latest
Last ChatGPT message, don't send the pictures => chatgpt latest
my last 3 prompts to Codex => codex latest 3
What were the last five things I asked claude.ai? => claude-ai latest 5
two most recent ChatGPT questions => chatgpt latest 2
What have I asked Codex lately? => codex latest 5
Show my recent Claude Code prompts => claude-code latest 5
last thing I asked Codex, and attach any screenshots => codex latest +
What was my last ChatGPT question? Include the photo. => chatgpt latest +
Get my latest claude.ai prompt with the images => claude-ai latest +
Send the last image I gave ChatGPT => chatgpt latest + !
most recent screenshot I pasted into Claude Code => claude-code latest + !
What was the last ChatGPT turn that had a picture? => chatgpt latest + !
Latest Codex prompt with an image => codex latest + !
Send me the picture ChatGPT generated => chatgpt latest + !
Which photo did I upload to claude.ai? => claude-ai latest + !
last 2 images from ChatGPT => chatgpt latest 2 + !
List my Codex sessions => codex list
list 20 chatgpt chats => chatgpt list 20
List my 5 latest Codex chats => codex list 5
What are my recent Claude Code conversations? => claude-code list
show the last ten claude.ai threads => claude-ai list 10
Which ChatGPT chats did I have this week? => chatgpt list
titles of my newest few Codex threads => codex list 3
Give me a list of my chatgpt.com conversations => chatgpt list
Codex sessions from the last 3 days => codex list
Search Claude Code for lease => claude-code search [lease]
search my chatgpt history for sourdough starter => chatgpt search [sourdough|starter]
Search for flaky tests in Codex => codex search [flaky|tests]
Find the ChatGPT chat about the pricing page => chatgpt search [pricing|page]
What did ChatGPT say about the boiler last night? Show me the screenshot I asked about. => chatgpt search [boiler] + !
Get the screenshot from my last ChatGPT chat about the login form and have Claude Code rebuild it. => chatgpt search [login|form] 1 +
What did I ask Codex about image resizing? => codex search [image|resizing]
What did I ask ChatGPT about Claude Code? => chatgpt search [Claude|Code]
Did I ever ask claude.ai about linked lists? => claude-ai search [linked|lists]
Find "connection reset" in my Codex history => codex search [connection reset]
codex: search 'last image' => codex search [last image]
Look up “café crème” on ChatGPT => chatgpt search [café crème]
Any Claude Code sessions mentioning db.migrate? => claude-code search [db.migrate]
ChatGPT conversations regarding C++ templates => chatgpt search [C++|templates]
find my Codex kubernetes session => codex search [kubernetes]
grep codex for ENOENT => codex search [ENOENT]
When did I talk to ChatGPT about my landlord's boiler? => chatgpt search [landlord|boiler]
What did Claude Code say about the tax return, and send the images => claude-code search [tax|return] +
Find 3 ChatGPT chats related to Kyoto => chatgpt search [Kyoto] 3
the claude.ai chat titled Garden plan => claude-ai search [Garden|plan]
What recipe did ChatGPT suggest? => chatgpt search [recipe|suggest]
Search ChatGPT for 東京 => chatgpt search [東京]
my last ChatGPT lease chat => chatgpt search [lease] 1
What was the last recipe ChatGPT gave me? => chatgpt search [recipe] 1
last chat with chatgpt on taxes => chatgpt search [taxes] 1
Send me the logo that ChatGPT drew => chatgpt search [logo] + !
Look in Codex for the thread where I debugged websockets => codex search [debugged|websockets]
The last time I asked ChatGPT about tea, what did it say? => chatgpt search [tea] 1
What was the last thing I asked Codex about? => codex latest
Show claude.ai conversation ${ID} => claude-ai conversation ${ID}
https://chatgpt.com/c/${ID} => chatgpt conversation ${ID}
Open Codex thread "${ID.toUpperCase()}" with its images => codex conversation ${ID} +
claude code session 0a1b2c3d => claude-code conversation 0a1b2c3d
`.trim().split("\n").map((line) => line.split(" => "));

function summary({ sources, mode, terms, conversation_id, count, want_images, with_images }) {
  const source = sources.join() || "all";
  const words = terms.length > 0 && `[${terms.join("|")}]`;
  return [source, mode, words, conversation_id, count, want_images && "+", with_images && "!"]
    .filter(Boolean).join(" ");
}

function refusal(attempt) {
  try {
    return `accepted as ${summary(attempt())}`;
  } catch (error) {
    return explain(error);
  }
}

Deno.test("plain questions become the queries that they mean", () => {
  assert.ok(PHRASINGS.length > 70);
  const times = [new Date(2026, 2, 12, 15), new Date(2027, 0, 1, 0, 30), new Date(2028, 1, 29, 6)];
  const misread = times.flatMap((at) =>
    PHRASINGS.flatMap(([question, meant]) => {
      const read = refusal(() => parseQuestion(question, at.getTime()));
      return read === `accepted as ${meant}` ? [] : { at, question, meant, read };
    })
  );
  assert.deepEqual(misread, []);
});

Deno.test("an unclear question is told why, and how to ask", () => {
  const reasons = {
    "": /what to look up/,
    "Hello?": /what to look up/,
    "What was my first question to ChatGPT?": /the last few/,
    "the second to last thing I asked Codex": /the last few/,
    "search Codex": /what to search for/,
    "Delete my last ChatGPT chat": /only be read/,
    "list 900 Codex chats": /1 to 50/,
  };
  for (const [question, reason] of Object.entries(reasons)) {
    const told = refusal(() => parseQuestion(question, Date.now()));
    assert.match(told, reason);
    assert.match(told, /^Please ask a clearer question.*for example/);
  }
});

Deno.test("a JSON query is checked key by key", () => {
  assert.equal(
    summary(checkQuery({ Source: " Codex", terms: "kiln", count: null })),
    "codex search [kiln]",
  );
  const wrong = (query) => refusal(() => checkQuery({ source: "codex", ...query }));
  assert.match(wrong({ source: "cursor" }), /"source" must be one of/);
  assert.match(wrong({ days: 900 }), /key "days" is unknown/);
  assert.match(wrong({ mode: "search" }), /needs "terms"/);
  assert.match(wrong({ count: 1.5 }), /whole number/);
  assert.match(wrong({ want_images: "yes" }), /true or false/);
  assert.match(wrong({ conversation_id: "../../x" }), /not a conversation's id/);
});
