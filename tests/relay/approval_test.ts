import assert from "node:assert/strict";
import { HOUR } from "../../protocol/duration.ts";
import { machine, startTeam } from "../support/team.ts";

function writeGates(dir, rules, mode = 0o600) {
  const path = `${dir}/approval.json`;
  Deno.writeTextFileSync(path, typeof rules === "string" ? rules : JSON.stringify(rules));
  Deno.chmodSync(path, mode);
}

const decide = (who, id, decision, body) => who.post(`/v1/admin/requests/${id}/${decision}`, body);

Deno.test("the target sees nothing of a held request by any route, until it is approved", async () => {
  await using team = await startTeam();
  const { ada, bo, admin } = team;
  writeGates(team.dir, { gate: { bo: { from: "*" } }, notify: "cy" });
  const file = (await ada.post("/v1/attachments?name=zebra.txt", "zebra")).body;
  const { id, status } = await ada.ask("bo", "wire the zebra money", {
    attachments: [{ id: file.id }],
  });
  assert.equal(status, "held");
  const paths = [
    "/v1/poll?hold=0&peek=1",
    `/v1/requests/${id}`,
    `/v1/trace/${id}`,
    "/v1/search?q=zebra",
    `/v1/attachments/${file.id}`,
  ];
  const reveals = (agent) =>
    Promise.all(paths.map(async (path) => /zebra|"pending"/.test((await agent.get(path)).text)));
  assert.deepEqual(await reveals(bo), paths.map(() => false));
  const [told] = (await team.cy.poll()).requests;
  assert.match(told.body, /is held for approval/);
  assert.doesNotMatch(told.body, /zebra/);

  assert.equal((await decide(ada, id, "approve")).status, 403);
  assert.equal((await decide(team.as(machine("ada-box", true), "ada"), id, "approve")).status, 403);
  assert.equal((await decide(admin, id, "approve")).status, 200);
  assert.deepEqual(await reveals(bo), paths.map(() => true));
});

Deno.test("a gate looks at the whole chain, whichever parent is named", async () => {
  await using team = await startTeam(["ada", "bo", "cy", "di"]);
  const { ada, bo, cy } = team;
  writeGates(team.dir, { gate: { di: { unless: ["ada", "bo"] } } });
  assert.equal((await bo.ask("di")).status, undefined);
  const [trusted, untrusted] = [await ada.ask("bo"), await cy.ask("bo")];
  await bo.claim(untrusted.id);
  assert.equal((await bo.ask("di")).status, "held");
  await bo.claim(trusted.id);
  assert.equal((await bo.ask("di", "hello", { parent_id: trusted.id })).status, "held");
});

Deno.test("a denied or forgotten request ends, and its sender is told", async () => {
  await using team = await startTeam();
  const { ada, bo, admin, clock } = team;
  writeGates(team.dir, { gate: { bo: { from: ["ada"] } } });
  const [denied, forgotten] = [await ada.ask("bo"), await ada.ask("bo")];
  await decide(admin, denied.id, "deny", { reason: "no" });
  await clock.jump(3 * HOUR);
  const { replies: [{ reply }], requests } = await ada.poll("replies=keep");
  assert.deepEqual([reply.from, reply.status, reply.body], ["relay", "declined", "no"]);
  assert.match(requests[0].body, new RegExp(`${forgotten.id}.*expired`));
  assert.equal((await bo.get(`/v1/requests/${denied.id}`)).status, 404);
});

Deno.test("a gate file that cannot be trusted fails closed", async () => {
  await using team = await startTeam();
  const { ada, dir } = team;
  for (const broken of ["{", '{"gates":{"bo":{"from":"*"}}}', '{"gate":{"bo":{}}}']) {
    writeGates(dir, broken);
    assert.equal((await ada.send("bo")).status, 503, broken);
  }
  writeGates(dir, { gate: { bo: { unless: ["ada"] } } }, 0o666);
  assert.equal((await ada.send("bo")).status, 503);
  writeGates(dir, '\ufeff{\r\n "gate": { " Bo": { "unless": ["ADA "] } }\r\n}\r\n');
  assert.deepEqual([(await ada.ask("bo")).status, (await team.cy.ask("bo")).status], [
    undefined,
    "held",
  ]);
  writeGates(dir, "{");
  assert.deepEqual([(await ada.ask("bo")).status, (await ada.ask("cy")).status], [
    "held",
    undefined,
  ]);
});
