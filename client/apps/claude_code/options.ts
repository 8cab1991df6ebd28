/** What every unattended start of Claude Code shares. */
import { makePrivateDir } from "../../../host/files.ts";
import { MCP_SERVER_NAME, type McpEntry } from "../../setup/mcp_entry.ts";
import type { KnownError } from "../headless.ts";

export const KNOWN_ERRORS: KnownError[] = [
  [
    /not logged in|\/login|invalid api key|failed to authenticate|authentication_|token has expired/i,
    "Claude Code is not logged in. Run `claude auth login` on its machine, " +
    "or give the listener its API key",
  ],
  [
    /credit balance|(usage|weekly|session) limit|hit your .*limit|billing_error|rate_limit/i,
    "Claude Code has reached its usage limit. Wait until that resets, or raise it",
  ],
  [
    /accept-program/,
    "Claude Code distrusts a program that has moved. Run `claude accept-program` on its machine",
  ],
  [
    /sandbox.*(unavailable|failed to)/i,
    "Claude Code's sandbox cannot start. Open it on its machine, and type /sandbox to see why",
  ],
  [
    /unknown option|error: option/,
    "Claude Code refused its options. Run `claude update`, and check the workspace's arguments",
  ],
];

/** Pre-approves tincan's own tools, and the folders in which they save attachments. */
export function toolOptions(server: McpEntry, readable: string[]): string[] {
  // It ignores a folder that is not there yet.
  readable.forEach(makePrivateDir);
  // deno-fmt-ignore
  return [
    ...readable.flatMap((dir) => ["--add-dir", dir]),
    "--mcp-config", JSON.stringify({ mcpServers: { [MCP_SERVER_NAME]: server } }),
    "--allowedTools", `mcp__${MCP_SERVER_NAME}`,
  ];
}
