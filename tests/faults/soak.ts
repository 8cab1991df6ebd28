/**
 * `deno task soak [minutes]`: a relay, `listen` with a command and a workspace, and `mcp` on the team
 * and at home, under a steady light load. The relay is restarted often at first and then left up, so
 * that a leak in it has time to show too. Linux only.
 */
import assert from "node:assert/strict";
import { MINUTE } from "../../protocol/duration.ts";
import { executable } from "../bench/executable.ts";
import { idIn } from "../home/support.ts";
import { onRequest, reply } from "../runs/support.ts";
import { fakeAcpAgent } from "../support/fake_acp_agent.ts";
import { connectMcp } from "../support/mcp_client.ts";
import { account, localTeam, TINCAN } from "../support/processes.ts";
import { writeFile } from "../support/scratch.ts";

const lengthMs = Number(Deno.args[0] ?? 20) * MINUTE;
const RESTARTS = 16;
/** The share of the run in which the relay is restarted. */
const RESTARTING = 0.4;
const SAMPLES = 240;
const PAUSE_MS = 250;
/** One in this many asks goes to the listener, which starts its command and a run by turns. */
const LISTENER_EVERY = 40;
const ALLOWED_GROWTH = { mib: 8, descriptors: 2 };
/** Catches a process that swelled before the first measure, and then stayed so. */
const MAX_MIB = 64;
/** Until then V8 is still compiling a session's code, and its memory rises and falls by 30 MiB. */
const WARM_UP_EXCHANGES = 9000;

const pause = (ms) => new Promise((resume) => setTimeout(resume, ms));
const median = (values) => values.toSorted((a, b) => a - b)[values.length >> 1];

function usageOf(pid) {
  const kib = Deno.readTextFileSync(`/proc/${pid}/status`).match(/RssAnon:\s+(\d+)/)[1];
  return { mib: kib / 1024, descriptors: [...Deno.readDirSync(`/proc/${pid}/fd`)].length };
}

// From source, V8 doubles its space for new objects a few times, which would look like a leak.
TINCAN.splice(0, TINCAN.length, await executable());

await using user = await localTeam(["ada", "bo", "cy"], ["--rate-limit", "0"]);
user.putTincanOnPath();
const answerAll =
  `for id in $(tincan inbox | grep -oE '[0-9a-f]{20}' | sort -u); do tincan reply $id done; done`;
const app = fakeAcpAgent(`${user.home}/app`, { turns: [onRequest("x", reply("done"))] });
writeFile(`${user.home}/billing/README`, "");
await user.ok([
  "workspace",
  "add",
  "billing",
  "billing",
  "--agent",
  "cy",
  "--app",
  "acp",
  "--",
  ...app.command,
]);
const listener = user.start(["listen", "--agent", "cy", "--exec", answerAll]);
await using ada = await connectMcp(user, ["--channel", "--agent", "ada"]);
await using bo = await connectMcp(user, ["--channel", "--agent", "bo"]);

// An account of its own, since a session would also take the mail of the account's agent on the team.
await using homeUser = account();
async function openSession(folder) {
  const cwd = `${homeUser.home}/${folder}`;
  Deno.mkdirSync(cwd);
  const session = await connectMcp({ ...homeUser, cwd }, ["--app", "cursor"]);
  // A call is answered only once the server has joined.
  await session.text("list_agents", {});
  return session;
}
await using web = await openSession("web");
await using docs = await openSession("docs");

const pids = () => ({
  relay: user.relay.child.pid,
  listen: listener.child.pid,
  "mcp, asking": ada.client.transport.pid,
  "mcp, answering": bo.client.transport.pid,
  "mcp at home, asking": web.pid,
  "mcp at home, answering": docs.pid,
});

const message = "x".repeat(500);

async function exchange(asker, to, answerer) {
  const asking = asker.text("ask", { to, message });
  const request_id = idIn(await answerer.text("check_inbox", { wait_seconds: 20 }));
  await answerer.text("reply", { request_id, message: "done" });
  assert.match(await asking, /done/);
}

for (let count = 0; count < WARM_UP_EXCHANGES; count++) {
  await Promise.all([exchange(ada, "bo", bo), exchange(web, "cursor/docs", docs)]);
}

const startedAt = performance.now();
const progress = () => (performance.now() - startedAt) / lengthMs;
const samples = [];
const counts = { exchanges: 0, exchangesAtHome: 0, restarts: 0 };
const forListener = [];

async function keepAsking() {
  while (progress() < 1) {
    if (counts.exchanges++ % LISTENER_EVERY === 0) {
      const to = forListener.length % 2 ? "cy/billing" : "cy";
      forListener.push(idIn(await ada.text("ask", { to, message, wait_seconds: 1 })));
    } else await exchange(ada, "bo", bo);
    await pause(PAUSE_MS);
  }
}

async function keepAskingAtHome() {
  for (; progress() < 1; counts.exchangesAtHome++) {
    await exchange(web, "cursor/docs", docs);
    await pause(PAUSE_MS);
  }
}

async function keepRestartingAndSampling() {
  while (progress() < 1) {
    if (counts.restarts < RESTARTS && progress() > (counts.restarts + 1) * RESTARTING / RESTARTS) {
      await user.relay.stop(counts.restarts++ % 2 ? "SIGTERM" : "SIGKILL");
      user.relay = await user.startRelay(["--local", "--rate-limit", "0"]);
    }
    await pause(lengthMs / SAMPLES);
    const usage = Object.entries(pids()).map(([name, pid]) => [name, usageOf(pid)]);
    samples.push({ at: progress(), ...Object.fromEntries(usage) });
    if (samples.length % 12 === 0) console.error(JSON.stringify({ ...counts, ...samples.at(-1) }));
  }
}

await Promise.all([keepAsking(), keepAskingAtHome(), keepRestartingAndSampling()]);

const during = (from, name, what) =>
  median(samples.filter(({ at }) => at >= from && at < from + 0.15).map((s) => s[name][what]));
const rows = Object.keys(pids()).flatMap((name) =>
  Object.keys(ALLOWED_GROWTH).map((what) => ({
    name,
    what,
    // Each process is first given time to warm up.
    early: Math.round(during(name === "relay" ? 0.6 : 0.2, name, what)),
    late: Math.round(during(0.85, name, what)),
  }))
);
console.log({ ...counts, runs: app.events("prompt").length });
console.table(rows);
for (const id of forListener) {
  assert.match(await ada.text("get_reply", { request_id: id, wait_seconds: 20 }), /done/);
}
assert.deepEqual(rows.filter(({ what, early, late }) => late - early > ALLOWED_GROWTH[what]), []);
assert.deepEqual(rows.filter(({ what, late }) => what === "mib" && late > MAX_MIB), []);
