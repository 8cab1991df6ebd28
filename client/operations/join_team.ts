import type { RelayAddress } from "../../protocol/client.ts";
import { explain, hasCode, isExpected, TincanError } from "../../protocol/errors.ts";
import { AGENT_NAME } from "../../protocol/names.ts";
import { warn } from "../../host/cli/terminal.ts";
import { exists, makePrivateDir } from "../../host/files.ts";
import { dirname } from "../../host/pathname.ts";
import { env } from "../../host/paths.ts";
import { shellWord } from "../../host/programs.ts";
import { normalizeProxy, normalizeRelay } from "../address.ts";
import {
  accountConfigs,
  chosenAgent,
  type Config,
  mainConfigPath,
  ownConfigPath,
  readConfig,
  spareConfigPath,
  writeConfig,
} from "../config.ts";
import { provesItself } from "../http/find_moved_relay.ts";
import { HttpClient } from "../http/http_client.ts";
import { connect, connectAs, refreshRelayInfo } from "../connect.ts";
import { openTeamAgent } from "../open_agent.ts";
import { addressOf, type ConnectFlags, loadProfile, namedRelay } from "../profile.ts";
import { SECOND } from "../../protocol/duration.ts";

export interface Joined {
  name: string;
  relay: string;
  config: string;
  /** The agent that acts on this account when none is chosen, if that is another one. */
  default_agent?: string;
  /** The relay of another team, for which the usual config of this name was left as it is. */
  other_team?: string;
}

type NewConfig = RelayAddress & { agent: string };
type Action = "join" | "replace" | "rejoin";

const USE_ANOTHER_FILE =
  "the code is still unused; point TINCAN_CONFIG at a new file, or add --replace";

/** Spends an invite code and saves the config. Whatever can fail here is checked first. */
export async function joinTeam(
  flags: ConnectFlags,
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
  const needsMain = env("TINCAN_CONFIG") && !chosen;
  if (needsMain && await compareTeams(saved, address) === "different") {
    throw new TincanError(`${main} belongs to another team, at ${saved.relay}`, {
      hint: USE_ANOTHER_FILE,
    });
  }
  const occupant = needsMain ? saved.agent : undefined;
  const name = await new HttpClient(connect(address)).join(code, chosen ?? occupant)
    .catch((error) => {
      if (!occupant || !hasCode(error, "other_name")) throw error;
      throw new TincanError(`${main} belongs to ${occupant}: ${error.message}`, {
        hint: USE_ANOTHER_FILE,
      });
    });
  return await settleIn(address, name, replace ? "replace" : "join");
}

/** Saves a config for the agent that the relay already knows this machine as, or rebinds to it. */
export async function rejoinTeam(flags: ConnectFlags): Promise<Joined> {
  const profile = loadProfile(flags);
  const connection = connectAs(flags, profile);
  const { name } = await new HttpClient(connection).whoami();
  return await settleIn(connection.options.address, name, "rejoin");
}

export function joinedText(verb: string, joined: Joined): string {
  return `${verb} ${joined.relay} as ${joined.name}. Saved in ${joined.config}\n${
    nextStep(joined)
  }`;
}

function nextStep({ name, config, default_agent, other_team }: Joined): string {
  if (other_team) {
    return `This account is already on another team, at ${other_team}, and keeps that config. ` +
      `To act on this team, set TINCAN_CONFIG=${shellWord(config)}`;
  }
  return default_agent
    ? `This account acts as ${default_agent} by default. To act as ${name}, add --agent ${name}.`
    : "To see the team: tincan who";
}

async function settleIn(
  address: RelayAddress,
  name: string,
  action: Action,
): Promise<Joined> {
  if (!AGENT_NAME.test(name)) throw new TincanError("the relay answered with an impossible name");
  const config = { ...address, agent: name };
  // A config that has the name may be that of a renamed agent, and must not be replaced.
  if (action === "join") await learnOfRename(name);
  const { path, otherTeam } = await save(config, action);
  const flags = { agent: name, relay: address.relay, proxy: address.proxy ?? "" };
  await refreshRelayInfo(await openTeamAgent(flags, "", { path, config, agent: name }));
  const joined = { name, relay: address.relay, config: path };
  if (otherTeam) return { ...joined, other_team: otherTeam };
  const main = mainConfigPath();
  return { ...joined, default_agent: path === main ? undefined : readConfig(main).agent };
}

/** Has this account's configs of that name ask their relay whether it is still theirs. */
export async function learnOfRename(name: string): Promise<void> {
  for (const { path, config } of accountConfigs()) {
    if (config.agent !== name || !config.relay) continue;
    const flags = { agent: name, relay: config.relay, proxy: config.proxy ?? "" };
    try {
      const connection = connectAs(flags, { path, config, agent: name });
      connection.options.relocate = undefined;
      await connection.call("GET", "/v1/whoami", { timeLimitMs: 0, idleMs: 2 * SECOND });
    } catch (error) {
      // An agent that was removed, or whose relay is gone, has nothing to learn.
      if (!isExpected(error)) throw error;
    }
  }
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

/** Saves the config where its name is looked for, unless another team's is there. */
async function save(
  config: NewConfig,
  action: Action,
): Promise<{ path: string; otherTeam?: string }> {
  const [main, own] = [mainConfigPath(), ownConfigPath(config.agent)];
  // Apps and services know a renamed agent's config by its old place and names.
  const renamed = accountConfigs().find(({ config: { agent, former_names, relay } }) =>
    agent === config.agent && former_names && relay === config.relay
  );
  if (renamed && action !== "replace") {
    writeConfig(renamed.path, { ...config, former_names: renamed.config.former_names });
    return { path: renamed.path };
  }
  if (!exists(own) && createIfAbsent(main, config)) return { path: main };

  const { agent } = config;
  const namesakes = action === "replace" ? [] : [main, own].map(readConfig)
    .filter((saved) => (saved.agent ?? agent) === agent);
  for (const saved of namesakes) {
    if (await compareTeams(saved, config) === "same") continue;
    // `rejoin` is how a relay that cannot prove itself is followed by hand, once it has left.
    if (action !== "rejoin" || await isAtSavedAddress(saved)) {
      return { path: await saveAside(config, config), otherTeam: saved.relay };
    }
    const copy = await saveAside({ ...saved, agent }, savedAddress(saved)!);
    warn(`this may not be the team that was at ${saved.relay}; its config is kept in ${copy}`);
  }
  return { path: saveByName(config, action === "replace") };
}

/** The main config goes to the first agent that joins. Each later one gets its own file. */
function saveByName(config: NewConfig, replace: boolean): string {
  const [main, own] = [mainConfigPath(), ownConfigPath(config.agent)];
  const holder = replace ? undefined : readConfig(main).agent;
  const path = holder === undefined || holder === config.agent ? main : own;
  const { agent: ownHolder, former_names } = readConfig(own);
  if (path === own && ownHolder !== config.agent && former_names?.includes(config.agent)) {
    const beside = own.replace(/\.json$/, ".agent.json");
    if (createIfAbsent(beside, config)) return beside;
  }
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

/** Saves the config in the first spare place that is free, or is already for that team. */
async function saveAside(
  config: Config & { agent: string },
  address: RelayAddress,
): Promise<string> {
  for (let number = 2;; number++) {
    const path = spareConfigPath(config.agent, number);
    if (createIfAbsent(path, config)) return path;
    const saved = readConfig(path);
    if (saved.agent === config.agent && await compareTeams(saved, address) === "same") {
      writeConfig(path, config);
      return path;
    }
  }
}

/** False if the file exists, even if another join made it at the same moment. */
function createIfAbsent(path: string, config: Config): boolean {
  try {
    writeConfig(path, config, { createNew: true });
    return true;
  } catch (error) {
    if (error instanceof Deno.errors.AlreadyExists) return false;
    throw error;
  }
}

/** Whether `address` is the team that `saved` is for. A config that names none loses nothing. */
async function compareTeams(
  saved: Config,
  address: RelayAddress,
): Promise<"same" | "different" | "unreachable"> {
  const old = savedAddress(saved);
  // Two proxies may lead to two tailnets, each with a relay of the same name.
  if (!old || (old.relay === address.relay && old.proxy === address.proxy)) return "same";
  return await provesItself(address, saved)
    .then((isProven) => isProven ? "same" : "different", () => "unreachable");
}

function isAtSavedAddress(saved: Config): Promise<boolean> {
  return provesItself(savedAddress(saved)!, saved).catch(() => false);
}

/** Undefined if the config has no usable address, which joining again is the way to repair. */
function savedAddress({ relay, proxy }: Config): RelayAddress | undefined {
  if (!relay) return undefined;
  try {
    return { relay: normalizeRelay(relay), proxy: proxy && normalizeProxy(proxy) };
  } catch (error) {
    if (error instanceof TincanError) return undefined;
    throw error;
  }
}
