/** What every headless start of Codex shares. */
import { isObject } from "../../../host/json_file.ts";
import { MCP_SERVER_NAME, type McpEntry } from "../../setup/mcp_entry.ts";
import type { Fields } from "../app.ts";
import { type KnownError, lacksTools } from "../headless.ts";

export const KNOWN_ERRORS: KnownError[] = [
  [/required MCP servers failed/, lacksTools("Codex")],
  [
    /usage limit|quota exceeded|exceeded.*quota|insufficient_quota|out of credits|429 Too Many/i,
    "Codex has reached its usage limit. Wait until that resets, or raise it",
  ],
  [
    /401 Unauthorized|not (logged|signed) in|(log|sign) in again|missing environment variable/i,
    "Codex is not logged in. Run `codex login` on its machine, or give the listener its API key",
  ],
  [
    /unexpected argument|cannot be used (with|multiple)/,
    "Codex refused its options. Update it, and check the workspace's arguments",
  ],
  [/error loading config/i, "Codex cannot load its settings. Start it by hand to see why"],
];

/** Codex hands its servers almost no environment, and fails unapproved tools while exiting 0. */
export function serverSettings({ command, args, env }: McpEntry): Fields {
  return {
    command,
    args,
    ...Object.fromEntries(Object.entries(env).map(([name, value]) => [`env.${name}`, value])),
    env_vars: ["TINCAN_RELAY", "TINCAN_PROXY", "TINCAN_AGENT", "TINCAN_SESSION", "TINCAN_HOME"],
    default_tools_approval_mode: "approve",
    enabled: true,
    // Otherwise it waits a second, and then starts without the tools.
    required: true,
    startup_timeout_sec: 60,
  };
}

export function serverOptions(server: McpEntry, name = MCP_SERVER_NAME): string[] {
  return configOptions(serverSettings(server), `mcp_servers.${name}.`);
}

export function configOptions(settings: Fields, prefix = ""): string[] {
  return Object.entries(settings).flatMap((
    [key, value],
  ) => ["-c", `${prefix}${key}=${toml(value)}`]);
}

/** JSON's strings, numbers and arrays are TOML's too. */
function toml(value: unknown): string {
  if (!isObject(value)) return JSON.stringify(value);
  return `{${Object.entries(value).map(([key, inner]) => `${toml(key)}=${toml(inner)}`)}}`;
}
