import assert from "node:assert/strict";
import { desk } from "../home/support.ts";
import { eventually, writeFile } from "../support/scratch.ts";
import { claude, codex, minutesAgo, uuid, writeRows } from "./support/history_files.ts";

const recently = (minutes) => minutesAgo(minutes, Date.now());

/** Writes a Claude Code transcript of `[prompt, answer]` pairs. */
function writeTurns(user, folder, id, turns, minutes = 5) {
  const rows = turns.flatMap(([prompt, answer]) => [
    claude.user(prompt, { timestamp: recently(minutes) }),
    ...answer ? [claude.said(answer, undefined, { timestamp: recently(minutes) })] : [],
  ]);
  writeRows(
    `${user.home}/.claude/projects/-src-${folder}/${id}.jsonl`,
    rows.map((row) => ({ ...row, cwd: `${user.home}/${folder}` })),
  );
}

async function digestOf(user, request) {
  const [{ id }] = request.attachments;
  return await user.ok(["attachment", "get", id, "-o", "-"]);
}

Deno.test("a session's turns are shown and handed over by its address, also once it has closed", async () => {
  await using user = desk();
  const billing = await user.claude("billing");
  await user.open("web");
  writeTurns(user, "billing", billing.sessionId, [["Add VAT", "Added."], ["Now refunds"]]);
  writeTurns(user, "billing", uuid(1), [["Another session's", "Newer."]], 1);

  for (const address of ["Claude/Billing", "claude"]) {
    const shown = await user.ok(["history", address]);
    assert.match(shown, /> Add VAT\nAnswer:\n> Added\..*> Now refunds/s);
    assert.doesNotMatch(shown, /Another/);
  }
  const { address, conversations } = await user.json(["history", "claude/billing", "--latest"]);
  assert.deepEqual([address, conversations[0].turns.length], ["claude/billing", 1]);
  await user.fails(["history", "claude/biling"], /no session.*did you mean "claude\/billing"/);
  await user.fails(["history", "cursor/web"], /cannot read.*tincan ask cursor\/web/);
  await user.fails(["ask", "cursor", "Go on", "--context", "nobody"], /no session/);
  await user.fails(["ask", "cursor", "Go on", "--context", ""], /no session/);

  await billing[Symbol.asyncDispose]();
  await eventually(async () => (await user.who()).length === 1);
  const request = await user.ask("cursor/web", "Take over", "--context", "claude/billing");
  assert.equal(request.body, "Take over");
  assert.match(
    await digestOf(user, request),
    /Folder: ".*\/billing"\nBranch: "main".*> Add VAT\nAnswer:\n> Added\..*> Now refunds.*unfinished/s,
  );
});

Deno.test("a digest is bounded, and keeps the task and the last answer", async () => {
  await using user = desk();
  const [billing, web] = [await user.claude("billing"), await user.open("web")];
  const long = "語\x1b\n".repeat(2000);
  const turns = Array.from({ length: 60 }, (_, n) => [`Step ${n} ${long}`, `Done ${n} ${long}`]);
  writeTurns(user, "billing", billing.sessionId, turns);
  const message = { to: "cursor/web", message: "Go on", context: "claude", wait_seconds: 0.1 };
  await billing.text("ask", message);
  await web.text("check_inbox", {});
  const dir = `${user.home}/.tincan/home/attachments/cursor`;
  const [{ name }] = Deno.readDirSync(dir);
  assert.ok(Deno.statSync(`${dir}/${name}`).size <= 8192);
  assert.match(
    Deno.readTextFileSync(`${dir}/${name}`),
    /> Step 0 .*more turns.*> Step 59 .*> Done 59 /s,
  );
});

Deno.test("a session that never joined is found by its folder, and questions need no service", async () => {
  await using user = desk();
  const write = (n, folder, prompt, minutes) =>
    writeRows(codex.path(`${user.home}/.codex`, uuid(n)), [
      codex.meta({ cwd: `${user.repository(folder)}/src` }),
      ...codex.turn(prompt, "Done.", { at: recently(minutes) }),
    ]);
  write(1, "billing", "Move to Postgres", 90 * 24 * 60);
  write(2, "web", "Centre the logo", 5);
  writeTurns(user, "shop", uuid(3), [["Tune MySQL", "Tuned."]]);
  const { stdout, stderr } = await user.run(["history", "codex/billing"]);
  assert.match(stdout, /> Move to Postgres/);
  assert.match(stderr, /newest Codex conversation there/);

  const site = {
    agent: "codex",
    name: "site",
    app: "codex",
    access: "read",
    added_at: recently(9),
  };
  writeFile(`${user.home}/.tincan/workspaces/codex+site.json`, {
    ...site,
    dir: `${user.home}/web`,
  });
  assert.match(await user.ok(["history", "codex/site"]), /> Centre the logo/);

  const prompts = async (...args) =>
    (await user.json(["history", ...args])).conversations.map(({ turns }) => turns[0].prompt);
  assert.deepEqual(await prompts("--search", "mysql tune"), ["Tune MySQL"]);
  assert.deepEqual(await prompts("--search", "logo mysql tune"), ["Tune MySQL", "Centre the logo"]);
  assert.deepEqual(await prompts("Postgres or MySQL?"), ["Tune MySQL"]);
  assert.deepEqual(await prompts("What did I ask 90 days ago?"), ["Move to Postgres"]);
});

Deno.test("another agent's turn is marked, and a digest names the edited files", async () => {
  await using user = desk();
  const billing = await user.claude("billing");
  const input = { file_path: "/src/kiln/vat.ts" };
  writeRows(`${user.home}/.claude/projects/-src-billing/${billing.sessionId}.jsonl`, [
    claude.user("Add VAT"),
    claude.row("assistant", {
      message: { id: "a", content: [{ type: "tool_use", id: "t", name: "Edit", input }] },
    }),
    claude.said("Added."),
    claude.user(
      "Another Claude session sent a message:\n[tincan 5e6f] codex/web asks (id 1a2b3c4d):\n> Which rate?",
      {
        isMeta: true,
        origin: { kind: "peer" },
      },
    ),
    claude.said("A fifth."),
  ]);
  const marked = /Asked at .*> Add VAT.*Mail from codex\/web at \S+\n> Which rate.*A fifth/s;
  assert.match(await user.ok(["history", "claude/billing"]), marked);
  await user.open("web");
  const digest = await digestOf(user, await user.ask("cursor", "Go on", "--context", "claude"));
  assert.match(digest, marked);
  assert.match(digest, /Edited, newest first: "vat.ts"/);
});
