import assert from "node:assert/strict";
import { opencodeSource } from "../../history/local/opencode.ts";
import { png } from "../support/images.ts";
import { scratchDir, writeFile } from "../support/scratch.ts";
import {
  dataUrl,
  exchangesIn,
  imagesIn,
  promptsIn,
  readWhole,
  writeOpencode,
} from "./support/history_files.ts";

function sourceOf(home, ...sessions) {
  writeOpencode(`${home.path}/opencode.db`, ...sessions);
  return opencodeSource([`${home.path}/opencode.db`]);
}

const text = (text, more) => ({ type: "text", text, ...more });
const tool = (tool, state) => ({ type: "tool", tool, state: { status: "completed", ...state } });

Deno.test("opencode's sessions are read without its own text, summaries and undone turns", async () => {
  using home = scratchDir();
  const error = "The user rejected permission to use this with the following feedback: gently";
  const source = sourceOf(home, [
    { id: "ses_Aa", directory: "/src/kiln", revert: '{"messageID":"ses_Aa_7"}' },
    ["user", text("Fire\0it"), text("A file", { synthetic: true }), {
      type: "file",
      url: dataUrl(png(1)),
    }],
    ["assistant", tool("edit", { status: "error", error, input: { filePath: "/refused.ts" } })],
    ["assistant", tool("edit", { input: { filePath: "/a.ts" } }), {
      type: "patch",
      files: ["/b.ts"],
    }],
    ["user", { type: "compaction", overflow: true }],
    ["summary", text("So far")],
    ["user", text("Fire\0it")],
    ["assistant", { type: "reasoning", text: "Hm" }, text("Fired."), text("Gently.")],
    ["user", text("Undone")],
  ], [{ id: "ses_child", parent_id: "ses_Aa" }, ["user", text("Delegated")]]);
  const read = await readWhole(source, "SES_AA");
  assert.deepEqual(exchangesIn(read), [["Fire\0it", ""], ["gently", "Fired.\nGently."]]);
  assert.deepEqual([read.title, read.cwd], ["Fire\0it", "/src/kiln"]);
  assert.deepEqual(read.turns[1].files, ["/a.ts", "/b.ts"]);
  assert.deepEqual(await imagesIn({ found: [read] }), [png(1)]);
  const [only, ...others] = await source.candidates();
  assert.deepEqual([await only.mayHold(["GENTLY"]), await only.mayHold(["glaze"]), others], [
    true,
    false,
    [],
  ]);
});

Deno.test("an opencode fork has only its own turns, and a run is unattended", async () => {
  using home = scratchDir();
  const one = ["user", text("One")];
  const permission = '[{"permission":"question","action":"deny"}]';
  const source = sourceOf(
    home,
    [{ id: "parent" }, one],
    [{ id: "fork", time_created: 1500 }, one, ["user", text("Two")]],
    [{ id: "run", permission }, ["user", text('"Say \\"hot\\""')]],
  );
  assert.deepEqual(promptsIn(await readWhole(source, "fork")), ["Two"]);
  assert.deepEqual(promptsIn(await readWhole(source, "fork", { withInherited: true })), [
    "One",
    "Two",
  ]);
  const [{ prompt, unattended }] = (await readWhole(source, "run")).turns;
  assert.deepEqual([prompt, unattended], ['Say "hot"', true]);
});

Deno.test("a missing or damaged opencode database is an error that names it", async () => {
  using home = scratchDir();
  const source = opencodeSource([`${home.path}/opencode.db`]);
  await assert.rejects(source.candidates(), /no opencode history in .*opencode\.db/);
  writeFile(`${home.path}/opencode.db`, "not a database ".repeat(100));
  await assert.rejects(source.candidates(), /could not read .*opencode\.db/);
});
