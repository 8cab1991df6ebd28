/** Every everyday feature, by each way in, in each mailbox. It prints the whole table as it goes. */
import assert from "node:assert/strict";
import { KIB, MAX_BODY_BYTES } from "../../protocol/limits.ts";
import { table } from "../../host/cli/terminal.ts";
import { proxiedClient } from "../../host/proxied_client.ts";
import { connectConnector, gatewayFlags, postCode } from "../support/connector.ts";
import { connectMcp } from "../support/mcp_client.ts";
import { builtDesk } from "./home.ts";
import { body, medianSteps, oncePerRun, succeed } from "./measuring.ts";
import { multiply } from "./multiply.ts";
import { builtTeam } from "./start_up.ts";

const ROUNDS = 3;
const FULL = 100_000;
/** At home these are apps that leave their mail for `inbox`. */
const [ASKER, WORKER] = ["cursor", "vscode"];
const SIZES = { short: body, "256 KB": () => "".padEnd(MAX_BODY_BYTES, body()) };
const ATTACHMENT = "report.bin";

const fill = (dir, file) =>
  multiply(dir, FULL, Date.now(), { withAudit: true, withIndex: true, file });

/** Each gives an account, the flags that make a command or server act as an agent, and a way to fill its store. */
const MAILBOXES = {
  async home() {
    const user = await builtDesk();
    for (const app of [ASKER, WORKER]) await (await user.open("billing", { app })).client.close();
    return Object.assign(user, {
      flags: (name) => ["--here", "--agent", name],
      mcpFlags: (name) => ["--app", name],
      fill: () => fill(`${user.home}/.tincan/home`, "room.db"),
    });
  },
  async room() {
    const user = await builtDesk();
    const flags = (name) => ["--room", user.repository("billing"), "--as", name];
    return Object.assign(user, {
      flags,
      mcpFlags: flags,
      logFlags: ["--room", user.repository("billing")],
      fill: () => fill(`${user.home}/billing/.tincan`, "room.db"),
    });
  },
  async team() {
    const user = await builtTeam([ASKER, WORKER], gatewayFlags());
    const flags = (name) => ["--agent", name];
    return Object.assign(user, {
      flags,
      mcpFlags: flags,
      fill: () => user.restartRelay(() => fill(user.stateDir)),
    });
  },
};

/** An agent that works through commands. Each method gives what it printed. */
function commandsOf(user, name) {
  const run = (args, stdin) =>
    succeed(user, [...user.tincan, ...args, ...user.flags(name)], { stdin });
  return {
    send: (to, text) => run(["send", to, "-"], text),
    ask: (to, text) => run(["ask", to, "-"], text),
    inbox: () => run(["inbox", "--wait", "20s"]),
    reply: (id, text) => run(["reply", id, "-"], text),
    who: () => run(["who"]),
    // A room's log is the same for everyone, and takes no name.
    log: () => succeed(user, [...user.tincan, "log", ...user.logFlags ?? user.flags(name)]),
    search: (words) => run(["search", words]),
    attach: (to) => run(["send", to, "The report.", "--attach", ATTACHMENT]),
    download: (id) => run(["attachment", "get", id, "-o", `${id}.bin`]),
  };
}

/** The same through the tools of a connected MCP client. */
function toolsOf({ call }, files) {
  async function run(tool, args = {}) {
    const { content: [{ text }], isError } = await call(tool, args);
    assert.ok(!isError, text);
    return text;
  }
  return {
    send: (to, message) => run("send", { to, message }),
    ask: (to, message) => run("ask", { to, message }),
    inbox: () => run("check_inbox", { wait_seconds: 20 }),
    reply: (request_id, message) => run("reply", { request_id, message }),
    who: () => run("list_agents"),
    log: () => run("log"),
    search: (query) => run("search", { query }),
    attach: files &&
      ((to) =>
        run("ask", {
          to,
          message: "The report.",
          notify: true,
          attach: [`${files}/${ATTACHMENT}`],
        })),
    download: (id) => run("get_attachment", { id }),
  };
}

/** An ask that waits, and a worker that waits for it. Gives the request's id. */
async function exchange(asker, worker, text, step) {
  const answer = async () => {
    const [id] = (await worker.inbox()).match(/\b[0-9a-f]{8,}\b/);
    await step("reply", () => worker.reply(id, text()));
    return id;
  };
  const [id] = await step("round trip", () => Promise.all([answer(), asker.ask(WORKER, text())]));
  await step("search", () => asker.search("nightly build"));
  return id;
}

async function useEverything(user, asker, worker, text, step) {
  await exchange(asker, worker, text, step);
  await step("send", () => asker.send(WORKER, text()));
  await step("inbox", worker.inbox);
  await step("who", asker.who);
  await step("log", asker.log);
  if (!asker.attach) return;
  await step("attach", () => asker.attach(WORKER));
  const { requests } = JSON.parse(
    await succeed(user, [...user.tincan, "inbox", "--json", ...user.flags(WORKER)]),
  );
  await step("download", () => worker.download(requests[0].attachments[0].id));
}

async function loadDashboard(user, chain, step) {
  using client = proxiedClient({ transport: "unix", path: `${user.stateDir}/admin.sock` });
  for (
    const [name, query] of Object.entries({
      who: "",
      inbox: `chain=${chain}`,
      log: "history",
      search: "q=nightly+build",
    })
  ) {
    await step(name, async () => {
      const response = await fetch(`http://127.0.0.1/ui?${query}`, { client });
      assert.equal(response.status, 200, await response.text());
    });
  }
}

/** For each way into one mailbox and each size, the features' milliseconds. */
async function* timeMailbox(mailbox, store) {
  await using cleanup = new AsyncDisposableStack();
  const user = cleanup.use(await MAILBOXES[mailbox]());
  Deno.writeFileSync(`${user.home}/${ATTACHMENT}`, new Uint8Array(256 * KIB).fill(1));
  const commands = [ASKER, WORKER].map((name) => commandsOf(user, name));
  const untimed = (_, work) => work();
  // The exchange that a full store has copies of.
  const first = await exchange(...commands, body, untimed);
  // At home no session is open yet, so the ask has not waited to read its reply.
  await succeed(user, [...user.tincan, "get", first, ...user.flags(ASKER)]);
  if (store === "full") await user.fill();

  const tools = [];
  for (const name of [ASKER, WORKER]) {
    const server = await connectMcp(
      { ...user, cwd: user.repository?.("billing") },
      user.mcpFlags(name),
    );
    tools.push(toolsOf(cleanup.use(server), user.home));
  }
  const ways = { commands, tools };
  if (mailbox === "team") {
    const { url, code } = await user.json(["connect", "chatgpt"]);
    ways.gateway = [
      toolsOf(cleanup.use(await connectConnector(url, (page) => postCode(page, code)))),
      tools[1],
    ];
  }
  for (const [size, text] of Object.entries(SIZES)) {
    for (const [way, agents] of Object.entries(ways)) {
      const times = await medianSteps(ROUNDS, (step) => useEverything(user, ...agents, text, step));
      yield { mailbox, way, size, store, times };
    }
    if (mailbox !== "team") continue;
    const chain = await exchange(...commands, text, untimed);
    const times = await medianSteps(ROUNDS, (step) => loadDashboard(user, chain, step));
    yield { mailbox, way: "dashboard", size, store, times };
  }
}

const timeAll = oncePerRun(async () => {
  const rows = [];
  for (const mailbox of Object.keys(MAILBOXES)) {
    for (const store of ["empty", "full"]) {
      rows.push(...await Array.fromAsync(timeMailbox(mailbox, store)));
    }
  }
  const features = Object.keys(rows[0].times);
  const lines = rows.map((
    { times, ...row },
  ) => [...Object.values(row), ...features.map((name) => times[name]?.toFixed(0) ?? "")]);
  console.error(table([["In ms", "", "", "", ...features], ...lines]));
  return rows;
});

export const featureFigures = ["commands", "tools", "gateway", "dashboard"].map((way) => ({
  name: `The slowest feature through the ${way}`,
  unit: "ms",
  runs: 1,
  async measure(run) {
    const rows = (await timeAll(run)).filter((row) => row.way === way);
    return Math.max(...rows.flatMap(({ times }) => Object.values(times)));
  },
}));
