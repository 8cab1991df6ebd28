import { defineCommand } from "../../host/cli/command.ts";
import { table } from "../../host/cli/table.ts";
import { report } from "../../host/cli/terminal.ts";
import { installedServices, isRunning, serviceManager } from "../../host/service/manage.ts";
import { SYSTEM_OPTION } from "./service_definition.ts";

export default defineCommand({
  usage: "[relay|listen]",
  description: "Lists tincan's installed services, and whether each is running.",
  options: SYSTEM_OPTION,
  examples: ["tincan service status"],
  async run({ args: [kind = ""], flags }) {
    const manager = serviceManager(flags);
    const names = installedServices(manager).filter((name) => name.startsWith(kind));
    const services = await Promise.all(names.map(async (name) => ({
      name,
      path: manager.pathOf(name),
      running: await isRunning(manager, name),
    })));
    const rows = services.map(({ name, path, running }) =>
      running
        ? [name, "running", path]
        : [name, "not running", path, `see: ${manager.logHint(name)}`]
    );
    const none = "Not installed. To install one: tincan service install relay";
    await report(flags, { services }, table(rows) || none);
  },
});
