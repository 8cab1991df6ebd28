/** The real apps that are reached through hooks, each in a terminal, after `tincan setup`. */
import "./support/isolated.ts";
import assert from "node:assert/strict";
import { exists } from "../../host/files.ts";
import { account } from "../support/processes.ts";
import { eventually, writeFile } from "../support/scratch.ts";
import { configureGemini } from "./support/coding_apps.ts";
import { scriptedModel } from "./support/scripted_model.ts";
import { endProcessesOf, openTerminal } from "./support/terminals.ts";
import { toolPath } from "./support/tools.ts";

const HOOKED = {
  gemini: {
    shellTool: "run_shell_command",
    flags: [],
    asks: /Allow once/,
    configure: configureGemini,
  },

  copilot: {
    shellTool: "bash",
    flags: ["--allow-tool=agent-tincan"],
    asks: /1\. Yes/,
    configure({ home, env }, model) {
      Object.assign(env, {
        COPILOT_OFFLINE: "true",
        COPILOT_PROVIDER_BASE_URL: `${model.url}/v1`,
        COPILOT_MODEL: "stub-model",
      });
      writeFile(`${home}/.copilot/config.json`, { trustedFolders: [home] });
    },
  },
};

for (const [app, { shellTool, flags, asks, configure }] of Object.entries(HOOKED)) {
  Deno.test(`the real ${app} answers mail in its next turn, and is reached while it works`, async () => {
    let next = ({ prompt, results }) => {
      const request_id = prompt.match(/asks \(id (\w+)\)/)?.[1];
      if (!request_id || results.length > 0) return { say: "Nothing more." };
      return { tool: "reply", args: { request_id, message: "8080" } };
    };
    await using model = scriptedModel((turn) => next(turn));
    await using user = account();
    await using _ = { [Symbol.asyncDispose]: () => endProcessesOf(user) };
    user.putTincanOnPath();
    for (const tool of ["node", app]) Deno.symlinkSync(toolPath(tool), `${user.home}/bin/${tool}`);
    configure(user, model);
    await user.ok(["setup", "--allow-tools"]);
    const cwd = `${user.home}/shop`;
    writeFile(`${cwd}/step.sh`, 'tincan send @owner "From its shell" && touch done');
    await using terminal = await openTerminal(user, cwd, [app, ...flags]);
    const shows = (pattern) => eventually(async () => pattern.test(await user.ok(["who"])));

    await shows(new RegExp(`${app}/shop .*idle .*cannot be woken`));
    const asked = await user.run(["ask", app, "Which port?", "--wait", "0", "--json"]);
    const { id } = JSON.parse(asked.stdout).result.request;
    await terminal.type("Good morning");
    assert.match(await user.ok(["get", id, "--wait", "1m"]), /> 8080/);
    assert.match(model.turns[0].prompt, /Which port/);
    await shows(/idle .*Good morning/);

    const before = model.turns.length;
    next = ({ prompt }) =>
      prompt.includes("Stop now")
        ? { say: "I have stopped." }
        : { tool: shellTool, args: { command: "sh step.sh", description: "One step" } };
    await terminal.type("Keep going");
    await shows(/waiting .*permission.*Keep going/);
    await user.ok(["send", "--urgent", `${app}/shop`, "Stop now"]);
    await terminal.shows(asks);
    await terminal.press("Enter");
    await terminal.shows(/I have stopped/);
    assert.ok(exists(`${cwd}/done`));
    assert.equal(model.turns.length - before, 2);
    assert.match(await user.ok(["inbox"]), new RegExp(`from ${app}/shop.*From its shell`, "s"));
  });
}
