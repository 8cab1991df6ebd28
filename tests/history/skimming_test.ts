/** A search passes over what cannot hold its words, and must find the same as if it had not. */
import assert from "node:assert/strict";
import { claudeCodeSource } from "../../history/local/claude_code.ts";
import { codexSource } from "../../history/local/codex.ts";
import { fileMayHold, SKIM_AFTER_BYTES } from "../../history/local/local_files.ts";
import { CHUNK_BYTES } from "../../history/local/plain_file.ts";
import { scratchDir } from "../support/scratch.ts";
import { claude, codex, exchangesIn, readWhole, uuid, writeRows } from "./support/history_files.ts";

Deno.test("a word is found in any case, spelling and escaping, wherever a read ends", async () => {
  using home = scratchDir();
  const path = `${home.path}/a.jsonl`;
  const escaped = (json) =>
    json.replace(/[^ -~]/g, (unit) => `\\u${unit.charCodeAt(0).toString(16).padStart(4, "0")}`);
  const pairs = [
    ["KILN", "kiln"],
    ["strasse", "Straße"],
    ["straße", "STRASSE"],
    ["CAFÉ", "cafe\u0301"],
    ["печь", "ПЕЧЬ"],
    ["ΟΔΟΣ", "οδος"],
    ["窯🔥", "窯🔥"],
    ['c:\\src\\a.ts "x"', 'C:\\src\\a.ts "x"'],
    ["a+b(", "a+b("],
  ];
  for (const [word, text] of pairs) {
    for (const json of [JSON.stringify(text), escaped(JSON.stringify(text))]) {
      for (const gap of [0, CHUNK_BYTES - 3]) {
        writeRows(path, [" ".repeat(gap), json]);
        assert.ok(await fileMayHold(path, ["absent", word]), `${word} in ${json}`);
      }
    }
    assert.equal(await fileMayHold(path, ["absent", "глина"]), false);
  }
});

const FILLER = "w".repeat(4000);
const APPS = {
  codex: [codexSource, codex, (prompt, answer) => codex.turn(prompt, answer)],
  claude: [(home) => claudeCodeSource([home]), claude, (prompt, answer) => [
    claude.user(prompt),
    claude.user("A skill's text", { isMeta: true }),
    claude.said(answer),
  ]],
};

for (const [name, [sourceAt, app, turn]] of Object.entries(APPS)) {
  Deno.test(`skimming a long ${name} file loses no match, nor the title or the newest turn`, async () => {
    using home = scratchDir();
    const filler = (count) => Array.from({ length: count }, () => turn("Filler", FILLER)).flat();
    const far = turn("A long turn", "The needle, far from its prompt");
    writeRows(app.path(home.path, uuid(1)), [
      ...turn("Opening", "First"),
      ...filler(SKIM_AFTER_BYTES / FILLER.length + 100),
      ...[0, 1, 2, 3, 7, 15, 16, 17, 90].flatMap((gap) => [
        ...turn(`Needle ${gap}`, "Found"),
        ...filler(gap),
      ]),
      { type: "custom-title", customTitle: "Renamed" },
      ...filler(90),
      ...far.toSpliced(name === "codex" ? 3 : 2, 0, ...Array(60).fill({ type: "tool", FILLER })),
      ...filler(90),
      ...turn("Newest", "Last"),
    ]);
    const read = (words) => readWhole(sourceAt(home.path), uuid(1), { words });
    const [whole, skimmed] = [await read(), await read(["needle"])];
    const telling = (one) => [one.title, exchangesIn(one).filter(([text]) => text !== "Filler")];
    assert.deepEqual(telling(skimmed), telling(whole));
    assert.equal(telling(whole)[1].length, 12);
    assert.ok(skimmed.turns.length < whole.turns.length - 150);
  });
}
