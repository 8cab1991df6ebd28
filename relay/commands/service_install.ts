import { join } from "node:path";
import { defineCommand } from "../../host/cli/command.ts";
import { print, report } from "../../host/cli/terminal.ts";
import { ADMIN_SOCKET } from "../../host/paths.ts";
import { selfPath } from "../../host/self.ts";
import { installService, serviceManager } from "../../host/service/manage.ts";
import { shellLine } from "../../host/shell.ts";
import { defineService, SYSTEM_EXECUTABLE, SYSTEM_OPTION } from "./service_definition.ts";

export default defineCommand({
  usage: "<relay|listen> [its-options...]",
  description:
    "Writes a systemd unit or launchd job that keeps the relay or a listener running.\n" +
    "It prints the commands that start it, and starts nothing.",
  options: { ...SYSTEM_OPTION, print: { help: "show the file instead of writing it" } },
  passesOptionsOn: true,
  examples: [
    "tincan service install relay --admin my-laptop",
    "tincan service install listen --run codex --agent codex",
  ],
  async run({ args, flags }) {
    const manager = serviceManager(flags);
    const account = flags.system ? manager.account : undefined;
    const service = defineService(args, { agent: flags.agent }, account);
    if (flags.print) return await print(manager.render(service).trimEnd());

    const path = installService(manager, service);
    const self = selfPath();
    const needsCopy = flags.system && self && self !== SYSTEM_EXECUTABLE;
    const steps = [
      ...needsCopy ? [shellLine(["sudo", "install", "-m", "755", self, SYSTEM_EXECUTABLE])] : [],
      ...manager.startSteps(service),
    ];
    const socket = shellLine(["--socket", join(manager.account.home, ADMIN_SOCKET)]);
    const text = [
      `Wrote ${path}. To start it, run:`,
      ...steps.map((step) => `  ${step}`),
      `Its log: ${manager.logHint(service.name)}`,
      ...flags.system ? [`Admin commands then look like: sudo tincan agents ${socket}`] : [],
    ];
    await report(flags, { path, steps }, text.join("\n"));
  },
});
