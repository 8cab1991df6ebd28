/** Each history reader, on files that the real app writes: a refusal, a compaction and a fork. */
import "./support/isolated.ts";
import assert from "node:assert/strict";
import { basename } from "node:path";
import { setTimeout as pause } from "node:timers/promises";
import { filesUnder } from "../../host/files.ts";
import { WAKE_PROMPT } from "../../client/apps/steps.ts";
import { eventually } from "../support/scratch.ts";
import { APPS, configureGemini, runApp, teamWithTools } from "./support/coding_apps.ts";
import { answerOneRequest, scriptedModel } from "./support/scripted_model.ts";
import { endProcessesOf, openTerminal, trustedProject } from "./support/terminals.ts";

const runs = new Map();

// Each app has an account of its own, and mostly waits, so they run side by side.
Deno.test("what a real app writes is read as it was typed", async (test) => {
  const outcomes = await Promise.allSettled(runs.values().map((run) => run()));
  for (const [index, app] of [...runs.keys()].entries()) {
    const { status, reason } = outcomes[index];
    await test.step(app, () => {
      if (status === "rejected") throw reason;
    });
  }
});

/** `drive` gets `moves`, the list from which the model takes its next one. */
function historyTest(app, source, drive) {
  async function run() {
    const moves = [];
    let isRun = false;
    await using model = scriptedModel(async (turn) => {
      if (isRun) return answerOneRequest({ message: "8080" })(turn);
      const move = moves.shift() ?? { say: "Summary." };
      await move.after;
      return move;
    });
    await using user = await teamWithTools(["asker", "worker"], [app]);
    await using _ = { [Symbol.asyncDispose]: () => endProcessesOf(user) };
    for (const { configure } of Object.values(APPS)) configure(user, model);
    configureGemini(user, model);
    const cwd = trustedProject(user, "shop");
    const commit = "git -c user.name=a -c user.email=a@example.com commit -q --allow-empty -m a";
    await user.spawn(["sh", "-c", `git init -q -b basket && ${commit}`], { cwd }).done;

    const history = async (...args) =>
      JSON.parse(await user.ok(["history", source, ...args, "--all", "--json"])).conversations;
    /** Every conversation, oldest first, once the app has written `lastAnswer`. */
    async function all(lastAnswer) {
      await eventually(async () => (await history())[0]?.turns.at(-1).answer === lastAnswer);
      const listed = (await history("--list", "10")).reverse();
      return (await Promise.all(listed.map(({ id }) => history("--id", id)))).flat();
    }
    await drive({ user, cwd, moves, all });
    if (!APPS[app]) return;

    isRun = true;
    await user.run(["--agent", "asker", "ask", "worker", "Which port is free?", "--wait", "0"]);
    if (app === "opencode") {
      await APPS[app].addServer(user, "worker");
      await runApp(user, app, WAKE_PROMPT);
    } else await user.ok(["listen", "--run", app, "--agent", "worker", "--once"]);
    assert.match(model.turns.at(-1).results[0].text, /Which port is free/);
    const { title, turns: [{ sender }] } = (await all("done")).at(-1);
    assert.deepEqual([title, sender], ["Which port is free?", "asker"]);
  }
  runs.set(app, run);
}

const exchanges = ({ turns }) => turns.map(({ prompt, answer }) => [prompt, answer]);
const edited = ({ turns }) => turns.flatMap(({ files = [] }) => files).map((one) => basename(one));
const write = (tool, file_path) => ({ tool, args: { file_path, content: "a" } });
/** A dialog ignores the keys that come just as it opens. */
const DIALOG_MS = 700;

/** Types a prompt, and waits for the model's answer. */
async function say(terminal, moves, prompt, answer, tokens) {
  moves.push({ say: answer, tokens });
  await terminal.type(prompt);
  await terminal.shows(RegExp.escape(answer));
}

historyTest("claude", "claude-code", async ({ user, cwd, moves, all }) => {
  await using terminal = await openTerminal(user, cwd, ["claude", "--permission-mode", "default"]);
  const typed = Promise.withResolvers();
  moves.push(
    write("Write", `${cwd}/refused.txt`),
    write("Write", `${cwd}/basket.html`),
    { tool: "Read", args: { file_path: `${cwd}/basket.html` }, after: typed.promise },
    { say: "The basket is in." },
  );
  await terminal.type("Add a basket page");
  await terminal.shows(/create refused\.txt\?/);
  await pause(DIALOG_MS);
  await terminal.press("Down", "Down");
  await terminal.shows(/❯ 3\. No/);
  await terminal.press("Tab");
  await terminal.shows(/No, and tell/);
  await terminal.type("call it after what it is");
  await terminal.shows(/create basket\.html\?/);
  await pause(DIALOG_MS);
  await terminal.press("Tab");
  await terminal.shows(/Yes, and tell/);
  await terminal.type("and keep it plain");
  await eventually(() => moves.length === 1);
  await terminal.type("leave the vouchers alone");
  await pause(DIALOG_MS);
  typed.resolve();
  await terminal.shows(/The basket is in/);
  await terminal.type("/compact");
  await terminal.shows(/Compacted/);
  await say(terminal, moves, "Email a receipt", "Receipts are sent.");
  await terminal.type("/branch");
  await terminal.shows(/\(Branch\)/);
  await say(terminal, moves, "Try a popup", "It pops up.");

  const [parent, branch] = await all("It pops up.");
  assert.deepEqual(exchanges(parent), [
    ["Add a basket page", ""],
    ["call it after what it is", ""],
    ["and keep it plain", ""],
    ["leave the vouchers alone", "The basket is in."],
    ["Email a receipt", "Receipts are sent."],
  ]);
  assert.deepEqual([edited(parent), parent.cwd, parent.branch], [["basket.html"], cwd, "basket"]);
  assert.deepEqual(exchanges(branch), [["Try a popup", "It pops up."]]);
  // It must be gone before other runs use its config and take the model's moves.
  await terminal.kill();

  moves.push({ say: "It slides." });
  const fork = ["env", "claude", "-p", "Or a drawer", "--resume", branch.id, "--fork-session"];
  await user.spawn(fork, { cwd }).done;
  assert.deepEqual(exchanges((await all("It slides."))[2]), [["Or a drawer", "It slides."]]);
});

historyTest("codex", "codex", async ({ user, cwd, moves, all }) => {
  await using terminal = await openTerminal(user, cwd, ["codex", "--no-daemon"]);
  const args = {
    cmd: "touch a",
    sandbox_permissions: "require_escalated",
    justification: "Please",
  };
  moves.push({ tool: "exec_command", args });
  await terminal.type("Add a basket page");
  await terminal.shows(/No, and tell Codex/);
  await pause(DIALOG_MS);
  await terminal.press("Escape");
  await terminal.shows(/Conversation interrupted/);
  const patch = "*** Begin Patch\n*** Add File: basket.html\n+a\n*** End Patch";
  moves.push({ tool: "exec_command", args: { cmd: `apply_patch <<'EOF'\n${patch}\nEOF` } });
  await say(terminal, moves, "with a patch instead", "The basket is in.");
  await terminal.type("/compact");
  await terminal.shows(/Context compacted/);
  moves.push({ say: "<proposed_plan>\n1. Split the form\n</proposed_plan>" }, { say: "Split up." });
  await terminal.type("/plan Plan the checkout");
  await terminal.shows(/Implement this plan\?/);
  await terminal.press("Enter");
  await terminal.shows(/Split up/);
  await terminal.type("/fork");
  await terminal.shows(/Where should the forked/);
  await terminal.press("Enter");
  await terminal.shows(/forked from/i);
  await say(terminal, moves, "Try a popup", "It pops up.");

  const [parent, fork] = await all("It pops up.");
  assert.deepEqual(exchanges(parent), [
    ["Add a basket page", ""],
    ["with a patch instead", "The basket is in."],
    ["Plan the checkout", "1. Split the form\n\nSplit up."],
  ]);
  assert.deepEqual([edited(parent), parent.cwd, parent.branch], [["basket.html"], cwd, "basket"]);
  assert.deepEqual(exchanges(fork), [["Try a popup", "It pops up."]]);
});

historyTest("opencode", "opencode", async ({ user, cwd, moves, all }) => {
  // Its terminal is a client of this server, and makes the same calls.
  const env = { OPENCODE_PERMISSION: '{"bash":"ask"}' };
  user.spawn(["env", "opencode", "serve", "--port", "4096"], { cwd, env });
  async function call(path, body, signal) {
    const headers = { "Content-Type": "application/json" };
    const post = body && { method: "POST", headers, body: JSON.stringify(body) };
    return (await fetch(`http://127.0.0.1:4096${path}`, { ...post, signal })).json();
  }
  const isUp = () => call("/global/health", undefined, AbortSignal.timeout(2000));
  await eventually(() => isUp().catch(() => false));
  function prompt({ id }, text, ...next) {
    moves.push(...next);
    return call(`/session/${id}/message`, { parts: [{ type: "text", text }] });
  }

  const session = await call("/session", {});
  const answered = prompt(
    session,
    "Add a basket page",
    { tool: "bash", args: { command: "touch a", description: "Makes it" } },
    { tool: "write", args: { filePath: `${cwd}/basket.html`, content: "a" } },
    { say: "The basket is in." },
  );
  let asked;
  await eventually(async () => asked = (await call("/permission"))[0]);
  await call(`/permission/${asked.id}/reply`, { reply: "reject", message: "write it instead" });
  await answered;
  await call(`/session/${session.id}/summarize`, { providerID: "stub", modelID: "m" });
  await prompt(session, "Email a receipt", { say: "Receipts are sent." });
  const { info } = await prompt(session, "A mistake", { say: "Undo this." });
  await call(`/session/${session.id}/revert`, { messageID: info.parentID });
  const copy = await call(`/session/${session.id}/fork`, { messageID: info.parentID });
  await prompt(copy, "Try a popup", { say: "It pops up." });

  const [parent, fork] = await all("It pops up.");
  assert.deepEqual(exchanges(parent), [
    ["Add a basket page", ""],
    ["write it instead", "The basket is in."],
    ["Email a receipt", "Receipts are sent."],
  ]);
  assert.deepEqual([edited(parent), parent.cwd], [["basket.html"], cwd]);
  assert.deepEqual(exchanges(fork), [["Try a popup", "It pops up."]]);
});

historyTest("gemini", "gemini", async ({ user, cwd, moves, all }) => {
  await using terminal = await openTerminal(user, cwd, ["gemini"]);
  async function decide(prompt, name, key, ...next) {
    moves.push(write("write_file", `${cwd}/${name}`), ...next);
    await terminal.type(prompt);
    await terminal.shows(new RegExp(`${name}[^]*Allow once`));
    await pause(DIALOG_MS);
    await terminal.press(key);
  }
  await decide("Add a basket page", "refused.txt", "Escape");
  await terminal.shows(/Request cancelled/);
  await decide("call it after what it is", "basket.html", "Enter", { say: "The basket is in." });
  await terminal.shows(/The basket is in/);
  // It compresses only if that saves tokens. It keeps the newest third, and writes that again.
  await say(terminal, moves, "Look at @basket.html now", "It looks plain.", 100_000);
  await terminal.type("/compress");
  await terminal.shows(/compressed from/);
  await say(terminal, moves, "Email a receipt", "Receipts are sent.");
  const [parent] = await all("Receipts are sent.");
  const [file] = filesUnder(`${user.home}/.gemini/tmp/shop/chats`);
  assert.match(Deno.readTextFileSync(file), /"type":"gemini","content":\[\{"text":"It looks plain/);
  assert.deepEqual(exchanges(parent), [
    ["Add a basket page", ""],
    ["call it after what it is", "The basket is in."],
    ["Look at @basket.html now", "It looks plain."],
    ["Email a receipt", "Receipts are sent."],
  ]);
  assert.deepEqual([edited(parent), parent.cwd], [["basket.html"], cwd]);

  moves.push({ say: "It pops up." });
  await user.spawn(["env", "gemini", "--session-file", file, "-p", "Try a popup"], { cwd }).done;
  assert.deepEqual((await all("It pops up.")).map(exchanges), [
    exchanges(parent),
    [["Try a popup", "It pops up."]],
  ]);
});
