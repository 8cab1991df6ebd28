import { dirname } from "node:path";
import { AGENT_NAME } from "../../protocol/names.ts";
import { explain, hasCode, TincanError } from "../../protocol/tincan_error.ts";
import type { Dial, RelayAddress } from "../../protocol/transport.ts";
import { warn } from "../../host/cli/terminal.ts";
import { systemClock } from "../../host/clock.ts";
import { exists, makePrivateDir } from "../../host/files.ts";
import { env } from "../../host/paths.ts";
import { AgentClient } from "../agent_client.ts";
import { type Config, readConfig, writeConfig } from "../config.ts";
import { chosenAgent, mainConfigPath, ownConfigPath } from "../config_paths.ts";
import { addressOf, loadProfile, namedRelay } from "../profile.ts";
import { connect, connectAs, type Connecting, refreshRelayInfo } from "../session.ts";

export interface Joined {
  name: string;
  relay: string;
  config: string;
  /** The agent that acts on this account when none is chosen, if that is another one. */
  default_agent?: string;
}

/** Spends an invite code and saves the config. Whatever can fail here is checked first. */
export async function joinTeam(
  { flags, dial }: Connecting,
  code: string,
  { replace }: { replace: boolean },
): Promise<Joined> {
  const main = mainConfigPath();
  const saved = replace ? {} : readConfig(main);
  checkWritable(main);
  if (!namedRelay(flags) && !saved.relay) {
    throw new TincanError("which relay?", {
      hint: "add the --relay URL that `tincan invite` printed",
    });
  }
  // Another agent's proxy is for that agent's relay, and is inherited only along with it.
  const inherited = namedRelay(flags) && namedRelay(flags) !== saved.relay ? {} : saved;
  const address = addressOf(flags, { path: main, config: inherited, agent: undefined });

  const chosen = chosenAgent(flags);
  // Whoever sets TINCAN_CONFIG expects that very file to act as the new agent.
  const occupant = env("TINCAN_CONFIG") && !chosen ? saved.agent : undefined;
  const name = await new AgentClient(connect(dial, address)).join(code, chosen ?? occupant)
    .catch((error) => {
      if (!occupant || !hasCode(error, "other_name")) throw error;
      throw new TincanError(`${main} belongs to ${occupant}: ${error.message}`, {
        hint: "the code is still unused; point TINCAN_CONFIG at a new file, or add --replace",
      });
    });
  return await settleIn(dial, address, name, replace);
}

/** Saves a config for the agent that the relay already knows this machine as, or rebinds to it. */
export async function rejoinTeam({ flags, dial }: Connecting): Promise<Joined> {
  const profile = loadProfile(flags);
  const connection = connectAs({ flags, dial }, profile);
  const { name } = await new AgentClient(connection).whoami();
  return await settleIn(dial, connection.options.address, name, false);
}

export function joinedText(verb: string, { name, relay, config, default_agent }: Joined): string {
  const next = default_agent
    ? `This account acts as ${default_agent} by default. To act as ${name}, add --agent ${name}.`
    : "To see the team: tincan agents";
  return `${verb} ${relay} as ${name}. Saved in ${config}\n${next}`;
}

async function settleIn(
  dial: Dial,
  address: RelayAddress,
  name: string,
  replace: boolean,
): Promise<Joined> {
  if (!AGENT_NAME.test(name)) throw new TincanError("the relay answered with an impossible name");
  const main = mainConfigPath();
  const config = { ...address, agent: name };
  const path = save(config, replace);
  const client = new AgentClient(connect(dial, address, name));
  await refreshRelayInfo({ agent: name, client, clock: systemClock, warn }, {
    path,
    config,
    agent: name,
  });
  const defaultAgent = path === main ? undefined : readConfig(main).agent;
  return { name, relay: address.relay, config: path, default_agent: defaultAgent };
}

function checkWritable(path: string): void {
  const dir = dirname(path);
  try {
    makePrivateDir(dir);
    Deno.removeSync(Deno.makeTempFileSync({ dir }));
  } catch (cause) {
    throw new TincanError(`cannot save a config in ${dir}: ${explain(cause)}`, {
      hint: "the code is still unused; fix that, or point TINCAN_CONFIG elsewhere",
    });
  }
}

/** The main config goes to the first agent that joins. Each later one gets its own file. */
function save(config: Config & { agent: string }, replace: boolean): string {
  const main = mainConfigPath();
  const own = ownConfigPath(config.agent);
  if (!exists(main) && !exists(own)) {
    try {
      writeConfig(main, config, { createNew: true });
      return main;
    } catch (error) {
      // Another agent joined at the same moment, and was first.
      if (!(error instanceof Deno.errors.AlreadyExists)) throw error;
    }
  }
  const holder = replace ? undefined : readConfig(main).agent;
  const path = holder === undefined || holder === config.agent ? main : own;
  const ownHolder = readConfig(own).agent;
  if (path === own && ownHolder && ownHolder !== config.agent) {
    throw new TincanError(`joined as ${config.agent}, but ${own} belongs to ${ownHolder}`, {
      hint: "point TINCAN_CONFIG at a new file, and run the same join again",
    });
  }
  writeConfig(path, config);
  // An older file of its own would otherwise win whenever the agent is chosen by name.
  if (path === main && ownHolder === config.agent) writeConfig(own, config);
  return path;
}
