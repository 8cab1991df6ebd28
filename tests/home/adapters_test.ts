import assert from "node:assert/strict";
import { exists } from "../../host/files.ts";
import { eventually } from "../support/scratch.ts";
import { desk } from "./support.ts";

async function logOf(user, ...args) {
  const lines = (await user.ok(["log", "--json", ...args])).split("\n").filter(Boolean);
  return lines.map((line) => JSON.parse(line))
    .map(({ from, to, state, body }) => `${from}>${to} ${state} ${body}`);
}
const logs = (user, expected, ...args) =>
  eventually(async () => (await logOf(user, ...args)).join("\n") === expected, () => expected);
const peerTools = (user) => user.server("test-app", {}, ["--peers", "--app", "cursor"]);

Deno.test("log tells stored, handed over and read apart, by any of a session's names", async () => {
  await using user = desk();
  const claude = await user.claude("web", { status: "busy" });
  await user.open("billing");
  await user.ok(["send", "cursor/billing", "other"]);
  await user.ok(["name", "reviewer", "claude/web"]);
  await user.ask("claude/web", "Which port?");
  for (const who of ["claude", "claude/web", "Reviewer", "web"]) {
    assert.deepEqual(await logOf(user, who), ["@owner>claude/web stored Which port?"]);
  }
  claude.become("idle");
  await logs(user, "@owner>claude/web handed over Which port?", "claude");
  await claude.read();
  await logs(user, "@owner>claude/web read Which port?", "claude");
  assert.equal((await logOf(user, "@owner")).length, 2);
  assert.match(await claude.text("log", {}), /^.* {2}\(home\) {2}ask: read\n> Which port\?$/m);

  const recorded = Deno.readTextFileSync(`${user.home}/.tincan/messages.jsonl`);
  assert.equal(JSON.parse(recorded).to.name, "claude/web");
  assert.deepEqual(await user.json(["messages"]), { records: [] });
});

Deno.test("send_peer's message comes again after a kill, and only until it is read", async () => {
  await using user = desk();
  const first = await user.claude("web", { status: "busy" });
  const sender = await peerTools(user);
  const { delivered, method, message_id } = await sender.send("web", "Stop", { urgent: true });
  assert.deepEqual([delivered, method], [true, "inbox"]);
  assert.match(await first.pushed(), new RegExp(`Stop\\n\\n<peer_message .*id="${message_id}"`));
  assert.match((await logOf(user)).join("\n"), /^cursor\/\S+>claude\/web handed over Stop$/);
  await first.kill();

  const resumed = await user.claude("web", { sessionId: first.sessionId });
  assert.match(await resumed.read(), /Stop\n\n<peer_message/);
  await eventually(async () => /^\S+ read Stop$/.test((await logOf(user, message_id)).join("\n")));
  assert.match(await resumed.text("check_inbox", {}), /no (new )?mail/i);
  assert.equal(resumed.texts().length, 1);
  const { records } = await user.json(["messages"]);
  assert.deepEqual(records.map(({ text, delivered }) => [text, delivered]), [["Stop", true]]);
});

Deno.test("send_peer reports a hold, and logs the approval", async () => {
  await using user = desk();
  const claude = await user.claude("web");
  const sender = await peerTools(user);
  const sending = sender.send("web", "Deploy");
  await eventually(() => claude.texts().length === 1);
  await claude.report("held");
  const { delivered, held } = await sending;
  assert.deepEqual([delivered, held], [false, true]);
  await claude.read();
  await eventually(async () => (await sender.json("message_log")).records[0].delivered);
});

Deno.test("a room's ask for a name that only a session has goes to home, with a working channel", async () => {
  await using user = desk();
  const claude = await user.claude("web");
  const options = { cwd: claude.cwd };
  const parties = ["--to", "claude", "--from", "orch"];
  const asked = await user.run(["ask", ...parties, "--body", "Port?", "--timeout", "1ms"], options);
  const [, channel] = asked.stdout.match(/^pending channel=(r-\w+)\n$/);
  assert.equal(asked.code, 3);
  assert.match(asked.stderr, /"claude" is unknown in the room .*web\/.tincan, so .* at home/);
  assert.match(await claude.read(), /orch asks.*\n> Port\?/);
  await eventually(async () => (await logOf(user))[0].includes(" read "));

  await user.ok(["reply", "--channel", channel, "--body", "Of what?", "--needs-input"], options);
  const { stderr } = await user.run(["recv", "--as", channel], options);
  const [, id, flags] = stderr.match(/tincan answer (\w+) "<answer>" (.*)/);
  await user.ok(["answer", id, "The API", ...flags.split(" ")], options);
  await user.ok(["reply", "--channel", channel, "--body", "8080"], options);
  assert.equal(await user.ok(["recv", "--as", channel, "--format", "body"], options), "8080\n");
  assert.equal(exists(`${claude.cwd}/.tincan`), false);

  const send = async (...more) => {
    await user.ok(["send", ...parties, "--body", "x", ...more], options);
    return JSON.parse(await user.ok(["log", "--json", "--last", "1"], options)).mailbox;
  };
  assert.deepEqual([await send("--room"), await send()], ["room", "home"]);
  await user.ok(["recv", "--as", "claude"], options);
  assert.equal(await send(), "room");
});

Deno.test("status and each timeout name their room", async () => {
  await using user = desk();
  const room = `${user.home}/.tincan`;
  const soon = ["--timeout", "1ms"];
  const asked = await user.run(["ask", "--to", "a", "--from", "b", "--body", "x", ...soon]);
  const waited = await user.run(["recv", "--as", asked.stdout.match(/r-\w+/)[0], ...soon]);
  for (const { code, stderr } of [asked, waited]) {
    assert.deepEqual([code, stderr.includes(`still open (the room ${room})`)], [3, true]);
  }
  assert.ok((await user.ok(["status"])).includes(`\nRoom: ${room}\n\nDisk use:`));
});
