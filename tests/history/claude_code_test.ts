import assert from "node:assert/strict";
import * as fc from "fast-check";
import { claudeCodeSource } from "../../history/local/claude_code.ts";
import { MAX_LINE_BYTES } from "../../history/local/local_files.ts";
import { lookUp } from "../../history/query/look_up.ts";
import { checkQuery } from "../../history/query/query.ts";
import { png } from "../support/images.ts";
import { scratchDir } from "../support/scratch.ts";
import { ask, claude, exchanges, imagesIn, NOW, uuid, writeRows } from "./support/history_files.ts";

const { image, queued, said, user } = claude;

function session(home, rows, query = {}) {
  writeRows(claude.path(home.path, uuid(1)), rows);
  return ask(claudeCodeSource([home.path]), { conversation_id: uuid(1), ...query });
}

Deno.test("only what the owner typed in Claude Code is a prompt, even in the middle of a turn", async () => {
  using home = scratchDir();
  const read = await session(home, [
    { type: "ai-title", aiTitle: "By the model" },
    user([
      { type: "text", text: "<ide_opened_file>a.ts</ide_opened_file>" },
      { type: "text", text: "Which clay?" },
      image(png(1)),
    ]),
    user("[Image: source: a.png]", { isMeta: true }),
    { type: "api-request-blob", message: { role: "user", content: "Which clay?" } },
    said("Let me look."),
    user([{ type: "tool_result", content: [image(png(2))] }]),
    queued("A peer's aside", "peer"),
    said("Stoneware.", "final"),
    said("It is forgiving.", "final"),
    user("Another session sent a message", { isMeta: true, origin: { kind: "peer" } }),
    said("An answer to the peer."),
    user("<scheduled-task>nightly</scheduled-task>", { origin: { kind: "human" } }),
    user("A subagent's task", { isSidechain: true }),
    user("<bash-input>ls</bash-input>"),
    user("<command-name>/model</command-name><command-args>other</command-args>"),
    user("<local-command-stdout>Set</local-command-stdout>"),
    user(
      "<command-message>fire</command-message><command-name>/fire</command-name><command-args>cone 6</command-args>",
    ),
    user("The command's own text", { isMeta: true }),
    said("Firing."),
    queued("Slowly, please", "human"),
    user("A summary so far", { isCompactSummary: true }),
    said("Slowed."),
    user("[Request interrupted by user]"),
    { type: "custom-title", customTitle: "Clay" },
  ]);
  assert.deepEqual(exchanges(read), [
    ["Which clay?", "Stoneware.\nIt is forgiving."],
    ["/fire cone 6", "Firing."],
    ["Slowly, please", "Slowed."],
  ]);
  assert.deepEqual(await imagesIn(read), [png(1)]);
  assert.equal(read.found[0].title, "Clay");
});

Deno.test("an edited prompt replaces its turn and those after it", async () => {
  using home = scratchDir();
  const read = await session(home, [
    user("One"),
    said("1"),
    user("Abandoned", { parentUuid: "fork" }),
    said("x"),
    user("Abandoned too"),
    user("Two", { parentUuid: "fork" }),
    said("2"),
  ]);
  assert.deepEqual(exchanges(read), [["One", "1"], ["Two", "2"]]);
  assert.equal(read.found[0].title, "One");
});

Deno.test("a broken, overlong or half-written line costs only itself", async () => {
  using home = scratchDir();
  const read = await session(home, [
    `\ufeff${JSON.stringify(user("One\u2028line"))}\r\n`,
    '{"type":"user","message":\n\nnull\n[1]\n{"type":"user","message":{"content":[null,7]}}\n',
    user("x".repeat(MAX_LINE_BYTES)),
    user("Two"),
    '{"type":"assistant","message":{"content":"hal',
  ]);
  assert.deepEqual(exchanges(read), [["One\u2028line", ""], ["Two", ""]]);
  assert.deepEqual(read.notes, ["A line over 4 MB was left out."]);
});

Deno.test("images do not count against a line's length, and load whole", async () => {
  using home = scratchDir();
  const pictures = [1, 2].map((fill) => new Uint8Array(MAX_LINE_BYTES).fill(fill));
  const text = `"data":"${"A".repeat(300_000)}`;
  const read = await session(home, [user([...pictures.map(image), { type: "text", text }])]);
  assert.ok(exchanges(read)[0][0] === text);
  const loaded = await imagesIn(read);
  assert.deepEqual(loaded.map((bytes, n) => Buffer.compare(bytes, pictures[n])), [0, 0]);
});

Deno.test("any text reads back exactly, wherever a read happens to end", async () => {
  using home = scratchDir();
  const lookalike = fc.constantFrom('"isSidechain":true', '"content":[{"type":"tool_result"');
  const text = fc.oneof(fc.string({ unit: "binary" }), lookalike).map((inner) => `a${inner}z`);
  const property = fc.asyncProperty(
    fc.array(text, { minLength: 1 }),
    fc.nat(900),
    async (texts, gap) => {
      const padding = `${" ".repeat(65_535 - gap)}\n`;
      const read = await session(home, [
        padding,
        ...texts.flatMap((one) => [user(one), said(one)]),
      ]);
      assert.deepEqual(exchanges(read), texts.map((one) => [one, one]));
    },
  );
  await fc.assert(property, { seed: 8, numRuns: 60 });
});

Deno.test("a conversation too long to hold is still searched whole, and says when it is cut", async () => {
  using home = scratchDir();
  const filler = Array.from({ length: 100 }, () => user("y".repeat(100_000)));
  const rows = [user("The needle"), said("Found."), ...filler];
  assert.match((await session(home, rows)).notes.join(), /without its oldest turns/);
  const searched = await ask(claudeCodeSource([home.path]), { terms: ["needle"] });
  assert.deepEqual([exchanges(searched), searched.notes], [[["The needle", "Found."]], []]);
});

const longTurns = (count, more) =>
  Array.from({ length: count }, (_, n) => user(`Turn ${n} ${"y".repeat(10_000)}`, more));

Deno.test("a long conversation keeps its title, and gives as many turns as are asked for", async () => {
  using home = scratchDir();
  writeRows(claude.path(home.path, uuid(1)), [user("The opening"), ...longTurns(900)]);
  const source = claudeCodeSource([home.path]);
  for (const given of [{}, { terms: ["turn"] }, { conversation_id: uuid(1) }]) {
    // Only the command line may ask for so many.
    const query = { ...checkQuery({ source: "claude-code", ...given }), count: 300 };
    const { found, notes } = await lookUp(() => source, query, { days: 30, max: 50, now: NOW });
    const [{ title, turns }] = found;
    assert.deepEqual([title, turns.length, notes], ["The opening", 300, []]);
    assert.match(turns[0].prompt, /^Turn 600 /);
  }
});

Deno.test("the owner's last prompt is found behind a long unattended run", async () => {
  using home = scratchDir();
  const scripted = longTurns(200, { entrypoint: "sdk-cli" });
  writeRows(claude.path(home.path, uuid(1)), [user("Typed"), ...scripted]);
  assert.deepEqual(exchanges(await ask(claudeCodeSource([home.path]))), [["Typed", ""]]);
});

Deno.test("a search says so when an edit undoes all the matches that it held", async () => {
  using home = scratchDir();
  const fork = { parentUuid: "fork" };
  writeRows(claude.path(home.path, uuid(1)), [
    ...[user("Turn to keep"), said("Kept."), user("Abandoned", fork)],
    ...[...longTurns(200), user("Edited", fork)],
  ]);
  const { notes } = await ask(claudeCodeSource([home.path]), { terms: ["turn"] });
  assert.match(notes.join(), /without its oldest turns/);
});

Deno.test("a socket among the projects is passed over", async () => {
  using home = scratchDir();
  writeRows(claude.path(home.path, uuid(1)), [user("One")]);
  using _ = Deno.listen({ transport: "unix", path: `${home.path}/projects/s` });
  assert.deepEqual(exchanges(await ask(claudeCodeSource([home.path]))), [["One", ""]]);
});
