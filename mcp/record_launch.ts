import { type JSONRPCMessage, PROTOCOL_VERSION_META_KEY } from "@modelcontextprotocol/server";
import { explain } from "../protocol/errors.ts";
import { systemClock } from "../host/async.ts";
import { VERSION } from "../host/build.ts";
import { warn } from "../host/cli/terminal.ts";
import { isObject } from "../host/json_file.ts";
import { type Launch, saveLaunch } from "../client/setup/launch_records.ts";
import type { StdioTransport } from "./stdio/stdio_transport.ts";
import { clientNameIn } from "./tool_server.ts";

const MILESTONES = new Map<string, "initialized" | "listed_tools" | "called_tool">([
  ["initialize", "initialized"],
  ["tools/list", "listed_tools"],
  ["tools/call", "called_tool"],
]);

/** Until then the app is waiting for its tools, so the record is not written. */
const STARTING_MS = 100;

/** Keeps a record of how far the app gets with this server. Failing to do so stops nothing. */
export function recordLaunch(transport: StdioTransport, configPath: () => string): void {
  const launch: Launch = {
    started_at: new Date().toISOString(),
    pid: Deno.pid,
    version: VERSION,
    initialized: false,
    listed_tools: false,
    called_tool: false,
  };
  let hasFailed = false;
  let isSaved = false;
  let isStarting = true;
  const save = (): void => {
    if (hasFailed || isSaved) return;
    isSaved = true;
    try {
      saveLaunch(configPath(), launch);
    } catch (error) {
      warn(`this launch is not recorded for \`tincan doctor\`: ${explain(error)}`);
      hasFailed = true;
    }
  };
  transport.onreceive = (message: JSONRPCMessage) => {
    const milestone = "method" in message && MILESTONES.get(message.method);
    if (!milestone || launch[milestone]) return;
    launch[milestone] = true;
    launch.framing = transport.decoder.framing;
    const { clientInfo, _meta } = message.params ?? {};
    // Revision 2026-07-28 has no handshake to wait for.
    if (_meta?.[PROTOCOL_VERSION_META_KEY]) launch.initialized = true;
    const app = isObject(clientInfo) ? clientInfo.name : clientNameIn(_meta);
    if (typeof app === "string") launch.app = app.slice(0, 64);
    isSaved = false;
    if (!isStarting || milestone === "called_tool") save();
  };
  systemClock.after(STARTING_MS, () => {
    isStarting = false;
    save();
  });
  addEventListener("unload", save);
}
