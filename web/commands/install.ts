import { defineCommand } from "../../host/cli/command.ts";
import { escapeText, report } from "../../host/cli/terminal.ts";
import { serviceFor, writeService } from "../../client/service/service_command.ts";
import { browserPaths } from "../browser/bridge.ts";
import { browserSteps, installBridge, readInstalled } from "../browser/install.ts";
import { chosenSite, SITE_OPTION } from "./serve.ts";
import { refuseOnWindows } from "../../host/unix_only.ts";

export const webInstallCommand = defineCommand({
  usage: "",
  description:
    "Writes a web agent's service definition, and the browser extension if it is not there yet.\n" +
    "It prints the next steps, and starts nothing.",
  options: SITE_OPTION,
  examples: ["tincan web install --site chatgpt", "tincan web install --site claude-ai"],
  async run({ flags }) {
    refuseOnWindows("the browser bridge");
    const { name, agent } = chosenSite(flags);
    const service = serviceFor(agent, ["web", "serve", "--site", name], flags);
    const paths = browserPaths();
    const isFirst = !readInstalled(paths);
    const loading = isFirst ? [browserSteps(await installBridge(paths, { browserDirs: [] }))] : [];
    const { text, ...written } = writeService(service);
    await report(flags, written, escapeText([...loading, text].join("\n\n")));
  },
});
