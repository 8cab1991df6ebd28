import assert from "node:assert/strict";
import * as fc from "fast-check";
import { claudeCodeSource } from "../../history/local/claude_code.ts";
import { lookUp } from "../../history/query/look_up.ts";
import { parseQuestion } from "../../history/query/parse_question.ts";
import { scratchDir } from "../support/scratch.ts";
import { ask, claude, exchanges, NOW, uuid, writeRows } from "./support/history_files.ts";

const HOUR = 3_600_000;

/** `chats` are `{ turns: [[hours ago, prompt]], title, touched }`. It records which are opened. */
function sourceOf(chats) {
  const opened = [];
  const candidates = chats.map(({ turns, title = "", touched = turns.at(-1)[0] }, id) => ({
    id: String(id),
    changedAt: NOW - touched * HOUR,
    read() {
      opened.push(id);
      const read = turns.map(([ago, prompt]) => ({
        at: NOW - ago * HOUR,
        prompt,
        answer: "",
        images: [],
      }));
      return Promise.resolve({ id: String(id), title, turns: read });
    },
  })).sort((a, b) => b.changedAt - a.changedAt);
  return { opened, candidates: () => Promise.resolve(candidates) };
}

const prompts = (findings) => exchanges(findings).map(([prompt]) => prompt);

Deno.test("the latest prompt is found by opening only the files that could hold it", async () => {
  const source = sourceOf([
    { turns: [[9, "Old, but renamed just now"]], touched: 0 },
    { turns: [[50, "First"], [2, "Latest"]] },
    { turns: [[3, "Older"]] },
  ]);
  assert.deepEqual(prompts(await ask(source)), ["Latest"]);
  assert.deepEqual(source.opened, [0, 1]);
});

Deno.test("a search ignores case and how an accent is encoded, and needs every term", async () => {
  const source = sourceOf([
    { turns: [[4, "Le CAFE\u0301 on the Straße"], [3, "café alone"], [2, "plain cafe strasse"]] },
    { turns: [[5, "Its last turn"]], title: "Lease" },
  ]);
  assert.deepEqual(prompts(await ask(source, { terms: ["café", "STRASSE"] })), [
    "Le CAFE\u0301 on the Straße",
  ]);
  assert.deepEqual(prompts(await ask(source, { terms: ["lease"] })), ["Its last turn"]);
});

Deno.test("the window is mentioned only when it cut the answer short", async () => {
  const source = sourceOf([1, 2, 100].map((ago) => ({ turns: [[ago, `asked ${ago}`]] })));
  const notes = async (query, scope) => (await ask(source, query, scope)).notes;
  assert.deepEqual(await notes({}, { days: 1, max: 1 }), []);
  assert.deepEqual(await notes({ mode: "list" }, {}), []);
  assert.deepEqual(await notes({ mode: "list" }, { days: 1 }), [
    "The window reaches back only 1 day.",
  ]);
  assert.match((await notes({ terms: ["100"] }, { max: 2 })).join(), /newest 2 conversations/);
});

Deno.test("stopping early gives what reading everything would", async () => {
  const chat = fc.record({ size: fc.integer({ min: 1, max: 3 }), lag: fc.nat(90) });
  const hours = fc.shuffledSubarray(Array.from({ length: 90 }, (_, n) => n + 1), { minLength: 24 });
  const few = fc.integer({ min: 1, max: 6 });
  const property = fc.asyncProperty(
    fc.array(chat, { maxLength: 8 }),
    hours,
    few,
    few,
    async (shapes, free, count, max) => {
      const unused = [...free];
      const chats = shapes.map(({ size, lag }) => {
        const ages = unused.splice(0, size).sort((a, b) => b - a);
        return {
          turns: ages.map((ago) => [ago, `${ago % 2 ? "odd" : "even"} ${ago}`]),
          touched: ages.at(-1) - lag,
        };
      });
      const expected = chats.map(({ turns }) => turns).filter((turns) => turns.at(-1)[0] <= 48)
        .sort((a, b) => a.at(-1)[0] - b.at(-1)[0]).slice(0, max).flat()
        .filter(([ago]) => ago % 2).sort((a, b) => a[0] - b[0]).slice(0, count);
      const findings = await ask(sourceOf(chats), { terms: ["odd"], count }, { days: 2, max });
      assert.deepEqual(prompts(findings).sort(), expected.map(([, prompt]) => prompt).sort());
    },
  );
  await fc.assert(property, { seed: 8, numRuns: 500 });
});

Deno.test("a rare word's turn is found under thousands that hold a common one", async () => {
  using home = scratchDir();
  const common = Array.from({ length: 3000 }, (_, n) => claude.user(`kiln ${n} `.repeat(60)));
  writeRows(claude.path(home.path, uuid(1)), [claude.user("the raku firing"), ...common]);
  const query = parseQuestion("what did I ask Claude Code about kiln and raku", NOW);
  const scope = { days: 30, max: 50, now: NOW };
  const findings = await lookUp(() => claudeCodeSource([home.path]), query, scope);
  assert.equal(prompts(findings)[0], "the raku firing");
});
