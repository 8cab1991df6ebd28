import { explain, isExpected, TincanError } from "../../../protocol/errors.ts";
import { defineCommand } from "../../../host/cli/command.ts";
import { escapeText, print, report, warn } from "../../../host/cli/terminal.ts";
import { env, expandPath } from "../../../host/paths.ts";
import type { App } from "../../apps/app.ts";
import { appNamed, APPS, homeNameOf } from "../../apps/lookup.ts";
import { chosenAgent, readConfig } from "../../config.ts";
import { addressOf, loadProfile, namedRelay, type Profile } from "../../profile.ts";
import { configOf, findEntries, serverPlace } from "../entries.ts";
import { isInstalled } from "../installed.ts";
import { MCP_SERVER_NAME, type McpEntry, mcpEntry } from "../mcp_entry.ts";
import { attachmentDirs, setupApp } from "../setup_app.ts";
import { planRemoval, removeAll } from "../remove_app.ts";

const APP_IDS = APPS.map(({ id }) => id).join(", ");

interface SetupFlags {
  agent: string | undefined;
  json: boolean;
  print: boolean;
  peers: boolean;
  "allow-tools": boolean;
}

/** What was done for one app, as `--json` gives it. */
interface Outcome {
  app: string;
  agent?: string;
  steps: string[];
  error?: string;
}

export const setupCommand = defineCommand({
  usage: "[app]",
  description:
    "Gives every installed AI app tincan's tools, or only the app named. It needs no team.\n" +
    "It also repairs the entries that `tincan doctor` faults, and is safe to repeat.\n" +
    `Apps: ${APP_IDS}`,
  options: {
    "allow-tools": { help: "let apps use tincan's tools without asking each time" },
    peers: { help: "add the tools peers, send_peer and message_log too" },
    remove: { help: "take out its entry, hooks, plugin and listener instead" },
    print: { help: "only show what would be done" },
  },
  examples: ["tincan setup --allow-tools", "tincan setup codex --agent codex"],
  run({ args: [typed], flags }) {
    if (flags.remove) return removeFrom(typed === undefined ? APPS : [appNamed(typed)], flags);
    return typed === undefined ? setupAll(flags) : setupOne(appNamed(typed), flags);
  },
});

async function removeFrom(apps: readonly App[], flags: SetupFlags): Promise<number> {
  const { path } = loadProfile(flags);
  const plans = await Promise.all(apps.map((app) => planRemoval(app, path)));
  const removals = plans.flatMap((plan) => plan.removals);
  const kept = plans.flatMap((plan) => plan.kept);
  const { removed, failed } = flags.print
    ? { removed: removals.map(({ what }) => what), failed: [] }
    : await removeAll(removals);
  const closing = failed.length > 0
    ? "Correct what is named above, then run this again."
    : removed.length > 0 && !flags.print
    ? "Restart the apps that are open. To undo this: tincan setup"
    : `${removed.length > 0 ? "" : "There is nothing to remove. "}Nothing was changed.`;
  const lines = [
    ...removed.map((what) => `${flags.print ? "Would remove" : "Removed"} ${what}`),
    ...kept.map((what) => `Kept ${what}`),
    closing,
  ];
  await report(flags, { removed, failed, kept }, escapeText(lines.join("\n")));
  return failed.length > 0 ? 1 : 0;
}

async function setupOne(app: App, flags: SetupFlags): Promise<void> {
  const profile = loadProfile(flags);
  const steps: string[] = [];
  await setupAs(profile, app, flags, {
    allowTools: allowsTools([app], flags),
    isOneOfMany: false,
    async say(line) {
      steps.push(line);
      if (!flags.json) await print(escapeText(line));
    },
  });
  const { agent } = profile;
  const next = hasTeam(flags, profile) && agent
    ? `${app.id} now acts as ${agent}. Restart it, then run: tincan doctor --agent ${agent}`
    : `${app.id} can now message your other sessions. Restart it, then run: tincan who`;
  await report(flags, { app: app.id, agent, steps }, flags.print ? "Nothing was changed." : next);
}

async function setupAll(flags: SetupFlags): Promise<number> {
  const profile = loadProfile(flags);
  const apps = APPS.filter(isInstalled);
  if (apps.length === 0) {
    throw new TincanError(`found no AI app, on PATH or by its settings; looked for ${APP_IDS}`, {
      hint: "install one, or name it: tincan setup <app>",
    });
  }
  const allowTools = allowsTools(apps, flags);
  const outcomes: Outcome[] = [];
  for (const app of apps) {
    const outcome: Outcome = { app: app.id, steps: [] };
    outcomes.push(outcome);
    if (!flags.json) await print(app.label);
    try {
      const own = earlierProfile(app, flags) ?? profile;
      outcome.agent = own.agent;
      await setupAs(own, app, flags, {
        allowTools,
        isOneOfMany: true,
        async say(line) {
          outcome.steps.push(line);
          if (!flags.json) await print(escapeText(line).replace(/^/gm, "  "));
        },
      });
    } catch (error) {
      if (!isExpected(error)) throw error;
      outcome.error = explain(error);
      warn(`${app.label} was not set up: ${outcome.error}`);
    }
  }

  const failed = apps.filter((_, at) => outcomes[at]!.error !== undefined);
  const ready = apps.filter((app) => !failed.includes(app));
  const closing = flags.print ? "Nothing was changed." : closingText(ready, failed);
  await report(flags, { apps: outcomes }, `\n${closing}`);
  return failed.length > 0 ? 1 : 0;
}

function closingText(ready: App[], failed: App[]): string {
  const labels = (apps: App[]): string => apps.map(({ label }) => label).join(", ");
  const lines = [];
  if (failed.length > 0) {
    lines.push(`Not set up: ${labels(failed)}. Correct that, then run this again.`);
  }
  // An app that can be pushed to answers by itself, so it makes the better example.
  const example = ready.find(({ push, sessions }) => push ?? sessions) ?? ready[0];
  if (example) {
    lines.push(
      `Set up ${labels(ready)}. Restart ${ready.length > 1 ? "them" : "it"}, then try:`,
      "  tincan who",
      `  tincan ask ${homeNameOf(example)} "What are you working on?"`,
    );
  }
  return lines.join("\n");
}

/** The team's agent that an app already acts as, which it stays unless another is chosen. */
function earlierProfile(app: App, flags: SetupFlags): Profile | undefined {
  if (chosenAgent(flags)) return undefined;
  const entries = findEntries([app]).entries.filter(({ project }) => !project);
  const entry = entries.find(({ name }) => name === MCP_SERVER_NAME) ?? entries[0];
  const path = entry && configOf(entry);
  if (!path) return undefined;
  const config = readConfig(path);
  return config.relay ? { path, config, agent: config.agent } : undefined;
}

function allowsTools(apps: App[], flags: SetupFlags): boolean {
  if (flags["allow-tools"]) return true;
  const asking = apps.filter(({ config }) => config.asksPermission).map(({ label }) => label);
  if (asking.length === 0 || flags.print || flags.json || !Deno.stdin.isTerminal()) return false;
  return confirm(`Let ${asking.join(", ")} use tincan's tools without asking each time?`);
}

function hasTeam(flags: SetupFlags, { config }: Profile): boolean {
  return Boolean(namedRelay(flags) ?? config.relay);
}

async function setupAs(
  profile: Profile,
  app: App,
  flags: SetupFlags,
  how: { allowTools: boolean; isOneOfMany: boolean; say(line: string): Promise<void> },
): Promise<void> {
  const { allowTools, isOneOfMany, say } = how;
  const joined = hasTeam(flags, profile);
  // Throws if the relay's address is malformed.
  if (joined && !flags.print) addressOf(flags, profile);
  const server = serverFor(app, profile, { wake: joined, peers: flags.peers });
  const agent = profile.agent ?? "<name>";
  await setupApp(
    app,
    {
      agent,
      server,
      place: serverPlace(app),
      joined,
      allowTools,
      attachmentDirs: attachmentDirs(),
    },
    { dryRun: flags.print, isOneOfMany, profile, say },
  );
}

function serverFor(app: App, { path }: Profile, add: { wake: boolean; peers: boolean }): McpEntry {
  const mcpFlags = ["--app", app.id];
  if (add.wake && app.sessions) mcpFlags.push("--wake");
  if (add.peers) mcpFlags.push("--peers");
  const server = mcpEntry(path, mcpFlags);
  for (const name of app.config.hiddenVariables ?? []) {
    const value = env(name);
    if (value) server.env[name] = value;
  }
  // Sessions meet only if they share a home, and many apps do not pass the shell's variables on.
  const home = env("TINCAN_HOME");
  if (home) server.env.TINCAN_HOME = expandPath(home);
  return server;
}
