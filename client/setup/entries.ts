/** Finding tincan's MCP entries in the apps' files, and what is wrong with each. */
import { existsSync } from "node:fs";
import { explain } from "../../protocol/errors.ts";
import { normalizeName } from "../../protocol/names.ts";
import { isObject } from "../../host/json_file.ts";
import { basename, isAbsolute, resolve } from "../../host/pathname.ts";
import { env, expandPath, isPath } from "../../host/paths.ts";
import { findProgram, programAt } from "../../host/programs.ts";
import { selfCommand, selfPath } from "../../host/self.ts";
import type { App, EntryPlace, Fields, Problem, ReadSetting, Switch } from "../apps/app.ts";
import { tincanHome } from "../apps/records.ts";
import { defaultConfigPath, mainConfigPath, ownConfigPath, readConfig } from "../config.ts";
import { readConfigFile } from "./config_file.ts";
import { type Place, valueAt } from "./key_path.ts";
import { MCP_SERVER_NAME } from "./mcp_entry.ts";

/** One MCP server entry that runs tincan, or is meant to. */
export interface Entry extends EntryPlace {
  /** Undefined for a file that was named by hand. */
  app: App | undefined;
  command: string;
  args: string[];
  /** May contain secrets: never print it. */
  env: Record<string, unknown>;
  fields: Fields;
  /** The settings that switch it off. */
  disabledAt: Place[];
}

export interface FoundEntries {
  entries: Entry[];
  /** Why some files could not be read. */
  unreadable: string[];
  /** The files that were read. */
  readable: string[];
}

const USUAL_KEYS = [["mcpServers"], ["mcp_servers"], ["servers"], ["mcp", "servers"], ["mcp"]];

/** tincan's entries in the apps' files and in any `extraFiles`. It changes nothing. */
export function findEntries(apps: readonly App[], extraFiles: string[] = []): FoundEntries {
  const unreadable: string[] = [];
  const contents = new Map<string, unknown>();
  const contentOf = (file: string): unknown => {
    try {
      return readConfigFile(file);
    } catch (error) {
      unreadable.push(explain(error));
    }
  };
  const read: ReadSetting = ({ file, keyPath }) =>
    valueAt(contents.getOrInsertComputed(file, contentOf), keyPath);

  const lists: ServerList[] = [
    ...apps.flatMap((app) => serverLists(app, read)),
    ...extraFiles.flatMap((file) => USUAL_KEYS.map((keyPath) => ({ file, keyPath }))),
  ];
  const entries = lists.flatMap((list) =>
    Object.entries(objectOr(read(list))).flatMap(([name, fields]) =>
      entryOf(list, name, objectOr(fields), read)
    )
  );
  // One file can be reached twice, as when the working directory is the home folder.
  const byPlace = Map.groupBy(entries, ({ file, keyPath }) => JSON.stringify([file, keyPath]));
  const readable = [...contents.keys()].filter((file) => contents.get(file) !== undefined);
  return { entries: [...byPlace.values()].map(([first]) => first!), unreadable, readable };
}

type ServerList = Place & { app?: App; project?: string };

const objectOr = (value: unknown): Record<string, unknown> => isObject(value) ? value : {};

function serverLists(app: App, read: ReadSetting): ServerList[] {
  const { key, userFiles, projectFiles, projectLists } = app.config;
  const keyPath = [...key];
  return [
    ...userFiles().map((file) => ({ file, keyPath })),
    ...projectFiles.map((file) => ({ file: resolve(file), keyPath, project: Deno.cwd() })),
    ...projectLists?.(read) ?? [],
  ].map((list) => ({ ...list, app }));
}

/** Where the user's entry goes, if there is none yet. */
export function serverPlace({ config }: App): Place {
  const file = config.fileForNewEntry?.() ?? config.userFiles()[0]!;
  return { file, keyPath: [...config.key, MCP_SERVER_NAME] };
}

/** The command line and the variables that an entry starts its server with. */
export function launchOf(fields: Fields): { words: string[]; env: Fields } {
  const args = typeof fields.args === "string" ? fields.args.split(/\s+/) : fields.args ?? [];
  const words = [fields.command ?? [], args].flat()
    .map((word) => typeof word === "object" ? "" : String(word));
  return { words, env: { ...objectOr(fields.environment), ...objectOr(fields.env) } };
}

function entryOf(list: ServerList, name: string, fields: Fields, read: ReadSetting): Entry[] {
  const { words: [command, ...rest], env } = launchOf(fields);
  if (command === undefined) return [];
  const keyPath = [...list.keyPath, name];
  const { app, file, project } = list;
  const entry = { app, file, keyPath, project, name, command, args: rest, env, fields };
  return isMeantAsTincan(entry) ? [{ ...entry, disabledAt: disablingSettings(entry, read) }] : [];
}

/** Setup removes a faulty entry, so having "tincan" in its name is not enough to count as ours. */
function isMeantAsTincan({ name, command, args, env }: Omit<Entry, "disabledAt">): boolean {
  const isOurName = /^(agent[-_ ]?)?tincan$/i.test(name.trim());
  const isOurProgram = /^tincan(_\w+)?(\s|$)/i.test(basename(command));
  const isStartedLikeOurs = args.includes("mcp") || "TINCAN_CONFIG" in env;
  return isOurName || isOurProgram ||
    (/tincan/i.test(`${name} ${basename(command)}`) && isStartedLikeOurs);
}

function disablingSettings(entry: Omit<Entry, "disabledAt">, read: ReadSetting): Place[] {
  const own = { file: entry.file, keyPath: entry.keyPath };
  const switches: Switch[] = [{ table: own }, ...entry.app?.config.switches?.(entry) ?? []];
  const places = switches.flatMap((setting) => {
    if ("table" in setting) {
      return objectOr(read(setting.table)).enabled === false ? [setting.table] : [];
    }
    const { file, keyPath } = setting.list;
    const names = read(setting.list);
    const index = Array.isArray(names) ? names.indexOf(entry.name) : -1;
    return index < 0 ? [] : [{ file, keyPath: [...keyPath, index] }];
  });
  return entry.fields.disabled === true ? [own, ...places] : places;
}

/** Whether the text has a placeholder, whose value only the app knows. */
const hasVariable = (text: string): boolean => /\$\{|\{env:/.test(text);

export const servesRoom = (args: string[]): boolean =>
  args.some((arg) => /^--(room|as)\b/.test(arg));

/** The config of the agent that an entry acts as, unless it has none or that cannot be known. */
export function configOf({ args, env }: Entry): string | undefined {
  if (servesRoom(args)) return undefined;
  const named = typeof env.TINCAN_CONFIG === "string" ? env.TINCAN_CONFIG : undefined;
  if (named && hasVariable(named)) return undefined;
  const main = named ? expandPath(named) : defaultConfigPath();
  const agent = args.join(" ").match(/--agent[ =](\S+)/)?.[1] ?? env.TINCAN_AGENT;
  const own = typeof agent === "string" && ownConfigPath(normalizeName(agent), main);
  return own && existsSync(own) ? own : main;
}

/** What is wrong with an entry, given all that were found. */
export function problemsOf(entry: Entry, all: Entry[]): Problem[] {
  const { app, name, disabledAt } = entry;
  const twin = all.find((other) => isDuplicate(entry, other));
  const failures = [
    /\s/.test(name) && "has a space in its name, which apps reject",
    commandProblem(entry),
    disabledAt[0] && `is disabled, in ${disabledAt[0].file}`,
    twin && `is a duplicate of "${twin.name}", so each tool would appear twice`,
    configProblem(entry),
    namesAnotherApp(entry) && "names another app after --app",
  ];
  const problems = failures.flatMap((text): Problem[] => text ? [{ status: "fail", text }] : []);
  const forApp = app?.config.problem?.(entry);
  if (forApp) problems.push(forApp);
  if (runsAnotherCopy(entry)) {
    const text = "runs another copy of tincan, which upgrades of this one will miss";
    problems.push({ status: "warn", text });
  }
  if (bypassesLink(entry)) {
    const text = `runs a file that a package's upgrade may delete, not its link ${
      selfCommand()[0]
    }`;
    problems.push({ status: "warn", text });
  }
  const atHome = homeProblem(entry, all);
  if (atHome) problems.push({ status: "warn", text: atHome });
  return problems;
}

function appFlagOf({ args }: Entry): string | undefined {
  return args.join(" ").match(/--app[ =](\S+)/)?.[1]?.toLowerCase();
}

function namesAnotherApp(entry: Entry): boolean {
  const { app } = entry;
  const named = appFlagOf(entry);
  return Boolean(app && named && named !== app.id && !app.aliases?.includes(named));
}

/** What keeps an app's sessions from meeting the others on this machine. */
function homeProblem(entry: Entry, all: Entry[]): string | undefined {
  if (!entry.app || servesRoom(entry.args)) return undefined;
  if (!appFlagOf(entry)) {
    // A session joins home once, so a second entry, for another agent, needs no --app.
    const isSecond = all.some((other) =>
      other.app === entry.app && other.name !== entry.name && appFlagOf(other)
    );
    return isSecond ? undefined : "lacks --app, which sessions meet by; run `tincan setup` again";
  }
  if (!env("TINCAN_HOME")) return undefined;
  const own = String(entry.env.TINCAN_HOME ?? "");
  const isShared = own !== "" && (hasVariable(own) || expandPath(own) === tincanHome());
  return isShared ? undefined : "lacks this shell's TINCAN_HOME";
}

function programOf({ command }: Entry): string | undefined {
  if (!isPath(command)) return findProgram(command);
  return isAbsolute(command) ? programAt(command) : undefined;
}

function commandProblem(entry: Entry): string | undefined {
  const { command, args } = entry;
  const program = programOf(entry);
  if (!program && /\smcp(\s|$)/.test(command)) {
    return 'has "mcp" in its command; it belongs in args';
  }
  if (!program && !hasVariable(command)) {
    if (!isPath(command)) return `runs ${command.split(/\s/)[0]}, which is not on PATH`;
    if (!isAbsolute(command)) return `runs ${command}, but apps need an absolute path, without ~`;
    return `runs ${command}, which ${existsSync(command) ? "is not executable" : "does not exist"}`;
  }
  return args.some((arg) => /\bmcp\b/.test(arg)) ? undefined : 'lacks the argument "mcp"';
}

function configProblem(entry: Entry): string | undefined {
  const path = configOf(entry);
  const namesItsRelay = entry.env.TINCAN_RELAY || entry.args.some((arg) => /^--relay\b/.test(arg));
  if (!path || namesItsRelay) return undefined;
  // Home needs no team, but a config that is not this account's is likely a mistake.
  const isOwnConfig = path === mainConfigPath() || path === defaultConfigPath();
  const needsTeam = (entry.args.includes("--wake") && !appFlagOf(entry)) ||
    !(isOwnConfig || entry.args.includes("--peers"));
  try {
    const isUnjoined = !readConfig(path).relay;
    return isUnjoined && needsTeam
      ? "uses a TINCAN_CONFIG that no agent has joined with"
      : undefined;
  } catch (error) {
    return `uses a broken config: ${explain(error)}`;
  }
}

function runsAnotherCopy(entry: Entry): boolean {
  const self = selfPath();
  const program = programOf(entry);
  return Boolean(self && program && Deno.realPathSync(program) !== self);
}

function bypassesLink({ command }: Entry): boolean {
  return command === selfPath() && Deno.lstatSync(selfCommand()[0]!).isSymlink;
}

/** Two of one name are not duplicates: the project's takes the place of the user's. */
function isDuplicate(a: Entry, b: Entry): boolean {
  const shareSessions = a.app ? a.app === b.app : a.file === b.file;
  const shareFolder = !a.project || !b.project || a.project === b.project;
  const shareAgent = configOf(a) !== undefined && configOf(a) === configOf(b);
  return shareSessions && shareFolder && shareAgent && a.name !== b.name;
}
