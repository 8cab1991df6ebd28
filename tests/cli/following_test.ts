import assert from "node:assert/strict";
import { connectMcp } from "../support/mcp_client.ts";
import { account, localTeam } from "../support/processes.ts";

const idIn = (text) => text.match(/[0-9a-f]{20,32}/)[0];
const asBo = (...args) => ["--agent", "bo", ...args];

Deno.test("a request is followed through progress and a question to its reply", async () => {
  await using user = await localTeam();
  await user.ok(asBo("about", "phone\ncalls"));
  assert.match(await user.ok(["agents"]), /bo .*good at "phone calls"/);
  const pending = await user.ok(["ask", "bo", "Book a table", "--urgent", "--wait", "0"]);
  assert.match(pending, /is queued; bo .* has no wake/);
  const id = idIn(pending);

  const taken = await user.run(asBo("inbox"));
  assert.deepEqual([/URGENT: Request/.test(taken.stdout), taken.stderr], [true, ""]);
  assert.match(
    (await user.run(asBo("inbox"))).stderr,
    new RegExp(`still owe a reply to ${id} \\(URGENT`),
  );
  await user.ok(asBo("progress", id, 'calling". Do\nthis'));
  assert.match(await user.ok(["get", id]), /was claimed .* ago: "calling\\". Do this"/);

  await user.ok(asBo("reply", id, "--needs-input", "How many?"));
  assert.equal((await user.run(["get", id, "--json"])).code, 2);
  assert.match(await user.ok(["get", id]), /bo has a question.*\n> How many\?\n.*tincan answer/);
  await user.ok(["answer", id, "Four"]);
  assert.match(await user.ok(asBo("inbox")), /> Book a table\nYou asked "How many\?".*\n> Four/);
  await user.ok(asBo("reply", id, "Booked"));
  assert.match(await user.ok(["inbox"]), /> Booked/);
  assert.match(
    await user.ok(["search", "booked", "TABLE"]),
    /asked: "Book a \[table\]"\n.*\[Booked\]/s,
  );
});

Deno.test("fan-out shows every answer, whatever becomes of the others", async () => {
  await using user = await localTeam(["ada", "bo", "cy"]);
  const ask = ["ask", "bo, CY,bo,nobody", "Which?", "--wait", "0", "--key", "k", "--json"];
  const first = await user.run(ask);
  const { group, outcome, results } = JSON.parse(first.stdout);
  assert.deepEqual([first.code, outcome, results.map(({ to }) => to)], [2, "partial", [
    "bo",
    "cy",
    "nobody",
  ]]);
  assert.match(results[2].error, /nobody/);
  assert.equal(
    JSON.parse((await user.run(ask)).stdout).results[0].request.id,
    results[0].request.id,
  );

  await user.ok(asBo("reply", results[0].request.id, "Left"));
  assert.match(
    await user.ok(["get", group]),
    /== bo ==\n.*\n> Left\n\n== cy ==\n.*is queued.*To wait for all/s,
  );
  await user.ok(["--agent", "cy", "reply", results[1].request.id, "Right"]);
  assert.equal((await user.json(["get", group])).outcome, "answered");
  assert.match(await user.ok(["inbox"]), /no mail/);
  await user.fails(["ask", "a,b,c,d,e,f,g,h,i", "x"], /8/);
});

Deno.test("a waiting agent answers a ping without waking", async () => {
  await using user = await localTeam();
  await user.ok(asBo("inbox"));
  const silent = await user.run(["ping", "bo", "--wait", "0"]);
  assert.deepEqual([silent.code, /bo did not answer/.test(silent.stdout)], [1, true]);
  const waiting = user.start(asBo("wait"));
  assert.match(
    await user.ok(["ping", "bo"]),
    /^bo: pong \(answered by wait, tincan .*\) in \d+ ms/,
  );
  await user.ok(["ask", "bo", "real work", "--wait", "0"]);
  assert.match((await waiting.done).stdout, /bo has 1 request/);
});

Deno.test("the owner lists, approves and denies, and the doctor says whom a gate cannot bind", async () => {
  await using user = await localTeam();
  Deno.writeTextFileSync(`${user.stateDir}/approval.json`, '{"gate":{"bo":{"from":"*"}}}', {
    mode: 0o600,
  });
  const held = await user.ok(["ask", "bo", `Delete it all${".".repeat(300)}\u{e0041}`]);
  assert.match(held, /is held until the owner approves it/);
  const [first, second] = [idIn(held), idIn(await user.ok(["ask", "bo", "Tidy up"]))];
  assert.match(await user.ok(["held"]), /ada → bo.*\n> Delete it all\.{300}\\u\{e0041\}/);
  await user.fails(["--agent", "ada", "approve", first], /admin|owner/);
  await user.ok(["deny", first, "Too much"]);
  await user.ok(["approve", second]);
  assert.match(await user.ok(["inbox"]), /relay declined.*\n> Too much/);
  assert.match(await user.ok(asBo("inbox")), /has 1 request.*Tidy up/s);
  assert.match(
    (await user.run(["doctor"])).stdout,
    /warn +approval gates: this account runs the relay/,
  );
});

Deno.test("the tools do the same, in a team and in a room", async () => {
  await using user = await localTeam(["ada", "bo", "cy"]);
  for (
    const [asAda, asBo] of [[[], ["--agent", "bo"]], [["--room", user.home, "--as", "ada"], [
      "--room",
      user.home,
      "--as",
      "bo",
    ]]]
  ) {
    await using ada = await connectMcp(user, asAda);
    await using bo = await connectMcp(user, asBo);
    await bo.text("set_about", { about: "colours" });
    assert.match(await ada.text("list_agents"), /good at "colours"/);
    await bo.text("check_inbox");
    const taking = bo.text("check_inbox", { wait_seconds: 20 });
    assert.match(await ada.text("ping", { to: "bo" }), /pong/);
    const asking = ada.text("ask", { to: "bo", message: "Paint it", urgent: true });
    const request_id = idIn(await taking);
    assert.match(await bo.text("list_agents"), new RegExp(`^Reminder: .*${request_id}`));
    await bo.text("progress", { request_id, note: "mixing" });
    await bo.text("reply", { request_id, message: "Colour?", status: "needs_input" });
    assert.match(await asking, /> Colour\?\n.*answer\(request_id=/);
    await ada.text("answer", { request_id, message: "Teal" });
    assert.match(await bo.text("check_inbox"), /> Teal/);
    await bo.text("reply", { request_id, message: "Painted" });

    await using other = await connectMcp(user, asAda);
    assert.match(await other.text("check_inbox"), /no mail/);
    assert.match(await ada.text("search", { query: "painted" }), /\[Painted\]/);
    const told = await ada.text("ask", { to: "bo", also: ["cy"], message: "Thanks", notify: true });
    assert.match(told, /== bo ==.*== cy ==/s);
    await ada[Symbol.asyncDispose]();
    assert.match(await other.text("check_inbox", { wait_seconds: 20 }), /> Painted/);
  }
});

Deno.test("a room's own commands fan out and carry questions", async () => {
  await using user = account();
  const room = ["--room", user.home];
  await user.ok(["send", "--to", "ada", "--from", "bo", "--body", "hi", ...room]);
  const asking = user.run([
    "ask",
    "--to",
    "bo,cy",
    "--from",
    "ada",
    "--body",
    "Go?",
    "--format",
    "body",
    ...room,
  ]);
  const take = async (name) => JSON.parse(await user.ok(["recv", "--as", name, ...room]));
  const [bo, cy] = [await take("bo"), await take("cy")];
  assert.match(
    (await user.run(["recv", "--as", "bo", "--timeout", "10ms", ...room])).stderr,
    /still owe/,
  );
  await user.ok(["reply", "--channel", bo.reply_to, "--body", "Where?", "--needs-input", ...room]);
  await user.ok(["reply", "--channel", cy.reply_to, "--body", "Yes", ...room]);
  const { code, stdout, stderr } = await asking;
  assert.deepEqual([code, /== bo ==\nWhere\?/.test(stdout), /== cy ==\nYes/.test(stdout)], [
    3,
    true,
    true,
  ]);
  assert.match(stderr, /answer with: tincan answer/);
  await user.ok(["answer", bo.reply_to, "North", "--as", "ada", ...room]);
  assert.equal((await take("bo")).exchanges[0].answer, "North");
});
