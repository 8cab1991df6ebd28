/** From a question, as people phrase them, to the chat that is shown first. */
import assert from "node:assert/strict";
import { explain, TincanError } from "../../protocol/errors.ts";
import { findingsText } from "../../history/findings_text.ts";
import { lookUp } from "../../history/query/look_up.ts";
import { parseQuestion } from "../../history/query/parse_question.ts";
import { takePeriod } from "../../history/query/period.ts";

/** A Thursday afternoon, in this machine's time zone. */
const NOW = new Date(2026, 2, 12, 15).getTime();

/** A name, a source, and turns of `[day of March, hour, prompt, answer, more]`. */
// deno-fmt-ignore
const CHATS = [
  ["compose", "claude-code", [[9, 10, "Add a cache service", "Added it, with a volume.", { files: ["/shop/docker-compose.yml"] }]]],
  ["mention", "claude-code", [[11, 9, "What is in this repo?", "A Dockerfile, a docker-compose.yml and some scripts."]]],
  ["postgres", "codex", [[10, 11, "Should we move the orders to Postgres?", "Yes, for its JSON indexes."]]],
  ["mysql", "chatgpt", [[5, 14, "Why is my MySQL replica lagging?", "One long transaction blocks it."]]],
  ["lease", "chatgpt", [[11, 22, "Can my landlord end the lease early?", "Only with a break clause.", { images: [{ by: "owner" }] }]]],
  ["renewal", "claude-ai", [[3, 9, "Draft a letter asking to renew the lease", "Dear Ms Ito, …"]]],
  ["flaky", "codex", [[2, 16, "The checkout test is flaky", "It races with the clock."], [2, 17, "Fix it", "Froze the clock.", { files: ["/shop/tests/session_list.py"] }]]],
  ["socket", "codex", [[6, 13, "Debug the websocket reconnect loop", "ECONNRESET came from the proxy's idle timeout."]]],
  ["resize", "claude-code", [[4, 10, "Resize each uploaded image to 800 pixels", "Done with sharp.", { files: ["/shop/src/history.ts"] }]]],
  ["tea", "chatgpt", [[1, 8, "How long should green tea steep?", "Two minutes."]]],
  ["kyoto", "claude-ai", [[8, 19, "Plan three days in Kyoto", "Day one: Fushimi Inari."], [8, 20, "And where to eat?", "Try Nishiki market."]]],
  ["limit", "claude-code", [[7, 12, "Add rate limiting to the login route", "A token bucket, 5 a minute."]]],
  ["garden", "claude-ai", [[-9, 12, "What grows in shade?", "Ferns and hostas."]], "Garden plan"],
  ["rust", "codex", [[-3, 12, "Port the parser to Rust", "The borrow checker needed a lifetime."]]],
  ["tax", "chatgpt", [[-12, 12, "When is my tax return due?", "On 31 January."]]],
  ["german", "chatgpt", [[-1, 12, "Wie kündige ich meine Haftpflichtversicherung?", "Schriftlich."]]],
  ["first-aid", "chatgpt", [[-5, 12, "What goes in a first aid kit?", "Plasters and gauze."]]],
  // These are newer than the rest, and full of the words that questions are phrased with.
  ["chatter", "claude-code", [[12, 9, "Which session touched this, and what was the answer?", "I looked, and cannot remember. The team decided something instead; we talked, changed it, and I suggest you compare."]]],
  ["noise", "codex", [[12, 10, "Help me figure out where the problem is", "I think we ended up with a good way to deal with that file, and the error is fixed."]]],
  ["today", "chatgpt", [[12, 11, "Any ideas for dinner?", "I would recommend soup, as discussed."]]],
];

function open(name) {
  const chats = CHATS.filter(([, source]) => source === name).map(([id, , rows, title = ""]) => {
    const turns = rows.map(([day, hour, prompt, answer, more]) => (
      { at: new Date(2026, 2, day, hour).getTime(), prompt, answer, images: [], ...more }
    ));
    return { id, changedAt: turns.at(-1).at, read: () => Promise.resolve({ id, title, turns }) };
  }).sort((a, b) => b.changedAt - a.changedAt);
  return { candidates: () => chats.length ? Promise.resolve(chats) : Promise.reject(absent) };
}

const absent = new TincanError("it is not installed");
const answer = (question) =>
  lookUp(open, parseQuestion(question, NOW), { now: NOW, days: 30, max: 50 });

/** A question, and the chats that are shown first, in any order. A full stop means: and no others. */
const QUESTIONS = `
which session touched docker-compose.yml => compose
Who edited docker-compose.yml? => compose
What did I ask about the websocket, and what was the answer? => socket .
what did I ask codex about flaky tests and what was the answer => flaky .
Postgres or MySQL => postgres mysql .
Did we decide on Postgres or MySQL? => postgres mysql .
postgres vs mysql, what did we end up with => postgres mysql
What did I ask on March 3rd? => renewal .
what did I ask about the lease on March 3rd => renewal .
How did ChatGPT explain the lease last night? Pass on the screenshot I asked about. => lease .
the lease chat from last week => renewal .
what was I doing yesterday => lease mention .
What did I ask Codex on Tuesday? => postgres .
Which Codex sessions did I have last week? => flaky socket .
anything from this morning? => chatter noise today .
What did I ask Claude two days ago about caching? => compose
what did we do on Monday => compose .
my chats between March 4 and March 6 => resize mysql socket .
what did I ask on 2026-03-07 => limit .
what did I ask in February about Rust => rust .
I asked about Kyoto yesterday, what did it say? => kyoto
what kept me busy on Friday => socket .
Where did that ECONNRESET come from again? => socket .
I vaguely remember something to do with a replica lagging => mysql .
can you dig up whatever we said re: rate-limiting => limit .
rate limits on login => limit .
When did we resize images? => resize
What did I ask Claude Code about image resizing? => resize .
Which chat changed history.ts? => resize .
who last modified session_list.py => flaky .
was tests/session_list.py edited by codex? => flaky .
how long was I supposed to steep tea => tea .
what did it say about tea => tea .
Where did Claude suggest eating in Kyoto? => kyoto .
that market it recommended for the Kyoto trip => kyoto .
Find the Garden plan chat => garden
hostas?? => garden .
the chat where I was porting stuff to Rust => rust .
remind me when the tax return is due => tax .
Was habe ich über die Haftpflichtversicherung gefragt? => german
the first aid kit conversation => first-aid .
When did I first ask about the lease? => renewal .
the last time I asked about the lease => lease .
What did Codex say about the lease? => lease renewal .
Send me the screenshot from the Kyoto chat that I took => kyoto .
I'm trying to find the conversation where my landlord came up, any idea which one it was? => lease .
didn't we already debug websockets at some point => socket .
Have I ever talked with any AI about a break clause? => lease .
pull up the "token bucket" thing => limit .
WHAT DID I ASK ABOUT KYOTO => kyoto .
what was the fix for the flaky checkout test => flaky
why did the reconnect loop happen, and how did codex solve it in the end? => socket .
need the letter to Ms Ito => renewal .
borrow checker => rust .
What did I ask last? => today .
What did I last ask Claude? => chatter .
my last prompt in Codex or ChatGPT => today .
What was my very last Codex prompt? => noise .
What's the latest thing I bothered ChatGPT with? => today
What was the first thing I asked yesterday? => mention .
Tell me everything you can find on JSON indexes please, thanks! => postgres .
is there a thread in which somebody explains what ferns need => garden .
search everything for sharp => resize .
yo what was that thing about the replica being behind => mysql
Which agent added the cache service? => compose
did anyone ever change the docker compose file => compose
Could you look through my old conversations and tell me what was said regarding hostas? => garden
what'd chatgpt say when I asked how long to brew green tea => tea
I had a convo with Claude like 4 days ago about a Japan trip, Kyoto I think => kyoto
show me everything from March 2 => flaky
what was I working on three days ago => compose
any sessions since yesterday? => chatter noise today lease mention
the renewal letter for my flat => renewal
Where did we put the rate limiter? => limit
Why was the checkout test failing intermittently? => flaky
websocket stuff => socket
Did Codex or Claude Code write the image resizer? => resize
last Saturday's session => limit
which database did we pick for orders => postgres
that error with the proxy timing out => socket
What's the deadline it gave me for my taxes? => tax
I need the Kyoto itinerary again => kyoto
find the chat where it mentioned gauze => first-aid
Give me the 2 most recent Codex prompts => noise postgres
how did the Rust port go => rust
what did I ask on the 3rd => renewal
Was there anything about Postgres on Tuesday afternoon? => postgres
qu'est-ce que j'ai demandé sur Kyoto ? => kyoto
Summarize what Claude Code did to src/history.ts => resize
what plants did it recommend for the shade => garden
Show me the picture I sent about my landlord => lease
what did we talk about the day before yesterday => postgres
what did we say on Postgres/MySQL => postgres mysql .
who changed lib/history.ts => resize .
the "lagging replica" one => mysql .
What's the last prompt I moved over to Codex? => noise .
what good did Codex have to say on Kyoto => kyoto
what did I ask about quaternions => .
`.trim().split("\n").map((line) => line.split(" => "));

Deno.test("a question finds its chat", async () => {
  assert.ok(QUESTIONS.length >= 60);
  const missed = [];
  for (const [question, meant] of QUESTIONS) {
    const expected = meant.split(" ").filter((id) => id !== ".").sort();
    const ids = await answer(question).then(({ found }) => found.map(({ id }) => id), (error) => [
      explain(error),
    ]);
    const shown = ids.slice(0, meant.endsWith(".") ? undefined : expected.length).sort();
    if (shown.join() !== expected.join()) missed.push(`${question} => ${ids}`);
  }
  assert.deepEqual(missed, []);
});

Deno.test("the reply says which words matched, and how it differs from what was asked", async () => {
  const text = async (question) => {
    const layout = { files: new Map(), lengths: { prompt: 30, answer: 30 } };
    return [...findingsText(await answer(question), layout)].join("\n");
  };
  assert.match(
    await text("which session touched docker-compose.yml"),
    /\(Claude Code\).*Edited: "\/shop\/docker-compose.yml"\nMatched: "docker-compose.yml"/s,
  );
  assert.match(await text("Kyoto or Osaka"), /None holds "Osaka"\..*Matched: "Kyoto"/s);
  assert.match(await text("Kyoto yesterday"), /No match is from that time/);
  assert.match(await text("Kyoto in Codex"), /Nothing in Codex matches/);
  assert.match(await text("the idle timeout"), /> ECONNRESET… .*idle/);
});

Deno.test("a time is read as the days that it covers", () => {
  const PERIODS = {
    "on March 3rd": "3/3 3/3",
    "on 20 March": "3/20/25 3/20/25",
    "last week": "3/1 3/8",
    "this week": "3/8 3/15",
    "in the last week": "3/5 3/12",
    "over the past 3 days": "3/9 3/12",
    "last night": "3/11 3/12",
    "last month": "2/1 2/28",
    "in December": "12/1/25 12/31/25",
    "on Saturday": "3/7 3/7",
    "over the weekend": "3/7 3/8",
    "at the weekend": "3/7 3/8",
    "since Monday": "3/9 3/12",
    "on the 31st": "1/31 1/31",
    "from Monday to Wednesday": "3/9 3/11",
    "2 weeks ago": "2/22 3/2",
    "Tuesday's chat": "3/10 3/10",
    "a fortnight ago": "2/22 3/2",
    "in 2025": "1/1/25 12/31/25",
    "from early March": "3/1 3/31",
    "Black Friday sales": undefined,
    "look at 3/4 inch pipes": undefined,
    "may I see the 30 second timeout at 5": undefined,
    "python 3.12, and notes/2026-03-03.md": undefined,
  };
  const day = (at) =>
    new Date(at).toLocaleDateString("en-US").replace("/2026", "").replace("/2025", "/25");
  const read = Object.keys(PERIODS).map((text) => {
    const { period } = takePeriod(text, NOW);
    return [text, period && `${day(period.from)} ${day(period.to - 1)}`];
  });
  assert.deepEqual(Object.fromEntries(read), PERIODS);
});

Deno.test("a night goes on after midnight", () => {
  const at = (day, hour) => new Date(2026, 2, day, hour).getTime();
  for (
    const [text, now, from, to] of [
      ["last night", at(12, 2), at(10, 16), at(12, 6)],
      ["last night", at(12, 6), at(11, 16), at(12, 6)],
      ["last night", at(12, 23), at(11, 16), at(12, 6)],
      ["tonight", at(12, 2), at(11, 16), at(12, 2)],
      ["earlier this evening", at(12, 0), at(11, 16), at(12, 0)],
    ]
  ) assert.deepEqual(takePeriod(text, now), { period: { from, to }, rest: " " }, text);
});
