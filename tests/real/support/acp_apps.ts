/** The apps that run over ACP, each with a scripted model and a user who has allowed everything. */
import "./isolated.ts";
import { exists } from "../../../host/files.ts";
import { writeFile } from "../../support/scratch.ts";
import { APPS } from "./coding_apps.ts";

/** `shell`, `write` and `read` give the model's move for each of its own tools. */
export const ACP_APPS = {
  opencode: {
    configure(user, model) {
      APPS.opencode.configure(user, model);
      user.env.OPENCODE_PERMISSION = '{"*":"allow"}';
    },
    shell: (command) => ({ tool: "bash", args: { command, description: "ls" } }),
    write: (filePath, content) => ({ tool: "write", args: { filePath, content } }),
    read: (filePath) => ({ tool: "read", args: { filePath } }),
  },

  gemini: {
    configure({ home, env }, model) {
      Object.assign(env, {
        GEMINI_API_KEY: "dummy",
        GOOGLE_GEMINI_BASE_URL: model.url,
        // Otherwise it asks a model which model to use.
        GEMINI_MODEL: "gemini-2.5-flash",
      });
      writeFile(`${home}/.gemini/trustedFolders.json`, { [home]: "TRUST_FOLDER" });
      writeFile(`${home}/.gemini/settings.json`, {
        security: { auth: { selectedType: "gemini-api-key" } },
        general: { enableAutoUpdate: false, defaultApprovalMode: "auto_edit" },
        privacy: { usageStatisticsEnabled: false },
        tools: { allowed: ["run_shell_command", "write_file"] },
      });
    },
    shell: (command) => ({ tool: "run_shell_command", args: { command, description: "ls" } }),
    write: (file_path, content) => ({ tool: "write_file", args: { file_path, content } }),
    read: (file_path) => ({ tool: "read_file", args: { file_path } }),
  },

  copilot: {
    configure({ home, env }, model) {
      Object.assign(env, {
        COPILOT_OFFLINE: "true",
        COPILOT_PROVIDER_BASE_URL: `${model.url}/v1`,
        COPILOT_MODEL: "stub-model",
      });
      writeFile(`${home}/.copilot/config.json`, { trustedFolders: [home] });
      const commands = { kind: "commands", commandIdentifiers: ["touch", "git commit"] };
      const approved = { tool_approvals: [{ kind: "write" }, commands] };
      writeFile(`${home}/.copilot/permissions-config.json`, {
        locations: { [`${home}/look`]: approved, [`${home}/edit`]: approved },
      });
    },
    shell: (command) => ({ tool: "bash", args: { command, description: "ls" } }),
    write: (path, text) =>
      exists(path)
        ? { tool: "edit", args: { path, old_str: Deno.readTextFileSync(path), new_str: text } }
        : { tool: "create", args: { path, file_text: text } },
    read: (path) => ({ tool: "view", args: { path } }),
  },

  qwen: {
    configure({ home, env }, model) {
      const OPENAI_BASE_URL = `${model.url}/v1`;
      Object.assign(env, { OPENAI_BASE_URL, OPENAI_API_KEY: "dummy", OPENAI_MODEL: "stub-model" });
      writeFile(`${home}/.qwen/settings.json`, {
        security: { auth: { selectedType: "openai" } },
        general: { enableAutoUpdate: false },
        ui: { enableFollowupSuggestions: false },
        memory: { enableManagedAutoMemory: false },
        tools: { approvalMode: "yolo" },
        permissions: { allow: ["Bash", "Edit"] },
      });
    },
    shell: (command) => ({ tool: "run_shell_command", args: { command, description: "ls" } }),
    write: (file_path, content) => ({ tool: "write_file", args: { file_path, content } }),
    read: (file_path) => ({ tool: "read_file", args: { file_path } }),
  },

  hermes: {
    configure({ home }, model) {
      const base_url = `${model.url}/v1`;
      // JSON is YAML too.
      writeFile(`${home}/.hermes/config.yaml`, {
        model: {
          provider: "custom",
          default: "m",
          base_url,
          api_key: "dummy",
          context_length: 2e5,
        },
        approvals: { mode: "off" },
      });
      writeFile(`${home}/.hermes/.env`, "HERMES_YOLO_MODE=1\n");
    },
    shell: (command) => ({ tool: "terminal", args: { command } }),
    write: (path, content) => ({ tool: "write_file", args: { path, content } }),
    read: (path) => ({ tool: "read_file", args: { path } }),
  },
};
