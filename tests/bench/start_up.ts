/** Whole processes of the built executable, against starting an empty script. */
import assert from "node:assert/strict";
import { idIn } from "../home/support.ts";
import { account } from "../support/processes.ts";
import { executable } from "./executable.ts";
import {
  againstEmptyScript,
  body,
  medianSteps,
  oncePerRun,
  stepEmptyScript,
  succeed,
} from "./measuring.ts";

const ROUNDS = 15;

const OPENING = [
  {
    id: 1,
    method: "initialize",
    params: {
      protocolVersion: "2025-06-18",
      capabilities: {},
      clientInfo: { name: "bench", version: "1" },
    },
  },
  { method: "notifications/initialized" },
  { id: 2, method: "tools/list" },
].map((message) => `${JSON.stringify({ jsonrpc: "2.0", ...message })}\n`).join("");

/** Times `mcp` with those flags up to its list of tools, as the step `mcp`. */
export async function stepToolList({ home, env }, step, command) {
  const [tincan, ...args] = command;
  const pipes = { stdin: "piped", stdout: "piped" };
  await using _ = await step("mcp", async () => {
    const server = new Deno.Command(tincan, { args, cwd: home, clearEnv: true, env, ...pipes })
      .spawn();
    await server.stdin.getWriter().write(Buffer.from(OPENING));
    let output = "";
    for await (const text of server.stdout.pipeThrough(new TextDecoderStream())) {
      output += text;
      if (/"inputSchema".*\n/.test(output)) return server;
    }
    throw new Error(`no tools were listed: ${output}`);
  });
}

/**
 * The figures of one mailbox. `open` gives an account with `tincan`, the address `to` that its shell
 * writes to, the spawn options `asReader` of a command that runs as that address, and `mcpArgs`.
 */
export function commandFigures(place, open) {
  const trial = oncePerRun(async () => {
    await using user = await open();
    const { tincan, to, asReader, mcpArgs } = user;
    const run = (args, options) => succeed(user, [...tincan, ...args], options);
    return await medianSteps(ROUNDS, async (step) => {
      await stepEmptyScript(user, step);
      await step("who", () => run(["who"]));
      await step("send", () => run(["send", to, body()]));
      const id = idIn(await run(["ask", to, body(), "--wait", "0"]));
      assert.ok((await step("inbox", () => run(["inbox"], asReader))).includes(id));
      await step("reply", () => run(["reply", id, body()], asReader));
      await run(["inbox"]);
      await stepToolList(user, step, [...tincan, "mcp", ...mcpArgs]);
    });
  });
  return [
    ...["who", "send", "inbox", "reply"].map((command) =>
      againstEmptyScript(`tincan ${command} ${place}, whole process`, 2, trial, command)
    ),
    againstEmptyScript(`tincan mcp ${place}, from start to tools/list`, 3.5, trial, "mcp"),
  ];
}

/** An account whose agents have joined a `--local` relay of the built executable. */
export async function builtTeam(names, relayFlags = []) {
  await using cleanup = new AsyncDisposableStack();
  const user = cleanup.use(account());
  user.tincan = [await executable()];
  user.restartRelay = async (meanwhile = () => {}) => {
    await user.relay?.stop();
    meanwhile();
    user.relay = user.spawn([
      ...user.tincan,
      "relay",
      "--local",
      "--rate-limit",
      "0",
      ...relayFlags,
    ]);
    user.relay.url = (await user.relay.says(/ready at (.+)\n/))[1];
  };
  await user.restartRelay();
  for (const name of names) await user.join(name, user.relay);
  cleanup.move();
  return user;
}

export const startUpFigures = commandFigures(
  "on a team",
  async () =>
    Object.assign(await builtTeam(["ada", "bo"]), {
      to: "bo",
      asReader: { env: { TINCAN_AGENT: "bo" } },
      mcpArgs: [],
    }),
);
