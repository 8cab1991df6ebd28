import { TincanError } from "../protocol/errors.ts";
import { AGENT_NAME, MEMBER_NAME, normalizeName, OWNER_NAME } from "../protocol/names.ts";
import { refuse } from "../protocol/refusals.ts";
import { namesInDir, readTextIfPresent, writePrivateFile } from "../host/files.ts";
import { readJsonObject, withPlainKeys } from "../host/json_file.ts";
import { dirname, join } from "../host/pathname.ts";
import { env, expandPath, userConfigDir } from "../host/paths.ts";

/** What `join` saves for one agent. */
export interface Config {
  /** The team's names as last seen, for telling them from local ones while the relay is down. */
  teammates?: string[];
  relay?: string;
  proxy?: string;
  agent?: string;
  agent_id?: number;
  /** Services and apps that were set up before a rename still use these. */
  former_names?: string[];
  relay_key?: string;
  /** Once this is known, only a signature proves the relay. */
  relay_public_key?: string;
  relay_urls?: string[] | null;
  /** What a relay that does not sign can prove: its address, or only its key. */
  relay_proof?: "address" | "key";
  relay_info_at?: string;
}

const TEXT_KEYS = ["relay", "proxy", "agent", "relay_key", "relay_public_key", "relay_info_at"];
const CONFIG_FILE = /^([a-z0-9-]+)(?:\.agent)?\.json$/;
const REPAIR = "correct it, or delete it and join again";

/** A missing file is an empty config. Keys that this version does not know are kept. */
export function readConfig(path: string): Config {
  const saved = withPlainKeys(readJsonObject(path, REPAIR), path);
  for (const key of TEXT_KEYS) {
    const value = saved[key] ?? "";
    if (typeof value !== "string") {
      throw new TincanError(`"${key}" in ${path} must be a string`, { hint: REPAIR });
    }
    saved[key] = value.trim() || undefined;
  }
  for (const key of ["relay_urls", "former_names"]) {
    const list = saved[key] ?? [];
    if (!Array.isArray(list) || list.some((item) => typeof item !== "string")) {
      throw new TincanError(`"${key}" in ${path} must be a list of strings`, { hint: REPAIR });
    }
  }
  const config: Config = saved;
  config.agent &&= normalizeName(config.agent);
  if (config.agent && !AGENT_NAME.test(config.agent)) {
    throw new TincanError(`"agent" in ${path} is not an agent's name`, { hint: REPAIR });
  }
  return config;
}

/** The agent's name, and those that it had before. */
export function namesOf({ agent, former_names }: Config): string[] {
  return [agent ?? [], former_names ?? []].flat();
}

export function writeConfig(path: string, config: Config, options?: { createNew: boolean }): void {
  writePrivateFile(path, `${JSON.stringify(config, null, 2)}\n`, options);
}

/** What the file holds now, unless it has gone to another agent or relay since `config` was read. */
export function stillSaved(path: string, config: Config): Config | undefined {
  const saved = readConfig(path);
  return saved.agent === config.agent && saved.relay === config.relay ? saved : undefined;
}

/** Changes `config`, and the file that it was read from if that is still the same agent's. */
export function updateConfig(path: string, config: Config, changes: Config): void {
  const saved = stillSaved(path, config);
  Object.assign(config, changes);
  if (saved) writeConfig(path, { ...saved, ...changes });
}

export function defaultConfigPath(): string {
  return join(userConfigDir(), "tincan", "client.json");
}

/** The config of the account's first agent, which acts when none is chosen. */
export function mainConfigPath(): string {
  const named = env("TINCAN_CONFIG");
  return named ? expandPath(named) : defaultConfigPath();
}

/** Where a further agent of the same account is saved: `<name>.json` beside the main config. */
export function ownConfigPath(agent: string, main = mainConfigPath()): string {
  const path = join(dirname(main), `${agent}.json`);
  return path === main ? join(dirname(main), `${agent}.agent.json`) : path;
}

/** For a name that is on several teams. It has a folder, so that the teams share no file. */
export function spareConfigPath(agent: string, number: number): string {
  return join(dirname(mainConfigPath()), `${agent}.${number}`, "client.json");
}

/** The main config, then the others beside it. A renamed agent's file keeps its name. */
export function accountConfigs(): { path: string; config: Config }[] {
  const main = mainConfigPath();
  const others = namesInDir(dirname(main)).filter((name) => CONFIG_FILE.test(name)).sort();
  return [...new Set([main, ...others.map((name) => join(dirname(main), name))])].flatMap(
    (path) => {
      try {
        const config = readConfig(path);
        return config.agent ? { path, config } : [];
      } catch (error) {
        // Other files are kept there too, and a broken config is reported when it is used.
        if (error instanceof TincanError) return [];
        throw error;
      }
    },
  );
}

/** The agents that seem to have a config of their own. */
export function furtherAgents(): string[] {
  const main = mainConfigPath();
  return namesInDir(dirname(main)).filter((name) => join(dirname(main), name) !== main)
    .flatMap((name) => name.match(CONFIG_FILE)?.[1] ?? []).sort();
}

/** The agent that `--agent` or TINCAN_AGENT selects. */
export function chosenAgent(flags: { agent: string | undefined }): string | undefined {
  const typed = flags.agent ?? env("TINCAN_AGENT");
  if (typed === undefined) return undefined;
  const name = normalizeName(typed);
  if (!MEMBER_NAME.test(name)) throw refuse.badName(typed);
  if (name === OWNER_NAME && env("TINCAN_ADDRESS")) {
    throw new TincanError(`a run cannot act as ${OWNER_NAME}`, { hint: "leave out --agent" });
  }
  return name;
}

/** Apart from the config, so that the apps and services which share that never read it. */
export const shellAgentPath = (): string => `${mainConfigPath().replace(/\.json$/, "")}.use`;

/** Who a shell acts as, if `tincan use` has said. */
export function shellAgent(): string | undefined {
  return normalizeName(readTextIfPresent(shellAgentPath()) ?? "") || undefined;
}

/** Who a shell acts as, outside any session or run. */
export function shellName(): string {
  return shellAgent() ?? readConfig(mainConfigPath()).agent ?? OWNER_NAME;
}

export function attachmentsDir(configPath: string, agent: string): string {
  return join(dirname(configPath), "attachments", agent);
}
