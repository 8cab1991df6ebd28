import assert from "node:assert/strict";
import { dirname } from "node:path";
import { MIB } from "../../protocol/limits.ts";
import { ifPresent } from "../../host/files.ts";
import { claudeCodeSource } from "../../history/local/claude_code.ts";
import {
  ask,
  claude,
  codex,
  minutesAgo,
  textOf,
  uuid,
  writeRows,
} from "../history/support/history_files.ts";
import { account } from "../support/processes.ts";
import { scratchDir } from "../support/scratch.ts";
import { executable } from "./executable.ts";

const CONVERSATIONS = 5000;
const DIALOGUE = "a 1 GB file of nothing but dialogue";
const words = (length) =>
  "the kiln cools slowly overnight, ".repeat(length / 33 + 1).slice(0, length);

/** A turn of agent work: a short prompt, ten tool calls with 5 KB of output each, and an answer. */
const TURNS = {
  codex: (prompt, at, calls = 10) => {
    const call = codex.row("response_item", { type: "function_call", arguments: words(200) }, at);
    const tools = Array(calls).fill([call, codex.toolOutput(words(5000), at)]).flat();
    return codex.turn(prompt, words(1000), { at }).toSpliced(3, 0, ...tools);
  },
  "claude-code": (prompt, timestamp, calls = 10) => {
    const content = [{ type: "tool_use", input: { command: words(200) } }];
    const call = claude.row("assistant", { message: { content }, timestamp });
    const result = claude.user([{ tool_use_id: "t", type: "tool_result", content: words(5000) }], {
      timestamp,
    });
    const asked = claude.user(prompt, { timestamp, parentUuid: undefined });
    return [
      asked,
      ...Array(calls).fill([call, result]).flat(),
      claude.said(words(1000), "a", { timestamp }),
    ];
  },
};

const ago = (minutes) => minutesAgo(minutes, Date.now());

function writeRepeated(path, parts) {
  Deno.mkdirSync(dirname(path), { recursive: true });
  for (const [text, bytes = 1] of parts) {
    const block = Buffer.from(bytes > MIB ? text.repeat(Math.ceil(MIB / text.length)) : text);
    for (let size = 0; size < bytes; size += block.length) {
      Deno.writeFileSync(path, block, { append: true });
    }
  }
  return [path];
}

const pathIn = (home, source, n) =>
  source === "codex"
    ? codex.path(`${home}/.codex`, uuid(n))
    : claude.path(`${home}/.claude`, uuid(n));

/** Each writes a history whose oldest prompt is the needle, and gives its files. */
const CORPORA = {
  "5,000 conversations": (home, source) =>
    Array.from({ length: CONVERSATIONS }, (_, n) => {
      const prompts = [
        n === CONVERSATIONS - 1 ? "needle" : words(200),
        ...Array(3).fill(words(200)),
      ];
      const path = pathIn(home, source, n);
      writeRows(path, prompts.flatMap((prompt) => TURNS[source](prompt, ago(n + 1))));
      return path;
    }),
  "a 1 GB file": (home, source) =>
    writeRepeated(pathIn(home, source, 1), [
      [textOf(TURNS[source]("needle", ago(9)))],
      [textOf(TURNS[source](words(200), ago(5))), 1024 * MIB],
    ]),
  [DIALOGUE]: (home, source) =>
    writeRepeated(pathIn(home, source, 1), [
      [textOf(TURNS[source]("needle", ago(9), 0))],
      [textOf(TURNS[source](words(200), ago(5), 0)), 1024 * MIB],
    ]),
  "a 300 MB line": (home, source) =>
    writeRepeated(pathIn(home, source, 1), [
      ['{"type":"user","message":{"content":"'],
      ["x", 300 * MIB],
      [`"}}\n${textOf(TURNS[source]("needle", ago(9)))}`],
    ]),
};

let current;
addEventListener("unload", () => current?.scratch[Symbol.dispose]());

/** Only one corpus is on disk at a time. */
function corpus(name, source) {
  if (current?.key === name + source) return current;
  current?.scratch[Symbol.dispose]();
  const scratch = scratchDir();
  return current = {
    key: name + source,
    scratch,
    home: scratch.path,
    files: CORPORA[name](scratch.path, source),
  };
}

const SEARCH = { args: ["--search", "needle", "--max", `${CONVERSATIONS}`], shows: /^> needle$/m };
const BY_ID = { args: ["--id", uuid(1)], shows: /^> the kiln cools/m };

/** The whole command, start-up included. */
async function run({ home }, source, { args, shows }) {
  await using user = account({ HOME: home });
  const tincan = await executable();
  // A packed build unpacks itself on its first run.
  await user.spawn([tincan, "version"]).done;
  const started = performance.now();
  const { child, done } = user.spawn([tincan, "history", source, ...args]);
  let peakKb = 0;
  const sampler = setInterval(() => {
    const status = ifPresent(() => Deno.readTextFileSync(`/proc/${child.pid}/status`));
    peakKb = Number(status?.match(/VmHWM:\s+(\d+)/)?.[1] ?? peakKb);
  }, 10);
  const { stdout } = await done;
  clearInterval(sampler);
  assert.match(stdout, shows);
  return { ms: performance.now() - started, mb: peakKb / 1024 };
}

function countLinesMs({ files }) {
  const started = performance.now();
  assert.ok(new Deno.Command("wc", { args: ["-l", ...files] }).outputSync().success);
  return performance.now() - started;
}

const searchFigures = (name, source) => [{
  name: `History search, ${source}, ${name}: peak memory`,
  unit: "MB",
  target: 200,
  measure: async () => (await run(corpus(name, source), source, SEARCH)).mb,
}, {
  name: `History search, ${source}, ${name}: time`,
  unit: "times wc -l",
  target: 10,
  async measure() {
    const history = corpus(name, source);
    return (await run(history, source, SEARCH)).ms / countLinesMs(history);
  },
}];

const byIdFigure = (source) => ({
  name: `History --id, ${source}, ${DIALOGUE}: peak memory`,
  unit: "MB",
  target: 200,
  measure: async () => (await run(corpus(DIALOGUE, source), source, BY_ID)).mb,
});

const filesOpened = {
  name: "History --latest among 5,000 conversations",
  unit: "files opened",
  target: 3,
  async measure() {
    const { home } = corpus("5,000 conversations", "claude-code");
    const [openSync, opened] = [Deno.openSync, []];
    Deno.openSync = (path) => (opened.push(path), openSync(path));
    await ask(claudeCodeSource([`${home}/.claude`]), {}, { now: Date.now() });
    Deno.openSync = openSync;
    assert.ok(opened.length > 0);
    return opened.length;
  },
};

export const historyFigures = [
  filesOpened,
  ...Object.keys(CORPORA).flatMap((name) =>
    Object.keys(TURNS).flatMap((source) => searchFigures(name, source))
  ),
  ...Object.keys(TURNS).map(byIdFigure),
];
