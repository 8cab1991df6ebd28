import { TincanError } from "../../protocol/errors.ts";
import { defineCommand } from "../../host/cli/command.ts";
import { escapeText, report } from "../../host/cli/terminal.ts";
import { exists } from "../../host/files.ts";
import { expandPath } from "../../host/paths.ts";
import { serviceFor, writeService } from "../../client/service/service_command.ts";
import { browserPaths } from "../../web/browser/bridge.ts";
import { browserSteps, installBridge } from "../../web/browser/install.ts";
import { PLANNER_OPTION, usesCodex } from "./serve.ts";
import { refuseOnWindows } from "../../host/unix_only.ts";

export const historyInstallCommand = defineCommand({
  usage: "",
  description:
    "Writes the browser extension, its native host's manifest for Chrome, Chromium, Brave and\n" +
    "Edge, and the history service's definition. It prints the next steps, and starts nothing.",
  options: {
    "extension-dir": { value: "DIR", help: "the extension's folder (default: ~/tincan-extension)" },
    "browser-dir": { value: "DIR", repeats: true, help: "a browser's own --user-data-dir" },
    "no-service": { help: "set up only the browser" },
    ...PLANNER_OPTION,
  },
  examples: ["tincan history install", "tincan history install --no-service"],
  async run({ flags }) {
    refuseOnWindows("the browser bridge");
    const args = ["history", "serve", ...usesCodex(flags) ? ["--planner", "codex"] : []];
    const service = flags["no-service"] ? undefined : serviceFor("history", args, flags);
    const browserDirs = flags["browser-dir"].map(expandPath);
    const absent = browserDirs.find((dir) => !exists(dir));
    if (absent) throw new TincanError(`--browser-dir ${absent}: no such folder`);

    const extensionDir = flags["extension-dir"] ? expandPath(flags["extension-dir"]) : undefined;
    const installed = await installBridge(browserPaths(), { extensionDir, browserDirs });
    const { text, ...written } = service ? writeService(service) : { text: undefined };
    const steps = [browserSteps(installed), text, "Then check it all: tincan doctor"];
    await report(
      flags,
      { extension_dir: installed.extensionDir, manifests: installed.manifests, ...written },
      escapeText(steps.filter(Boolean).join("\n\n")),
    );
  },
});
