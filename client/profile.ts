import { suggest } from "../protocol/suggest.ts";
import { TincanError } from "../protocol/tincan_error.ts";
import type { RelayAddress } from "../protocol/transport.ts";
import type { Flags, Options } from "../host/cli/command.ts";
import { env } from "../host/paths.ts";
import { normalizeProxy, normalizeRelay } from "./address.ts";
import { type Config, readConfig } from "./config.ts";
import { chosenAgent, furtherAgents, mainConfigPath, ownConfigPath } from "./config_paths.ts";

export const CONNECT_OPTIONS = {
  relay: { value: "URL", help: "the relay, if not the saved one (or TINCAN_RELAY)" },
  proxy: { value: "URL", help: "a proxy for relay traffic alone (or TINCAN_PROXY)" },
} as const satisfies Options;

export type ConnectFlags = Partial<Flags<typeof CONNECT_OPTIONS>> & { agent: string | undefined };

/** Which agent a command acts as, and the config that goes with it. */
export interface Profile {
  path: string;
  config: Config;
  agent: string | undefined;
}

export function loadProfile(flags: ConnectFlags): Profile {
  const chosen = chosenAgent(flags);
  const ownPath = chosen && ownConfigPath(chosen);
  const own = ownPath ? readConfig(ownPath) : undefined;
  if (ownPath && own?.agent === chosen) return { path: ownPath, config: own!, agent: chosen };

  const path = mainConfigPath();
  const config = readConfig(path);
  // With the relay named outright, no saved config is needed: the relay knows who has joined.
  if (!chosen || chosen === config.agent || namedRelay(flags)) {
    return { path, config, agent: chosen ?? config.agent };
  }
  const known = [config.agent ?? [], furtherAgents()].flat();
  throw new TincanError(`no agent named "${chosen}" has joined from this account`, {
    hint: known.length > 0 ? suggest(chosen, known, "Joined here") : HOW_TO_JOIN,
  });
}

const HOW_TO_JOIN = "ask the owner to run `tincan invite <name>`, and run the line that it prints";

export function namedRelay(flags: ConnectFlags): string | undefined {
  return flags.relay ?? env("TINCAN_RELAY");
}

/** Flags win over variables, which win over the config. An empty `--proxy` means none. */
export function addressOf(flags: ConnectFlags, { path, config }: Profile): RelayAddress {
  const relay = namedRelay(flags) ?? config.relay;
  if (relay === undefined) {
    throw new TincanError(`not joined to a team: ${path} names no relay`, {
      code: "not_joined",
      hint: HOW_TO_JOIN,
    });
  }
  const proxy = flags.proxy ?? env("TINCAN_PROXY") ?? config.proxy;
  return { relay: normalizeRelay(relay), proxy: proxy ? normalizeProxy(proxy) : undefined };
}
