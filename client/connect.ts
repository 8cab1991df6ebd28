/** Connecting to a relay, and keeping what a config knows about that relay up to date. */
import type { RelayAddress } from "../protocol/client.ts";
import { DAY, SECOND } from "../protocol/duration.ts";
import { explain } from "../protocol/errors.ts";
import type { Whoami } from "../protocol/wire.ts";
import { systemClock } from "../host/async.ts";
import { warn } from "../host/cli/terminal.ts";
import { namesOf, updateConfig } from "./config.ts";
import type { AgentContext } from "./context.ts";
import { Connection, type ConnectionOptions } from "./http/connection.ts";
import { dial } from "./http/dial.ts";
import { followRelay } from "./http/follow_relay.ts";
import { HttpClient } from "./http/http_client.ts";
import { Multiplexer } from "./http/multiplexer.ts";
import { addressOf, type ConnectFlags, type Profile } from "./profile.ts";

/** By relay and agent. */
const multiplexers = new Map<string, Multiplexer>();

function wayTo(
  address: RelayAddress,
  agent: string | undefined,
): Pick<ConnectionOptions, "address" | "transport" | "multiplexer"> {
  const multiplexer = address.proxy || !agent
    ? undefined
    : multiplexers.getOrInsertComputed(`${address.relay} ${agent}`, () =>
      new Multiplexer(systemClock));
  return { address, transport: dial(address), multiplexer };
}

export function connect(address: RelayAddress, agent?: string): Connection {
  return new Connection({
    ...wayTo(address, agent),
    agent,
    clock: systemClock,
    onRetry: (error) => warn(`${error.message}; trying again`),
  });
}

/** A connection as the profile's agent. If it is to the saved relay, it follows that relay's moves. */
export function connectAs(flags: ConnectFlags, profile: Profile): Connection {
  const connection = connect(addressOf(flags, profile), profile.agent);
  if (connection.options.address.relay !== profile.config.relay) return connection;
  if (profile.agent === profile.config.agent) {
    connection.options.agentId = profile.config.agent_id;
    connection.options.onRenamed = (name) => saveNewName(profile, name);
  }
  connection.options.beforeTry = () => learnPublicKey(connection, profile);
  connection.options.relocate = async (from) => {
    const relay = await followRelay(from, profile);
    return relay ? wayTo({ ...from, relay }, profile.agent) : undefined;
  };
  return connection;
}

function saveNewName(profile: Profile, agent: string): void {
  const { path, config } = profile;
  if (agent === config.agent) return;
  warn(`the owner has renamed ${config.agent} to ${agent}`);
  profile.agent = agent;
  try {
    updateConfig(path, config, { agent, former_names: namesOf(config) });
  } catch (error) {
    warn(`could not save that in ${path}: ${explain(error)}`);
  }
}

/** Saves the relay's keys and addresses if they are missing or a day old. It never fails. */
export async function refreshRelayInfo(
  context: AgentContext & { profile: Profile },
): Promise<void> {
  const { client, clock, profile } = context;
  const { path, config, agent } = profile;
  const isFresh = config.relay_key && config.relay_proof &&
    clock.now() - Date.parse(config.relay_info_at ?? "") < DAY;
  const isSaved = config.agent === agent &&
    config.relay === client.address;
  if (isFresh || !isSaved || !(client instanceof HttpClient)) return;
  try {
    await saveRelayInfo(client, await client.whoami(), profile);
  } catch (error) {
    context.warn(`could not refresh ${path}: ${explain(error)}`);
  }
}

/**
 * Until the relay's public key is saved, anyone who ever held the shared key can pose as the relay.
 * So it is asked for ahead of other calls, which may be long polls. It never fails.
 */
async function learnPublicKey({ options }: Connection, profile: Profile): Promise<void> {
  const { path, config, agent } = profile;
  // A Go relay has none.
  if (config.relay_public_key || config.relay_proof === "key" || config.agent !== agent) return;
  const { address, transport, clock } = options;
  const connection = new Connection({ address, transport, clock, agent });
  const once = { timeLimitMs: 0, idleMs: 2 * SECOND };
  // An outage or a refusal is for the call that follows to report.
  const whoami = await connection.call<Whoami>("GET", "/v1/whoami", once).catch(() => undefined);
  if (!whoami?.relay_public_key) return;
  await saveRelayInfo(new HttpClient(connection), whoami, profile)
    .catch((error) => warn(`could not refresh ${path}: ${explain(error)}`));
}

async function saveRelayInfo(
  client: HttpClient,
  { agent_id, relay_key, relay_public_key, relay_urls }: Whoami,
  { path, config }: Profile,
): Promise<void> {
  const provesAddress = relay_public_key || (await client.capabilities()).address_proof;
  updateConfig(path, config, {
    agent_id,
    relay_key,
    // A saved public key is never dropped, which would let the weaker proofs count again.
    ...(relay_public_key && { relay_public_key }),
    relay_urls,
    relay_proof: provesAddress ? "address" : "key",
    relay_info_at: new Date(client.connection.options.clock.now()).toISOString(),
  });
}
