/** What `tincan setup` does for each app, as a list of steps that can be shown or carried out. */
import { join } from "node:path";
import SKILL from "../../docs/platforms/openclaw-skill/SKILL.md" with { type: "text" };
import { exists } from "../../host/files.ts";
import { shellLine } from "../../host/shell.ts";
import { MCP_SERVER_NAME as NAME, type McpEntry } from "../mcp_entry.ts";
import { KIND_GUIDES } from "../onboarding/kinds.ts";
import { type AppName, claudeDir, filesOf, openclawDir } from "./app_files.ts";
import { type Place, readConfigFile } from "./config_file.ts";
import { valueAt } from "./key_path.ts";

export type Step =
  | { run: string[]; input?: string }
  /** With no value, it removes. */
  | { edit: Place; value?: unknown; says: string }
  | { write: string; text: string }
  /** The options of a `tincan listen` to keep running. */
  | { listener: string[] }
  | { tell: string };

export interface Wishes {
  agent: string;
  server: McpEntry;
  /** Whether the app may use tincan's tools without asking each time. */
  allowTools: boolean;
  /** Without a team, an app that has live sessions still gets the tools for those. */
  joined: boolean;
  opencodePlugin: Step;
}

export interface AppPlan {
  /** Whether its open sessions can be messaged, and told of mail. */
  hasLiveSessions?: true;
  /** The variables of today's shell that the server needs, if the app would hide them from it. */
  hides?: string[];
  /** Whether `allowTools` means anything to it. */
  asksPermission?: true;
  add(wishes: Wishes): Step;
  /** What the app's own command leaves out. Each step is safe to repeat. */
  complete(wishes: Wishes): Step[];
}

const pairs = ({ env }: McpEntry): string[] => Object.entries(env).map((pair) => pair.join("="));
const each = (option: string, values: string[]): string[] =>
  values.flatMap((value) => [option, value]);
const line = ({ command, args }: McpEntry): string[] => [command, ...args];

const WAKE_PROMPT =
  "Call check_inbox, do each request and reply to it. Repeat until there is no mail.";
const ALLOW_RULE = `mcp__${NAME}__*`;
const offer = (what: string): Step => ({
  tell:
    `So that a prompt does not stall it while you are away, run this again with --allow-tools (${what}).`,
});

function fieldOf(app: AppName, ...keys: string[]): Place {
  const { user, key } = filesOf(app);
  return { file: user[0]!, keyPath: [...key, NAME, ...keys] };
}

function opencodeConfig(): string {
  const [jsonc, json] = filesOf("opencode").user;
  return exists(jsonc!) ? jsonc! : json!;
}

function ensure(edit: Place, value: unknown, says: string): Step[] {
  return valueAt(readConfigFile(edit.file), edit.keyPath) === value ? [] : [{ edit, value, says }];
}

function allowInClaude(): Step[] {
  const edit = { file: join(claudeDir(), "settings.json"), keyPath: ["permissions", "allow"] };
  const rules = [valueAt(readConfigFile(edit.file), edit.keyPath) ?? []].flat();
  if (rules.includes(ALLOW_RULE)) return [];
  return [{ edit, value: [...rules, ALLOW_RULE], says: `allow ${ALLOW_RULE} without asking` }];
}

/** `headless` wakes the app when it has no session open. */
function wakeSteps(joined: boolean, headless: Step): Step[] {
  if (joined) return [{ tell: "An open session is told of its mail by itself." }, headless];
  return [{ tell: "No agent has joined a team here. After `tincan join`, run this again." }];
}

function ownersWakeSteps(kind: "hermes" | "openclaw", agent: string): Step[] {
  return KIND_GUIDES[kind].setup(agent, "").filter((step) => step.startsWith("Owner"))
    .map((tell) => ({ tell }));
}

/** For an app that has no command to add a server. */
function byEditing(app: AppName, more: object = {}): AppPlan {
  const tell = "Nothing can wake this app: have it call check_inbox when a chat starts.";
  return {
    add: ({ server }) => ({
      edit: fieldOf(app),
      value: { ...more, ...server },
      says: "add the server",
    }),
    complete: () => [{ tell }],
  };
}

export const PLANS: Record<AppName, AppPlan> = {
  "claude-code": {
    hasLiveSessions: true,
    asksPermission: true,
    add: ({ server }) => ({
      run: [
        ...["claude", "mcp", "add", "--scope", "user", NAME],
        ...[...each("-e", pairs(server)), "--", ...line(server)],
      ],
    }),
    complete: ({ allowTools, agent, joined }) => [
      ...allowInClaude().map((step) => allowTools ? step : offer(`the rule ${ALLOW_RULE}`)),
      ...wakeSteps(joined, {
        tell:
          `To answer with no session open: tincan service install listen --run claude --agent ${agent}`,
      }),
    ],
  },

  codex: {
    hasLiveSessions: true,
    hides: ["CODEX_HOME", "TINCAN_HOME", "XDG_CONFIG_HOME"],
    add: ({ server }) => ({
      run: ["codex", "mcp", "add", NAME, ...each("--env", pairs(server)), "--", ...line(server)],
    }),
    complete: ({ joined }) => [
      ...ensure(
        fieldOf("codex", "default_tools_approval_mode"),
        "approve",
        "approve tincan's tools (or an unattended run fails, and still exits 0)",
      ),
      ...wakeSteps(joined, { listener: ["--run", "codex"] }),
    ],
  },

  opencode: {
    hasLiveSessions: true,
    // `opencode mcp add` abandons a lock, and with a plugin the next start then hangs for a minute.
    add: ({ server }) => ({
      edit: { ...fieldOf("opencode"), file: opencodeConfig() },
      value: { type: "local", command: line(server), environment: server.env },
      says: "add the server",
    }),
    complete: ({ joined, opencodePlugin }) => [
      opencodePlugin,
      ...wakeSteps(joined, { listener: ["--exec", shellLine(["opencode", "run", WAKE_PROMPT])] }),
    ],
  },

  gemini: {
    asksPermission: true,
    add: ({ server }) => ({
      run: [
        ...["gemini", "mcp", "add", "-s", "user", ...each("-e", pairs(server))],
        ...[NAME, server.command, "--", ...server.args],
      ],
    }),
    complete: ({ allowTools }) => [
      ...ensure(fieldOf("gemini", "trust"), true, "trust tincan's tools")
        .map((step) => allowTools ? step : offer("an unattended run needs it")),
      { listener: ["--exec", shellLine(["gemini", "-p", WAKE_PROMPT])] },
    ],
  },

  openclaw: {
    add: ({ server }) => ({
      run: [
        ...["openclaw", "mcp", "add", NAME, "--no-probe", "--command", server.command],
        ...server.args.map((arg) => `--arg=${arg}`),
        ...each("--env", pairs(server)),
      ],
    }),
    complete: ({ agent }) => [
      { write: join(openclawDir(), "skills", NAME, "SKILL.md"), text: SKILL },
      {
        tell:
          'To be woken, set hooks: {enabled: true, token: "<a new secret>", allowedAgentIds: ["main"]} in openclaw.json, and restart the gateway.',
      },
      { tell: `Add to the workspace's AGENTS.md: ${KIND_GUIDES.openclaw.habit}` },
      ...ownersWakeSteps("openclaw", agent),
    ],
  },

  hermes: {
    add: ({ server }) => ({
      run: [
        ...["hermes", "mcp", "add", NAME, "--command", server.command],
        ...["--env", ...pairs(server), "--args", ...server.args],
      ],
      // It asks whether to enable all of the tools.
      input: "y\n",
    }),
    complete: ({ agent }) => [
      {
        tell:
          "To be woken, enable webhooks with `hermes gateway setup`, then run: hermes webhook subscribe tincan --deliver log --prompt '{message}'",
      },
      ...ownersWakeSteps("hermes", agent),
    ],
  },

  "claude-desktop": byEditing("claude-desktop"),
  cursor: byEditing("cursor"),
  vscode: byEditing("vscode", { type: "stdio" }),
};
