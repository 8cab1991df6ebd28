/** What the `serve` and `install` commands of the history, web and A2A agents share. */
import { hasCode, TincanError } from "../../protocol/errors.ts";
import type { Options } from "../../host/cli/command.ts";
import { exists } from "../../host/files.ts";
import { stderrLog } from "../../host/log.ts";
import { env, expandPath } from "../../host/paths.ts";
import { selfCommand, selfEnv } from "../../host/self.ts";
import {
  installService,
  serviceManager,
  servicePath,
  startText,
} from "../../host/service/manage.ts";
import type { Service } from "../../host/service/service.ts";
import { stopSignal } from "../../host/signals.ts";
import { chosenAgent } from "../config.ts";
import { openLongRunning } from "../long_running.ts";
import { refreshRelayInfo } from "../connect.ts";
import { openTeamAgent, type TeamContext } from "../open_agent.ts";
import {
  addressOf,
  CONNECT_OPTIONS,
  type ConnectFlags,
  loadProfile,
  NOT_JOINED_HERE,
  type Profile,
} from "../profile.ts";
import { type Responder, serveRequests } from "./serve_requests.ts";
import { ServiceFiles } from "./service_files.ts";

/** The variables, copied from this shell, that say where the relay, the socket and the histories are. */
const INHERITED = /^(TINCAN_(RELAY|PROXY)|CODEX_HOME|CLAUDE_CONFIG_DIR|XDG_CONFIG_HOME)$/;

/** The agent that was chosen, or else the one named for the role, never the account's default. */
export function profileFor(role: string, flags: ConnectFlags): Profile {
  if (chosenAgent(flags) || env("TINCAN_CONFIG")) return loadProfile(flags);
  try {
    return loadProfile({ ...flags, agent: role });
  } catch (cause) {
    if (!(cause instanceof TincanError) || !hasCode(cause, NOT_JOINED_HERE)) throw cause;
    throw new TincanError(cause.message, {
      hint: `run \`tincan invite ${role} --kind ${role}\`, and here the line that it prints`,
      cause,
    });
  }
}

export const SERVE_OPTIONS = {
  config: { value: "FILE", help: "the agent's config, as `join` saved it (or TINCAN_CONFIG)" },
  ...CONNECT_OPTIONS,
} as const satisfies Options;

/** The option wins over the variables, which is where all that follows looks. */
export function useConfig(typed: string): void {
  const path = expandPath(typed);
  if (!typed || !exists(path)) {
    throw new TincanError(`--config ${typed}: no such file`, {
      hint: "name the file that `tincan join` saved, or leave the option out",
    });
  }
  Deno.env.set("TINCAN_CONFIG", path);
  Deno.env.delete("TINCAN_AGENT");
}

export async function runService(
  role: string,
  { flags }: { flags: ConnectFlags & { json: boolean; config: string | undefined } },
  responderFor: (files: ServiceFiles, context: TeamContext) => Responder,
): Promise<void> {
  if (flags.config !== undefined) useConfig(flags.config);
  const log = stderrLog(flags);
  const signal = stopSignal();
  const { agent, path } = profileFor(role, flags);
  const open = (): Promise<TeamContext> => openTeamAgent({ ...flags, agent });
  const context = await openLongRunning(open, { until: Infinity, signal });
  await refreshRelayInfo(context);
  const files = ServiceFiles.beside(path, role);
  await serveRequests(context, responderFor(files, context), { files, log, signal });
}

/** The service that runs `tincan <args>` as the role's agent. Throws if that has not joined. */
export function serviceFor(role: string, args: string[], flags: ConnectFlags): Service {
  const profile = profileFor(role, flags);
  addressOf(flags, profile);
  const inherited = Object.entries(Deno.env.toObject()).filter(([name]) => INHERITED.test(name));
  return {
    name: role,
    description: `tincan ${role} agent`,
    command: [...selfCommand(), ...args],
    env: {
      PATH: servicePath(),
      ...selfEnv(),
      ...Object.fromEntries(inherited),
      TINCAN_CONFIG: profile.path,
      TINCAN_AGENT: profile.agent ?? role,
    },
  };
}

/** Writes the service's definition, and says how to start it. It starts nothing. */
export function writeService(
  service: Service,
  role = service.name,
): { path: string; steps: string[]; text: string } {
  const manager = serviceManager({ system: false });
  const path = installService(manager, service);
  const steps = manager.startSteps(service);
  const allowlist = ServiceFiles.beside(service.env.TINCAN_CONFIG!, role).own("allow.txt");
  const text = `${startText(path, steps, manager.logHint(service.name))}\n` +
    `Every joined agent may ask it, unless you list those that may in ${allowlist}`;
  return { path, steps, text };
}
