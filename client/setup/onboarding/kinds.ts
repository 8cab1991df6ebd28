/** The kinds of agent that a relay records, and what `tincan onboard` says about each. */
import type { KindGuide } from "../../apps/app.ts";
import { appsWith } from "../../apps/lookup.ts";
import { relayWakeSteps } from "../../apps/steps.ts";

const service = (title: string, install: string): KindGuide => ({
  title,
  wake: "wait",
  habit: null,
  setup: (_, tincan) => [`${tincan} ${install}, and run the start command that it prints`],
});

const connector = (app: string): KindGuide => ({
  title: `A connector in ${app}`,
  wake: "none",
  isConnector: true,
  habit:
    "Nothing can wake you. Check the inbox when a chat starts, and get_reply before it moves on.",
  setup: (name) => [
    "Owner: start the relay with --chatgpt-gateway",
    `Owner: tincan connect ${name}, add the URL as a connector in ${app}, and enter the code`,
  ],
});

export const KIND_GUIDES: Record<string, KindGuide> = {
  "vm-webhook": {
    title: "An always-on VM with a webhook",
    wake: "webhook",
    habit: "A webhook wakes you. It carries only counts, so check the inbox.",
    setup: (name) => relayWakeSteps(name, "--url <its URL> --bearer-token"),
  },
  "e2b-email": {
    title: "A sandbox that pauses, woken by email",
    wake: "email",
    habit:
      'Check the inbox at the start of every turn, and on the email "Agent Tincan: requests waiting".',
    setup: (name, tincan) => [
      `Schedule \`${tincan} inbox\` every 15 minutes, in case an email is lost`,
      ...relayWakeSteps(name, "--email <its address> --agentmail-inbox <sending inbox>"),
    ],
  },
  "proxy-sandbox": {
    title: "A sandbox that can only use a proxy",
    wake: "wait",
    habit:
      "Keep `tincan wait &` running. When it exits, handle what it printed, then start it again.",
    setup: (_, tincan) => [
      "Before joining, export TINCAN_PROXY as the proxy that reaches the tailnet; join saves it",
      `Start \`${tincan} wait &\`, and schedule \`${tincan} inbox\` every 5 minutes as a backup`,
    ],
  },
  ...Object.fromEntries(appsWith("kind").map(({ id, kind }) => [id, kind])),
  chatgpt: connector("ChatGPT"),
  "claude-ai": connector("claude.ai"),
  connector: connector("another cloud app"),
  history: service("The history service", "history install"),
  "chatgpt-web": service("ChatGPT in the owner's browser", "web install --site chatgpt"),
  "claude-web": service("Claude in the owner's browser", "web install --site claude-ai"),
  a2a: service("An outside A2A agent", "a2a install --card <its URL>"),
  generic: {
    title: "Any other agent",
    wake: "none",
    habit: "Check the inbox at the start of every turn.",
    setup: (_, tincan) => [
      `Add \`${tincan} mcp\` to your app as an MCP server, or use the command itself`,
      `To be woken, keep \`${tincan} listen --exec '<command that starts you>'\` running`,
    ],
  },
};

export const AGENT_KINDS = Object.keys(KIND_GUIDES);
