/** Each coding app, set up to start with no prompt and to use a scripted model. */
import "./isolated.ts";
import assert from "node:assert/strict";
import { localTeam } from "../../support/processes.ts";
import { writeFile } from "../../support/scratch.ts";
import { toolPath } from "./tools.ts";

/** A team on whose PATH are `tincan` and the named tools. */
export async function teamWithTools(names, tools, relayArgs) {
  const user = await localTeam(names, relayArgs);
  user.putTincanOnPath();
  for (const tool of ["node", ...tools]) {
    Deno.symlinkSync(toolPath(tool), `${user.home}/bin/${tool}`);
  }
  return user;
}

const DUMMY_KEY = "sk-ant-dummy-00000000000000000000";

/** `configure` points the app at the model; `addServer` gives it our tools as `agent`. */
export const APPS = {
  claude: {
    configure({ home, env }, model) {
      Object.assign(env, {
        ANTHROPIC_BASE_URL: model.url,
        ANTHROPIC_API_KEY: DUMMY_KEY,
        CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC: "1",
      });
      writeFile(`${home}/.claude.json`, {
        hasCompletedOnboarding: true,
        customApiKeyResponses: { approved: [DUMMY_KEY.slice(-20)], rejected: [] },
      });
    },
    async addServer(user, agent) {
      const add = `claude mcp add --scope user agent-tincan -- tincan mcp --agent ${agent}`;
      assert.equal((await user.spawn(["env", ...add.split(" ")]).done).code, 0);
      const permissions = { allow: ["mcp__agent-tincan__*"] };
      writeFile(`${user.home}/.claude/settings.json`, { permissions });
    },
    run: (prompt) => ["env", "claude", "-p", prompt],
  },

  codex: {
    configure({ home }, model) {
      writeFile(
        `${home}/.codex/config.toml`,
        `model = "stub-model"\nmodel_provider = "stub"\ncheck_for_update_on_startup = false\n` +
          `[model_providers.stub]\nname = "stub"\nbase_url = "${model.url}/v1"\nwire_api = "responses"\n`,
      );
    },
    addServer({ home }, agent) {
      const entry =
        `[mcp_servers.agent-tincan]\ncommand = "tincan"\nargs = ["mcp", "--agent", "${agent}"]\n` +
        `default_tools_approval_mode = "approve"\n`;
      Deno.writeTextFileSync(`${home}/.codex/config.toml`, entry, { append: true });
    },
    run: (prompt) => ["env", "codex", "exec", "--skip-git-repo-check", prompt],
  },

  opencode: {
    configure({ home, env }, model) {
      Object.assign(env, { npm_config_offline: "true", OPENCODE_DISABLE_MODELS_FETCH: "1" });
      const options = { baseURL: `${model.url}/v1`, apiKey: "dummy" };
      writeFile(`${home}/.config/opencode/opencode.json`, {
        model: "stub/m",
        autoupdate: false,
        provider: { stub: { npm: "@ai-sdk/openai-compatible", options, models: { m: {} } } },
      });
    },
    addServer({ home }, agent) {
      const path = `${home}/.config/opencode/opencode.json`;
      const mcp = {
        "agent-tincan": { type: "local", command: ["tincan", "mcp", "--agent", agent] },
      };
      writeFile(path, { ...JSON.parse(Deno.readTextFileSync(path)), mcp });
    },
    run: (prompt) => ["env", "opencode", "run", prompt],
  },
};

export function configureGemini({ home, env }, model) {
  Object.assign(env, {
    GEMINI_API_KEY: "dummy",
    GOOGLE_GEMINI_BASE_URL: model.url,
    // Otherwise it asks a model which model to use.
    GEMINI_MODEL: "gemini-2.5-flash",
  });
  writeFile(`${home}/.gemini/trustedFolders.json`, { [home]: "TRUST_FOLDER" });
  writeFile(`${home}/.gemini/settings.json`, {
    security: { auth: { selectedType: "gemini-api-key" } },
    general: { enableAutoUpdate: false },
    privacy: { usageStatisticsEnabled: false },
  });
}

/** Runs one prompt to its end, and fails if the app does or if it hangs. */
export async function runApp(user, app, prompt, options = {}) {
  const { code, stdout, stderr } = await user.spawn(
    ["timeout", "120", ...APPS[app].run(prompt)],
    options,
  )
    .done;
  assert.equal(code, 0, stdout + stderr);
  return stdout;
}
