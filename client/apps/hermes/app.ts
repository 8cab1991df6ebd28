import { join } from "../../../host/pathname.ts";
import type { App, KindGuide } from "../app.ts";
import { cannotBeWoken, FRESH_SESSION, ownerSteps, relayWakeSteps } from "../steps.ts";
import { hermesDir, pluginDir } from "./paths.ts";

const kind: KindGuide = {
  title: "Hermes Agent",
  wake: "webhook",
  habit: FRESH_SESSION,
  setup: (name, tincan) => [
    `${tincan} setup hermes, and follow what it prints`,
    ...relayWakeSteps(name, "--url http://<host>:8644/webhooks/tincan --hmac-secret"),
  ],
};

export const hermes = {
  id: "hermes",
  label: "Hermes Agent",
  program: "hermes",
  variables: /^HERMES_HOME$/,
  config: {
    key: ["mcp_servers"],
    userFiles: () => [join(hermesDir(), "config.yaml")],
    projectFiles: [],
  },
  setup: ({ agent, joined }) =>
    !joined ? cannotBeWoken() : [
      {
        tell: "To be woken, enable webhooks with `hermes gateway setup`, then run: " +
          "hermes webhook subscribe tincan --deliver log --prompt '{message}'",
      },
      ...ownerSteps(kind, agent),
    ],
  kind,
  leftByRuns: () => pluginDir(hermesDir()),
  run: async () => (await import("./run.ts")).run,
} as const satisfies App;
