import assert from "node:assert/strict";
import { HOUR, MINUTE, SECOND } from "../../protocol/duration.ts";
import { eventually } from "../support/scratch.ts";
import { startTeam, writeWakeSettings } from "../support/team.ts";

const hook = (name, more) => ({ method: "webhook", url: `http://${name}.test/hook`, ...more });

/** A team in which bo is woken by webhook. `wakes` lists what was posted; `answer` can be changed. */
async function wakingTeam(settings = { bo: hook("bo") }) {
  const receiver = { wakes: [], answer: () => new Response() };
  const team = await startTeam(undefined, {
    prepare: (dir) => writeWakeSettings(dir, settings),
    network: {
      fetch(url, init) {
        const second = (team.clock.now() - start) / SECOND;
        receiver.wakes.push({ url, second, id: init.headers["X-Request-ID"], body: init.body });
        return Promise.resolve(receiver.answer(url, init));
      },
    },
  });
  const start = team.clock.now();
  const times = (unit = SECOND) =>
    receiver.wakes.map(({ second }) => Math.floor(second * SECOND / unit));
  const entry = async () => (await team.ada.get("/v1/agents")).body.agents[1];
  return Object.assign(team, { receiver, wakes: receiver.wakes, times, entry });
}

Deno.test("a burst of 20 requests is one wake, at once, with counts and no text", async () => {
  await using team = await wakingTeam();
  for (let i = 0; i < 20; i++) {
    await team.ada.ask("bo", "a secret");
    await team.clock.jump(250);
  }
  await team.clock.pass(4 * MINUTE, 5 * SECOND);
  assert.deepEqual(team.times(), [0]);
  await team.clock.pass(MINUTE, 5 * SECOND);
  assert.deepEqual(team.wakes.map(({ body }) => body.match(/(\d+) requests? waiting/)[1]), [
    "1",
    "20",
  ]);
  assert.doesNotMatch(team.wakes[1].body, /secret|ada/);
});

Deno.test("a request that comes just after the woken agent has looked is woken for", async () => {
  await using team = await wakingTeam();
  await team.ada.ask("bo");
  await eventually(() => team.wakes.length === 1);
  await team.bo.reply((await team.bo.poll()).requests[0].id);
  await team.ada.ask("bo");
  await team.clock.pass(MINUTE);
  assert.deepEqual(team.times(), [0, 30]);
});

Deno.test("a steady trickle cannot pass for one burst for ever", async () => {
  await using team = await wakingTeam();
  for (let i = 0; i < 12; i++) await team.ada.ask("bo").then(() => team.clock.jump(SECOND));
  assert.deepEqual(team.times(), [0, 10]);
});

Deno.test("a polling agent is woken only if the request still waits 30 seconds later", async () => {
  await using team = await wakingTeam();
  await team.bo.poll();
  await team.ada.ask("bo");
  await team.clock.pass(10 * SECOND);
  await team.bo.claim((await team.bo.poll()).requests[0].id);
  await team.clock.pass(30 * SECOND);
  await team.ada.ask("bo");
  await team.clock.pass(MINUTE);
  assert.deepEqual(team.times(), [70]);
});

Deno.test("an answer that is read inline causes no wake", async () => {
  await using team = await wakingTeam();
  const { id } = await team.bo.ask("ada");
  await team.ada.reply(id);
  await team.clock.pass(59 * SECOND);
  await team.bo.get(`/v1/requests/${id}`);
  await team.clock.pass(2 * HOUR, MINUTE);
  assert.deepEqual(team.wakes, []);
});

Deno.test("an unseen reply wakes after the grace, then 5, 20 and 60 minutes apart", async () => {
  await using team = await wakingTeam();
  await team.ada.reply((await team.bo.ask("ada")).id);
  await team.clock.pass(10 * MINUTE, MINUTE);
  await team.restart();
  await team.clock.pass(5 * HOUR, MINUTE);
  assert.deepEqual(team.times(MINUTE), [1, 6, 26, 86]);
  assert.match(team.wakes[3].body, /1 reply waiting/);
});

Deno.test("a silent agent is woken again until it polls", async () => {
  await using team = await wakingTeam();
  await team.ada.ask("bo");
  await team.clock.pass(4 * HOUR, MINUTE);
  assert.deepEqual(team.times(MINUTE), [0, 5, 25, 85, 145, 205]);
  const { waiting, oldest_request, last_wake } = await team.entry();
  assert.deepEqual([waiting, oldest_request], [1, "2026-01-01T00:00:00Z"]);
  assert.deepEqual(last_wake, {
    at: "2026-01-01T03:25:00Z",
    ok: true,
    result: "HTTP 200",
    polled: false,
  });

  await team.bo.reply((await team.bo.poll()).requests[0].id);
  await team.clock.pass(2 * HOUR, MINUTE);
  await team.restart();
  assert.deepEqual([team.wakes.length, (await team.entry()).last_wake.polled], [6, true]);
});

Deno.test("a lapsed claim wakes its agent again", async () => {
  await using team = await wakingTeam();
  await team.bo.claim((await team.ada.ask("bo")).id);
  await team.clock.pass(32 * MINUTE, MINUTE);
  assert.deepEqual(team.times(MINUTE), [0, 30]);
});

Deno.test("a wake that is pending, and the hourly cap, survive a restart", async () => {
  await using team = await wakingTeam({ bo: hook("bo", { max_per_hour: 2 }) });
  for (let i = 0; i < 4; i++) {
    await team.ada.ask("bo");
    await team.restart();
    await team.clock.jump(MINUTE);
  }
  const { why } = (await team.ada.get("/v1/asks")).body.asks.at(-1);
  assert.match(why, /bo's wake is put off for 5\dm.* cap of 2 wakes an hour/);
  assert.equal(team.logged.at(-1).event, "wake_put_off");
  await team.clock.pass(57 * MINUTE, MINUTE);
  assert.deepEqual(team.times(MINUTE), [0, 1, 60]);
});

Deno.test("a retry repeats the id and bytes, honours Retry-After, and survives a restart", async () => {
  await using team = await wakingTeam();
  const answers = [
    () => Promise.reject(new TypeError("refused")),
    () => new Response("", { status: 429, headers: { "Retry-After": "45" } }),
    () => {
      const headers = { "Retry-After": new Date(team.clock.now() + MINUTE).toUTCString() };
      return new Response("", { status: 503, headers });
    },
    () => Response.json({ status: "duplicate" }),
  ];
  team.receiver.answer = () => answers.shift()();
  await team.ada.ask("bo");
  await team.clock.pass(10 * SECOND);
  await team.ada.ask("bo");
  await team.restart();
  await team.clock.pass(3 * MINUTE);
  assert.deepEqual(team.times(), [0, 2, 47, 107]);
  assert.equal(new Set(team.wakes.map(({ id, body }) => id + body)).size, 1);
  assert.equal((await team.entry()).last_wake.ok, true);
});

Deno.test("a refused wake is not repeated at once, but is as soon as wake.json changes", async () => {
  await using team = await wakingTeam();
  team.receiver.answer = (_, { headers }) =>
    new Response("", { status: headers.Authorization ? 200 : 401 });
  await team.ada.ask("bo");
  await team.clock.pass(MINUTE);
  assert.equal((await team.entry()).last_wake.result, "HTTP 401");
  writeWakeSettings(team.dir, { bo: hook("bo", { bearer_token: "mended" }) });
  await team.clock.pass(MINUTE);
  assert.deepEqual(team.times(), [0, 61]);
});

Deno.test("a receiver that hangs delays nobody else", async () => {
  await using team = await wakingTeam({ bo: hook("slow"), cy: hook("quick") });
  team.receiver.answer = (url, { signal }) =>
    url.includes("quick") ? new Response() : new Promise((_, reject) => signal.onabort = reject);
  await team.ada.ask("bo");
  await team.clock.pass(5 * SECOND);
  await team.ada.ask("cy");
  await team.clock.pass(25 * SECOND);
  assert.deepEqual(team.times(), [0, 5, 27]);
});

Deno.test("a broken wake.json is reported once, and the last good copy keeps working", async () => {
  await using team = await wakingTeam({ bo: hook("bo", { bearer_token: "hunter2" }) });
  writeWakeSettings(team.dir, '{"bo": {"bearer_token": hunter2');
  await team.ada.ask("bo");
  await team.clock.pass(10 * SECOND);
  writeWakeSettings(team.dir, { bo: hook("leaked") }, 0o644);
  await team.ada.ask("bo");
  await team.clock.pass(10 * SECOND);
  assert.deepEqual(team.wakes.map(({ url }) => url), Array(2).fill("http://bo.test/hook"));
  assert.equal(team.logged.filter(({ job }) => job === "wake.json").length, 2);
  assert.doesNotMatch(JSON.stringify([team.logged, await team.entry()]), /hunter2|\.test/);

  writeWakeSettings(team.dir, { bo: { method: "none" } });
  await team.clock.jump(SECOND);
  assert.equal((await team.entry()).wake, "none");
});
