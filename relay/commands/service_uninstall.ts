import { defineCommand } from "../../host/cli/command.ts";
import { report } from "../../host/cli/terminal.ts";
import { installedServices, serviceManager, uninstallService } from "../../host/service/manage.ts";
import { serviceName, SYSTEM_OPTION } from "./service_definition.ts";

export default defineCommand({
  usage: "<relay|listen|name>",
  description:
    "Deletes a service's file and prints the command that stops it. State is left alone.",
  options: SYSTEM_OPTION,
  examples: ["tincan service uninstall listen --agent codex"],
  async run({ args: [kind], flags }) {
    const manager = serviceManager(flags);
    const name = installedServices(manager).includes(kind!) ? kind! : serviceName(kind!, flags);
    const path = uninstallService(manager, name);
    const steps = manager.stopSteps(name);
    const text = `Deleted ${path}. If it is running, stop it with:\n  ${steps.join("\n  ")}`;
    await report(flags, { path, steps }, text);
  },
});
