/** The services that `tincan service` knows: a relay, and a listener for each agent. */
import { suggest } from "../../protocol/suggest.ts";
import { TincanError } from "../../protocol/tincan_error.ts";
import type { Command, Options } from "../../host/cli/command.ts";
import { parseArguments } from "../../host/cli/parse_arguments.ts";
import { defaultStateDir, expandPath } from "../../host/paths.ts";
import { selfCommand, selfEnv, selfPath } from "../../host/self.ts";
import { servicePath, SYSTEM_PATH } from "../../host/service/manage.ts";
import type { Service } from "../../host/service/service.ts";
import { chosenAgent } from "../../client/config_paths.ts";
import { addressOf, loadProfile } from "../../client/profile.ts";
import listenCommand, { choosePreset } from "../../wake/commands/listen.ts";
import relayCommand, { checkRelayFlags } from "./relay.ts";

export const SYSTEM_OPTION = {
  system: { help: "the system-wide relay, which runs as its own user (needs sudo)" },
} as const satisfies Options;

/** Only root can replace this, so no agent can have its own code run as the relay's user. */
export const SYSTEM_EXECUTABLE = "/usr/local/bin/tincan";

type Given = Record<string, string | string[] | boolean | undefined>;
type AgentFlag = { agent: string | undefined };

export function serviceName(kind: string, flags: AgentFlag): string {
  if (kind === "relay") return kind;
  if (kind !== "listen") {
    const hint = suggest(kind, ["relay", "listen"], "Services");
    throw new TincanError(`unknown service "${kind}"`, { hint });
  }
  const agent = chosenAgent(flags) ?? loadProfile(flags).agent;
  if (agent) return `listen-${agent}`;
  throw new TincanError("no agent has joined from this account", {
    hint: "run `tincan join` first",
  });
}

/** Checks the options now, since a service that cannot start fails where nobody is looking. */
export function defineService(
  [kind, ...argv]: string[],
  flags: AgentFlag,
  account: Service["account"],
): Service {
  const name = serviceName(kind!, flags);
  if (kind === "relay") return relayService(parse("relay", relayCommand, argv), account);
  if (account) {
    throw new TincanError("--system is for the relay; a listener runs as its agent's user");
  }
  return listenService(name, { ...parse("listen", listenCommand, argv), ...flags });
}

function parse(name: string, command: Command, argv: string[]): Given {
  return parseArguments(name, command, argv).flags;
}

function relayService(given: Given, account: Service["account"]): Service {
  checkRelayFlags(given);
  if (account && (given.local || given["state-dir"])) {
    throw new TincanError("--system takes neither --local nor --state-dir", {
      hint: `its state is in ${account.home}, where agents cannot reach a socket`,
    });
  }
  const stateDir = account?.home ?? given["state-dir"] ?? defaultStateDir();
  const program = account && selfPath() ? [SYSTEM_EXECUTABLE] : selfCommand();
  return {
    name: "relay",
    description: "tincan relay",
    command: [...program, "relay", ...argvOf(relayCommand, { ...given, "state-dir": stateDir })],
    env: account
      ? { HOME: account.home, PATH: SYSTEM_PATH.join(":") }
      : { PATH: servicePath(), ...selfEnv() },
    account,
  };
}

function listenService(name: string, given: Given): Service {
  const flags = given as Record<"agent" | "exec" | "run" | "relay" | "proxy", string | undefined>;
  choosePreset(flags);
  if (given.once) throw new TincanError("a service keeps running, so it cannot take --once");
  const profile = loadProfile(flags);
  addressOf(flags, profile);
  const inherited = Object.entries(Deno.env.toObject())
    .filter(([name]) =>
      /^(TINCAN_(RELAY|PROXY|CODEX_|CLAUDE_)|CODEX_HOME$|CLAUDE_CONFIG_DIR$)/.test(name)
    );
  return {
    name,
    description: `tincan listener for ${profile.agent}`,
    // Anyone on the machine can read a command line, so the proxy's password stays out of it.
    command: [...selfCommand(), "listen", ...argvOf(listenCommand, { ...given, proxy: undefined })],
    env: {
      PATH: servicePath(),
      ...selfEnv(),
      ...Object.fromEntries(inherited),
      ...(flags.proxy && { TINCAN_PROXY: flags.proxy }),
      TINCAN_CONFIG: profile.path,
      TINCAN_AGENT: profile.agent!,
    },
    cwd: flags.exec ? Deno.cwd() : undefined,
  };
}

/** The command line for these flags, with paths made absolute. */
function argvOf({ options }: Command, given: Given): string[] {
  return Object.entries(options).flatMap(([name, { value: kind }]) =>
    [given[name] ?? []].flat().flatMap((value) => {
      if (typeof value === "boolean") return value ? [`--${name}`] : [];
      return [`--${name}`, kind === "DIR" || kind === "PATH" ? expandPath(value) : value];
    })
  );
}
