import assert from "node:assert/strict";
import { connectMcp } from "../support/mcp_client.ts";
import { account, localTeam } from "../support/processes.ts";
import { writeFile } from "../support/scratch.ts";
import { assertRefused, machine, startTeam } from "../support/team.ts";

Deno.test("only an admin can be @owner, who needs no invite and is not on the roster", async () => {
  await using team = await startTeam();
  const owner = team.as(machine("laptop", true), "@owner");
  const { id, from } = await owner.ask("ada");
  assert.equal(from, "@owner");
  for (const stranger of [machine("ada-box"), machine("unknown")]) {
    assertRefused(await team.as(stranger, "@owner").get(`/v1/requests/${id}`), 403, "not_admin");
  }
  assert.deepEqual((await owner.get("/v1/agents")).body.agents.map(({ name }) => name), [
    "ada",
    "bo",
    "cy",
  ]);
  assertRefused(
    await team.admin.post("/v1/admin/remove", { name: "@owner" }),
    400,
    "not_for_owner",
  );
  await team.restart();
  assert.equal(await team.as({ via: "admin-socket" }, "@owner").statusOf(id), "queued");
});

Deno.test("an agent can ask the owner back, and the owner may take hours to answer", async () => {
  await using team = await startTeam();
  const owner = team.as({ via: "admin-socket" }, "@owner");
  const work = await owner.ask("ada");
  await team.ada.claim(work.id);
  const question = await team.ada.ask("@owner", "May I?");
  assert.equal(question.parent_id, work.id);
  await owner.claim(question.id);
  assert.equal((await owner.ask("ada")).hop, 1);
  await team.clock.jump(3 * 3600_000);
  assert.equal((await owner.reply(question.id, "yes")).late, undefined);
});

Deno.test("a gate treats @owner as a name", async () => {
  await using team = await startTeam();
  writeFile(`${team.dir}/approval.json`, {
    gate: { ada: { unless: [" @Owner"] }, bo: { from: ["@owner"] } },
  });
  const owner = team.as({ via: "admin-socket" }, "@owner");
  const sent = [
    await owner.ask("ada"),
    await team.cy.ask("ada"),
    await owner.ask("bo"),
    await team.cy.ask("bo"),
  ];
  assert.deepEqual(sent.map(({ status }) => status), [undefined, "held", "held", undefined]);
});

Deno.test("use @owner changes the shell, and leaves an app's server as its agent", async () => {
  await using user = await localTeam();
  await user.fails(["use", "cy"], /no agent named "cy"/);
  assert.match(await user.ok(["use", "@Owner"]), /now acts as @owner/);
  const { request } = await user.json(["send", "ada", "hello"]);
  assert.equal(request.from, "@owner");

  await using app = await connectMcp(user, []);
  assert.match(await app.text("check_inbox", {}), /ada has 1 request[^]*from @owner/);
  await app.text("send", { to: "@owner", message: "all done" });
  assert.match(await user.ok(["inbox"]), /@owner has 1 request[^]*all done/);
  await user.ok(["use", "ada"]);
  assert.match(await user.ok(["inbox"]), /^ada has no mail/);
});

Deno.test("on the relay's host, a shell with no agent is @owner, and --socket names the relay", async () => {
  await using host = account();
  const relay = await host.startRelay();
  await using guest = account();
  await guest.ok(["join", (await host.json(["invite", "bo"])).code, "--relay", relay.url]);
  const { stdout } = await guest.run(["ask", "@owner", "May I?", "--wait", "0", "--json"]);
  const { id } = JSON.parse(stdout).result.request;
  assert.match(await host.ok(["inbox"]), /May I/);

  await using other = account();
  await other.ok([
    "reply",
    id,
    "yes",
    "--agent",
    "@owner",
    "--socket",
    `${host.stateDir}/admin.sock`,
  ]);
  assert.match(await guest.ok(["inbox"]), /@owner answered[^]*> yes/);
});

Deno.test("the owner's shell is marked, approves, sees the doctor, and cannot leave for an agent", async () => {
  await using user = await localTeam();
  assert.match(await user.ok(["who"]), /^ada \(you\)/m);
  await user.ok(["use", "@owner"]);
  assert.deepEqual((await user.ok(["who"])).match(/^.*\(you\)/gm), ["@owner (you)"]);
  await user.fails(["leave"], /@owner cannot leave/);
  await user.fails(["about", "all"], /@owner is the person/);

  const owner = ["--agent", "@owner", "--socket", `${user.stateDir}/admin.sock`];
  await user.ok(["gate", "add", "bo"]);
  const asked = await user.ok(["ask", "bo", "hello", "--wait", "0", ...owner]);
  const [next, id] = asked.match(/tincan .* get (\w+) .*/);
  assert.match(next, /--socket/);
  await user.ok(["approve", id, ...owner]);
  assert.match(await user.ok(["doctor", "--agent", "@owner"]), /knows this agent as @owner/);
});

Deno.test("the owner is there at home and in a room before anyone else has been", async () => {
  await using user = account();
  writeFile(`${user.home}/project/notes.txt`, "notes");
  const cwd = `${user.home}/project`;
  const codex = ["--here", "--agent", "codex"];
  const sent = await user.json(["send", "@owner", "hi", "--attach", "notes.txt", ...codex], {
    cwd,
  });
  const get = ["attachment", "get", sent.request.attachments[0].id, "-o", "-"];
  for (const who of [codex, ["--here"], ["--here", "--agent", "@owner"]]) {
    assert.equal(await user.ok([...get, ...who]), "notes");
  }

  const inRoom = await user.ok(["send", "@owner", "hello", "--as", "ada"], { cwd });
  assert.doesNotMatch(inRoom, /never been seen/);
  assert.match(await user.ok(["inbox", "--room", "--agent", "@owner"], { cwd }), /> hello/);
});
