import assert from "node:assert/strict";
import { MAIL_PROMPT } from "../../client/apps/preset.ts";
import { codexSource } from "../../history/local/codex.ts";
import { png } from "../support/images.ts";
import { scratchDir } from "../support/scratch.ts";
import {
  ask,
  codex,
  dataUrl,
  exchanges,
  exchangesIn,
  imagesIn,
  inbox,
  minutesAgo,
  readWhole,
  textOf,
  uuid,
  writeRows,
} from "./support/history_files.ts";

const { event, input, message, meta, said, turn, typed } = codex;
const thread = (home, n = 1) => ask(codexSource(home), { conversation_id: uuid(n) });

Deno.test("only what the owner typed in Codex is a prompt, even in the middle of a turn", async () => {
  using home = scratchDir();
  writeRows(codex.path(home.path, uuid(1)), [
    meta(),
    message("developer", [input("Be brief.")]),
    message("user", [input("<environment_context>bash</environment_context>")]),
    ...turn("Which glaze?", "Celadon.", { images: [png(1)] }),
    codex.toolOutput([{ type: "input_image", image_url: dataUrl(png(2)) }]),
    event("task_started", { turn_attribution: { turn_trigger: "queue" } }),
    typed("Is the kiln free?"),
    said("Not yet.", "final_answer"),
    typed("And how hot is it?"),
    said("Checking.", "commentary"),
    said("Cone 6.", "final_answer"),
    { ...message("assistant", [{ text: "A summary." }]), metadata: { compaction_output: true } },
    codex.row("compacted", { message: "A summary." }),
    ...turn("# Context from my IDE\nkiln.ts\n## My request for Codex:\nFix it", "Fixed."),
  ]);
  writeRows(`${home.path}/session_index.jsonl`, [
    { id: uuid(1), thread_name: "First name" },
    { id: uuid(1), thread_name: "Glazes" },
  ]);
  const read = await thread(home.path);
  assert.deepEqual(exchanges(read), [
    ["Which glaze?", "Celadon."],
    ["And how hot is it?", "Cone 6."],
    ["Fix it", "Fixed."],
  ]);
  assert.deepEqual([read.found[0].title, read.found[0].cwd], ["Glazes", "/src/kiln"]);
  assert.deepEqual(await imagesIn(read), [png(1)]);
});

Deno.test("the two earlier generations of Codex's format are read", async () => {
  using home = scratchDir();
  writeRows(codex.path(home.path, uuid(1)), [
    meta(),
    event("user_message", { message: "Keep this", images: [dataUrl(png(3))] }),
    event("agent_message", { message: "Kept." }),
    event("image_generation_end", { call_id: "g", result: png(4).toBase64() }),
    codex.row("response_item", {
      type: "image_generation_call",
      id: "g",
      result: png(4).toBase64(),
    }),
    event("user_message", { message: "Undo this" }),
    event("user_message", { message: "<peer_message>and this</peer_message>" }),
    event("thread_rolled_back", { num_turns: 2 }),
    event("user_message", { message: "Instead" }),
  ]);
  const events = await thread(home.path);
  assert.deepEqual(exchanges(events), [["Keep this", "Kept."], ["Instead", ""]]);
  assert.deepEqual(await imagesIn(events), [png(3), png(4)]);

  writeRows(codex.path(home.path, uuid(2)), [
    { id: uuid(2), timestamp: minutesAgo(9), instructions: "Be brief." },
    { record_type: "state" },
    { type: "message", role: "user", content: [input("# AGENTS.md instructions for /src")] },
    { type: "message", role: "user", content: [input("An old question")] },
    {
      type: "message",
      role: "assistant",
      content: [{ type: "output_text", text: "An old answer" }],
    },
  ]);
  assert.deepEqual(exchanges(await thread(home.path, 2)), [["An old question", "An old answer"]]);
});

Deno.test("an edited thread is its bases up to each edit, though archived and compressed", async () => {
  using home = scratchDir();
  const kept = [meta(), ...turn("One", "1", { images: [png(5)] })];
  const end_byte_offset = textOf(kept).length;
  writeRows(
    `${home.path}/archived_sessions/rollout-2025-12-30T10-00-00-${uuid(1)}.jsonl.zst`,
    [...kept, ...turn("Abandoned", "x")],
    minutesAgo(0),
  );
  const firstEdit = [
    meta({ history_base: { thread_id: uuid(1), end_byte_offset } }),
    ...turn("Two", "2"),
    ...turn("Abandoned too", "x"),
  ];
  writeRows(
    codex.path(home.path, `${uuid(1)}_${uuid(8)}`),
    firstEdit.map((row, index) => ({ ...row, ordinal: 6 + index })),
  );
  writeRows(codex.path(home.path, `${uuid(1)}_${uuid(9)}`), [
    meta({ history_base: { thread_id: uuid(8), end_ordinal_exclusive: 12 } }),
    ...turn("Three", "3"),
  ]);
  const read = await thread(home.path);
  assert.deepEqual(exchanges(read), [["One", "1"], ["Two", "2"], ["Three", "3"]]);
  assert.deepEqual(await imagesIn(read), [png(5)]);
  assert.equal((await ask(codexSource(home.path), { mode: "list" })).found.length, 1);

  Deno.removeSync(`${home.path}/archived_sessions`, { recursive: true });
  assert.match((await thread(home.path)).notes.join(), /without its start/);
});

Deno.test("a plain file wins over its compressed sibling, and a damaged one costs only itself", async () => {
  using home = scratchDir();
  writeRows(codex.path(home.path, uuid(1)), [meta(), ...turn("Plain", "a")]);
  writeRows(`${codex.path(home.path, uuid(1))}.zst`, [meta(), ...turn("Stale", "b")]);
  Deno.writeTextFileSync(`${codex.path(home.path, uuid(2))}.zst`, "not zstd at all");
  const read = await ask(codexSource(home.path), { count: 5 });
  assert.deepEqual(exchanges(read), [["Plain", "a"]]);
  assert.match(read.notes.join(), /Could not read all of .*2\.jsonl\.zst/);
});

Deno.test("unattended turns count only on request, and a subagent's never do", async () => {
  using home = scratchDir();
  writeRows(codex.path(home.path, uuid(1)), [
    meta({ source: "exec" }),
    ...turn("Typed after resuming", "a", { at: minutesAgo(9) }),
    ...turn("Scripted", "b", { trigger: "exec" }),
  ]);
  writeRows(codex.path(home.path, uuid(2)), [
    meta({ source: { subagent: "review" } }),
    ...turn("Delegated", "c", { at: minutesAgo(1) }),
  ]);
  const source = codexSource(home.path);
  assert.deepEqual(exchanges(await ask(source)), [["Typed after resuming", "a"]]);
  assert.deepEqual(exchanges(await ask(source, {}, { all: true })), [["Scripted", "b"]]);
});

Deno.test("an image that Codex saved as a file goes with the turn that made it, however long ago", async () => {
  using home = scratchDir();
  writeRows(codex.path(home.path, uuid(1)), [
    ...turn("Draw a jug", "Here.", { at: minutesAgo(9) }),
    ...Array(200).fill(turn("Thanks", "w".repeat(10_000))).flat(),
  ]);
  const saved = `${home.path}/generated_images/${uuid(1)}/jug.png`;
  writeRows(saved, ["jug"], minutesAgo(8));
  const read = await ask(codexSource(home.path), { with_images: true });
  assert.deepEqual(exchanges(read), [["Draw a jug", "Here."]]);
  assert.deepEqual(await imagesIn(read), [Deno.readFileSync(saved)]);
});

Deno.test("a fork has its own folder and turns, and its parent's only if that is gone", async () => {
  const inherited = (
    at,
  ) => [event("user_message", { message: "One" }, at), said("1", undefined, at)];
  const parent = [meta(), ...inherited(minutesAgo(9))];
  const own = { forked_from_id: uuid(1), cwd: "/src/trial", git: { branch: "trial" } };
  const history_base = { thread_id: uuid(1), end_byte_offset: textOf(parent).length };
  for (const start of [[meta({ ...own, history_base })], [meta(own), meta(), ...inherited()]]) {
    using home = scratchDir();
    writeRows(codex.path(home.path, uuid(1)), parent);
    writeRows(codex.path(home.path, uuid(2)), [
      ...start,
      ...turn("One", "Again", { at: minutesAgo(2) }),
    ]);
    const read = (reading) => readWhole(codexSource(home.path), uuid(2), reading);
    const fork = await read();
    assert.deepEqual(exchangesIn(fork), [["One", "Again"]]);
    assert.deepEqual([fork.cwd, fork.branch], ["/src/trial", "trial"]);
    assert.deepEqual(exchangesIn(await read({ withInherited: true })), [["One", "1"], [
      "One",
      "Again",
    ]]);
    Deno.removeSync(codex.path(home.path, uuid(1)));
    assert.equal((await read({ note() {} })).turns.length, start.length > 1 ? 2 : 1);
  }
});

Deno.test("Codex's plans are answers, its patches are edits, and notes on its questions are prompts", async () => {
  using home = scratchDir();
  const item = (item) => event("item_completed", { item });
  const patch = (name) =>
    codex.row("response_item", {
      type: "custom_tool_call",
      name: "apply_patch",
      input: `*** Begin Patch\n*** Update File: ${name}\n*** End Patch`,
    });
  writeRows(codex.path(home.path, uuid(1)), [
    meta(),
    typed("Plan it\n<app_context>\nA tab\n</app_context>"),
    codex.toolOutput(JSON.stringify({ answers: { q: { answers: ["Red", "user_note: matt"] } } })),
    item({ type: "Plan", text: "1. Dry\n" }),
    ...turn("PLEASE IMPLEMENT THIS PLAN:\n1. Dry", "Dried.").toSpliced(
      3,
      0,
      item({ type: "FileChange", changes: { "/src/a.ts": {} }, status: "completed" }),
      item({ type: "FileChange", changes: { "/src/refused.ts": {} }, status: "declined" }),
      patch("b.ts"),
      codex.toolOutput("Success."),
      patch("failed.ts"),
      codex.toolOutput("apply_patch verification failed"),
    ),
    typed("And then?"),
    message("assistant", [{ text: "<proposed_plan>\n2. Fire\n</proposed_plan>" }]),
  ]);
  const read = await readWhole(codexSource(home.path), uuid(1));
  assert.deepEqual(exchangesIn(read), [
    ["Plan it", ""],
    ["matt", "1. Dry\n\nDried."],
    ["And then?", "2. Fire"],
  ]);
  assert.deepEqual(read.turns[1].files, ["/src/a.ts", "b.ts"]);
});

Deno.test("a Codex run is titled by its request, from its inbox or its prompt", async () => {
  const outputs = [inbox("Which cone?"), JSON.stringify([{ text: inbox("Which cone?") }])];
  const runs = outputs.map((output) => [typed(MAIL_PROMPT), codex.toolOutput(output)]);
  for (const rows of [...runs, [typed(inbox("Which cone?"))]]) {
    using home = scratchDir();
    writeRows(codex.path(home.path, uuid(1)), [meta({ source: "exec" }), ...rows]);
    const { title, turns: [{ sender, unattended }] } = await readWhole(
      codexSource(home.path),
      uuid(1),
    );
    assert.deepEqual([title, sender, unattended], ["Which cone?", "muse", true]);
  }
});
