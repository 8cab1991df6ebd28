/** What `tincan setup` does: it plans steps for an app, then shows them or carries them out. */
import { existsSync } from "node:fs";
import { isDeepStrictEqual } from "node:util";
import { explain, TincanError } from "../../protocol/errors.ts";
import { normalizeName } from "../../protocol/names.ts";
import { isObject } from "../../host/json_file.ts";
import { basename, join } from "../../host/pathname.ts";
import { shortPath } from "../../host/paths.ts";
import { shellLine } from "../../host/programs.ts";
import { rewriteFile } from "../../host/rewrite_file.ts";
import { ensureService, serviceManager } from "../../host/service/manage.ts";
import type { App, Edit, Fields, ListenerOption, SetupOptions, Step } from "../apps/app.ts";
import { loadPreset } from "../apps/lookup.ts";
import { attachmentsDir, mainConfigPath } from "../config.ts";
import { homeMailboxDir } from "../home/sessions.ts";
import type { Profile } from "../profile.ts";
import { editConfigFile, isSame, readSetting, settingText } from "./config_file.ts";
import { rejectedFiles } from "./strict_syntax.ts";
import { configOf, type Entry, findEntries, launchOf, problemsOf, servesRoom } from "./entries.ts";
import { isInstalled } from "./installed.ts";
import type { Place } from "./key_path.ts";
import { MCP_SERVER_NAME as NAME, type McpEntry } from "./mcp_entry.ts";
import { listenerService } from "./listener_service.ts";
import { noteIfEmpty } from "./take_back.ts";
import { IS_WINDOWS } from "../../host/build.ts";
import { listenerLine } from "../apps/steps.ts";

export interface ApplyOptions {
  /** Only say what would be done. */
  dryRun: boolean;
  /** Other apps are being set up too, so it says less and installs no listener. */
  isOneOfMany: boolean;
  profile: Profile;
  say(line: string): Promise<void>;
}

type PlainStep = Exclude<Step, { listener: unknown }>;

/** Leaves the app with exactly one working tincan entry for this agent, and whatever else it needs. */
export async function setupApp(
  app: App,
  options: SetupOptions,
  applying: ApplyOptions,
): Promise<void> {
  const { entries, unreadable, readable } = findEntries([app]);
  if (unreadable[0]) throw new TincanError(unreadable[0]);
  if (!applying.dryRun) requireInstalled(app);

  const ours = entries.filter((entry) => isOursToRepair(entry, options))
    .sort((a, b) => Number(b.name === NAME) - Number(a.name === NAME));
  const inProjects = Map.groupBy(
    ours.filter(({ project }) => project),
    ({ file, project }) => JSON.stringify([file, project]),
  );
  const steps: PlainStep[] = [
    ...userSteps(app, ours.filter(({ project }) => !project), options),
    ...inProjects.values().flatMap((group) => projectSteps(app, group, options)),
    ...outsideSwitches(ours).map((edit) => ({ edit, says: "stop disabling the server" })),
    ...rejectedFiles(app, readable).map(({ problem }) => ({ tell: `${problem}. Correct that.` })),
  ];
  for (const step of steps) await carryOut(step, applying);
  for (const step of await app.setup(options, readSetting)) {
    if (!("listener" in step)) await carryOut(step, applying);
    // A listener serves a team's agent.
    else if (options.joined) await offerListener(step.listener, options, applying);
  }
}

function requireInstalled(app: App): void {
  const { program } = app;
  if (!program || isInstalled(app)) return;
  throw new TincanError(`${program} is not on PATH`, {
    hint: "install it; --print shows the steps",
  });
}

/** Entries for another agent or a room are left alone, and so is a project's that works. */
function isOursToRepair(entry: Entry, { server }: SetupOptions): boolean {
  if (entry.name === NAME && !entry.project) return true;
  const config = configOf(entry);
  const problems = problemsOf(entry, []);
  if (config === server.env.TINCAN_CONFIG) return entry.name !== NAME || problems.length > 0;
  const isAnothers = servesRoom(entry.args) || (config !== undefined && existsSync(config));
  return !isAnothers && problems.some(({ status }) => status === "fail");
}

/** Makes the user's entries into one. It is written before any other is removed. */
function userSteps(app: App, entries: Entry[], options: SetupOptions): PlainStep[] {
  const [first] = entries;
  if (first?.name === NAME) return merge(app, first, entries.slice(1), options);
  const place = first ? { file: first.file, keyPath: first.keyPath.with(-1, NAME) } : options.place;
  // An entry of our name that has no command was not found above.
  const fields = readSetting(place);
  if (isObject(fields) && Object.entries(fields).some(([key, url]) => /url$/i.test(key) && url)) {
    throw new TincanError(`"${NAME}" in ${place.file} is a remote server`, {
      hint: "rename or remove it, then run this again",
    });
  }
  return first && fields === undefined
    ? merge(app, first, entries.slice(1), options)
    : merge(app, place, entries, options);
}

/**
 * A project's entries are removed in favour of the user's, unless they have settings of their own. Those stay
 * in the project: its files may come from anyone, so nothing in them is copied to the user's.
 */
function projectSteps(app: App, entries: Entry[], options: SetupOptions): PlainStep[] {
  const isPlain = isSame(entryFor(app, entries, options), entryFor(app, [], options));
  return isPlain ? entries.map(removal) : merge(app, entries[0]!, entries.slice(1), options);
}

/** Repairs or adds the entry at `place`, which takes over the settings of `duplicates`. */
function merge(app: App, place: Place, duplicates: Entry[], options: SetupOptions): PlainStep[] {
  const { file, keyPath } = place;
  const old = readSetting(place);
  const value = entryFor(app, [place, ...duplicates], options);
  const canTakeName = keyPath.at(-1) !== NAME &&
    readSetting({ file, keyPath: keyPath.with(-1, NAME) }) === undefined;
  const edit: Edit = {
    edit: { file, keyPath },
    value,
    newName: canTakeName ? NAME : undefined,
    shown: entryFor(app, [], options),
    says: old === undefined
      ? "add the server"
      : `repair the entry "${keyPath.at(-1)}", keeping your own keys, variables and flags`,
  };
  const isRight = !canTakeName && isSame(old, value);
  return [
    isRight ? { tell: `${file} already has the right entry.` } : edit,
    ...duplicates.map(removal),
  ];
}

/** The settings outside these entries that turn them off, each once, in an order safe to remove. */
function outsideSwitches(entries: Entry[]): Place[] {
  const places = entries.flatMap(({ disabledAt, keyPath }) =>
    disabledAt.filter((place) => !isDeepStrictEqual(place.keyPath, keyPath))
  );
  const indexOf = ({ keyPath }: Place): number => {
    const last = keyPath.at(-1);
    return typeof last === "number" ? last : -1;
  };
  // Later items of a list go first, so that the earlier ones keep their places.
  return [...new Map(places.map((place) => [JSON.stringify(place), place])).values()]
    .sort((a, b) => indexOf(b) - indexOf(a));
}

function removal(entry: Entry): Edit {
  return { edit: entry, says: `remove the old entry "${entry.name}"` };
}

async function carryOut(
  step: PlainStep,
  { dryRun, isOneOfMany, say }: ApplyOptions,
): Promise<void> {
  if (dryRun) return await say(describe(step));
  if ("edit" in step) edit(step);
  if ("write" in step) rewriteFile(step.write, step.text);
  await say(isOneOfMany ? summarize(step) : describe(step));
}

function summarize(step: PlainStep): string {
  if ("tell" in step) return step.tell;
  if ("write" in step) return `Write ${shortPath(step.write)}`;
  return `In ${shortPath(step.edit.file)}: ${step.says}`;
}

/** An agent has one listener, so among several apps the owner must choose which it starts. */
async function offerListener(
  option: ListenerOption,
  { agent }: SetupOptions,
  { dryRun, isOneOfMany, profile, say }: ApplyOptions,
): Promise<void> {
  const install = listenerLine(option);
  if (isOneOfMany || IS_WINDOWS) {
    await say(`To answer with no session open: ${install} --agent ${agent}`);
  } else await say(dryRun ? `$ ${install}` : await ensureListener(profile, option));
}

function edit(step: Edit): void {
  try {
    const { file, keyPath } = step.edit;
    const inner = isObject(step.shown) ? Object.keys(step.shown) : [];
    noteIfEmpty(file, [keyPath, ...inner.map((key) => [...keyPath, key])]);
    editConfigFile(step.edit, step.value, step.newName);
  } catch (cause) {
    const hint = `make this change by hand, then run this again.\n${describe(step)}`;
    throw new TincanError(explain(cause), { hint, cause });
  }
}

function describe(step: PlainStep): string {
  if ("tell" in step) return step.tell;
  if ("write" in step) return `Write ${step.write}`;
  const { edit: { file, keyPath }, newName, shown, says } = step;
  if (shown === undefined) return `In ${file}: ${says} (${keyPath.join(".")})`;
  const place = { file, keyPath: newName ? keyPath.with(-1, newName) : keyPath };
  return `In ${file}: ${says}\n${settingText(place, shown)}`;
}

/** Installs the listener unless there is one, and says what the owner must do next. */
async function ensureListener(profile: Profile, option: ListenerOption): Promise<string> {
  // Checked now, since a service that cannot start fails where nobody is looking.
  if (option[0] === "--run") await loadPreset(option[1]);
  const service = listenerService(profile, option);
  const manager = serviceManager({ system: false });
  const path = manager.pathOf(service.name);
  const start = `To start it, run:\n  ${manager.startSteps(service).join("\n  ")}`;
  const reset = shellLine([...option, "--agent", profile.agent!]);
  return {
    standard: `Wrote the listener that wakes it, ${path}. ${start}`,
    repaired: `Corrected tincan's path in your listener, ${path}. ${start}`,
    kept:
      `Kept your listener, ${path}. To reset it, run:\n  tincan service install listen ${reset}`,
  }[ensureService(manager, service)];
}

/**
 * The entry with tincan's own settings put right, and the owner's as they were at `places`.
 * Where those disagree, the first wins.
 */
function entryFor(app: App, places: Place[], options: SetupOptions): Fields {
  const { server, agent } = options;
  const old = places.map(readSetting).filter(isObject);
  const launches = old.map(launchOf);
  const env: Fields = { ...merged(launches.map(({ env }) => env)), ...server.env };
  let flags = launches.map(({ words }) => flagsIn(words)).reduce(withMissing, []);
  // The entry is being set up for one agent, so a choice of any other must go.
  const isOther = (name: unknown): boolean =>
    !servesRoom(flags.flat()) && normalizeName(String(name)) !== agent;
  flags = flags.filter((flag) =>
    nameOf(flag) !== "--agent" || !isOther(flag.join("=").split("=")[1])
  );
  if (isOther(env.TINCAN_AGENT)) delete env.TINCAN_AGENT;
  const flagsAt = server.args.indexOf("mcp") + 1;
  const wanted = flagsIn(server.args.slice(flagsAt));
  // An entry may have been copied from another app's file, so its own --app is not kept.
  const isApp = (flag: Flag): boolean => nameOf(flag) === "--app";
  flags = [wanted.filter(isApp), flags, wanted].reduce(withMissing);
  const args = [...server.args.slice(0, flagsAt), ...flags.flat()];

  const kept = merged(old);
  // Apps differ in which of these they use, and their own `entry` adds the right ones.
  for (const key of ["args", "env", "environment"]) delete kept[key];
  if (kept.enabled === false) delete kept.enabled;
  if (kept.disabled === true) delete kept.disabled;
  const repaired = { command: server.command, args, env: env as McpEntry["env"] };
  const fields: Fields = { ...kept, ...app.config.entry?.(repaired, options) ?? repaired };
  for (const [key, value] of Object.entries(app.config.defaults ?? {})) fields[key] ??= value;
  return fields;
}

const merged = (tables: Fields[]): Fields => Object.assign({}, ...tables.toReversed());

/** An option, and its value if it has one. */
type Flag = string[];

/** `--channel` takes the place of `--wake`: the server refuses to start with both. */
const nameOf = ([option]: Flag): string => option!.split("=")[0]!.replace("--channel", "--wake");

function withMissing(flags: Flag[], more: Flag[]): Flag[] {
  return [...flags, ...more.filter((flag) => !flags.map(nameOf).includes(nameOf(flag)))];
}

/** The options that a command line gives to tincan, as opposed to Deno or a wrapper. */
function flagsIn(line: string[]): Flag[] {
  // People write a whole command line where one word belongs.
  const words = line.flatMap((word) =>
    /(^|\s)mcp(\s|$)/.test(word) ? word.trim().split(/\s+/) : word
  );
  const program = words.findIndex((word) => /^(tincan|main\.ts$|mcp$)/i.test(basename(word)));
  const subcommand = words.indexOf("mcp");
  const flags: Flag[] = [];
  for (const [at, word] of words.entries()) {
    if (at <= program || at === subcommand) continue;
    if (word.startsWith("--")) flags.push([word]);
    else flags.at(-1)?.push(word);
  }
  return flags;
}

/** The folders that have every agent's received files: home's, and a team's. */
export function attachmentDirs(): string[] {
  return [join(homeMailboxDir(), "attachments"), attachmentsDir(mainConfigPath(), "")];
}
