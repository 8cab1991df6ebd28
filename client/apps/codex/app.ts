import { join } from "../../../host/pathname.ts";
import { env, homeDir } from "../../../host/paths.ts";
import type { App } from "../app.ts";
import { sessionWakeSteps, throughSocket } from "../steps.ts";
import { codexHome, PROCESS_CAPABILITY } from "./paths.ts";

export const codex = {
  id: "codex",
  label: "Codex",
  program: "codex",
  variables: /^(CODEX_HOME$|TINCAN_CODEX_)/,
  config: {
    key: ["mcp_servers"],
    userFiles: () => [join(codexHome(), "config.toml")],
    projectFiles: [".codex/config.toml"],
    hiddenVariables: ["CODEX_HOME", "XDG_CONFIG_HOME", "XDG_CACHE_HOME"],
    defaults: {
      // Codex waits only a second for an optional server, and then starts without its tools.
      required: true,
      // By this a listener knows what its run has claimed.
      env_vars: ["TINCAN_SESSION"],
    },
    // Without the approval an unattended run fails, and still exits 0.
    entry: (server) => ({ ...server, default_tools_approval_mode: "approve" }),
    problem({ fields }) {
      if (fields.default_tools_approval_mode === "approve") return undefined;
      const text = 'lacks default_tools_approval_mode = "approve", so unattended runs fail';
      return { status: "fail", text };
    },
  },
  setup: ({ joined }) => sessionWakeSteps(joined, { listener: ["--run", "codex"] }),
  clientName: /^codex/,
  // For some models, Codex cuts the middle out of a result of over 10,000 bytes.
  resultLimit: 9000,
  sessions: {
    method: "thread/queue/add",
    idField: "thread_id",
    budget: { perMinute: 3, perTenMinutes: 20 },
    metaField: "threadId",
    load: async () => (await import("./sessions.ts")).adapter,
  },
  push: throughSocket({
    capabilities: () => ({
      // Otherwise, once Codex knows the tools, it starts a thread's server only when one is called.
      "codex/tool-catalog-cache": { cacheable: false },
      // Codex shows this for each thread, which is how a server finds its own.
      [PROCESS_CAPABILITY]: { pid: Deno.pid },
    }),
    // In a subagent's shell, the second names the thread that started it.
    isInside: ({ id }) =>
      id !== undefined && [env("CODEX_THREAD_ID"), env("CODEX_SESSION_ID")].includes(id),
    follow: async (meta) => new (await import("./own_session.ts")).OwnCodexThread(meta),
  }),
  run: async () => (await import("./turn.ts")).runSupport,
  presets: { codex: async () => (await import("./run.ts")).headless },
  kind: {
    title: "Codex",
    wake: "session",
    habit: "When told that mail is waiting, empty the inbox: the next wake may be a new session.",
    setup: (_, tincan) => [`${tincan} setup codex, and run the start command that it prints`],
  },
  skillsDirs: () => ({ user: join(homeDir(), ".agents", "skills"), project: ".agents/skills" }),
  history: { pattern: "codex(?: cli)?" },
} as const satisfies App;
