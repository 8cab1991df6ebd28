import { explain, hasCode, TincanError, unknownNameText } from "../protocol/errors.ts";
import { exists, ifPresent, readTextIfPresent } from "../host/files.ts";
import { isExecutable } from "../host/programs.ts";
import { selfAsTyped } from "../host/self.ts";
import { serviceManager } from "../host/service/manage.ts";
import { furtherAgents, mainConfigPath } from "../client/config.ts";
import { type Connecting, openTeamAgent } from "../client/open_agent.ts";
import { namesOn, readAllowlist, unknownNames } from "../client/service/allowlist.ts";
import { profileFor } from "../client/service/service_command.ts";
import { ServiceFiles } from "../client/service/service_files.ts";
import type { Check } from "../client/setup/doctor/check.ts";
import { count } from "../client/text/phrases.ts";
import { Bridge, type BrowserPaths, browserPaths } from "../web/browser/bridge.ts";
import { hashesOnDisk, isUpToDate, sameFiles } from "../web/browser/extension_files.ts";
import {
  hostManifest,
  type Installed,
  launcherText,
  readInstalled,
} from "../web/browser/install.ts";
import type { Site } from "../extension/site.ts";
import { SITES } from "../extension/sites.ts";
import { readWindow } from "./query/query.ts";

/** Checks the history and web services, the bridge and the sites, if the account uses them. */
export async function browserChecks(connecting: Connecting): Promise<Check[]> {
  const paths = browserPaths();
  const services = (await Promise.all([
    serviceChecks("history", "history install", connecting),
    ...SITES.map(({ agent, name }) =>
      serviceChecks(agent, `web install --site ${name}`, connecting)
    ),
  ])).flat();
  if (!exists(paths.record) && services.length === 0) return [];
  const fix = `${selfAsTyped()} history install --no-service`;
  try {
    const installed = readInstalled(paths);
    if (!installed) {
      const detail = "not set up, so ChatGPT and claude.ai are out of reach";
      return [...services, { name: "browser", status: "warn", detail, fix }];
    }
    return [
      ...services,
      ...await fileChecks(paths, installed, fix),
      ...await liveChecks(installed),
    ];
  } catch (error) {
    if (!(error instanceof TincanError)) throw error;
    return [...services, { name: "browser", status: "fail", detail: explain(error), fix }];
  }
}

async function serviceChecks(
  role: string,
  install: string,
  connecting: Connecting,
): Promise<Check[]> {
  const files = ServiceFiles.beside(mainConfigPath(), role);
  const manager = serviceManager({ system: false });
  const isDefined = exists(manager.pathOf(role));
  if (!isDefined && !furtherAgents().includes(role) && !exists(files.own("serve.lock"))) return [];

  const name = `${role} service`;
  const start = manager.startSteps({ name: role, description: "", command: [], env: {} });
  const fix = isDefined ? start.join(" && ") : `${selfAsTyped()} ${install}`;
  const running: Check = isLocked(files.own("serve.lock"))
    ? { name, status: "ok", detail: "running" }
    : { name, status: "warn", detail: "not running, so its requests wait", fix };
  try {
    const lists = files.written("allow.txt").map(readAllowlist).filter((names) => !names.has("*"));
    files.written("window.json").forEach(readWindow);
    const allowed = lists[0] && [...lists.reduce((a, b) => a.intersection(b))];
    const who = allowed ? allowed.join(", ") || "nobody" : "every joined agent";
    const settings: Check = { name: `${role} settings`, status: "ok", detail: `${who} may ask` };
    return [running, settings, ...await nameChecks(files, connecting)];
  } catch (error) {
    const fix = "# correct that file";
    return [running, { name: `${role} settings`, status: "fail", detail: explain(error), fix }];
  }
}

/** Looks for names in the allowlist that no agent has. */
async function nameChecks(files: ServiceFiles, { flags }: Connecting): Promise<Check[]> {
  const name = `${files.role} allowlist`;
  const paths = files.written("allow.txt");
  if (paths.length === 0) return [];
  try {
    const { agent } = profileFor(files.role, flags);
    const { client } = await openTeamAgent({ ...flags, agent });
    const joined = namesOn(await client.roster());
    return unknownNames(paths, joined).map((unknown) => ({
      name,
      status: "warn",
      detail: unknownNameText(unknown.path, unknown.name, joined),
      fix: "# Correct or delete that name, or invite the agent.",
    }));
  } catch (error) {
    if (!(error instanceof TincanError)) throw error;
    const fix = `# Run the doctor again once ${files.role} can reach its relay.`;
    return [{ name, status: "warn", detail: `its names were not checked: ${explain(error)}`, fix }];
  }
}

function isLocked(path: string): boolean {
  using file = ifPresent(() => Deno.openSync(path));
  return file !== undefined && !file.tryLockSync(false);
}

async function fileChecks(
  paths: BrowserPaths,
  installed: Installed,
  fix: string,
): Promise<Check[]> {
  const { extensionDir, manifests } = installed;
  const check = (name: string, status: Check["status"], detail: string): Check => ({
    name,
    status,
    detail,
    fix: status === "ok" ? undefined : fix,
  });
  const wrong = manifests.find((path) => readTextIfPresent(path) !== hostManifest(paths));
  const startsUs = isExecutable(paths.launcher) &&
    readTextIfPresent(paths.launcher) === launcherText(paths);
  const problem = wrong
    ? `${wrong} is missing or changed`
    : !startsUs && `${paths.launcher} does not start this program`;
  return [
    // Only a warning, since the native host rewrites the folder by itself.
    await isUpToDate(extensionDir)
      ? check("extension files", "ok", extensionDir)
      : check("extension files", "warn", `${extensionDir} does not have this build's extension`),
    problem
      ? check("native host", "fail", problem)
      : check("native host", "ok", `registered with ${count(manifests.length, "browser")}`),
  ];
}

async function liveChecks({ extensionDir }: Installed): Promise<Check[]> {
  const bridge = new Bridge();
  const name = "extension";
  try {
    const { version, files } = await bridge.hello();
    const fix = `# at chrome://extensions, reload tincan, or load it from ${extensionDir}`;
    const detail = "connected, but running other files than its folder's";
    const connected: Check = !files || sameFiles(files, hashesOnDisk(extensionDir) ?? {})
      ? { name, status: "ok", detail: `version ${version} is connected` }
      : { name, status: "warn", detail, fix };
    return [connected, ...await Promise.all(SITES.map((site) => siteCheck(site, bridge)))];
  } catch (error) {
    if (!hasCode(error, "no_browser") && !hasCode(error, "browser_lost")) throw error;
    const fix = `# open the browser; at chrome://extensions, Load unpacked ${extensionDir}`;
    return [{ name, status: "warn", detail: "no browser is connected", fix }];
  }
}

/** An owner may use only one of the sites, so trouble with one is no failure. */
async function siteCheck(site: Site, bridge: Bridge): Promise<Check> {
  try {
    await bridge.call(site, "list", { limit: 1 });
    return { name: site.label, status: "ok", detail: "signed in, and its chats can be listed" };
  } catch (error) {
    if (!(error instanceof TincanError)) throw error;
    const fix = `# ${error.details.hint}`;
    return { name: site.label, status: "warn", detail: error.message, fix };
  }
}
