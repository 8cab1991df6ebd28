/** The commands that keep a relay or a listener running as a service. */
import { isIP } from "node:net";
import { suggest, TincanError } from "../../protocol/errors.ts";
import { argumentsFor, parseArguments } from "../../host/cli/arguments.ts";
import { defineCommand, type Options } from "../../host/cli/command.ts";
import { print, report, table, warn } from "../../host/cli/terminal.ts";
import { join } from "../../host/pathname.ts";
import { ADMIN_SOCKET, defaultStateDir, env, expandPath } from "../../host/paths.ts";
import { shellLine } from "../../host/programs.ts";
import { selfCommand, selfEnv, selfPath } from "../../host/self.ts";
import {
  installedServices,
  installService,
  isRunning,
  serviceManager,
  servicePath,
  startText,
  SYSTEM_PATH,
  uninstallService,
} from "../../host/service/manage.ts";
import type { Service } from "../../host/service/service.ts";
import { checkSystemAccess, operatorCommand } from "../../host/tailscale/local_api.ts";
import { missingCredentialsText } from "../../client/home/run_files.ts";
import { checkedListenerService, listenerName } from "../../wake/listen/listener_service.ts";
import { relayCommand } from "./relay.ts";
import { type RelayFlags, relaySettings, UNUSED_KEY } from "./relay_flags.ts";
import { refuseOnWindows } from "../../host/unix_only.ts";

const SYSTEM_OPTION = {
  system: { help: "the system-wide relay, which runs as its own user (needs sudo)" },
} as const satisfies Options;

/** Only root can replace this, so no agent can have its own code run as the relay's user. */
const SYSTEM_EXECUTABLE = "/usr/local/bin/tincan";

function serviceName(kind: string, flags: { agent: string | undefined }): string {
  if (kind === "relay") return kind;
  if (kind !== "listen") {
    const hint = suggest(kind, ["relay", "listen"], "Services");
    throw new TincanError(`unknown service "${kind}"`, { hint });
  }
  return listenerName(flags);
}

function relayService(given: RelayFlags, account: Service["account"]): Service {
  const { address } = relaySettings(given);
  if (address && !isIP(address)) {
    throw new TincanError(`--listen ${address} is not an IP address`, {
      hint: "use one that `tailscale ip` prints, or leave --listen out",
    });
  }
  if (account && (given.local || given["state-dir"])) {
    throw new TincanError("--system takes neither --local nor --state-dir", {
      hint: `its state is in ${account.home}, where agents cannot reach a socket`,
    });
  }
  const stateDir = account?.home ?? given["state-dir"] ?? defaultStateDir();
  const program = account && selfPath() ? [SYSTEM_EXECUTABLE] : selfCommand();
  const options = argumentsFor(relayCommand, { ...given, "state-dir": stateDir });
  const tailscaled = env("TINCAN_TAILSCALE_SOCKET");
  const hasDaemon = given["own-node"] || given["tailscale-socket"] || tailscaled;
  if (account && !hasDaemon) checkSystemAccess();
  return {
    name: "relay",
    description: "tincan relay",
    command: [...program, "relay", ...options],
    env: {
      ...account
        ? { HOME: account.home, PATH: SYSTEM_PATH.join(":") }
        : { PATH: servicePath(), ...selfEnv() },
      ...(tailscaled && { TINCAN_TAILSCALE_SOCKET: expandPath(tailscaled) }),
    },
    account,
  };
}

export const serviceInstallCommand = defineCommand({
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
    refuseOnWindows("a service", "systemd or launchd");
    const manager = serviceManager(flags);
    const account = flags.system ? manager.account : undefined;
    const [kind, ...argv] = args;
    const isRelay = serviceName(kind!, flags) === "relay";
    if (account && !isRelay) {
      throw new TincanError("--system is for the relay; a listener runs as its agent's user");
    }
    // Both check the options now, since a service that cannot start fails where nobody is looking.
    const relay = isRelay &&
      parseArguments("relay", relayCommand, argv).flags as unknown as RelayFlags;
    const service = relay
      ? relayService(relay, account)
      : await checkedListenerService(argv, flags);
    if (relay && env("TS_AUTHKEY")) {
      warn(
        relay["own-node"]
          ? "the service is not given TS_AUTHKEY; its log will show a login link"
          : UNUSED_KEY,
      );
    }
    if (flags.print) return await print(manager.render(service).trimEnd());

    const path = installService(manager, service);
    const self = selfPath();
    const needsCopy = flags.system && self && self !== SYSTEM_EXECUTABLE;
    const steps = [
      ...needsCopy ? [shellLine(["sudo", "install", "-m", "755", self, SYSTEM_EXECUTABLE])] : [],
      ...manager.startSteps(service),
    ];
    const needsOperator = relay && relay["chatgpt-gateway"] && !relay["own-node"];
    if (account && needsOperator) steps.push(operatorCommand(account.user));
    const socket = shellLine(["--socket", join(manager.account.home, ADMIN_SOCKET)]);
    const text = [
      startText(path, steps, manager.logHint(service.name)),
      ...isRelay ? [] : [missingCredentialsText("The service will") ?? []].flat(),
      ...flags.system ? [`Admin commands then look like: sudo tincan agents ${socket}`] : [],
    ];
    await report(flags, { path, steps }, text.join("\n"));
  },
});

export const serviceUninstallCommand = defineCommand({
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

export const serviceStatusCommand = defineCommand({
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
