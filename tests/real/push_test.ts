/** What tincan assumes of Claude Code, Codex and opencode when it puts mail into a session. */
import assert from "node:assert/strict";
import { eventually } from "../support/scratch.ts";
import { APPS, teamWithTools } from "./support/coding_apps.ts";
import { scriptedModel } from "./support/scripted_model.ts";
import { endProcessesOf, openTerminal, trustedProject } from "./support/terminals.ts";

const apps = ["claude", "codex", "opencode"];

/** Answers each ask once. Told to toil, it runs shell commands until an ask stops it. */
function answering({ prompt, results, tools }) {
  const asks = [...prompt.matchAll(/@owner asks \(id (\w+)\)/g)].map(([, id]) => id);
  const unanswered = asks.find((id) => !prompt.includes(`Got ${id}`));
  if (unanswered) {
    return { tool: "reply", args: { request_id: unanswered, message: `Got ${unanswered}` } };
  }
  if (!prompt.includes("Toil away") || prompt.includes("Stop toiling")) {
    return { say: `Done after ${results.length} calls.` };
  }
  if (tools.includes("exec_command")) return { tool: "exec_command", args: { cmd: "sleep 1" } };
  const args = { command: `sleep 1.${results.length}`, description: "Toil" };
  return { tool: tools.includes("Bash") ? "Bash" : "bash", args };
}

Deno.test("pushing into the real Claude Code, Codex and opencode", async (t) => {
  await using model = scriptedModel(answering);
  await using user = await teamWithTools([], apps);
  await using terminals = new AsyncDisposableStack();
  terminals.defer(() => endProcessesOf(user));
  for (const app of apps) APPS[app].configure(user, model);
  const folder = trustedProject(user, "shop");
  await user.ok(["setup", "--allow-tools"]);

  const open = async (app) => terminals.use(await openTerminal(user, folder, [app]));
  const who = async () => (await user.json(["who", "--here"])).agents;
  const shows = (address, state) =>
    eventually(
      async () => (await who()).find((one) => one.address === address && one.state === state),
      `${address} is ${state}`,
    );
  const answers = async (...args) =>
    assert.match(await user.ok(["ask", ...args, "--wait", "60"]), /Got \w+/);

  const terminal = {};
  for (const app of apps) {
    await t.step(
      `${app} answers before its first prompt, and in the middle of a turn`,
      async () => {
        terminal[app] = await open(app);
        await shows(`${app}/shop`, "idle");
        await answers(app, "Which word?");
        await terminal[app].shows(/Done after 1 calls/);

        await terminal[app].type("Toil away");
        await shows(`${app}/shop`, "busy");
        await answers(app, "Stop toiling", "--urgent");
        await shows(`${app}/shop`, "idle");
        assert.match(await user.ok(["who"]), new RegExp(`${app}/shop .*"Toil away"`));
        assert.match(
          await user.ok(["history", `${app}/shop`]),
          /Mail from @owner at \S+\n> Which word\?.*\nAsked at \S+\n> Toil away/s,
        );
      },
    );
  }

  await t.step(
    "each of two Codex terminals in a folder shows its own mail, after /new too",
    async () => {
      const second = await open("codex");
      await shows("codex/shop:2", "idle");
      await terminal.codex.type("/new");
      await eventually(async () => !/codex\/shop.*Toil away/.test(await user.ok(["who"])));
      await shows("codex/shop:1", "idle");
      await answers("codex/shop:1", "For the first");
      await answers("codex/shop:2", "For the second");
      await terminal.codex.shows(/For the first/);
      await second.shows(/For the second/);

      await second.type("/quit");
      await shows("codex/shop", "idle");
    },
  );
});
