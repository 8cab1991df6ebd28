/**
 * `deno task soak [minutes]`: a relay, `listen` and `mcp` under a steady light load. The relay is
 * restarted often at first and then left up, so that a leak in it has time to show too. Linux only.
 */
import assert from "node:assert/strict";
import { MINUTE } from "../../protocol/duration.ts";
import { connectMcp } from "../support/mcp_client.ts";
import { localTeam } from "../support/processes.ts";

const lengthMs = Number(Deno.args[0] ?? 20) * MINUTE;
const RESTARTS = 16;
/** The share of the run in which the relay is restarted. */
const RESTARTING = 0.4;
const SAMPLES = 240;
const PAUSE_MS = 250;
/** One in this many asks goes to the listener, whose command starts processes. */
const LISTENER_EVERY = 40;
const ALLOWED_GROWTH = { mib: 8, descriptors: 2 };

const pause = (ms) => new Promise((resume) => setTimeout(resume, ms));
const median = (values) => values.toSorted((a, b) => a - b)[values.length >> 1];
const idIn = (text) => text.match(/\b[0-9a-f]{20}\b/)?.[0] ?? assert.fail(`no id in: ${text}`);

function usageOf(pid) {
  const kib = Deno.readTextFileSync(`/proc/${pid}/status`).match(/RssAnon:\s+(\d+)/)[1];
  return { mib: kib / 1024, descriptors: [...Deno.readDirSync(`/proc/${pid}/fd`)].length };
}

await using user = await localTeam(["ada", "bo", "cy"], ["--rate-limit", "0"]);
user.putTincanOnPath();
const answerAll =
  `for id in $(tincan inbox | grep -oE '[0-9a-f]{20}' | sort -u); do tincan reply $id done; done`;
const listener = user.start(["listen", "--agent", "cy", "--exec", answerAll]);
await using ada = await connectMcp(user, ["--channel", "--agent", "ada"]);
await using bo = await connectMcp(user, ["--channel", "--agent", "bo"]);
const pids = () => ({
  relay: user.relay.child.pid,
  listen: listener.child.pid,
  "mcp, asking": ada.client.transport.pid,
  "mcp, answering": bo.client.transport.pid,
});

const startedAt = performance.now();
const progress = () => (performance.now() - startedAt) / lengthMs;
const samples = [];
const counts = { exchanges: 0, restarts: 0 };
const forListener = [];

async function keepAsking() {
  while (progress() < 1) {
    const message = "x".repeat(500);
    if (counts.exchanges++ % LISTENER_EVERY === 0) {
      forListener.push(idIn(await ada.text("ask", { to: "cy", message, wait_seconds: 1 })));
    } else {
      const asking = ada.text("ask", { to: "bo", message });
      const request_id = idIn(await bo.text("check_inbox", { wait_seconds: 20 }));
      await bo.text("reply", { request_id, message: "done" });
      assert.match(await asking, /done/);
    }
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

await Promise.all([keepAsking(), keepRestartingAndSampling()]);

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
console.log(counts);
console.table(rows);
for (const id of forListener) {
  assert.match(await ada.text("get_reply", { request_id: id, wait_seconds: 20 }), /done/);
}
assert.deepEqual(rows.filter(({ what, early, late }) => late - early > ALLOWED_GROWTH[what]), []);
