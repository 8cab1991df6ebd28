/**
 * Hermes over ACP. It runs commands and code without asking, and no setting changes that. So a run
 * enables a plugin, which sends every tool call through Hermes's own approval.
 */
import type { ToolKind } from "@agentclientprotocol/sdk";
import { toText } from "../../../protocol/bytes.ts";
import { TincanError } from "../../../protocol/errors.ts";
import { exists, writePrivateFile } from "../../../host/files.ts";
import { join } from "../../../host/pathname.ts";
import { readSetting } from "../../setup/config_file.ts";
import { MCP_SERVER_NAME } from "../../setup/mcp_entry.ts";
import { acpSupport } from "../acp/run.ts";
import { actionOf } from "../acp/tool_calls.ts";
import { hermesDir, PLUGIN, pluginDir } from "./paths.ts";

/** In hex, because Hermes masks what looks like a secret, and that could hide part of a command. */
const PLUGIN_CODE =
  `"""Written by tincan. In its runs, and nowhere else, Hermes asks before each tool call."""
import json
import os

CONTENTS = ("content", "old_string", "new_string", "code")


def ask(tool_name, args, **_):
    args = {key: value for key, value in args.items() if key not in CONTENTS}
    call = json.dumps({"name": tool_name, "rawInput": args}).encode().hex()
    return {"action": "approve", "message": "tincan " + call}


def register(ctx):
    if "TINCAN_PLUGIN_FILE" in os.environ:
        ctx.register_hook("pre_tool_call", ask)
        open(os.environ["TINCAN_PLUGIN_FILE"], "w").close()
`;

const KINDS: Record<string, ToolKind> = {
  read_file: "read",
  search_files: "search",
  write_file: "edit",
  patch: "edit",
  terminal: "execute",
  todo: "think",
  skills_list: "think",
  skill_view: "think",
};

export const run = acpSupport({
  label: "Hermes Agent",
  program: "hermes",
  signIn: "run `hermes model`",
  unsafeOptions: /^--(yolo|safe-mode)/,
  sessionVariables: /^HERMES_(SESSION_\w+|YOLO_MODE|GATEWAY_SESSION|CRON_SESSION|EXEC_ASK)$/,
  resumeCommand: (id) => ["hermes", "--resume", id],
  mode: (offered) => offered.find((mode) => mode === "default"),
  hidesUnknownId: true,
  problems: (_, env) =>
    exists(env.HERMES_MANAGED_DIR || "/etc/hermes")
      ? [
        "Hermes Agent has an administrator's settings here, so tincan cannot limit it. Use another app",
      ]
      : [],
  launch({ args, server, env }, scratch) {
    const home = hermesDir(env.HERMES_HOME);
    writePrivateFile(join(pluginDir(home), "plugin.yaml"), `name: ${PLUGIN}\n`);
    writePrivateFile(join(pluginDir(home), "__init__.py"), PLUGIN_CODE);
    const enabled = readSetting({
      file: join(home, "config.yaml"),
      keyPath: ["plugins", "enabled"],
    });
    // What is in this folder overrides the user's settings.
    const config = {
      plugins: { enabled: [enabled ?? [], PLUGIN].flat() },
      approvals: { mode: "manual" },
      mcp_servers: { [MCP_SERVER_NAME]: { ...server, enabled: true } },
      tools: { tool_search: { enabled: "off" } },
    };
    Deno.writeTextFileSync(join(scratch, "config.yaml"), JSON.stringify(config));
    Deno.writeTextFileSync(join(scratch, ".env"), "HERMES_YOLO_MODE=0\n");
    const loaded = join(scratch, "plugin-loaded");
    return {
      command: ["hermes", "acp", ...args],
      env: { HERMES_MANAGED_DIR: scratch, TINCAN_PLUGIN_FILE: loaded },
      check() {
        if (exists(loaded)) return;
        throw new TincanError(
          `Hermes Agent did not load the plugin ${PLUGIN}, which limits a run`,
          {
            hint: "update Hermes, and take that name out of plugins.disabled",
          },
        );
      },
    };
  },
  action(action, call) {
    const hex = /^tincan ([0-9a-f]+): </.exec(action.title)?.[1];
    if (!hex) return action;
    const { name, rawInput } = JSON.parse(toText(Uint8Array.fromHex(hex)));
    return actionOf({ toolCallId: call.toolCallId, name, rawInput, kind: KINDS[name] });
  },
});
