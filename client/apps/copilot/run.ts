/** Copilot CLI over ACP, where it asks about every command and change that is not already approved. */
import { makePrivateDir, namesInDir, writePrivateFile } from "../../../host/files.ts";
import { join } from "../../../host/pathname.ts";
import { MCP_SERVER_NAME } from "../../setup/mcp_entry.ts";
import { acpSupport } from "../acp/run.ts";
import { copilotDir } from "./paths.ts";

const TOOLS = "view grep rg glob create edit apply_patch bash read_bash stop_bash web_fetch".split(
  " ",
);
/** What its user has approved for good, and their own servers. */
const LEFT_OUT = ["permissions-config.json", "mcp-config.json"];

export const run = acpSupport({
  label: "Copilot CLI",
  program: "copilot",
  signIn: "run `copilot login`",
  unsafeOptions:
    /^--(yolo|allow-(all|tool)|config-dir|autopilot|mode(=|$)|assisted-approval|available-tools)/,
  sessionVariables: /^COPILOT_(AGENT_SESSION_ID|CLI)$/,
  resumeCommand: (id) => ["copilot", `--resume=${id}`],
  mode: (offered) => offered.find((mode) => mode.endsWith("#agent")),
  stopsAtRefusal: true,
  launch({ args, server, env }, scratch) {
    // No option makes it ignore a saved approval, so it gets a folder of links to all the rest.
    const users = copilotDir(env.COPILOT_HOME);
    const home = join(scratch, "home");
    for (const dir of [home, join(users, "session-state")]) makePrivateDir(dir);
    for (const name of namesInDir(users).filter((name) => !LEFT_OUT.includes(name))) {
      Deno.symlinkSync(join(users, name), join(home, name));
    }
    // It ignores the servers that ACP gives it.
    const servers = join(scratch, "servers.json");
    const entry = { type: "local", ...server, tools: ["*"] };
    writePrivateFile(servers, JSON.stringify({ mcpServers: { [MCP_SERVER_NAME]: entry } }));
    const options = [
      `--additional-mcp-config=@${servers}`,
      `--available-tools=${[...TOOLS, MCP_SERVER_NAME]}`,
      `--allow-tool=${MCP_SERVER_NAME}`,
      "--disable-builtin-mcps",
    ];
    return {
      command: ["copilot", "--acp", ...options, ...args],
      env: { COPILOT_HOME: home, COPILOT_ALLOW_ALL: "false", COPILOT_ASSISTED_APPROVAL: "false" },
    };
  },
});
