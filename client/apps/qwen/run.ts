/** Qwen Code over ACP. Its `ask` rules outrank whatever its user has allowed. */
import { join } from "../../../host/pathname.ts";
import { readConfigFile } from "../../setup/config_file.ts";
import { valueAt, withValue } from "../../setup/key_path.ts";
import { MCP_SERVER_NAME } from "../../setup/mcp_entry.ts";
import { acpSupport } from "../acp/run.ts";
import { actionOf } from "../acp/tool_calls.ts";
import { settingsFiles } from "./paths.ts";

const FILE_TOOLS = ["read_file", "grep_search", "glob", "edit", "write_file"];
const CORE_TOOLS = [...FILE_TOOLS, "run_shell_command", "web_fetch", "todo_write"];
/** These escape the list of core tools, and would work where tincan is not asked. */
const OTHER_TOOLS =
  ("agent skill exec workflow create_sub_session team_create send_message monitor " +
    "enter_worktree exit_worktree enter_plan_mode exit_plan_mode ask_user_question artifact " +
    "record_artifact image_gen cron_create loop_wakeup list_agents").split(" ");

export const run = acpSupport({
  label: "Qwen Code",
  program: "qwen",
  signIn: "run `qwen` and use /auth",
  unsafeOptions: /^(-y$|--(yolo|approval-mode|bare|safe-mode|core-tools))/,
  sessionVariables: /^QWEN_CODE(_SESSION_ID)?$/,
  resumeCommand: (id) => ["qwen", "--resume", id],
  mode: (offered) => offered.find((mode) => mode === "default"),
  stopsAtRefusal: true,
  launch({ args, server }, scratch) {
    // The lists of all its settings files are joined, so the lowest will do.
    const defaults = readConfigFile(settingsFiles().defaults) ?? {};
    const keyPath = ["permissions", "ask"];
    const ask = [valueAt(defaults, keyPath) ?? [], FILE_TOOLS, "run_shell_command", "web_fetch"]
      .flat();
    const file = join(scratch, "system-defaults.json");
    Deno.writeTextFileSync(file, JSON.stringify(withValue(defaults, keyPath, ask)));
    const mcpServers = { [MCP_SERVER_NAME]: { ...server, alwaysLoadTools: true } };
    const options = [
      "--approval-mode=default",
      `--core-tools=${CORE_TOOLS}`,
      `--exclude-tools=${OTHER_TOOLS}`,
      `--allowed-mcp-server-names=${MCP_SERVER_NAME}`,
      `--mcp-config=${JSON.stringify({ mcpServers })}`,
    ];
    return {
      command: ["qwen", "--acp", ...options, ...args],
      env: { QWEN_CODE_SYSTEM_DEFAULTS_PATH: file },
    };
  },
  action(action, call) {
    const name = call._meta?.toolName;
    return typeof name === "string" ? actionOf({ ...call, name }) : action;
  },
});
