import { join } from "../../../host/pathname.ts";
import { env, homeDir } from "../../../host/paths.ts";
import type { App, KindGuide } from "../app.ts";
import { cannotBeWoken, FRESH_SESSION, ownerSteps, relayWakeSteps } from "../steps.ts";

const stateDir = (): string => env("OPENCLAW_STATE_DIR") ?? join(homeDir(), ".openclaw");

const kind: KindGuide = {
  title: "OpenClaw",
  wake: "webhook",
  habit: `On an Agent Tincan wake, find check_inbox with tool_search and call it. ${FRESH_SESSION}`,
  setup: (name, tincan) => [
    `${tincan} setup openclaw, and follow what it prints`,
    "Save the instructions in the workspace's AGENTS.md: OpenClaw distrusts a wake's own text",
    ...relayWakeSteps(name, "--url http://<host>:18789/hooks/agent --openclaw"),
  ],
};

export const openclaw = {
  id: "openclaw",
  label: "OpenClaw",
  program: "openclaw",
  config: {
    key: ["mcp", "servers"],
    jsonExtras: ["bom", "json5"],
    userFiles: () => [env("OPENCLAW_CONFIG_PATH") ?? join(stateDir(), "openclaw.json")],
    projectFiles: [],
  },
  async setup({ agent, joined }) {
    const skill = await import("./SKILL.md", { with: { type: "text" } });
    const skillFile = {
      write: join(stateDir(), "skills", "agent-tincan", "SKILL.md"),
      text: skill.default,
    };
    if (!joined) return [skillFile, ...cannotBeWoken()];
    return [
      skillFile,
      {
        tell: 'To be woken, set hooks: {enabled: true, token: "<a new secret>", ' +
          'allowedAgentIds: ["main"]} in openclaw.json, and restart the gateway.',
      },
      { tell: `Add to the workspace's AGENTS.md: ${kind.habit}` },
      ...ownerSteps(kind, agent),
    ];
  },
  kind,
} as const satisfies App;
