/** opencode over ACP. It asks about little by default, so a plugin adds an agent that asks. */
import { pathToFileURL } from "node:url";
import JSON5 from "json5";
import { isObject } from "../../../host/json_file.ts";
import { join } from "../../../host/pathname.ts";
import { MCP_SERVER_NAME } from "../../setup/mcp_entry.ts";
import { acpSupport } from "../acp/run.ts";
import { TINCAN_TOOLS } from "../acp/tool_calls.ts";
import PLUGIN from "./run_plugin.js" with { type: "text" };

/** Only the plugin defines it, so no turn starts without the plugin. */
const AGENT = "tincan-run";

const ASKING = ["read", "glob", "grep", "edit", "bash", "webfetch", "external_directory"];
const FREE = ["todowrite", "skill", ...TINCAN_TOOLS.map((name) => `${MCP_SERVER_NAME}_${name}`)];
const PERMISSION = Object.fromEntries([
  ["*", "deny"],
  ...ASKING.map((tool) => [tool, "ask"]),
  ...FREE.map((tool) => [tool, "allow"]),
]);

export const run = acpSupport({
  label: "opencode",
  program: "opencode",
  signIn: "run `opencode auth login`",
  unsafeOptions: /^--(auto|pure|dangerously)/,
  sessionVariables: /^OPENCODE(_PID)?$/,
  resumeCommand: (id) => ["opencode", "--session", id],
  mode: (offered) => offered.find((mode) => mode === AGENT),
  launch({ args, server, env }, scratch) {
    const plugin = join(scratch, "plugin.js");
    Deno.writeTextFileSync(plugin, PLUGIN);
    const config = JSON5.parse(env.OPENCODE_CONFIG_CONTENT || "{}");
    config.plugin = [...config.plugin ?? [], pathToFileURL(plugin).href];
    const entry = {
      type: "local",
      command: [server.command, ...server.args],
      environment: server.env,
    };
    const forPlugin = {
      agent: AGENT,
      permission: PERMISSION,
      server: { [MCP_SERVER_NAME]: entry },
    };
    return {
      command: ["opencode", "acp", ...args],
      env: {
        OPENCODE_CONFIG_CONTENT: JSON.stringify(config),
        TINCAN_OPENCODE: JSON.stringify(forPlugin),
      },
    };
  },
  action(action, { rawInput }) {
    // It asks before it leaves the folder, and then again about the step itself.
    const { parentDir, directories } = isObject(rawInput) ? rawInput : {};
    if (action.kind === "other" && (parentDir ?? directories)) {
      return { ...action, kind: "read", paths: action.paths.filter((path) => path !== parentDir) };
    }
    return { ...action, command: action.command?.replace(/^true; /, "") };
  },
});
