/** Gemini CLI over ACP, with a policy that outranks whatever its user has allowed. */
import { stringify } from "smol-toml";
import { ifPresent, namesInDir } from "../../../host/files.ts";
import { dirname, join } from "../../../host/pathname.ts";
import { shortPath } from "../../../host/paths.ts";
import { readConfigFile, readSetting } from "../../setup/config_file.ts";
import { MCP_SERVER_NAME } from "../../setup/mcp_entry.ts";
import { holds } from "../acp/bounds.ts";
import { acpSupport, type Variables } from "../acp/run.ts";
import { TINCAN_TOOLS } from "../acp/tool_calls.ts";
import { geminiDir } from "./paths.ts";
import { IS_WINDOWS } from "../../../host/build.ts";

const SYSTEM_DIR = Deno.build.os === "darwin"
  ? "/Library/Application Support/GeminiCli"
  : IS_WINDOWS
  ? "C:\\ProgramData\\gemini-cli"
  : "/etc/gemini-cli";

/** Later rules win. It keeps its own reading tools inside the folders that it is given. */
const RULES = [
  { toolName: "*", decision: "deny" },
  {
    toolName: ["read_file", "list_directory", "glob", "grep_search", "write_todos", "update_topic"],
    decision: "allow",
  },
  { toolName: TINCAN_TOOLS.map((name) => `mcp_${MCP_SERVER_NAME}_${name}`), decision: "allow" },
  { toolName: ["write_file", "replace", "web_fetch"], decision: "ask_user" },
  // With no pattern, it would run the commands that it takes for safe without asking.
  { toolName: "run_shell_command", argsPattern: "command", decision: "ask_user" },
].map((rule, index) => ({ ...rule, priority: 900 + index }));

export const run = acpSupport({
  label: "Gemini CLI",
  program: "gemini",
  signIn: "run `gemini` and sign in, or set GEMINI_API_KEY",
  unsafeOptions: /^(-y$|--(yolo|approval-mode|admin-policy))/,
  sessionVariables: /^GEMINI_CLI$/,
  resumeCommand: (id) => ["gemini", "--resume", id],
  mode: (offered) => offered.find((mode) => mode === "default"),
  problems({ dir, args }, env) {
    const isManaged = namesInDir(join(SYSTEM_DIR, "policies")).some((name) =>
      name.endsWith(".toml")
    ) ||
      setting(env, "adminPolicyPaths") !== undefined;
    if (isManaged) {
      return [
        "Gemini CLI has an administrator's policy here, so tincan cannot limit it. Use another app",
      ];
    }
    if (args.includes("--skip-trust") || isTrusted(dir, env)) return [];
    return [
      `Gemini CLI does not trust ${shortPath(dir)}, and so would drop tincan's tools. ` +
      `Run \`gemini\` there and trust the folder, or add ${
        JSON.stringify(dir)
      }: "TRUST_FOLDER" to ` + shortPath(trustFile(env)),
    ];
  },
  launch({ args, readable }, scratch) {
    const policy = join(scratch, "policy.toml");
    Deno.writeTextFileSync(policy, stringify({ rule: RULES }));
    const options = [
      `--admin-policy=${policy}`,
      `--allowed-mcp-server-names=${MCP_SERVER_NAME}`,
      ...readable.map((dir) => `--include-directories=${dir}`),
    ];
    return { command: ["gemini", "--acp", ...options, ...args] };
  },
  action(action, { content }) {
    if (action.kind !== "execute") return action;
    // Its title is the command, and a note says where that runs.
    const [note = ""] = content?.flatMap((part) =>
      part.type === "content" && part.content.type === "text" ? part.content.text : []
    ) ?? [];
    const isAtTop = note.startsWith("[current working directory ");
    return {
      ...action,
      command: action.title,
      cwd: isAtTop ? "." : /^\[in ([^\]]*)\][^\]]*$/.exec(note)?.[1] ?? "/",
    };
  },
});

function setting(env: Variables, ...keyPath: string[]): unknown {
  const system = env.GEMINI_CLI_SYSTEM_SETTINGS_PATH || join(SYSTEM_DIR, "settings.json");
  return readSetting({ file: system, keyPath }) ??
    readSetting({ file: join(geminiDir(env.GEMINI_CLI_HOME), "settings.json"), keyPath });
}

const trustFile = (env: Variables): string =>
  env.GEMINI_CLI_TRUSTED_FOLDERS_PATH ||
  join(geminiDir(env.GEMINI_CLI_HOME), "trustedFolders.json");

/** As Gemini CLI decides it: by its variable, or else by the longest rule that covers the folder. */
function isTrusted(dir: string, env: Variables): boolean {
  const forced = env.GEMINI_CLI_TRUST_WORKSPACE;
  if (forced === "true" || forced === "false") return forced === "true";
  if (setting(env, "security", "folderTrust", "enabled") === false) return true;
  const real = (path: string): string => ifPresent(() => Deno.realPathSync(path)) ?? path;
  const [rule] = Object.entries(readConfigFile(trustFile(env)) ?? {})
    .filter(([path, level]) =>
      holds(real(level === "TRUST_PARENT" ? dirname(path) : path), real(dir))
    )
    .sort(([a], [b]) => b.length - a.length);
  return rule !== undefined && rule[1] !== "DO_NOT_TRUST";
}
