import { basename, join } from "../../../host/pathname.ts";
import type { App, EntryPlace, ReadSetting, SetupOptions, Step, Switch } from "../app.ts";
import { listenerLine, sessionWakeSteps, suggestAllowTools, throughSocket } from "../steps.ts";
import { claudeDir, folderRule, mainFile, ownSocket, pidOfSocket, settingsFile } from "./paths.ts";

export const claudeCode = {
  id: "claude-code",
  label: "Claude Code",
  aliases: ["claude"],
  homeName: "claude",
  program: "claude",
  variables: /^(CLAUDE_CONFIG_DIR$|TINCAN_CLAUDE_)/,
  config: {
    key: ["mcpServers"],
    jsonExtras: ["bom"],
    userFiles: () => [mainFile()],
    projectFiles: [".mcp.json"],
    projectLists(read) {
      const file = mainFile();
      return Object.keys(read({ file, keyPath: ["projects"] }) ?? {})
        .map((project) => ({ file, keyPath: ["projects", project, "mcpServers"], project }));
    },
    asksPermission: true,
    entry: (server) => ({ type: "stdio", ...server }),
    switches,
  },
  setup: (options, read) => [
    ...permissionSteps(options, read),
    ...sessionWakeSteps(options.joined, {
      tell: "To answer with no session open: " +
        listenerLine(["--run", "claude", "--agent", options.agent]),
    }),
  ],
  clientName: /^claude-code$/,
  sessions: {
    method: "inbox",
    idField: "session_id",
    // Higher than other apps', since it reads several messages in one turn.
    budget: { perMinute: 10, perTenMinutes: 50 },
    variable: "CLAUDE_CODE_MESSAGING_SOCKET",
    load: async () => (await import("./sessions.ts")).adapter,
  },
  push: throughSocket({
    isInside: ({ pid }) => pid !== undefined && pid === pidOfSocket(ownSocket() ?? ""),
    follow: async () => new (await import("./own_session.ts")).OwnClaudeSession(),
  }),
  run: async () => (await import("./turn.ts")).runSupport,
  presets: {
    claude: async () => (await import("./run.ts")).headless,
    cmux: async () => (await import("./run.ts")).inCmux,
  },
  kind: {
    title: "Claude Code",
    wake: "session",
    habit: "When a notice from agent-tincan says that mail is waiting, check the inbox.",
    setup: (_, tincan) => [`${tincan} setup claude-code, and follow what it prints`],
  },
  skillsDirs: () => ({ user: join(claudeDir(), "skills"), project: ".claude/skills" }),
  history: { pattern: "claude[ _-]?(?:code|cli)" },
} as const satisfies App;

function switches({ file, project = Deno.cwd() }: EntryPlace): Switch[] {
  const inMainFile = (key: string): Switch => ({
    list: { file: mainFile(), keyPath: ["projects", project, key] },
  });
  if (basename(file) !== ".mcp.json") return [inMainFile("disabledMcpServers")];
  const settingsFiles = new Set([
    settingsFile(),
    join(project, ".claude", "settings.json"),
    join(project, ".claude", "settings.local.json"),
  ]);
  return [
    inMainFile("disabledMcpServers"),
    inMainFile("disabledMcpjsonServers"),
    ...[...settingsFiles].map((file) => ({ list: { file, keyPath: ["disabledMcpjsonServers"] } })),
  ];
}

function permissionSteps(
  { allowTools, place, attachmentDirs }: SetupOptions,
  read: ReadSetting,
): Step[] {
  const rule = `mcp__${place.keyPath.at(-1)}__*`;
  const edit = { file: settingsFile(), keyPath: ["permissions", "allow"] };
  const rules = [read(edit) ?? []].flat();
  if (!allowTools) return rules.includes(rule) ? [] : [suggestAllowTools(`the rule ${rule}`)];
  const received = attachmentDirs.map((dir) => folderRule("Read", dir));
  const missing = [rule, ...received].filter((one) => !rules.includes(one));
  if (missing.length === 0) return [];
  const says = `allow ${rule}, and reading received files, without asking`;
  return [{ edit, value: [...rules, ...missing], shown: missing, says }];
}
