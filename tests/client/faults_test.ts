import assert from "node:assert/strict";
import { MINUTE, SECOND } from "../../protocol/duration.ts";
import { ask, checkOn } from "../../client/operations/ask.ts";
import { takeMail } from "../../client/operations/take_mail.ts";
import { waitForMail } from "../../wake/commands/wait.ts";
import { namesInDir } from "../../host/files.ts";
import { UnreadClaims } from "../../client/context.ts";
import { startTeam } from "../support/team.ts";

const draft = { to: ["bo"], body: "once", key: "k" };
const asking = { waitMs: 0, ifUnsure: "use the same key" };
const shown = () => Promise.resolve();

/** A network on which the first call to each path takes effect but its answer is lost. */
function losingFirstAnswers(transport) {
  const seen = new Set();
  return async (path, init) => {
    const response = await transport(path, init);
    if (seen.has(path)) return response;
    seen.add(path);
    throw new TypeError("connection reset");
  };
}

/** Runs the clock until the work ends. */
async function finish({ clock }, work, step = 250) {
  let done = false;
  const settled = Promise.allSettled([work]).then(() => done = true);
  while (!done) await clock.jump(step);
  await settled;
  return work;
}

Deno.test("lost answers duplicate nothing and delay nothing", async () => {
  await using team = await startTeam();
  const [ada, bo] = [team.ada.session(losingFirstAnswers), team.bo.session(losingFirstAnswers)];
  const { request } = await finish(team, ask(ada, draft, asking, shown));
  const mail = await finish(team, takeMail(bo, { until: 0 }, shown));
  assert.deepEqual(mail.requests.map(({ id, claimed }) => [id, claimed]), [[request.id, true]]);
  await finish(team, bo.client.reply(request.id, { body: "done" }));
  assert.equal((await team.ada.poll("replies=keep")).replies.length, 1);

  await finish(team, ada.client.cancel((await team.ada.ask("bo")).id));
});

Deno.test("a send is not repeated to a relay that would queue it twice", async () => {
  await using team = await startTeam();
  const oldRelay = (transport) =>
    losingFirstAnswers((path, init) => transport(path.replace("capabilities", "unknown"), init));
  const sending = finish(team, ask(team.ada.session(oldRelay), draft, asking, shown));
  await assert.rejects(sending, (error) => error.details.hint === "use the same key");
});

async function firstLineOf(answering) {
  const response = await answering;
  for await (const line of response.body) return new Response(new Blob([line]).stream(), response);
}

Deno.test("an ask that was stored is pending, not failed, when the relay then goes away", async () => {
  await using team = await startTeam();
  const ada = team.ada.session((transport) => (path, init) =>
    path.startsWith("/v1/send")
      ? firstLineOf(transport(path, init))
      : Promise.reject(new TypeError("reset"))
  );
  const result = await finish(team, ask(ada, draft, { ...asking, waitMs: 20 * SECOND }, shown));
  assert.equal(result.status, "queued");
  assert.match(ada.warnings[0], /sent, but could not wait/);
});

Deno.test("a poll for an app is on record before it claims, in case its process is killed", async () => {
  await using team = await startTeam();
  await team.ada.ask("bo");
  const unreadClaims = new UnreadClaims(`${team.dir}/bo.json`);
  let atPoll;
  const bo = team.bo.session((transport) => (path, init) => {
    atPoll = namesInDir(unreadClaims.dir);
    return transport(path, init);
  });
  await takeMail({ ...bo, unreadClaims }, { until: 0, taker: "one-poll", awaitsApp: true }, shown);
  assert.deepEqual([atPoll, namesInDir(unreadClaims.dir)], [["one-poll"], []]);
});

Deno.test("mail is marked only after it has been shown", async () => {
  await using team = await startTeam();
  await team.cy.reply((await team.bo.ask("cy")).id);
  const notify = await team.ada.ask("bo", "fyi", { kind: "notify" });
  const unseen = async () => (await team.bo.poll("peek=1&replies=keep"))?.replies.length ?? 0;
  await takeMail(team.bo.session(), { until: 0 }, async () => {
    assert.deepEqual([await team.ada.statusOf(notify.id), await unseen()], ["delivered", 1]);
  });
  assert.deepEqual([await team.ada.statusOf(notify.id), await unseen()], ["claimed", 0]);
});

const WAYS_TO_READ = {
  ask: (ada, show) => ask(ada, draft, asking, show),
  get: (ada, show, id) => checkOn(ada, id, { until: 0 }, show),
  inbox: (ada, show) => takeMail(ada, { until: 0 }, show),
};
for (const [way, read] of Object.entries(WAYS_TO_READ)) {
  Deno.test(`${way} shows a reply before it is acknowledged`, async () => {
    await using team = await startTeam();
    const ada = team.ada.session();
    const { id } = await team.ada.ask("bo", "once", { idempotency_key: "k" });
    await team.bo.reply(id);
    const isUnseen = async () => Boolean(await team.ada.poll("peek=1&replies=keep"));

    await assert.rejects(read(ada, () => Promise.reject(new Error("no reader")), id), /no reader/);
    assert.equal(await isUnseen(), true);
    await read(ada, async (shown) => {
      assert.match(JSON.stringify(shown), /"body":"done"/);
      // Long enough for an acknowledgement that had been started to arrive.
      await new Promise((resume) => setTimeout(resume, 50));
      assert.equal(await isUnseen(), true);
    }, id);
    assert.equal(await isUnseen(), false);
  });
}

Deno.test("a reader that stalls past its lease does not get what another has taken", async () => {
  await using team = await startTeam();
  await team.ada.ask("bo");
  let rival;
  const stalling = team.bo.session((transport) => async (path, init) => {
    if (path.includes("/claim")) {
      await team.clock.jump(2 * MINUTE);
      rival = await takeMail(team.bo.session(), { until: 0 }, shown);
    }
    // As when the poll was too old to claim.
    return transport(path.replace("claim=1", ""), { ...init, signal: undefined });
  });
  const late = await takeMail(stalling, { until: 0 }, shown);
  assert.deepEqual([late.requests[0].claimed, rival.requests[0].claimed], [false, true]);
  assert.match(late.requests[0].claim_error, /another session/);
});

Deno.test("a wait outlasts a long outage with few calls, and ends when its agent is removed", async () => {
  await using team = await startTeam();
  const outageEnd = team.clock.now() + 20 * MINUTE;
  const troubles = [502, 403, 407, 500, 200];
  let calls = 0;
  const bo = team.bo.session((transport) => (path, init) => {
    if (team.clock.now() >= outageEnd) return transport(path, init);
    const status = troubles[calls++];
    if (!status) return Promise.reject(new TypeError("reset"));
    return Promise.resolve(new Response("<h1>proxy</h1>", { status }));
  });
  const { id } = await team.ada.ask("bo");
  assert.ok(await finish(team, waitForMail(bo, { until: Infinity }, shown), SECOND));
  assert.equal(await team.ada.statusOf(id), "claimed");
  assert.ok(calls > 20 && calls < 100, `${calls} calls`);

  const waiting = assert.rejects(waitForMail(bo, { until: Infinity }, shown), /not a joined agent/);
  await team.admin.post("/v1/admin/remove", { name: "bo" });
  await waiting;
});
