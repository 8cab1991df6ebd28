import { DAY } from "../protocol/duration.ts";
import { explain, TincanError } from "../protocol/tincan_error.ts";
import type { Dial, RelayAddress } from "../protocol/transport.ts";
import { warn } from "../host/cli/terminal.ts";
import { type Clock, systemClock } from "../host/clock.ts";
import { env } from "../host/paths.ts";
import { AgentClient } from "./agent_client.ts";
import { type Config, readConfig, writeConfig } from "./config.ts";
import { attachmentsDir } from "./config_paths.ts";
import { Connection } from "./connection.ts";
import { followRelay } from "./follow_relay.ts";
import { addressOf, type ConnectFlags, isInRoom, loadProfile, type Profile } from "./profile.ts";
import { reminderText } from "./text/reminder.ts";

/** One agent, connected to its relay. */
export interface Session {
  agent: string;
  client: AgentClient;
  clock: Clock;
  /** Where received files are saved. Without it, this session may touch no local file. */
  filesDir?: string;
  /** Reports trouble that does not stop the work. */
  warn(text: string): void;
}

export interface Connecting {
  flags: ConnectFlags;
  dial: Dial;
  /** Names a long-lived session, to tell it from the agent's others. */
  sessionId?: string;
}

export function connect(dial: Dial, address: RelayAddress, agent?: string): Connection {
  return new Connection({
    address,
    agent,
    transport: dial(address),
    clock: systemClock,
    onRetry: (error) => warn(`${error.message}; trying again`),
  });
}

/** A connection as the profile's agent. If it is to the saved relay, it follows that relay's moves. */
export function connectAs({ flags, dial }: Connecting, profile: Profile): Connection {
  const connection = connect(dial, addressOf(flags, profile), profile.agent);
  if (connection.options.address.relay !== profile.config.relay) return connection;
  connection.options.relocate = async (from) => {
    const relay = await followRelay(dial, from, profile);
    return relay ? { address: { ...from, relay }, transport: dial({ ...from, relay }) } : undefined;
  };
  return connection;
}

export async function openSession(
  { flags, dial, sessionId = env("TINCAN_SESSION") }: Connecting,
): Promise<Session & { profile: Profile }> {
  const profile = loadProfile(flags);
  if (isInRoom(flags) && !profile.agent) {
    throw new TincanError("who are you in this room?", { hint: "add --as NAME" });
  }
  const client = new AgentClient(connectAs({ flags, dial }, profile));
  client.connection.options.session = sessionId;
  const agent = profile.agent ?? (await client.whoami()).name;
  const filesDir = attachmentsDir(profile.path, agent);
  return { agent, client, clock: systemClock, filesDir, warn, profile };
}

/** Does `work` as the selected agent, then freshens what its config knows about the relay. */
export async function withSession<T>(
  connecting: Connecting,
  work: (session: Session & { profile: Profile }) => Promise<T>,
): Promise<T> {
  const session = await openSession(connecting);
  const result = await work(session);
  // A long-lived session puts the reminder in its own results.
  const reminder = !connecting.sessionId &&
    reminderText(session.client.heldFromBefore, session.clock.now());
  if (reminder) warn(reminder);
  await refreshRelayInfo(session, session.profile);
  return result;
}

async function relayInfo({ client, clock }: Session): Promise<Config> {
  const { relay_key, relay_urls } = await client.whoami();
  const relay_proof = (await client.capabilities()).address_proof ? "address" : "key";
  return { relay_key, relay_urls, relay_proof, relay_info_at: new Date(clock.now()).toISOString() };
}

/** Saves the relay's key and addresses if they are missing or a day old. It never fails. */
export async function refreshRelayInfo(session: Session, { path, config }: Profile): Promise<void> {
  const { agent, client, clock } = session;
  const isFresh = config.relay_key && config.relay_proof &&
    clock.now() - Date.parse(config.relay_info_at ?? "") < DAY;
  const isSaved = config.agent === agent &&
    config.relay === client.connection.options.address.relay;
  if (isFresh || !isSaved) return;
  try {
    const info = await relayInfo(session);
    const current = readConfig(path);
    if (current.agent === agent) writeConfig(path, { ...current, ...info });
    Object.assign(config, info);
  } catch (error) {
    session.warn(`could not refresh ${path}: ${explain(error)}`);
  }
}
