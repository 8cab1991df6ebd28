import { env } from "../../../host/paths.ts";
import type { App, Step } from "../app.ts";
import { listenerRunning, suggestAllowTools, throughSocket } from "../steps.ts";
import { inQwenDir, PROJECT_SETTINGS } from "./paths.ts";
import { IS_WINDOWS } from "../../../host/build.ts";

export const qwen = {
  id: "qwen",
  label: "Qwen Code",
  aliases: ["qwen-code"],
  program: "qwen",
  variables: /^QWEN_HOME$/,
  config: {
    key: ["mcpServers"],
    jsonExtras: ["bom", "comments"],
    userFiles: () => [inQwenDir("settings.json")],
    projectFiles: [PROJECT_SETTINGS],
    asksPermission: true,
    // Otherwise the model must search for a tool before it can reply.
    defaults: { alwaysLoadTools: true },
    entry: (server, { allowTools }) => ({ ...server, ...allowTools && { trust: true } }),
    switches: ({ file }) => [{ list: { file, keyPath: ["mcp", "excluded"] } }],
  },
  async setup(options, read) {
    const { hooksStep } = await import("./hooks.ts");
    const { closedGate } = await import("./settings.ts");
    const { allowTools, place: { file, keyPath } } = options;
    const steps: Step[] = IS_WINDOWS ? [] : [hooksStep(options, read)];
    const gate = IS_WINDOWS ? "it needs a Unix socket, as in WSL" : closedGate(read);
    if (gate) steps.push({ tell: `Its mail will wait for check_inbox, because ${gate}.` });
    const isTrusted = allowTools || read({ file, keyPath: [...keyPath, "trust"] }) === true;
    if (!isTrusted) steps.push(suggestAllowTools("an unattended run needs it"));
    return [...steps, listenerRunning("qwen")];
  },
  clientName: /^qwen-cli-mcp-client/,
  hooks: async () => (await import("./hooks.ts")).hooks,
  push: throughSocket({
    isInside: ({ id }) => id !== undefined && id === env("QWEN_CODE_SESSION_ID"),
    follow: async () => new (await import("./own_session.ts")).QwenSession(),
  }),
  run: async () => (await import("./run.ts")).run,
} as const satisfies App;
