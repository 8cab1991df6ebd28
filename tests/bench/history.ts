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

/** Stands for an id that differs in each turn. */
const PARENT = uuid(0);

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
    const asked = claude.user(prompt, { timestamp, parentUuid: PARENT });
    return [
      asked,
      ...Array(calls).fill([call, result]).flat(),
      claude.said(words(1000), "a", { timestamp }),
    ];
  },
};

const ago = (minutes) => minutesAgo(minutes, Date.now());

const withIds = (text) => text.replaceAll(PARENT, () => crypto.randomUUID());

function writeRepeated(path, parts) {
  Deno.mkdirSync(dirname(path), { recursive: true });
  for (const [text, bytes = 1] of parts) {
    const block = bytes > MIB ? text.repeat(Math.ceil(MIB / text.length)) : text;
    for (let size = 0; size < bytes; size += block.length) {
      Deno.writeTextFileSync(path, withIds(block), { append: true });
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
      const rows = prompts.flatMap((prompt) => TURNS[source](prompt, ago(n + 1)));
      writeRows(path, [withIds(textOf(rows))], ago(n + 1));
      return path;
    }),
  "a 1 GB file": (home, source) =>
    writeRepeated(pathIn(home, source, 1), [
      [textOf(TURNS[source]("needle", ago(9)))],
      [textOf(TURNS[source](words(200), ago(5))), 1024 * MIB],
    ]),
  [DIALOGUE]: (home, source) =>
    writeRepeated(pathIn(home, source, 1), [
      [textOf(TURNS[source]("needle zebra quartz", ago(9), 0))],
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

const search = (words, shows) => ({
  args: ["--search", words, "--max", `${CONVERSATIONS}`],
  shows,
});
const SEARCHES = {
  "a rare word": search("needle", /^> needle/m),
  "a word in every turn": search("overnight", /^> the kiln cools/m),
  "three rare words": search("needle zebra quartz", /^> needle/m),
};
const BY_ID = { args: ["--id", uuid(1)], shows: /^> the kiln cools/m };

/** The CPU time of the children that have ended, which a busy machine changes little. */
function childrenTicks() {
  const fields = Deno.readTextFileSync("/proc/self/stat").split(") ").at(-1).split(" ");
  return Number(fields[13]) + Number(fields[14]);
}

/** The whole command, start-up included. */
async function run({ home }, source, { args, shows }) {
  await using user = account({ HOME: home });
  const tincan = await executable();
  // A packed build unpacks itself on its first run.
  await user.spawn([tincan, "version"]).done;
  const started = childrenTicks();
  const { child, done } = user.spawn([tincan, "history", source, ...args]);
  let peakKb = 0;
  const sampler = setInterval(() => {
    const status = ifPresent(() => Deno.readTextFileSync(`/proc/${child.pid}/status`));
    peakKb = Number(status?.match(/VmHWM:\s+(\d+)/)?.[1] ?? peakKb);
  }, 10);
  const { stdout } = await done;
  clearInterval(sampler);
  assert.match(stdout, shows);
  return { ticks: childrenTicks() - started, mb: peakKb / 1024 };
}

function countLinesTicks({ files }) {
  const started = childrenTicks();
  assert.ok(new Deno.Command("wc", { args: ["-l", ...files] }).outputSync().success);
  return childrenTicks() - started;
}

const searchFigures = (name, source, kind) => [{
  name: `History search, ${source}, ${name}, ${kind}: peak memory`,
  unit: "MB",
  target: 200,
  measure: async () => (await run(corpus(name, source), source, SEARCHES[kind])).mb,
}, {
  name: `History search, ${source}, ${name}, ${kind}: CPU time`,
  unit: "times wc -l",
  target: 10,
  async measure() {
    const history = corpus(name, source);
    return (await run(history, source, SEARCHES[kind])).ticks / countLinesTicks(history);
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
    Object.keys(TURNS).flatMap((source) =>
      (name === DIALOGUE ? Object.keys(SEARCHES) : ["a rare word"]).flatMap((kind) =>
        searchFigures(name, source, kind)
      )
    )
  ),
  ...Object.keys(TURNS).map(byIdFigure),
];
