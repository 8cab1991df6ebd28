import assert from "node:assert/strict";
import { geminiSource } from "../../history/local/gemini.ts";
import { png } from "../support/images.ts";
import { scratchDir, writeFile } from "../support/scratch.ts";
import {
  exchangesIn,
  imagesIn,
  minutesAgo,
  promptsIn,
  readWhole,
  uuid,
  writeRows,
} from "./support/history_files.ts";

let minutes = 500;
const message = (type, content, more) => (
  { id: crypto.randomUUID(), timestamp: minutesAgo(minutes--), type, content, ...more }
);
const user = (text, more) => message("user", [{ text }], more);
const said = (text, more) => message("gemini", text, { model: "m", ...more });
const call = (name, args, output, status = "success") => (
  {
    id: crypto.randomUUID(),
    name,
    args,
    status,
    result: [{ functionResponse: { response: { output } } }],
  }
);
const pathIn = (home, ending) =>
  `${home.path}/tmp/kiln/chats/session-2025-12-31-00000000.${ending}`;
const picture = { inlineData: { mimeType: "image/png", data: png(1).toBase64() } };

Deno.test("Gemini CLI's log is read without its context, copies and rewound turns", async () => {
  using home = scratchDir();
  const mistake = user("A mistake");
  const planning = said("", {
    toolCalls: [
      call("write_file", { file_path: "/plans/a.md", content: "1. Dry" }),
      call("replace", { file_path: "/src/refused.ts" }, "", "cancelled"),
      call(
        "exit_plan_mode",
        {},
        "Plan rejected. User feedback: slower\n\nThe plan is stored at: x",
      ),
    ],
  });
  const timestamp = minutesAgo(5);
  writeFile(`${home.path}/tmp/kiln/.project_root`, "/src/kiln");
  writeFile(`${home.path}/tmp/stray`, "");
  writeRows(pathIn(home, "jsonl"), [
    { sessionId: uuid(1), kind: "main" },
    user("<session_context>\nLinux\n</session_context>"),
    message("user", [
      { text: "Plan @a.png" },
      { text: "\n--- Content from referenced files ---" },
      picture,
      { text: "<hook_context>[tincan 12ab] muse says:\n&gt; Hello</hook_context>" },
    ]),
    planning,
    planning,
    user("User steering update:\n<user_input>\nand cooler\n</user_input>\nClassify it."),
    user("System: Please continue."),
    said("Cooler."),
    mistake,
    said("Undo this."),
    { $rewindTo: mistake.id },
    user("<state_snapshot>So far</state_snapshot>", { timestamp }),
    message("gemini", [{ text: "Got it." }], { timestamp }),
    user("and cooler", { timestamp }),
    message("gemini", [{ text: "Cooler." }], { timestamp }),
    { $set: { messages: [user("A copy")] } },
    user("Fire it", { timestamp }),
    said("Nearly."),
    user("A hook says to go on", { displayContent: [{ text: "Fire it" }] }),
    said("Fired."),
    { $set: { summary: "Firing" } },
  ]);
  const source = geminiSource(home.path);
  const read = await readWhole(source, uuid(1));
  assert.deepEqual(exchangesIn(read), [
    ["Plan @a.png", "1. Dry"],
    ["slower", ""],
    ["and cooler", "Cooler."],
    ["Fire it", "Fired."],
  ]);
  assert.deepEqual([read.title, read.cwd], ["Firing", "/src/kiln"]);
  assert.deepEqual(read.turns[0].files, ["/plans/a.md"]);
  assert.deepEqual(await imagesIn({ found: [read] }), [png(1)]);
  const { sender, prompt } = (await readWhole(source, uuid(1), { withMail: true })).turns[1];
  assert.deepEqual([sender, prompt], ["muse", "Hello"]);
});

Deno.test("an older Gemini CLI session is one object, read once though it was converted", async () => {
  using home = scratchDir();
  const messages = [message("user", "One"), said("1"), message("user", [picture])];
  const path = pathIn(home, "json");
  writeFile(path, JSON.stringify({ sessionId: uuid(1), messages }, null, 2));
  const source = geminiSource(home.path);
  const read = await readWhole(source, uuid(1));
  assert.deepEqual(exchangesIn(read), [["One", "1"], ["", ""]]);
  assert.deepEqual(await imagesIn({ found: [read] }), [png(1)]);

  writeRows(`${path}l`, [{ sessionId: uuid(1) }, ...messages.slice(0, 2), user("Two")]);
  assert.deepEqual(promptsIn(await readWhole(source, uuid(1))), ["One", "Two"]);

  Deno.removeSync(`${path}l`);
  Deno.truncateSync(path, 80);
  await assert.rejects(readWhole(source, uuid(1)), /Could not read .*not JSON/);
});
