import assert from "node:assert/strict";
import { readLaunches } from "../../client/setup/launch_records.ts";
import { png } from "../support/images.ts";
import { APPS, runApp, teamWithTools } from "./support/coding_apps.ts";
import { answerOneRequest, scriptedModel } from "./support/scripted_model.ts";

async function appOnTeam(app, model) {
  const user = await teamWithTools(["mate", app], [app]);
  APPS[app].configure(user, model);
  await APPS[app].addServer(user, app);
  return user;
}

/** Long, and costly in every way that an app counts: bytes, escapes and lines. */
const LONG_ANSWER = Array.from({ length: 2500 }, (_, n) => n % 9 ? `${n}` : `${n} "é" \\`).join(
  "\n",
);

for (const app of Object.keys(APPS)) {
  Deno.test(`${app} asks a teammate, and its model reads all of a long answer`, async () => {
    await using model = scriptedModel(({ results }) => {
      if (results.length === 0) {
        return { tool: "ask", args: { to: "mate", message: "Count for me." } };
      }
      const [, request_id, offset] =
        results.at(-1).text.match(/request_id=\W+(\w+)\W+offset=(\d+)/) ?? [];
      return offset
        ? { tool: "get_reply", args: { request_id, offset: +offset } }
        : { say: "Read it." };
    });
    await using user = await appOnTeam(app, model);
    const answering = user.json(["wait", "--timeout", "2m"])
      .then(({ requests }) => user.ok(["reply", requests[0].id, "-"], { stdin: LONG_ANSWER }));
    assert.match(await runApp(user, app, "Ask mate to count."), /Read it/);
    await answering;

    const seen = model.turns.at(-1).results.flatMap(({ text }) => text.match(/^> .*/gm) ?? [text]);
    assert.equal(seen.map((line) => line.slice(2)).join("\n"), LONG_ANSWER);
    assert.match(model.turns[0].prompt, /never ask twice/);
    assert.equal(mailIn(await user.json(["inbox", "--agent", app])), 0);
    assert.ok(readLaunches(`${user.configDir}/${app}.json`).some((launch) => launch.called_tool));
  });
}

Deno.test("claude opens a received file, and a long request, without a prompt", async () => {
  await using model = scriptedModel(({ results }) => {
    if (results.length === 0) return { tool: "check_inbox", args: {} };
    const paths = [...results[0].text.matchAll(/(?:saved as|in the file) (\/\S+)/g)];
    const file_path = paths[results.length - 1]?.[1];
    return file_path ? { tool: "Read", args: { file_path } } : { say: "Read them." };
  });
  await using user = await teamWithTools(["mate", "claude"], ["claude"]);
  APPS.claude.configure(user, model);
  await user.ok(["setup", "claude-code", "--allow-tools", "--agent", "claude"]);
  const lines = (last) => `${"a line of some length\n".repeat(1200)}${last}`;
  Deno.writeTextFileSync(`${user.home}/build.log`, lines("end of the log"));
  await user.ok(["send", "claude", lines("end of the text"), "--attach", "build.log"]);
  const cwd = `${user.home}/project`;
  Deno.mkdirSync(cwd);
  await runApp(user, "claude", "Check your inbox.", { cwd });
  const [, text, log] = model.turns.at(-1).results;
  assert.match(text.text, /end of the text/);
  assert.match(log.text, /end of the log/);
});

for (const app of ["claude", "codex"]) {
  Deno.test(`${app} takes a request with an image, and replies with one`, async () => {
    await using model = scriptedModel(answerOneRequest({ message: "Grey.", attach: ["back.png"] }));
    await using user = await appOnTeam(app, model);
    Deno.writeFileSync(`${user.home}/shot.png`, png(100));
    Deno.writeFileSync(`${user.home}/back.png`, png(200));
    await user.ok(["ask", app, "What colour?", "--attach", "shot.png", "--wait", "0"]);
    await runApp(user, app, "Check your inbox.");

    const [{ text, images }] = model.turns.at(-1).results;
    assert.match(text, /> What colour\?/);
    assert.ok(JSON.stringify(images).includes(png(100).toBase64()));
    const [{ reply }] = (await user.json(["inbox"])).replies;
    assert.deepEqual([reply.body, reply.attachments[0].name], ["Grey.", "back.png"]);
  });
}

for (const app of Object.keys(APPS)) {
  Deno.test(`${app} confirms the mail that it reads, so that none comes twice`, async () => {
    await using model = scriptedModel(({ results }) =>
      results.length === 0 ? { tool: "check_inbox", args: {} } : { say: "Read it." }
    );
    await using user = await appOnTeam(app, model);
    const own = (await user.ok(["--agent", app, "ask", "mate", "Well?", "--wait", "0"]))
      .match(/[0-9a-f]{20}/)[0];
    await user.ok(["reply", own, "A reply."]);
    await user.ok(["ask", app, "A notice.", "--notify"]);
    await user.ok(["ask", app, "A request.", "--wait", "0"]);
    await runApp(user, app, "Check your inbox.");
    assert.match(model.turns.at(-1).results[0].text, /A reply.*A notice.*A request/s);
    assert.equal(mailIn(await user.json(["inbox", "--agent", app])), 0);
  });
}

function mailIn({ requests, replies }) {
  return requests.length + replies.length;
}

Deno.test("claude offers the everyday tools without a tool search", async () => {
  await using model = scriptedModel(() => ({ say: "Hello." }));
  await using user = await appOnTeam("claude", model);
  user.env.ENABLE_TOOL_SEARCH = "true";
  await runApp(user, "claude", "Hello.");
  const ours = model.turns[0].tools.flatMap((name) => name.match(/tincan__(.*)/)?.[1] ?? []);
  assert.deepEqual(ours.sort(), [
    "ask",
    "check_inbox",
    "get_reply",
    "list_agents",
    "reply",
    "send",
  ]);
});

Deno.test("claude offers revision 2026-07-28, then takes the handshake that a channel needs", async () => {
  await using model = scriptedModel(() => ({ say: "Hello." }));
  await using user = await teamWithTools(["claude"], ["claude"]);
  APPS.claude.configure(user, model);
  const tapped = "tee -a sent | tincan mcp --channel | tee -a answered";
  const add = ["claude", "mcp", "add", "--scope", "user", "agent-tincan", "--", "sh", "-c", tapped];
  assert.equal((await user.spawn(["env", ...add]).done).code, 0);
  await runApp(user, "claude", "Hello.");
  const read = (name) => Deno.readTextFileSync(`${user.home}/${name}`);
  assert.match(read("sent"), /"server\/discover".*"initialize".*"tools\/list"/s);
  assert.match(read("answered"), /"protocolVersion":"2025-11-25".*"claude\/channel":\{\}/);
});
