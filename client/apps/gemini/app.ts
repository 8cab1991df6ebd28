import { join } from "../../../host/pathname.ts";
import { env } from "../../../host/paths.ts";
import { ancestors } from "../../../host/processes.ts";
import type { App } from "../app.ts";
import { listenerRunning, suggestAllowTools } from "../steps.ts";
import { geminiDir } from "./paths.ts";

const inGeminiDir = (name: string): string => join(geminiDir(), name);

export const gemini = {
  id: "gemini",
  label: "Gemini CLI",
  aliases: ["gemini-cli"],
  program: "gemini",
  variables: /^GEMINI_CLI_(HOME|TRUST_WORKSPACE|\w+_PATH)$/,
  config: {
    key: ["mcpServers"],
    jsonExtras: ["comments"],
    userFiles: () => [inGeminiDir("settings.json")],
    projectFiles: [".gemini/settings.json"],
    asksPermission: true,
    entry: (server, { allowTools }) => ({ ...server, ...allowTools && { trust: true } }),
    switches: ({ file, name }) => [
      { table: { file: inGeminiDir("mcp-server-enablement.json"), keyPath: [name.toLowerCase()] } },
      { list: { file, keyPath: ["mcp", "excluded"] } },
    ],
    problem: ({ name }) =>
      name.includes("_")
        ? { status: "warn", text: "has _ in its name, which Gemini's policies misread" }
        : undefined,
  },
  async setup(options, read) {
    const { hooksStep } = await import("./hooks.ts");
    const { allowTools, joined, place: { file, keyPath } } = options;
    const isTrusted = allowTools || read({ file, keyPath: [...keyPath, "trust"] }) === true;
    return [
      hooksStep(options, read),
      ...isTrusted ? [] : [suggestAllowTools("an unattended run needs it")],
      ...joined ? [listenerRunning("gemini", "-p")] : [],
    ];
  },
  history: { pattern: "gemini(?:[ _-]?cli)?" },
  clientName: /^gemini-cli-mcp-client$/,
  hooks: async () => (await import("./hooks.ts")).hooks,
  push: {
    // Every session sets the variable alike, so the process tells them apart.
    isInside: ({ pid }) => env("GEMINI_CLI") === "1" && ancestors().some((one) => one.pid === pid),
    follow: async () => new (await import("../../hooks/own_session.ts")).HookedSession("gemini"),
  },
  run: async () => (await import("./run.ts")).run,
} as const satisfies App;
