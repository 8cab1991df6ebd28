import assert from "node:assert/strict";
import { MINUTE } from "../../protocol/duration.ts";
import { rosterText } from "../../client/text/listings.ts";
import { LOCAL_CALLER } from "../../relay/caller.ts";
import { Room } from "../../relay/room/room.ts";
import { requestStanding } from "../../relay/team/standing.ts";
import { connectMcp } from "../support/mcp_client.ts";
import { account, localTeam } from "../support/processes.ts";
import { startTeam, writeWakeSettings } from "../support/team.ts";

const HOOK = { method: "webhook", url: "http://hook.test/s3cret" };

/** What the asker, the roster and the page each say. */
async function told(team, id) {
  const page = (await team.admin.get("/ui")).text;
  return {
    asker: (await team.ada.get(`/v1/requests/${id}`)).body.why,
    roster: rosterText((await team.ada.get("/v1/agents")).body, "ada", team.clock.now()),
    page: page.slice(page.indexOf("<main")).replace(/<[^>]*>/g, "").replace(/\s+/g, " "),
  };
}

function hookedTeam(fetch) {
  const prepare = (dir) => writeWakeSettings(dir, { bo: HOOK });
  return startTeam(["ada", "bo"], { network: { fetch }, prepare });
}

Deno.test("a wake in flight has not failed, for anyone who looks", async () => {
  const answer = Promise.withResolvers();
  await using team = await hookedTeam(() => answer.promise);
  const { id } = await team.ada.ask("bo");
  await team.clock.pass(5000, 1000);
  for (const text of Object.values(await told(team, id))) {
    assert.match(text, /bo is being woken by webhook/);
    assert.doesNotMatch(text, /failed|needs you/i);
  }
  answer.resolve(new Response("", { status: 401 }));
  await team.clock.pass(2000, 1000);
  for (const text of Object.values(await told(team, id))) assert.match(text, /failed.*HTTP 401/i);
});

Deno.test("an agent that is at work has not stopped listening", async () => {
  await using team = await startTeam(["ada", "bo"]);
  const first = await team.ada.ask("bo");
  await team.bo.poll("wake=wait");
  await team.bo.claim(first.id);
  const { id } = await team.ada.ask("bo");
  await team.clock.jump(3 * MINUTE);
  for (const text of Object.values(await told(team, id))) {
    assert.match(text, /bo is busy with another request/);
    assert.doesNotMatch(text, /stopped|needs you/i);
  }
  await team.bo.reply(first.id);
  await team.clock.jump(MINUTE);
  assert.doesNotMatch((await told(team, id)).page, /stopped|needs you/i);
  await team.clock.jump(10 * MINUTE);
  for (const text of Object.values(await told(team, id))) assert.match(text, /stopped listening/);
});

Deno.test("a lapsed claim does not hide a failed wake", async () => {
  await using team = await hookedTeam(() => Promise.resolve(new Response("", { status: 404 })));
  const { id } = await team.ada.ask("bo");
  await team.bo.poll();
  await team.bo.claim(id);
  await team.clock.jump(31 * MINUTE);
  await team.clock.pass(15_000, 1000);
  const { asker, page } = await told(team, id);
  for (const text of [asker, page]) assert.match(text, /failed .*HTTP 404.*claim lapse 1 time/);
  assert.match(page, /tincan wake test bo/);
});

const commandsIn = (fix) => fix.match(/(?<=`)tincan [^`]+(?=`)/g) ?? [];

async function paste(user, commands, options) {
  for (const command of commands) {
    const { code, stdout, stderr } = await user.shell(command, options);
    assert.equal(code, 0, `${command}\n${stdout}${stderr}`);
  }
}

Deno.test("every command in a team's fixes works when it is pasted", async () => {
  const names = ["first", "ada", "hooked", "stopped", "plain", "crashes", "asks"];
  await using user = await localTeam(names);
  await using receiver = Deno.serve(
    { hostname: "127.0.0.1", port: 0, onListen() {} },
    () => new Response("{}"),
  );
  await user.relay.stop();
  const url = `http://127.0.0.1:${receiver.addr.port}/`;
  writeWakeSettings(user.stateDir, { hooked: { ...HOOK, url } });

  // The same state under a clock that can leap.
  const team = await startTeam([], {
    scratch: { path: user.stateDir, [Symbol.dispose]() {} },
    network: { fetch: () => Promise.resolve(new Response("", { status: 401 })) },
  });
  const as = (name) => team.as(LOCAL_CALLER, name);
  await as("stopped").poll("wake=wait");
  const asked = {};
  for (const name of names.slice(2)) asked[name] = (await as("ada").ask(name)).id;
  await as("crashes").claim(asked.crashes);
  await as("asks").claim(asked.asks);
  await as("asks").reply(asked.asks, "Which?", { status: "needs_input" });
  await team.clock.jump(31 * MINUTE);
  await team.clock.pass(15_000, 1000);
  await as("crashes").poll("peek=1");
  const page = (await team.admin.get("/ui")).text;
  await team[Symbol.asyncDispose]();

  const commands = page.match(/(?<=<code>)tincan [^<]+/g).map((one) =>
    one.replaceAll("&#39;", "'")
  );
  assert.deepEqual(
    new Set(commands.map((one) => one.split(" ")[1])),
    new Set(["wake", "doctor", "onboard", "log", "answer"]),
  );
  await user.startRelay();
  user.putTincanOnPath();
  await paste(user, new Set(commands));
  assert.match(await user.ok(["inbox", "--agent", "asks"]), /your answer/);
});

Deno.test("so does every command in a room's, from any folder", async () => {
  await using user = account();
  const project = `${user.home}/my project`;
  Deno.mkdirSync(project);
  const inRoom = (args) => user.json([...args, "--room", project]);
  await inRoom(["send", "bo", "look", "--as", "ada"]);
  await user.run(["ask", "cy", "tidy up", "--wait", "0", "--as", "ada", "--room", project]);
  const [{ id }] = (await inRoom(["inbox", "--as", "cy"])).requests;
  await inRoom(["reply", id, "Which?", "--needs-input", "--as", "cy"]);

  using room = await Room.open(`${project}/.tincan`);
  const later = { ...room.mailbox, clock: { now: () => Date.now() + 11 * MINUTE } };
  const commands = room.mailbox.store.overview.openRequests(9)
    .map((seq) => room.mailbox.store.requests.withSeq(seq))
    .flatMap((row) => commandsIn(requestStanding(later, row).fix));
  assert.deepEqual(commands.map((one) => one.split(" ")[1]), ["recv", "answer"]);
  await paste(user, commands);
  assert.equal(room.mailbox.store.requests.withId(id).status, "queued");
});

Deno.test("and at home", async () => {
  await using user = account();
  await using asker = await connectMcp(user, ["--app", "gemini"]);
  await asker.text("ask", { to: "@owner", message: "tidy up?", wait_seconds: 0.1 });
  const [{ id }] = (await user.json(["inbox"])).requests;
  await user.ok(["reply", id, "Which?", "--needs-input"]);

  using room = await Room.open(`${user.home}/.tincan/home`);
  const later = { ...room.mailbox, home: {}, clock: { now: () => Date.now() + 11 * MINUTE } };
  const status = () => room.mailbox.store.requests.withId(id);
  await paste(user, commandsIn(requestStanding(later, status()).fix));
  assert.equal(status().status, "queued");
});
