/** A search passes over what cannot hold its words, and must find the same as if it had not. */
import assert from "node:assert/strict";
import { claudeCodeSource } from "../../history/local/claude_code.ts";
import { codexSource } from "../../history/local/codex.ts";
import { geminiSource } from "../../history/local/gemini.ts";
import { fileMayHold } from "../../history/local/local_files.ts";
import { opencodeSource } from "../../history/local/opencode.ts";
import { CHUNK_BYTES } from "../../history/local/plain_file.ts";
import { lookUp } from "../../history/query/look_up.ts";
import { parseQuestion } from "../../history/query/parse_question.ts";
import { checkQuery } from "../../history/query/query.ts";
import { scratchDir } from "../support/scratch.ts";
import {
  claude,
  codex,
  exchanges,
  minutesAgo,
  NOW,
  uuid,
  writeOpencode,
  writeRows,
} from "./support/history_files.ts";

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

const TURNS = 2400;
const FILLER = "w".repeat(500);
/** By its number, what a turn has besides the usual. `undoes` is the first turn that it replaces. */
const ODD = {
  3: { prompt: "celadon, first" },
  500: { answer: "celadon and tenmoku" },
  700: { file: "/src/glaze.md" },
  900: { prompt: "Which glaze?" },
  1000: { prompt: "tenmoku shino" },
  1200: { prompt: "shino, celadon and tenmoku, all edited away" },
  1500: { undoes: 1100 },
  1800: { answer: "shino" },
  2000: { prompt: "celadon raku, edited away" },
  2001: { undoes: 2000 },
};
const turns = Array.from({ length: TURNS }, (_, n) => {
  const { prompt = "Go on", answer = "", ...more } = ODD[n] ?? {};
  const usual = `${FILLER} glaze ${n % 2 ? "bisque" : "slip"}`;
  const at = minutesAgo(5 * (TURNS - n));
  return { n, at, prompt: `${prompt} #${n}`, answer: `${usual} ${answer}`, ...more };
});

/** Each writes the turns as its app would, and gives the source. */
const APPS = {
  codex(home) {
    const rows = turns.flatMap(({ n, at, prompt, answer, file, undoes }) => [
      ...undoes ? [codex.event("thread_rolled_back", { num_turns: n - undoes }, at)] : [],
      ...codex.turn(prompt, answer, { at }),
      ...file ? [codex.event("patch_apply_end", { changes: { [file]: {} } }, at)] : [],
    ]);
    writeRows(codex.path(home, uuid(1)), rows);
    return codexSource(home);
  },
  "claude-code"(home) {
    const rows = turns.flatMap(({ n, at: timestamp, prompt, answer, file, undoes = n }) => {
      const call = { type: "tool_use", id: "t", name: "Write", input: { file_path: file } };
      return [
        claude.user(prompt, { timestamp, uuid: `u${n}`, parentUuid: `a${undoes - 1}` }),
        ...file ? [claude.row("assistant", { message: { content: [call] }, timestamp })] : [],
        claude.said(answer, `m${n}`, { timestamp, uuid: `a${n}`, parentUuid: `u${n}` }),
        ...n === 1650 ? [{ type: "custom-title", customTitle: "Renamed" }] : [],
      ];
    });
    writeRows(claude.path(home, uuid(1)), rows);
    return claudeCodeSource([home]);
  },
  gemini(home) {
    const rows = turns.flatMap(({ n, at: timestamp, prompt, answer, file, undoes }) => {
      const call = { id: "t", name: "write_file", args: { file_path: file }, status: "success" };
      const toolCalls = file && [call];
      return [
        ...undoes ? [{ $rewindTo: `u${undoes}` }] : [],
        { id: `u${n}`, timestamp, type: "user", content: [{ text: prompt }] },
        { id: `a${n}`, timestamp, type: "gemini", content: answer, model: "m", toolCalls },
        ...n === 1650 ? [{ $set: { summary: "Renamed" } }] : [],
      ];
    });
    writeRows(`${home}/tmp/kiln/chats/session-2025-12-31-00000000.jsonl`, rows);
    return geminiSource(home);
  },
  opencode(home) {
    const kept = turns.filter(({ n }) => !turns.some((one) => one.undoes <= n && n < one.n));
    writeOpencode(`${home}/opencode.db`, [
      { id: "ses_1" },
      ...kept.flatMap(({ at, prompt, answer, file }) => {
        const state = { status: "completed", input: { filePath: file } };
        const calls = file ? [{ type: "tool", tool: "write", state }] : [];
        return [
          [{ role: "user", at: Date.parse(at) }, { type: "text", text: prompt }],
          [{ role: "assistant", at: Date.parse(at) + 1 }, ...calls, { type: "text", text: answer }],
        ];
      }),
    ]);
    return opencodeSource([`${home}/opencode.db`]);
  },
};

/** With the numbers of the turns that must be found, or else what reading all of it finds. */
const SEARCHES = [
  [["glaze"], [2395, 2396, 2397, 2398, 2399]],
  [["celadon"], [3, 500]],
  [["shino", "glaze"], [1000, 1800]],
  [["raku"], []],
  [["bisque", "slip"], []],
  [["kiln"], []],
  ["Which session mentions glaze?", [700, 900, 2397, 2398, 2399]],
  ["Where did we discuss celadon, tenmoku or shino?", [3, 500, 1000, 1800]],
  ["When did I first ask about bisque?", [1]],
  ["Find the slip question from 5 days ago"],
  ["Where is slip glaze or shino?"],
];

for (const [name, write] of Object.entries(APPS)) {
  Deno.test(`a search reads little of a long ${name} session, and finds what reading all does`, async () => {
    using home = scratchDir();
    const [candidate] = await write(home.path).candidates(1);
    for (const [asked, numbers] of SEARCHES) {
      const query = Array.isArray(asked) ? checkQuery({ terms: asked }) : parseQuestion(asked, NOW);
      const seen = new Set();
      const search = (change) => {
        const read = (reading) => candidate.read(change(reading));
        const source = { candidates: () => Promise.resolve([{ ...candidate, read }]) };
        return lookUp(() => source, { ...query, sources: [name] }, { days: 30, max: 50, now: NOW });
      };
      const skimmed = await search((reading) => ({
        ...reading,
        isWanted: (turn) => (seen.add(turn.at), reading.isWanted(turn)),
      }));
      const found = exchanges(skimmed).map(([prompt]) => Number(prompt.split("#")[1]));
      if (numbers) assert.deepEqual(found, numbers, `${asked}`);
      else assert.deepEqual(skimmed, await search((all) => ({ ...all, skimming: undefined })));
      assert.deepEqual(skimmed.notes, []);
      if (asked[0] === "glaze") assert.ok(seen.size < TURNS / 2, `${seen.size} turns were read`);
    }
  });
}
