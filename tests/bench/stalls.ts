/** The longest that each background job keeps a relay from answering, on a large store. */
import assert from "node:assert/strict";
import { startTeam } from "../support/team.ts";
import { body, diskDir, median, oncePerRun, timed } from "./measuring.ts";
import { multiply } from "./multiply.ts";
import { HOUR } from "../../protocol/duration.ts";

const [STORED, OPEN] = [1_000_000, 10_000];

/** A socket is served only when the event loop comes round, so a late timer is a waiting caller. */
async function longestStall(job) {
  const busyMs = () => parseInt(Deno.readTextFileSync("/proc/thread-self/schedstat")) / 1e6;
  let last = { at: performance.now(), busy: busyMs() };
  let [longest, longestBusy] = [0, 0];
  const tick = () => {
    const now = { at: performance.now(), busy: busyMs() };
    longest = Math.max(longest, now.at - last.at);
    // The rest of a stall is the disk, or a host that has paused the machine.
    longestBusy = Math.max(longestBusy, now.busy - last.busy);
    last = now;
  };
  const timer = setInterval(tick, 1);
  const ms = await timed(job);
  tick();
  clearInterval(timer);
  console.error(
    `  longest stall ${longest.toFixed(1)} ms, on the processor ${longestBusy.toFixed(1)} ms, ` +
      `in ${(ms / 1000).toFixed(1)} s`,
  );
  return longest;
}

async function until(isDone) {
  while (!isDone()) await new Promise((resume) => setTimeout(resume, 20));
}

const trial = oncePerRun(async () => {
  let notices = 0;
  const log = (event, { about } = {}) => notices += Number(event === "queued" && Boolean(about));
  const policy = { rateLimit: 0, queueLimit: Infinity };
  await using team = await startTeam(["ada", "bo", "cy", "di"], {
    policy,
    log,
    scratch: diskDir(),
  });
  const { ada, bo, cy, admin, clock } = team;
  const { id } = await ada.ask("bo", body());
  await bo.reply(id, body());
  await ada.get(`/v1/requests/${id}`);
  await admin.get("/v1/search?q=nightly");
  await team.restart(() => {
    multiply(team.dir, STORED, clock.now(), { withAudit: true, withIndex: true });
    using file = Deno.openSync(`${team.dir}/relay.db`);
    file.syncSync();
  });

  const ids = [];
  const callMs = async () => {
    const times = [];
    for (let n = 0; n < 200; n++) {
      times.push(
        await timed(async () => (await bo.ask("cy"), await bo.poll("taker=nothing-here"))),
      );
    }
    return median(times);
  };
  await callMs();
  const unburdened = await callMs();
  while (ids.length < OPEN) {
    const sent = await Promise.all(Array.from({ length: 100 }, () => ada.ask("bo", body())));
    ids.push(...sent.map(({ id }) => id));
  }

  const stalls = {};
  const measure = async (name, job) => {
    console.error(name);
    stalls[name] = await longestStall(job);
  };
  const search = async (agent, word) =>
    assert.equal((await agent.get(`/v1/search?q=${word}`)).status, 200);
  await measure("indexing 10,000 messages", () => search(admin, "x"));
  const largest = [
    "a" + "\u0316\u0301".repeat(65_000),
    Array.from({ length: 52_000 }, (_, n) => (n + 50_000).toString(36)).join(" "),
    Array.from({ length: 87_000 }, (_, n) => String.fromCodePoint(0x4e00 + n % 20_000)).join(""),
  ];
  for (const text of largest) await cy.reply((await ada.ask("cy", text)).id, text);
  await measure("indexing the largest messages", () => search(admin, "a"));
  // With fewer chains, only their own part of the index would be searched.
  for (let n = 0; n < 21; n++) {
    await Promise.all(Array.from({ length: 100 }, () => team.di.ask("cy", "x")));
  }
  await measure("a search that passes over a million matches", () => search(team.di, "night"));
  await measure("audit-verify", async () => {
    assert.equal((await admin.get("/v1/admin/audit/verify")).body.ok, true);
  });
  await measure("the roster, a peek and the dashboard", async () => {
    for (
      const look of [() => admin.get("/v1/agents"), () => bo.poll("peek=1"), () => admin.get("/ui")]
    ) {
      await look();
      await new Promise((resume) => setTimeout(resume, 5));
    }
  });
  for (let at = 0; at < OPEN; at += 100) await Promise.all(ids.slice(at, at + 100).map(bo.claim));
  const burdened = await callMs();
  console.error(
    `a send and a poll: ${unburdened.toFixed(2)} ms, ${burdened.toFixed(2)} ms with the claims`,
  );
  await measure("10,000 lapses, each with its notice", async () => {
    await clock.jump(HOUR);
    await until(() => notices >= OPEN + 600);
  });
  await measure("forget", async () => {
    assert.equal((await admin.post(`/v1/admin/requests/${ids[0]}/forget`)).status, 200);
  });
  await measure("rename", async () => {
    assert.equal((await admin.post("/v1/admin/rename", { name: "ada", to: "al" })).status, 200);
  });
  await measure("remove", async () => {
    assert.ok((await admin.post("/v1/admin/remove", { name: "bo" })).body.cancelled >= OPEN);
  });
  return { longest: Math.max(...Object.values(stalls)), claims: burdened / unburdened };
});

export const stallFigures = [{
  name: "Longest stall by any job, with a million stored and 10,000 open requests",
  unit: "ms",
  target: 50,
  runs: 1,
  measure: async (run) => (await trial(run)).longest,
}, {
  name: "A send and a poll with 10,000 unanswered claims, against none",
  unit: "times as long",
  target: 1.5,
  runs: 1,
  measure: async (run) => (await trial(run)).claims,
}];
