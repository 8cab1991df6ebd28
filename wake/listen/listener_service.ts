import { TincanError } from "../../protocol/errors.ts";
import { argumentsFor, parseArguments } from "../../host/cli/arguments.ts";
import type { Service } from "../../host/service/service.ts";
import { chosenAgent } from "../../client/config.ts";
import { addressOf, isInRoom, loadProfile } from "../../client/profile.ts";
import { chooseProgram, listenCommand } from "../commands/listen.ts";
import { listenerService } from "../../client/setup/listener_service.ts";

type AgentFlag = { agent: string | undefined };
type TextFlag = "agent" | "exec" | "run" | "session" | "relay" | "proxy";
type ListenFlags = Record<TextFlag, string | undefined> & { once: boolean };

export function listenerName(flags: AgentFlag): string {
  const agent = chosenAgent(flags) ?? loadProfile(flags).agent;
  if (agent) return `listen-${agent}`;
  throw new TincanError("no agent has joined from this account", {
    hint: "run `tincan join` first",
  });
}

/** The service that keeps `tincan listen` running with these options, which are checked now. */
export async function checkedListenerService(
  options: string[],
  { agent }: AgentFlag,
): Promise<Service> {
  const parsed = parseArguments("listen", listenCommand, options);
  const given = { ...parsed.flags, agent };
  if (isInRoom(given)) throw new TincanError("a service listens for a team, not in a room");
  const flags = given as unknown as ListenFlags;
  if (flags.session !== undefined) {
    throw new TincanError("a service outlives any one session, so it cannot take --session", {
      hint: "`tincan setup <app>` has every session of that app told of its mail",
    });
  }
  await chooseProgram(flags, parsed.args);
  if (flags.once) throw new TincanError("a service keeps running, so it cannot take --once");
  const profile = loadProfile(flags);
  addressOf(flags, profile);
  const args = argumentsFor(listenCommand, { ...flags, proxy: undefined });
  if (parsed.args.length > 0) args.push("--", ...parsed.args);
  return listenerService(profile, args, flags.proxy);
}
