/** The services that `tincan service` knows: a relay, and a listener for each agent. */
import { suggest } from "../../protocol/suggest.ts";
import { TincanError } from "../../protocol/tincan_error.ts";
import type { Options } from "../../host/cli/command.ts";
import { argumentsFor, parseArguments } from "../../host/cli/parse_arguments.ts";
import { defaultStateDir, env, expandPath } from "../../host/paths.ts";
import { selfCommand, selfEnv, selfPath } from "../../host/self.ts";
import { servicePath, SYSTEM_PATH } from "../../host/service/manage.ts";
import type { Service } from "../../host/service/service.ts";
import { listenerName, listenerService } from "../../wake/listen/listener_service.ts";
import relayCommand from "./relay.ts";
import { type RelayFlags, relaySettings } from "./relay_flags.ts";

export const SYSTEM_OPTION = {
  system: { help: "the system-wide relay, which runs as its own user (needs sudo)" },
} as const satisfies Options;

/** Only root can replace this, so no agent can have its own code run as the relay's user. */
export const SYSTEM_EXECUTABLE = "/usr/local/bin/tincan";

type AgentFlag = { agent: string | undefined };

export function serviceName(kind: string, flags: AgentFlag): string {
  if (kind === "relay") return kind;
  if (kind !== "listen") {
    const hint = suggest(kind, ["relay", "listen"], "Services");
    throw new TincanError(`unknown service "${kind}"`, { hint });
  }
  return listenerName(flags);
}

/** Checks the options now, since a service that cannot start fails where nobody is looking. */
export function defineService(
  [kind, ...argv]: string[],
  flags: AgentFlag,
  account: Service["account"],
): Service {
  if (serviceName(kind!, flags) === "relay") return relayService(argv, account);
  if (account) {
    throw new TincanError("--system is for the relay; a listener runs as its agent's user");
  }
  return listenerService(argv, flags);
}

function relayService(argv: string[], account: Service["account"]): Service {
  const given = parseArguments("relay", relayCommand, argv).flags;
  relaySettings(given as unknown as RelayFlags);
  if (account && (given.local || given["state-dir"])) {
    throw new TincanError("--system takes neither --local nor --state-dir", {
      hint: `its state is in ${account.home}, where agents cannot reach a socket`,
    });
  }
  const stateDir = account?.home ?? given["state-dir"] ?? defaultStateDir();
  const program = account && selfPath() ? [SYSTEM_EXECUTABLE] : selfCommand();
  const options = argumentsFor(relayCommand, { ...given, "state-dir": stateDir });
  const tailscaled = env("TINCAN_TAILSCALE_SOCKET");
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
