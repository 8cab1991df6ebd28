import { join } from "../../../host/pathname.ts";
import { env, expandPath } from "../../../host/paths.ts";
import type { App, WrittenFile } from "../app.ts";
import { listenerRunning, throughSocket } from "../steps.ts";
import { IS_WINDOWS } from "../../../host/build.ts";

const inPiDir = (name: string): string =>
  join(expandPath(env("PI_CODING_AGENT_DIR") ?? "~/.pi/agent"), name);

async function extensionFile(): Promise<WrittenFile> {
  const source = await import("./extension.ts", { with: { type: "text" } });
  return { write: inPiDir("extensions/agent-tincan.ts"), text: source.default };
}

export const pi = {
  id: "pi",
  label: "Pi",
  program: "pi",
  variables: /^PI_CODING_AGENT_DIR$/,
  config: {
    key: ["mcpServers"],
    jsonExtras: ["bom"],
    userFiles: () => [inPiDir("mcp.json")],
    projectFiles: [".pi/mcp.json"],
    // Otherwise the model can call the tools only from a script.
    defaults: { exposure: "direct" },
  },
  setup: async () => [...IS_WINDOWS ? [] : [await extensionFile()], listenerRunning("pi", "-p")],
  addOn: { kind: "extension", file: extensionFile },
  resultLimit: 20_000,
  push: throughSocket({
    isInside: ({ id }) => id !== undefined && id === env("PI_SESSION_ID"),
    follow: async () => new (await import("./own_session.ts")).PiSession(),
  }),
} as const satisfies App;
