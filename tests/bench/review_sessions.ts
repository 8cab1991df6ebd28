/**
 * `review_sessions.ts DIR RUNS`, in namespaces of its own: opens Claude Code and Codex in one
 * account with DIR/tincan and in another with hcom, and prints how long each review took.
 */
import { setTimeout as pause } from "node:timers/promises";
import { shellLine } from "../../host/programs.ts";
import { APPS } from "../real/support/coding_apps.ts";
import { answering, ROUNDS } from "../real/support/review.ts";
import { newsIn, scriptedModel } from "../real/support/scripted_model.ts";
import { endProcessesOf, openTerminal, trustedProject } from "../real/support/terminals.ts";
import { toolPath } from "../real/support/tools.ts";
import { eventually, writeFile } from "../support/scratch.ts";
import { accountOnDisk, succeed } from "./measuring.ts";

const [dir, runs] = Deno.args;
const PROMPT = "Have Codex review the rounding fix";
const END_TURN = { say: "Done." };
/** So that nothing is left over from one review when the next begins. */
const REST_MS = 1000;

await using cleanup = new AsyncDisposableStack();

/** An account with both apps and `program`, each app with a model whose `act` a review sets. */
function developer(program, path) {
  const user = accountOnDisk(cleanup, dir);
  const [author, reviewer] = [1, 2].map(() => {
    const model = cleanup.use(scriptedModel((turn) => model.act(newsIn(turn))));
    model.act = () => END_TURN;
    return model;
  });
  cleanup.defer(() => endProcessesOf(user));
  Deno.mkdirSync(`${user.home}/bin`);
  Deno.symlinkSync(path, `${user.home}/bin/${program}`);
  for (const tool of ["node", "claude", "codex"]) {
    Deno.symlinkSync(toolPath(tool), `${user.home}/bin/${tool}`);
  }
  // Codex runs commands in a login shell.
  writeFile(`${user.home}/.profile`, `PATH=${user.env.PATH}\n`);
  APPS.claude.configure(user, author);
  APPS.codex.configure(user, reviewer);
  const cwd = trustedProject(user, "billing");

  const run = (...args) => succeed(user, ["env", program, ...args]);
  /** Starts both apps and gives each a first turn. */
  async function open(...wrapper) {
    const terminals = [];
    for (const app of ["claude", "codex"]) {
      const terminal = await openTerminal(user, cwd, [...wrapper, app]);
      await terminal.type("Good morning");
      await terminal.shows(/Done\./);
      terminals.push(terminal);
    }
    return terminals;
  }
  return { author, reviewer, run, open };
}

async function withTincan() {
  const { run, open, ...models } = developer("tincan", `${dir}/tincan`);
  await run("setup", "--allow-tools");
  return {
    ...models,
    terminals: await open(),
    states: async () => JSON.parse(await run("who", "--json")).agents.map(({ state }) => state),
    idle: "idle",
    ask: (message) => ({ tool: "ask", args: { to: "codex", message } }),
    answer: (message, { news }) => answering(message)(news),
  };
}

async function withHcom() {
  const { run, open, ...models } = developer("hcom", toolPath("hcom"));
  const terminals = await open("hcom");
  const list = async () => JSON.parse(await run("list", "--json"));
  const agents = await list();
  const nameOf = (app) => agents.find(({ tool }) => tool === app).name;
  const [claude, codex] = [nameOf("claude"), nameOf("codex")];
  const send = (from, to, intent, text) =>
    shellLine(["hcom", "send", `@${to}`, "--intent", intent, "--name", from, "--", text]);
  const listen = (name) => ` && hcom listen 60 --name ${name}`;
  /** An agent waits for the other by ending its turn, or else inside `hcom listen`. */
  const way = (listens) => ({
    ...models,
    terminals,
    states: async () => (await list()).map(({ status }) => status),
    idle: "listening",
    ask(text) {
      const command = send(claude, codex, "request", text) + (listens ? listen(claude) : "");
      return { tool: "Bash", args: { command } };
    },
    answer(text, { isLast }) {
      const cmd = send(codex, claude, "inform", text) + (listens && !isLast ? listen(codex) : "");
      return { tool: "exec_command", args: { cmd } };
    },
  });
  return { hcomEndingTurn: way(false), hcomListening: way(true) };
}

let reviews = 0;

/** Milliseconds from the user's Enter until the author's model is given the last answer. */
async function timeReview({ author, reviewer, terminals, states, idle, ask, answer }) {
  // Numbered, so that no text of an earlier review can pass for one of this.
  const numbered = (text) => `${text} (take ${reviews})`;
  reviews++;
  const prompt = numbered(PROMPT);
  const rounds = ROUNDS.map((round) => round.map(numbered));
  const cues = [prompt, ...rounds.map(([, answered]) => answered)];
  let [asked, answered, endedAt] = [0, 0, undefined];
  author.act = (news) => {
    if (!news.includes(cues[asked])) return END_TURN;
    if (asked < rounds.length) return ask(rounds[asked++][0]);
    endedAt ??= performance.now();
    return END_TURN;
  };
  reviewer.act = (news) => {
    if (answered === rounds.length || !news.includes(rounds[answered][0])) return END_TURN;
    const [, text] = rounds[answered++];
    return answer(text, { news, isLast: answered === rounds.length });
  };

  await eventually(async () => String(await states()) === String([idle, idle]));
  await pause(REST_MS);
  const startedAt = await terminals[0].type(prompt);
  try {
    await eventually(() => endedAt, () => `the third answer, after ${asked} questions`);
  } catch (error) {
    for (const terminal of terminals) console.error((await terminal.screen()).trim());
    throw error;
  }
  await eventually(async () => String(await states()) === String([idle, idle]));
  return Math.round(endedAt - startedAt);
}

const ways = { tincan: await withTincan(), ...await withHcom() };
const results = [];
for (let run = 0; run <= Number(runs); run++) {
  const times = {};
  for (const [name, way] of Object.entries(ways)) times[name] = await timeReview(way);
  console.error(run === 0 ? "warm-up" : "review", JSON.stringify(times));
  if (run > 0) results.push(times);
}
console.log(JSON.stringify(results));
