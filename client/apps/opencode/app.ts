import { exists } from "../../../host/files.ts";
import { join } from "../../../host/pathname.ts";
import { env } from "../../../host/paths.ts";
import type { App } from "../app.ts";
import { listenerRunning, sessionWakeSteps, throughSocket } from "../steps.ts";
import { opencodeDir } from "./paths.ts";
import { IS_WINDOWS } from "../../../host/build.ts";

const FILE_NAMES = ["opencode.jsonc", "opencode.json"];

export const opencode = {
  id: "opencode",
  label: "opencode",
  variables: /^OPENCODE_CONFIG(_DIR)?$/,
  config: {
    key: ["mcp"],
    jsonExtras: ["bom", "comments", "trailing commas"],
    userFiles() {
      const dirs = [opencodeDir(), env("OPENCODE_CONFIG_DIR")].filter((dir) => dir !== undefined);
      const files = dirs.flatMap((dir) => FILE_NAMES.map((name) => join(dir, name)));
      return files.concat(env("OPENCODE_CONFIG") ?? []);
    },
    fileForNewEntry() {
      const jsonc = join(opencodeDir(), "opencode.jsonc");
      return exists(jsonc) ? jsonc : join(opencodeDir(), "opencode.json");
    },
    projectFiles: FILE_NAMES,
    entry: ({ command, args, env }) => ({
      type: "local",
      command: [command, ...args],
      environment: env,
    }),
  },
  async setup({ joined }) {
    const { pluginFile } = await import("./plugin_file.ts");
    const waking = sessionWakeSteps(joined, listenerRunning("opencode", "run"));
    return IS_WINDOWS ? waking : [pluginFile(), ...waking];
  },
  addOn: { kind: "plugin", file: async () => (await import("./plugin_file.ts")).pluginFile() },
  history: { pattern: "opencode" },
  clientName: /^opencode$/,
  sessions: {
    method: "opencode/prompt_async",
    idField: "session_id",
    budget: { perMinute: 3, perTenMinutes: 20 },
    variable: "OPENCODE_PID",
    load: async () => (await import("./sessions.ts")).adapter,
  },
  push: throughSocket({
    isInside: ({ pid }) => pid === Number(env("OPENCODE_PID")),
    follow: async () => new (await import("./own_session.ts")).OwnOpencodeSession(),
  }),
  run: async () => (await import("./run.ts")).run,
} as const satisfies App;
