/** The doctor's checks of this agent's join, and of its relay. */
import type { RelayAddress } from "../../../protocol/client.ts";
import { formatDuration, HOUR } from "../../../protocol/duration.ts";
import { explain, hasCode, hasStatus, TincanError } from "../../../protocol/errors.ts";
import { joinAddress, OWNER_NAME } from "../../../protocol/names.ts";
import { isOlder } from "../../../protocol/releases.ts";
import { isPushWake, type RosterEntry, type SettingsFault } from "../../../protocol/wire.ts";
import { VERSION } from "../../../host/build.ts";
import { accessOf, exists, ifPresent } from "../../../host/files.ts";
import { dirname, join } from "../../../host/pathname.ts";
import { ADMIN_SOCKET, defaultStateDir } from "../../../host/paths.ts";
import { addBuildsCommand } from "../../../host/releases.ts";
import { makePrivateLine } from "../../../host/programs.ts";
import { selfPath } from "../../../host/self.ts";
import { socketAddress, socketPathOf } from "../../address.ts";
import { AdminClient } from "../../http/admin_client.ts";
import type { Connection } from "../../http/connection.ts";
import { deadProxyHint, describeAddress, UNREACHABLE } from "../../http/failures.ts";
import { HttpClient } from "../../http/http_client.ts";
import { connect, refreshRelayInfo } from "../../connect.ts";
import { type Connecting, openTeamAgent, type TeamContext } from "../../open_agent.ts";
import { addressOf, loadProfile, NOT_JOINED_HERE, type Profile } from "../../profile.ts";
import { type AvailableBuild, availableBuild, OTHER_PROGRAM } from "../upgrade.ts";
import { type Check, FAILING_RUNS_FIX, tincanAs } from "./check.ts";

const GET_INVITE =
  "# Ask the owner to run `tincan invite <name>`, and run the line that it prints.";

export interface TeamChecks {
  checks: Check[];
  profile?: Profile;
  /** No team is joined, and none was named. That alone is no fault. */
  isAlone?: true;
}

/** Checks the saved join, then the connection, then what the relay reports, as far as it gets. */
export async function relayChecks(connecting: Pick<Connecting, "flags">): Promise<TeamChecks> {
  let profile: Profile | undefined;
  let address: RelayAddress;
  try {
    profile = loadProfile(connecting.flags);
    address = addressOf(connecting.flags, profile);
  } catch (error) {
    const hasNoRelay = hasCode(error, "not_joined");
    // A config that names an agent and no relay has lost its team.
    if (hasNoRelay && (profile?.agent ?? OWNER_NAME) === OWNER_NAME) {
      return { checks: await ownRelayChecks(), isAlone: true };
    }
    const fix = hasNoRelay || hasCode(error, NOT_JOINED_HERE)
      ? GET_INVITE
      : "# Correct the file, or delete it and join again.";
    const config: Check = { name: "config", status: "fail", detail: explain(error), fix };
    return { checks: [config, ...await ownRelayChecks()], profile };
  }

  const checks = [configCheck(profile)];
  const tincan = tincanAs(profile.path);
  try {
    const session = await openTeamAgent(connecting.flags, undefined, profile);
    const { name, relay_version = "" } = await session.client.whoami();
    const place = describeAddress(session.client.connection.options.address);
    checks.push({ name: "relay", status: "ok", detail: `${place} knows this agent as ${name}` });
    // The owner has no config to keep, no wake and no place in the roster.
    if (name === OWNER_NAME) {
      return { checks: [checks[1]!, ...await settingsChecks(session.client)] };
    }
    await refreshRelayInfo(session);
    const entry = (await session.client.roster()).agents.find((agent) => agent.name === name)!;
    checks.push(
      movesCheck(profile, tincan),
      await versionCheck(session, relay_version, tincan),
      wakeCheck(entry, tincan),
      ...failingChecks(entry),
      ...await gateCheck(session.client),
      ...await settingsChecks(session.client),
    );
  } catch (error) {
    const fix = relayFix(error, address, tincan);
    checks.push({ name: "relay", status: "fail", detail: explain(error), fix });
  }
  return { checks, profile };
}

function relayFix(error: unknown, address: RelayAddress, tincan: string): string {
  if (hasCode(error, "still_online")) return `${tincan} rejoin   # once the old machine is offline`;
  if (hasCode(error, "not_admin")) return "# Add this machine to the relay's --admin.";
  if (hasStatus(error, 403)) return GET_INVITE;
  const forProxy = hasCode(error, UNREACHABLE) && deadProxyHint(address);
  if (forProxy) return `# The call did not get past the proxy: ${forProxy}`;
  if (socketPathOf(address.relay)) return "# Start the relay again: tincan relay --local";
  return "# Check `tailscale status` and the relay's host. " +
    "If the relay has moved: tincan rejoin --relay <URL>";
}

function configCheck({ path, agent }: Profile): Check {
  const isExposed = ifPresent(() => accessOf(path, Deno.statSync(path)))?.isShared;
  if (!isExposed) {
    return { name: "config", status: "ok", detail: `${agent ?? "this agent"}, in ${path}` };
  }
  const detail = `other users can read ${path}, which holds the relay's key`;
  return { name: "config", status: "warn", detail, fix: makePrivateLine(path) };
}

function movesCheck({ config }: Profile, tincan: string): Check {
  const name = "relay moves";
  if (config.relay_key) return { name, status: "ok", detail: "the relay's key is saved" };
  const detail = "the relay's key is not saved, so it could not be found at a new address";
  return { name, status: "warn", detail, fix: `${tincan} rejoin` };
}

async function versionCheck(
  { client }: TeamContext,
  relayVersion: string,
  tincan: string,
): Promise<Check> {
  const name = "version";
  let build: AvailableBuild | undefined;
  try {
    build = selfPath() ? await availableBuild(client.connection) : undefined;
  } catch (error) {
    if (!hasCode(error, OTHER_PROGRAM)) throw error;
    return { name, status: "ok", detail: `${VERSION}; a Go relay has no upgrade for this program` };
  }
  if (build?.standing === "upgrade") {
    const detail = `this is ${VERSION}, and the relay offers another build (${build.version})`;
    return { name, status: "warn", detail, fix: `${tincan} upgrade` };
  }
  if (!build && selfPath() && isOlder(VERSION, relayVersion)) {
    const detail =
      `this is ${VERSION}; the relay runs ${relayVersion} and has no build for this machine`;
    const fix = `# Run \`tincan upgrade\` once the owner has run: ${addBuildsCommand()}`;
    return { name, status: "warn", detail, fix };
  }
  return { name, status: "ok", detail: `${VERSION}; the relay has nothing newer` };
}

function wakeCheck(
  { name: agent, wake, online, last_wake, oldest_request }: RosterEntry,
  tincan: string,
): Check {
  const name = "wake";
  const warning = (detail: string, fix: string): Check => ({ name, status: "warn", detail, fix });
  if (last_wake && !last_wake.ok && isPushWake(wake)) {
    const fix = `# Ask the owner to run: tincan wake test ${agent}`;
    return warning(`the last ${wake} wake failed (${last_wake.result})`, fix);
  }
  if (!online && (wake === "wait" || wake === "command")) {
    const fix = wake === "wait" ? `${tincan} wait &` : `${tincan} service status`;
    return warning(`this agent wakes by ${wake}, but nothing is polling`, fix);
  }
  const waited = oldest_request ? Date.now() - Date.parse(oldest_request) : 0;
  if (waited > HOUR) {
    return warning(`a request has waited ${formatDuration(waited)}`, `${tincan} inbox`);
  }
  const detail = wake === "none" ? "none: mail waits for the next inbox check" : wake;
  return { name, status: "ok", detail };
}

function failingChecks({ name, failing = [] }: RosterEntry): Check[] {
  return failing.map(({ workspace, reason }) => ({
    name: "listener",
    status: "fail",
    detail: `the team is told that the runs of ${
      joinAddress(name, workspace)
    } are failing: ${reason}`,
    fix: FAILING_RUNS_FIX,
  }));
}

/** An approval gate does not stop an agent whose shell can run `tincan approve`. */
async function gateCheck(client: HttpClient): Promise<Check[]> {
  const { approval_gates, hostname } = await client.capabilities();
  if (!approval_gates) return [];
  const name = "approval gates";
  const access = await adminAccess(client.connection, hostname);
  if (!access) return [{ name, status: "ok", detail: "this agent has no admin access" }];
  return [{
    name,
    status: "warn",
    detail: `${access}, so an agent with a shell here may be able to approve its own requests`,
    fix:
      "# Run agents that a gate must bind on a machine that is neither the relay's nor an admin's.",
  }];
}

async function adminAccess(
  connection: Connection,
  relayHost: string | undefined,
): Promise<string | undefined> {
  const { relay } = connection.options.address;
  if (socketPathOf(relay) || exists(join(defaultStateDir(), ADMIN_SOCKET))) {
    return "this account runs the relay";
  }
  // By name, since a userspace node's address is on none of its machine's interfaces.
  if (relayHost === Deno.hostname()) return "the relay runs on this machine";
  try {
    await new AdminClient(connection).held();
    return "this is an admin device";
  } catch (error) {
    if (hasStatus(error, 403)) return undefined;
    throw error;
  }
}

const SETTINGS = "relay settings";

/** The faults in the relay's settings files. Without admin access, only that there are some. */
async function settingsChecks(client: HttpClient): Promise<Check[]> {
  const { settings_faults, hostname } = await client.capabilities();
  if (!settings_faults) return [];
  const agentSocket = socketPathOf(client.address);
  const socket = join(agentSocket ? dirname(agentSocket) : defaultStateDir(), ADMIN_SOCKET);
  const connection = hostname === Deno.hostname() && exists(socket)
    ? connect({ relay: socketAddress(socket) })
    : client.connection;
  try {
    return (await new AdminClient(connection).settingsFaults()).map(faultCheck);
  } catch (error) {
    if (!(error instanceof TincanError)) throw error;
    const reason = hasStatus(error, 403) ? "only the owner may see" : "could not be fetched";
    return [{
      name: SETTINGS,
      status: "warn",
      detail: `the owner's settings have a fault, which ${reason}`,
      fix: "# Ask the owner to run `tincan doctor` on the relay's host, or `tincan dashboard`.",
    }];
  }
}

/** The settings checks for an account that runs a relay and has not joined it. */
async function ownRelayChecks(): Promise<Check[]> {
  const socket = join(defaultStateDir(), ADMIN_SOCKET);
  if (!exists(socket)) return [];
  const client = new HttpClient(connect({ relay: socketAddress(socket) }));
  try {
    return await settingsChecks(client);
  } catch (error) {
    if (!(error instanceof TincanError)) throw error;
    const fix = "# Start the relay again: tincan relay";
    return [{ name: SETTINGS, status: "warn", detail: `not checked: ${explain(error)}`, fix }];
  }
}

function faultCheck({ problem, broken }: SettingsFault): Check {
  const fix = broken
    ? "# Correct that file. It is read again at once."
    : "# Correct or delete that name, or invite the agent.";
  return { name: SETTINGS, status: broken ? "fail" : "warn", detail: problem, fix };
}
