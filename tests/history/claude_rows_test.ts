/** Claude Code's less usual rows: dialogs, the queue, copies, titles and plans. */
import assert from "node:assert/strict";
import { MAIL_PROMPT } from "../../client/apps/preset.ts";
import { claudeCodeSource } from "../../history/local/claude_code.ts";
import { scratchDir } from "../support/scratch.ts";
import {
  ask,
  claude,
  exchangesIn,
  inbox,
  minutesAgo,
  promptsIn,
  readWhole,
  uuid,
  writeRows,
} from "./support/history_files.ts";

const { queued, said, user } = claude;
const call = (id, name, input) =>
  claude.row("assistant", { message: { content: [{ type: "tool_use", id, name, input }] } });
const result = (tool_use_id, content, more) => ({
  tool_use_id,
  type: "tool_result",
  content,
  ...more,
});
const REFUSED = "The user doesn't want to proceed with this tool use. The tool use was rejected. ";
const refusal = (id, words) =>
  result(id, `${REFUSED}To tell you how to proceed, the user said:\n${words}`, { is_error: true });

async function read(rows, reading) {
  using home = scratchDir();
  writeRows(claude.path(home.path, uuid(1)), rows);
  return await readWhole(claudeCodeSource([home.path]), uuid(1), reading);
}

Deno.test("words typed at a dialog are prompts, and only edits that were made count", async () => {
  const questions = [{ options: [{ label: "Red" }] }];
  const conversation = await read([
    user("Glaze it", { gitBranch: "glazes" }),
    call("a", "Write", { file_path: "/src/refused.ts" }),
    user([refusal("a", "not there\n\nNote: The user's next message may contain a correction.")]),
    call("b", "Edit", { file_path: "/src/glaze.ts" }),
    user([result("b", "Done")]),
    user([result("c", "x".repeat(200_000)), { type: "text", text: "thinly" }]),
    user([result("d", `${REFUSED}STOP and wait.`, { is_error: true })]),
    user([result("e", refusal("e", "a file that quotes a refusal").content)]),
    user([result("f", [{ type: "text", text: "One" }, { type: "text", text: "Two" }])]),
    user([refusal("g", "The user wants to clarify these questions.")]),
    user([{ ...refusal("h", ""), content: [{ text: refusal("h", "use a brush").content }] }]),
    user([result("j", `${REFUSED}The user provided the following reason for the rejection: wax`, {
      is_error: true,
    })]),
    call("i", "AskUserQuestion", { questions }),
    user([result("i", "Answered")], { toolUseResult: { answers: { A: "Red", B: "ochre" } } }),
  ]);
  assert.deepEqual(promptsIn(conversation), [
    "Glaze it",
    "not there",
    "thinly",
    "use a brush",
    "wax",
    "ochre",
  ]);
  assert.deepEqual(conversation.turns.flatMap(({ files = [] }) => files), ["/src/glaze.ts"]);
  assert.equal(conversation.branch, "glazes");
});

Deno.test("a queued message is a prompt once, whichever rows it gets", async () => {
  let seconds = 0;
  const op = (operation, content, reason) => (
    {
      type: "queue-operation",
      operation,
      timestamp: minutesAgo(9 - seconds++ / 60),
      content,
      reason,
    }
  );
  const add = (text) => op("enqueue", text);
  const notice = "<task-notification>Done</task-notification>";
  const cases = [
    [[add("a"), op("remove")], ["a"]],
    [[add("a"), op("remove", "a"), queued("a", "human")], ["a"]],
    [[add("a"), queued("a", "human"), op("remove")], ["a"]],
    [[add("a"), op("remove"), said("x"), queued("a", "human")], ["a"]],
    [[add("a"), op("dequeue"), user("a")], ["a"]],
    [[add("a"), op("dequeue")], ["a"]],
    [[add("a"), user("a")], ["a"]],
    [[add("a"), add("b"), op("dequeue"), op("dequeue"), user("a\nb")], ["a\nb"]],
    [[add("a"), add("b"), op("remove"), op("remove"), queued("b", "human")], ["a", "b"]],
    [[add("a"), op("remove"), said("x"), add("a"), op("remove")], ["a", "a"]],
    [[add("a"), op("remove"), said("x"), user("a")], ["a", "a"]],
    [[add("a"), op("popAll", "a"), add("ab"), op("remove")], ["ab"]],
    [[add("a"), op("remove", "a", "pulled_back")], []],
    [[add("[Pasted text #1]"), op("dequeue"), user("long")], ["long"]],
    [[add(notice), add("a"), op("dequeue"), user("a"), said("x"), op("remove")], ["a"]],
    [[add("[tincan 12ab] muse says:\n> Hi"), op("remove")], []],
    [[add("/model other"), op("dequeue")], []],
    [[add("/tmp is full"), op("dequeue")], ["/tmp is full"]],
    [[add("nightly"), op("dequeue"), user("nightly", { isMeta: true })], []],
    [[add("a"), said("x"), user("b")], ["a", "b"]],
    [[add("a")], ["a"]],
    [[
      add("a"),
      op("dequeue"),
      ...[user, said].map((make) => ({
        ...make("old"),
        timestamp: minutesAgo(60),
      })),
      user("a"),
    ], ["old", "a"]],
  ];
  for (const [rows, prompts] of cases) {
    const conversation = await read([user("Start"), ...rows, said("End")]);
    assert.deepEqual(promptsIn(conversation).slice(1), prompts, JSON.stringify(rows));
  }
});

const exchange = (n, more) => [
  user(`Prompt ${n}`, { uuid: `u${n}`, parentUuid: `a${n - 1}`, ...more }),
  said(`Answer ${n}`, `m${n}`, { uuid: `a${n}`, parentUuid: `u${n}`, ...more }),
];

Deno.test("rows that a compaction writes again are not new events", async () => {
  const [third, answer] = exchange(3);
  const rows = [...exchange(1), ...exchange(2), third, ...exchange(1), answer];
  assert.deepEqual(
    exchangesIn(await read(rows)),
    [1, 2, 3].map((n) => [`Prompt ${n}`, `Answer ${n}`]),
  );
});

Deno.test("a copy is known even after its id has been forgotten", async () => {
  const rows = Array.from(
    { length: 6000 },
    (_, n) => exchange(n, { timestamp: minutesAgo(6000 - n) }),
  );
  const { turns } = await read([...rows.flat(), ...rows[0], ...rows[4000]]);
  assert.deepEqual([turns.length, turns.at(-1).prompt], [6000, "Prompt 5999"]);
});

Deno.test("a fork's copied turns count in its parent, for as long as that is there", async () => {
  for (const mark of [{ forkedFrom: { sessionId: uuid(1) } }, { sessionId: uuid(1) }]) {
    using home = scratchDir();
    writeRows(claude.path(home.path, uuid(1)), exchange(1));
    writeRows(claude.path(home.path, uuid(2)), [...exchange(1, mark), ...exchange(2, mark)]);
    const fork = async (reading) =>
      promptsIn(await readWhole(claudeCodeSource([home.path]), uuid(2), reading));
    assert.deepEqual(await fork(), ["Prompt 2"]);
    assert.deepEqual(await fork({ withInherited: true }), ["Prompt 1", "Prompt 2"]);
    Deno.removeSync(claude.path(home.path, uuid(1)));
    assert.deepEqual(await fork(), ["Prompt 1", "Prompt 2"]);
  }
});

Deno.test("a title belongs to the session whose row it names", async () => {
  using home = scratchDir();
  const summary = (summary, leafUuid) => ({ type: "summary", summary, leafUuid });
  const last = user([result("t", "ok")], { uuid: "r1" });
  writeRows(claude.path(home.path, uuid(1)), [...exchange(1), last], minutesAgo(4));
  writeRows(claude.path(home.path, uuid(2)), [summary("Own", "a2"), ...exchange(2)]);
  writeRows(claude.path(home.path, uuid(3)), [
    summary("Wedging", "r1"),
    summary("Of a deleted session", "gone"),
    ...exchange(3, { sessionId: uuid(3) }),
    { type: "custom-title", customTitle: "Of another", sessionId: uuid(9) },
  ], minutesAgo(1));
  const source = claudeCodeSource([home.path]);
  for (const [n, title] of [[1, "Wedging"], [2, "Own"], [3, "Prompt 3"]]) {
    assert.equal((await readWhole(source, uuid(n))).title, title);
  }
  const { found } = await ask(source, { terms: ["wedging"] });
  assert.deepEqual(found.map(({ id }) => id), [uuid(1)]);
});

Deno.test("a plan is its turn's answer, and never the owner's prompt", async () => {
  const planned = [
    user("Plan it"),
    said("One moment."),
    call("p", "ExitPlanMode", { plan: "1. Dry" }),
  ];
  assert.deepEqual(
    exchangesIn(await read([...planned, user([result("p", "Yes")]), said("Dried.")])),
    [
      ["Plan it", "1. Dry\n\nDried."],
    ],
  );
  const accepted = "Implement the following plan:\n\n1. Dry\n\nIf you need specific details from x";
  const fresh = [user(accepted), said("Dried.")];
  assert.deepEqual(exchangesIn(await read(fresh)), [["", "1. Dry\n\nDried."]]);
  assert.deepEqual(
    promptsIn(await read([user(`${accepted}\n\nUser feedback on this plan: slowly`)])),
    [
      "slowly",
    ],
  );
});

Deno.test("other agents' turns are given on request, marked, and a run is titled by its own", async () => {
  const rows = [
    user("Mine"),
    queued("[tincan 12ab] muse says:\n> An aside", "peer"),
    said("Yours."),
    user("[tincan 34cd] codex/kiln asks (id 0a1b2c3d):\n> Theirs"),
    said("For codex."),
  ];
  assert.deepEqual(exchangesIn(await read(rows)), [["Mine", "Yours."]]);
  const { turns } = await read(rows, { withMail: true });
  assert.deepEqual(turns.map(({ sender, prompt, answer }) => [sender, prompt, answer]), [
    [undefined, "Mine", "Yours."],
    ["muse", "An aside", ""],
    ["codex/kiln", "Theirs", "For codex."],
  ]);

  const run = await read([
    { type: "ai-title", aiTitle: "Check the inbox" },
    user(MAIL_PROMPT, { entrypoint: "sdk-cli" }),
    user([result("i", [{ type: "text", text: inbox("Which cone?") }])]),
  ]);
  assert.deepEqual([run.title, run.turns[0].sender], ["Which cone?", "muse"]);
});

Deno.test("a session that only an accepted plan began is listed, but has no prompt", async () => {
  using home = scratchDir();
  writeRows(claude.path(home.path, uuid(1)), [user("Implement the following plan:\n\n1. Dry")]);
  const { found } = await ask(claudeCodeSource([home.path]), { mode: "list" });
  assert.deepEqual(found.map(({ title }) => title), ["1. Dry"]);
  assert.deepEqual((await ask(claudeCodeSource([home.path]))).found, []);
});
