import assert from "node:assert/strict";
import { SECOND } from "../../protocol/duration.ts";
import { assertRefused, machine, startTeam } from "../support/team.ts";

/** bo has joined on `worker-1`, which has since gone offline. */
async function teamAfterLoss(names = ["bo"]) {
  const tailnet = { isOnline: () => Promise.resolve(false) };
  const team = await startTeam(["ada"], {
    network: { isNodeOnline: (id) => tailnet.isOnline(id) },
  });
  for (const name of names) team[name] = await team.join(name, "worker-1");
  await team.clock.jump(SECOND);
  team.rebuilt = (name, agent, more) =>
    team.as(machine(name, false, { id: "node-new", createdAt: team.clock.now(), ...more }), agent);
  return Object.assign(team, { tailnet });
}

Deno.test("a rebuilt machine carries on as its agent, with its mail, and it is audited", async () => {
  await using team = await teamAfterLoss();
  const { id } = await team.ada.ask("bo");
  const rebuilt = team.rebuilt("worker");
  const [mail] = await Promise.all([rebuilt.poll(), rebuilt.get("/v1/whoami")]);
  assert.equal(mail.requests[0].id, id);
  assert.equal(team.logged.filter(({ event }) => event === "rebind").length, 1);
  assertRefused(await team.bo.get("/v1/whoami"), 403, "not_joined");
});

Deno.test("another name, another owner, a tag or an older node is no rebuild", async () => {
  await using team = await teamAfterLoss();
  const neighbourSince = team.clock.now();
  await team.clock.jump(SECOND);
  await team.bo.poll();
  await team.restart();
  await team.clock.jump(SECOND);
  for (
    const [name, more] of [
      ["worker-one", {}],
      ["worker-1-2", {}],
      ["worker-2", { login: "guest@example.com" }],
      ["worker-2", { login: "" }],
      ["worker-2", { createdAt: neighbourSince }],
      ["worker-2", { createdAt: undefined }],
    ]
  ) assertRefused(await team.rebuilt(name, "bo", more).get("/v1/whoami"), 403, "not_joined");
  assert.equal((await team.rebuilt("worker-2", "bo").get("/v1/whoami")).status, 200);
});

Deno.test("the old machine must be known to be offline", async () => {
  await using team = await teamAfterLoss();
  const whoami = () => team.rebuilt("worker-2").get("/v1/whoami");
  team.tailnet.isOnline = (id) => Promise.resolve(id === "node-worker-1");
  assert.equal(
    (await whoami()).body.error,
    'worker-2: "bo" is still bound to worker-1, which is online: not a joined agent',
  );
  team.tailnet.isOnline = () => Promise.reject(new Error("no daemon"));
  assertRefused(await whoami(), 503, "tailscale_unavailable");
});

Deno.test("several agents come over one by one, each by name", async () => {
  await using team = await teamAfterLoss(["bo", "cy"]);
  const whoami = (agent) => team.rebuilt("worker-1", agent).get("/v1/whoami");
  assertRefused(await whoami(), 403, "several_agents");
  assert.equal((await whoami("cy")).body.name, "cy");
  assertRefused(await whoami(), 403, "several_agents");
  assertRefused(await whoami("ada"), 403, "not_joined");
  assert.equal((await whoami("bo")).body.name, "bo");
});
