import assert from "node:assert/strict";
import { isAlive, lockHolder } from "../../host/processes.ts";
import { fakeAcpAgent } from "../support/fake_acp_agent.ts";
import { eventually } from "../support/scratch.ts";
import { account, localTeam } from "../support/processes.ts";

export const reply = (message, more = {}) => ({
  call: "reply",
  args: { request_id: "$1", message, ...more },
});

/** A turn for the prompt whose last request says that. */
export const onRequest = (words, ...steps) => ({
  when:
    `Request (\\w+) from(?![^]*Request \\w+ from)[^]*> ${words}[^\\n]*\\n(?![^]*You have not answered)`,
  steps,
});

export const onReminder = (...steps) => ({ when: "You have not answered request (\\w+)", steps });

/**
 * An account with a git repository as the workspace `billing`, whose app follows a script.
 * On a team it is bo's, and ada asks. At home there is no relay, and the owner asks.
 */
export async function workshop(turns, { team = false, options = [], script = {}, relayArgs } = {}) {
  const user = team ? await localTeam(["ada", "bo"], relayArgs) : account();
  const dir = `${user.home}/billing`;
  const sh = async (line, cwd = dir) => {
    const { code, stdout, stderr } = await user.shell(line, { cwd });
    assert.equal(code, 0, stderr);
    return stdout.trim();
  };
  await sh(
    "git config --global user.name Test && git config --global user.email test@example.com && " +
      "git init -q -b main billing && git -C billing commit -q --allow-empty -m first",
    user.home,
  );
  const app = fakeAcpAgent(`${user.home}/app`, { turns, ...script });
  const member = team ? ["--agent", "bo"] : [];
  const added = await user.ok(
    [
      "workspace",
      "add",
      "billing",
      dir,
      "--app",
      "acp",
      ...member,
      ...options,
      "--",
      ...app.command,
    ],
  );
  const address = team ? "bo/billing" : "acp/billing";
  const resultOf = async (args) => {
    const { stdout, stderr } = await user.run([...args, "--json"]);
    assert.ok(stdout, stderr);
    return JSON.parse(stdout).result;
  };
  async function listen(...args) {
    const listener = user.start(["listen", "--agent", "bo", ...args]);
    await eventually(async () =>
      (await user.json(["who"])).agents.some((one) =>
        one.address === address && one.state !== "offline"
      )
    );
    await listener.says(/listening/);
    return listener;
  }
  const running = () => app.events("start").map(({ pid }) => pid).filter(isAlive);
  return {
    ...user,
    dir,
    app,
    added,
    address,
    sh,
    listen,
    running,
    listener: team ? await listen() : undefined,
    ask: (text, ...more) => resultOf(["ask", address, text, "--wait", "60s", ...more]),
    followUp: (id, text) => resultOf(["ask", "--continue", id, text, "--wait", "60s"]),
    begin: async (text) => (await resultOf(["ask", address, text, "--wait", "0"])).request.id,
    get: (id, wait = "0") => resultOf(["get", id, "--wait", wait]),
    prompts: () => app.events("prompt").map(({ text }) => text),
    prompted: (count) => eventually(() => app.events("prompt").length >= count),
    /** The log's entries, once that many runs have ended. */
    logAfter: (id, runs = 1) =>
      eventually(async () => {
        const entries = (await user.ok(["log", id, "--json"])).trim().split("\n").map((line) =>
          JSON.parse(line)
        );
        return entries.filter(({ run }) => run?.ended_at).length >= runs && entries;
      }),
    async [Symbol.asyncDispose]() {
      await using _ = user;
      // Home's runner is nobody's child, and would write into a folder that is being deleted.
      const runner = `${user.home}/.tincan/workspaces/acp.runner`;
      const pid = await lockHolder(runner);
      if (pid) Deno.kill(pid, "SIGTERM");
      await eventually(() => !pid || !isAlive(pid));
    },
  };
}
